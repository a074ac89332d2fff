// Sends forms without leaving the page, so that a fault or a lost connection keeps what was typed.
import { changedSettings, confirmed } from "./dialogs.js";
import { findAll, onClick } from "./dom.js";
import { clearFaults, showProblem } from "./faults.js";
import { NO_CONNECTION } from "./server.js";

export function handleForms() {
  for (const form of findAll("form[data-scripted]", HTMLFormElement)) {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (form.ariaBusy) return;
      const question = form.dataset.confirm;
      if (!question || (await confirmed(question, changedSettings(form)))) await send(form);
    });
  }
  for (const form of findAll("form[data-filters]", HTMLFormElement)) {
    form.addEventListener("change", ({ target }) => {
      if (target instanceof Element && target.matches("select, [type=checkbox]")) form.requestSubmit();
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const chosen = fieldsOf(form).filter(([, value]) => value);
      location.search = String(new URLSearchParams(chosen));
    });
  }
  onClick("[data-adds-row]", (button) => {
    const row = button.previousElementSibling?.cloneNode(true);
    if (!(row instanceof HTMLElement)) return;
    for (const input of findAll("input", HTMLInputElement, row)) input.value = input.defaultValue = "";
    button.before(row);
  });
}

/** @param {HTMLFormElement} form */
const fieldsOf = (form) => [...new FormData(form)].map(([name, value]) => [name, String(value)]);

/** @param {HTMLFormElement} form */
async function send(form) {
  form.ariaBusy = "true";
  clearFaults(form);
  try {
    // Not form.action, which a field of that name would hide.
    const response = await fetch(form.getAttribute("action") ?? "", {
      method: "POST",
      headers: { "X-Scripted-Form": "1" },
      body: new URLSearchParams(fieldsOf(form)),
    });
    const next = response.headers.get("Location");
    if (next) return goTo(next);
    showProblem(form, await response.json());
  } catch {
    showProblem(form, { detail: NO_CONNECTION });
  }
  form.ariaBusy = null;
}

/** @param {string} address */
function goTo(address) {
  if (address === location.pathname + location.search) location.replace(address);
  else location.assign(address);
}
