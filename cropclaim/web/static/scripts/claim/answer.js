// The assessment form. What is typed is kept as a draft, and what is saved goes through the outbox.
import { element, find, onClick } from "../dom.js";
import { clearFaults, markFields } from "../faults.js";
import * as outbox from "../outbox.js";
import { stateInWords } from "../outbox-view.js";
import { Fields, inWords } from "./fields.js";
import { keepLocked, loadAhead } from "./lock.js";
import { Marks } from "./marks.js";
import { showQuote } from "./quote.js";

/** @typedef {import("./fields.js").Label} Label */

/** @type {Record<string, string>} */
const FIELD_AFTER = { damaged: "cause", retake: "note", escalate: "note" };

/**
 * @param {HTMLFormElement} form
 * @param {import("./viewer.js").Viewer} viewer
 */
export function startAnswering(form, viewer) {
  const { claim = "", name = "", evidence = "", ahead = "", start = "{}" } = form.dataset;
  const message = find("#message", HTMLElement);
  const fields = new Fields(form);
  const opening = outbox.drafts.get(claim) ?? JSON.parse(start);
  const marks = new Marks(viewer, opening.photos ?? {}, edited);
  let isInOutbox = false;
  let wasTouched = false;

  function redraw() {
    fields.requireWhatIsNeeded();
    showQuote(claim, fields.answer());
  }

  function edited() {
    redraw();
    outbox.drafts.set(claim, { ...fields.typed(), photos: marks.labels });
    outbox.holdBack(claim);
  }

  /** @param {(Node | string)[]} content */
  function tell(...content) {
    message.replaceChildren(...content);
    message.hidden = false;
  }

  /** @param {string} text */
  function lookAgain(text) {
    const reload = element("a", { href: location.href.replace(/#.*/, ""), id: "reload" }, "Load the claim again");
    tell(`${text} `, reload);
    return reload;
  }

  /** @param {boolean} isNews Whether the outbox has just changed, as against the page having just loaded. */
  function followOutbox(isNews) {
    const answer = outbox.unsentFor(claim);
    // Until the first reply, keys that were meant for the next claim must not change this one.
    form.inert = answer ? answer.state === "sending" : isInOutbox;
    if (!answer && isInOutbox) find("#next", HTMLFormElement).requestSubmit();
    isInOutbox = Boolean(answer);
    if (!answer || answer.state === "sending") return;

    const text = `Your answer was: ${answer.summary}. ${stateInWords(answer)}`;
    clearFaults(form);
    if (answer.problem && answer.state === "refused" && answer.isInvalid) {
      tell(["It was not saved.", ...markFields(form, answer.problem)].join(" "));
    } else if (isNews && (answer.state === "refused" || answer.state === "blocked")) lookAgain(text).focus();
    else tell(text);
  }

  /** @param {Label} suggested */
  function agree({ finding, cause, ...details }) {
    const typed = Object.entries(fields.typed()).filter(([field, value]) => field in details && value !== null);
    fields.fill({ ...details, ...Object.fromEntries(typed), finding, cause: cause ?? fields.typed().cause });
    edited();
    form.requestSubmit();
  }

  addEventListener("pointerdown", ({ pointerType }) => {
    wasTouched = pointerType === "touch";
  });
  addEventListener(
    "keydown",
    () => {
      wasTouched = false;
    },
    { capture: true },
  );
  form.addEventListener("input", edited);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (form.inert) return;
    const answer = fields.answer();
    edited();
    outbox.post({ claim, name, summary: inWords(answer), body: { ...answer, evidence, photos: marks.labels } });
  });
  // On a click and not on a change, since the finding may be chosen already.
  onClick("[name=finding]", () => {
    redraw();
    const next = FIELD_AFTER[fields.finding];
    if (!next) return;
    // A phone's keyboard would cover the photo, and a tap on a peril does as well.
    if (wasTouched) return viewer.bringIntoView();
    fields.input(next).focus();
    fields.input(next).select();
  });
  onClick("[data-peril]", ({ dataset }) => {
    fields.fill({ cause: dataset.peril ?? "" });
    edited();
    fields.input("extent").focus();
  });
  onClick("#agree", ({ dataset }) => agree(JSON.parse(dataset.label ?? "{}")));
  onClick("#mark", () => {
    if (fields.finding === "escalate") return tell("Only a whole claim can be escalated.");
    const cause = fields.input("cause");
    if (fields.input("finding").reportValidity() && cause.reportValidity()) marks.set(viewer.photo, fields.label());
  });

  fields.fill(opening);
  redraw();
  const { other_causes, loss_date } = fields.typed();
  find("#more-causes", HTMLDetailsElement).open = other_causes.length > 0 || Boolean(loss_date);
  followOutbox(false);
  let followed = JSON.stringify(outbox.unsentFor(claim));
  outbox.onChange(() => {
    const now = JSON.stringify(outbox.unsentFor(claim));
    if (now === followed) return;
    followed = now;
    followOutbox(true);
  });
  keepLocked(claim, evidence, lookAgain, () => isInOutbox || form.inert);
  loadAhead(ahead);
}
