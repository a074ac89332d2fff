// Any element with data-key answers to that key, so a page's shortcuts are written beside their buttons.
import { findAll } from "./dom.js";

const TAKES_TEXT = "input:not([type=radio], [type=checkbox], [type=file]), textarea, select";
const TAKES_ENTER = "a, button, summary, [type=file]";

/** @param {KeyboardEvent} event */
export function isShortcut({ target, ctrlKey, metaKey, altKey, defaultPrevented }) {
  const isTyping = target instanceof Element && target.matches(TAKES_TEXT);
  return !(isTyping || ctrlKey || metaKey || altKey || defaultPrevented || document.querySelector("dialog[open]"));
}

export function handleKeys() {
  // Enter belongs to a button that was reached with the keyboard, but not to one that merely kept a click's focus.
  let focusCameByPointer = false;
  addEventListener("pointerdown", () => {
    focusCameByPointer = true;
  });

  document.addEventListener("keydown", (event) => {
    const focused = event.target instanceof HTMLElement ? event.target : document.body;
    if (event.key === "Tab") focusCameByPointer = false;
    if (event.key === "Escape" && focused.matches(TAKES_TEXT)) focused.blur();
    // A key held down must not answer one claim after another.
    if (event.key === "Enter" && event.repeat && !focused.matches("textarea")) event.preventDefault();
    if (!isShortcut(event)) return;
    if (event.key === "Enter" && focused.matches(TAKES_ENTER) && !focusCameByPointer) return;

    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const target = findAll("[data-key]", HTMLElement).find((candidate) => candidate.dataset.key === key);
    if (!target) return;
    event.preventDefault();
    const isAnswering = document.querySelector("#answer[inert]");
    if (isAnswering || (event.repeat && !key.startsWith("Arrow"))) return;
    if (target.matches("[type=search]")) target.focus();
    else target.click();
  });
}
