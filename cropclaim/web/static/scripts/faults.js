// Shows what the server found wrong, beside each field.
import { capital, element, findAll } from "./dom.js";

/** @param {HTMLFormElement} form */
export function clearFaults(form) {
  for (const fault of form.querySelectorAll("[data-fault]")) fault.remove();
  for (const field of form.querySelectorAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
}

/**
 * Marks the fields that a problem names, and returns what is left to say of it.
 * @param {HTMLFormElement} form
 * @param {import("./server.js").Problem} problem
 * @returns {string[]}
 */
export function markFields(form, { detail, problems, fields }) {
  if (!fields) return problems ?? [capital(detail)];
  const inputs = findAll(".field [name]", HTMLElement, form);
  const unplaced = [];
  for (const [name, why] of Object.entries(fields)) {
    const input = inputs.find((candidate) => candidate.getAttribute("name") === name);
    const sentence = `${capital(why)}.`;
    if (input) markField(input, sentence);
    else unplaced.push(sentence);
  }
  const first = form.querySelector("[data-fault]")?.parentElement;
  first?.scrollIntoView({ block: "center" });
  if (first) findAll("input:not([type=hidden]), select, textarea", HTMLElement, first)[0]?.focus();
  return unplaced;
}

/**
 * @param {HTMLFormElement} form
 * @param {import("./server.js").Problem} problem
 */
export function showProblem(form, problem) {
  for (const text of markFields(form, problem)) {
    const notice = fault("p", "notice bad", text);
    form.append(notice);
    notice.scrollIntoView({ block: "nearest" });
  }
}

/**
 * @param {HTMLElement} input
 * @param {string} sentence
 */
function markField(input, sentence) {
  input.setAttribute("aria-invalid", "true");
  input.closest(".field")?.append(fault("span", "fault", sentence));
  input.closest("details")?.setAttribute("open", "");
}

/**
 * @param {"p" | "span"} tag
 * @param {string} className
 * @param {string} text
 */
function fault(tag, className, text) {
  const made = element(tag, { className, role: "alert" }, text);
  made.dataset.fault = "";
  return made;
}
