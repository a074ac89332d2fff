// Each tab that is reviewing a claim says so with a browser lock, which ends when the tab does.
import { findAll } from "./dom.js";

const PREFIX = "reviewing:";
/** @type {string | undefined} */
let own;

/** @param {string} claim */
export function announce(claim) {
  own = PREFIX + claim;
  navigator.locks.request(own, { mode: "shared" }, () => new Promise(() => {}));
}

/** The claims that other tabs are reviewing. */
async function openElsewhere() {
  const { held = [] } = await navigator.locks.query();
  const names = held.map(({ name = "" }) => name).filter((name) => name.startsWith(PREFIX));
  if (own && names.includes(own)) names.splice(names.indexOf(own), 1);
  return names.map((name) => name.slice(PREFIX.length));
}

/** Has "next" pass over the claims of other tabs, and leave them locked. */
export function spareOtherTabs() {
  for (const form of findAll("form[data-next]", HTMLFormElement)) {
    const action = form.action;
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      const address = new URL(action);
      for (const claim of await openElsewhere()) address.searchParams.append("keep", claim);
      form.action = address.href;
      form.submit();
    });
  }
}
