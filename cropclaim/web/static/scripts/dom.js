// Finds and makes elements, with their types.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} kind
 * @param {ParentNode} within
 * @returns {T}
 */
export function find(selector, kind, within = document) {
  const found = within.querySelector(selector);
  if (found instanceof kind) return found;
  throw new Error(`The page has no ${selector}.`);
}

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} kind
 * @param {ParentNode} within
 * @returns {T[]}
 */
export function findAll(selector, kind, within = document) {
  return [...within.querySelectorAll(selector)].flatMap((found) => (found instanceof kind ? [found] : []));
}

/**
 * Text is only ever set as text, so nothing that people typed can become markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @param {string} text
 * @param {() => unknown} onclick
 */
export function smallButton(text, onclick) {
  return element("button", { type: "button", className: "small", onclick }, text);
}

/**
 * Handles clicks on whatever matches, including elements that are added later.
 * @param {string} selector
 * @param {(target: HTMLElement | SVGElement) => unknown} handle
 */
export function onClick(selector, handle) {
  document.addEventListener("click", ({ target }) => {
    const found = target instanceof Element && target.closest(selector);
    if (found instanceof HTMLElement || found instanceof SVGElement) handle(found);
  });
}

/** @param {string} name */
export const meta = (name) => find(`meta[name=${name}]`, HTMLMetaElement).content;

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
