// The upload page. An upload that gets through leads to its receipt.
import { element, find } from "../dom.js";
import { clearFaults, markFields } from "../faults.js";
import { sendFiles } from "../server.js";
import { ChosenFiles, isTable } from "./chosen.js";
import { ask, forgetQuestions } from "./questions.js";

/** @typedef {import("./chosen.js").Chosen} Chosen */

const MOST_CHECKED_BYTES = 3e6;
const form = find("#upload", HTMLFormElement);
const problems = find("#problems", HTMLElement);
const progress = find("progress", HTMLProgressElement, form);
const without = find("#without", HTMLButtonElement);
/** @type {string[]} */
let faultyTables = [];

const chosen = new ChosenFiles(() => {
  forgetQuestions();
  faultyTables = [];
  problems.hidden = without.hidden = true;
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  upload([]);
});
without.addEventListener("click", () => upload(faultyTables));

/** @param {string[]} leaveOut */
async function upload(leaveOut) {
  if (form.inert) return;
  clearFaults(form);
  problems.hidden = without.hidden = true;
  const refusal = whyNotSendable(chosen.all);
  if (refusal) return list([refusal]);

  form.inert = true;
  progress.hidden = false;
  progress.removeAttribute("value");
  const { ok, body } =
    (await faultOfTables(leaveOut)) ?? (await sendFiles("/api/uploads", bodyOf(chosen.all, leaveOut), showProgress));
  if (ok) return location.assign(`/uploads/${body.id}`);
  form.inert = false;
  progress.hidden = true;
  explain(body);
}

/**
 * Has the tables read ahead of the photos, so that a question does not cost a second long upload.
 * @param {string[]} leaveOut
 */
async function faultOfTables(leaveOut) {
  const tables = chosen.all.filter(isTable);
  if (!tables.length || tables.length === chosen.all.length || bytesOf(tables) > MOST_CHECKED_BYTES) return null;
  const reply = await sendFiles("/api/manifest-checks", bodyOf(tables, leaveOut));
  return reply.ok ? null : reply;
}

/** @param {number} share */
function showProgress(share) {
  // Once everything is sent, the bar only says that the server is at work.
  if (share < 1) progress.value = share;
  else progress.removeAttribute("value");
}

/** @param {Chosen[]} files */
const bytesOf = (files) => files.reduce((sum, { file }) => sum + file.size, 0);

/** @param {Chosen[]} files */
function whyNotSendable(files) {
  if (!files.length) return "Choose some files first.";
  const isTooMuch = files.length > Number(form.dataset.mostFiles) || bytesOf(files) > Number(form.dataset.mostBytes);
  return isTooMuch ? "That is more than one upload can hold. Send it in parts." : null;
}

/**
 * @param {Chosen[]} files
 * @param {string[]} leaveOut
 */
function bodyOf(files, leaveOut) {
  const body = new FormData(form);
  for (const { path, file } of files) body.append("files", file, path);
  for (const path of leaveOut) body.append("leave_out", path);
  return body;
}

/** @param {import("../server.js").Problem} problem */
function explain(problem) {
  if (problem.question) ask(problem.question);
  else list(markFields(form, problem));
  faultyTables = [...new Set([...faultyTables, ...(problem.tables ?? [])])];
  without.hidden = !problem.tables || chosen.all.every(({ path }) => faultyTables.includes(path));
  without.textContent = faultyTables.length === 1 ? "Upload the rest without it" : "Upload the rest without them";
}

/** @param {string[]} texts */
function list(texts) {
  const title =
    texts.length > 1 ? `Nothing is stored yet. There are ${texts.length} things to mend:` : "Nothing is stored yet.";
  problems.replaceChildren(element("b", {}, title), element("ul", {}, ...texts.map((text) => element("li", {}, text))));
  problems.hidden = !texts.length;
}
