// Asks what the server must know before it can read a manifest.
import { find, findAll } from "../dom.js";

/** @param {import("../server.js").Question} question */
export function ask({ table, date, headers }) {
  const box = find(date ? "#date-question" : "#column-question", HTMLFieldSetElement);
  const isRepeated = !box.hidden;
  box.hidden = box.disabled = false;
  find("b", HTMLElement, box).textContent = date
    ? `The date ${date} in ${table} can be read in two ways.`
    : `No column of ${table} is known to name its claims.`;
  for (const select of isRepeated ? [] : findAll("select", HTMLSelectElement, box)) {
    const options = (headers ?? []).map((header) => new Option(header, `${select.dataset.field}=${header}`));
    select.replaceChildren(new Option("", ""), ...options);
  }
  find("input, select", HTMLElement, box).focus();
}

/** Other files may need other answers. */
export function forgetQuestions() {
  for (const box of findAll("#date-question, #column-question", HTMLFieldSetElement)) box.hidden = box.disabled = true;
}
