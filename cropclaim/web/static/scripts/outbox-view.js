// Shows, on every page, the answers that the server does not have.
import { confirmed, openDialog } from "./dialogs.js";
import { element, find, smallButton } from "./dom.js";
import { onChange, remove, sendAgain, unsent } from "./outbox.js";

/** @typedef {import("./outbox.js").Unsent} Unsent */

/** @param {Unsent} answer */
export function stateInWords({ state, problem }) {
  if (state === "sending") return "It is being sent.";
  if (state === "waiting") return "No connection. It is kept on this device, and is sent as soon as there is one.";
  if (state === "correcting") return "It is not sent, because you began to correct it. Save it to send it.";
  return `It was not saved. ${problem?.detail}`;
}

export function showOutbox() {
  const box = find("#outbox", HTMLElement);
  // The form of a claim speaks for its own answer.
  const onThisPage = document.getElementById("answer")?.dataset.claim;
  let drawn = "";
  const draw = () => {
    const answers = unsent().filter(({ claim }) => claim !== onThisPage);
    if (drawn === JSON.stringify(answers)) return;
    drawn = JSON.stringify(answers);
    const title = answers.length === 1 ? "1 answer is not saved yet" : `${answers.length} answers are not saved yet`;
    box.replaceChildren(element("h2", {}, title), ...answers.map(row));
    box.hidden = !answers.length;
  };
  onChange(draw);
  draw();
  askBeforeSigningOut();
}

/** @param {Unsent} answer */
function row(answer) {
  const { claim, name, summary, state } = answer;
  const link = element("a", { href: `/claims/${claim}` }, name);
  const text = element("span", { className: "grow" }, link, `: ${summary}. ${stateInWords(answer)}`);
  if (state === "sending" || state === "waiting") return element("p", { className: "row" }, text);

  const again = smallButton(state === "correcting" ? "Send it as it was" : "Try again", () => sendAgain(answer));
  const discard = smallButton("Discard", async () => {
    if (await confirmed(`Discard your answer to ${name}?`, [summary])) remove(claim);
  });
  const reason = `I found it otherwise: ${summary}.`;
  const appeal = smallButton("Appeal with it", () => openDialog("appeal", { reason }, `${link.pathname}/appeal`, name));
  appeal.hidden = !(location.pathname === link.pathname && document.querySelector("dialog#appeal"));
  return element("p", { className: "row" }, text, appeal, again, discard);
}

function askBeforeSigningOut() {
  const form = find("form[action='/sign-out']", HTMLFormElement);
  form.addEventListener("submit", async (event) => {
    if (!unsent().length) return;
    event.preventDefault();
    const kept = "They stay on this device, and are sent when you next sign in on it.";
    if (await confirmed("Sign out with answers that are not saved?", [kept])) form.submit();
  });
}
