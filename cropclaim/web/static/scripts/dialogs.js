// Dialogs that hold a form, and the question before a step that is hard to take back.
import { element, find, findAll, onClick } from "./dom.js";
import { clearFaults } from "./faults.js";

export function handleDialogs() {
  onClick("[data-opens]", ({ dataset }) => {
    openDialog(dataset.opens ?? "", JSON.parse(dataset.values ?? "{}"), dataset.action, dataset.about);
  });
  onClick("[data-closes]", (button) => button.closest("dialog")?.close());
}

/**
 * @param {string} id
 * @param {Record<string, string>} values
 * @param {string} [action]
 * @param {string} [subject]
 */
export function openDialog(id, values, action, subject = "") {
  const dialog = find(`dialog#${id}`, HTMLDialogElement);
  const form = find("form", HTMLFormElement, dialog);
  const heading = find("[data-subject]", HTMLElement, dialog);
  // What was typed stays if the dialog is opened again for the same thing.
  if (heading.textContent !== subject) form.reset();
  clearFaults(form);
  if (action) form.setAttribute("action", action);
  heading.textContent = subject;
  for (const [name, value] of Object.entries(values)) Object.assign(form.elements.namedItem(name) ?? {}, { value });
  dialog.showModal();
}

/**
 * @param {string} question
 * @param {string[]} details
 * @returns {Promise<boolean>}
 */
export function confirmed(question, details = []) {
  const dialog = find("#confirm", HTMLDialogElement);
  find("h2", HTMLElement, dialog).textContent = question;
  find("ul", HTMLElement, dialog).replaceChildren(...details.map((text) => element("li", {}, text)));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

/**
 * A line for each setting that differs from what the page first showed.
 * @param {HTMLFormElement} form
 */
export function changedSettings(form) {
  return findAll("[data-setting]", HTMLElement, form).flatMap((setting) => {
    const [was, now] = [true, false].map((asShown) => settingInWords(setting, asShown));
    return was === now ? [] : [`${setting.dataset.setting}: ${was} → ${now}`];
  });
}

/**
 * @param {HTMLElement} setting
 * @param {boolean} asShown
 */
function settingInWords(setting, asShown) {
  const options = findAll("option", HTMLOptionElement, setting);
  const chosen = options.filter((one) => (asShown ? one.defaultSelected : one.selected)).map((one) => one.text);
  const typed = findAll("input:not([type=hidden])", HTMLInputElement, setting).map((input) => {
    if (input.type !== "checkbox") return asShown ? input.defaultValue : input.value;
    return (asShown ? input.defaultChecked : input.checked) ? input.value : "";
  });
  const text = [...chosen, ...typed].filter(Boolean).join(", ");
  const unit = setting.dataset.unit ?? "";
  if (!text) return "none";
  return unit === "%" ? `${text.replace(/%$/, "")}%` : `${text} ${unit}`.trim();
}
