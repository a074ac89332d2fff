// Answers stay on this device until the server has them. Every page sends what is waiting.
import { api } from "./server.js";
import { Shelf } from "./stored.js";

/**
 * @typedef {object} Unsent
 * @property {string} claim
 * @property {string} name
 * @property {string} summary
 * @property {unknown} body
 * @property {string} key Lets the server store it once, however often it is sent.
 * @property {string[]} replaces The keys of the answers that it corrects. The server may or may not have got them.
 * @property {"sending" | "waiting" | "blocked" | "correcting" | "refused"} state
 * @property {import("./server.js").Problem} [problem]
 * @property {boolean} [isInvalid] It was refused for what it says, and not for what has happened to the claim.
 */

const RETRY_MS = 5000;
const MOST_REPLACED = 50;
const SIGNED_OUT = "You were signed out. Load the page again, and it is sent once you are signed in.";
/** @type {Shelf<Unsent>} */
const shelf = new Shelf("outbox");
/** @type {Shelf<import("./claim/fields.js").Typed>} */
export const drafts = new Shelf("draft");
const changes = new EventTarget();
/** @type {Set<string>} */
const underWay = new Set();

export const unsent = () => shelf.all();

/** @param {string} claim */
export const unsentFor = (claim) => shelf.get(claim);

/** @param {() => void} listener */
export function onChange(listener) {
  changes.addEventListener("change", listener);
  addEventListener("storage", listener);
}

/**
 * Takes an answer, in place of any earlier one to the same claim.
 * @param {Pick<Unsent, "claim" | "name" | "summary" | "body">} answer
 */
export function post(answer) {
  const earlier = shelf.get(answer.claim);
  const replaces = earlier ? [...earlier.replaces, earlier.key].slice(-MOST_REPLACED) : [];
  return send(keep({ ...answer, key: crypto.randomUUID(), replaces, state: "sending" }));
}

/**
 * Holds an answer back, because its author has begun to correct it.
 * @param {string} claim
 */
export function holdBack(claim) {
  const answer = shelf.get(claim);
  if (answer && answer.state !== "refused") keep({ ...answer, state: "correcting" });
}

/** @param {Unsent} answer */
export const sendAgain = (answer) => send(keep({ ...answer, state: "sending" }));

/** @param {string} claim */
export function remove(claim) {
  shelf.delete(claim);
  drafts.delete(claim);
  changes.dispatchEvent(new Event("change"));
}

export function keepSending() {
  /** @param {Unsent["state"][]} states */
  const sendAll = (states) => {
    for (const answer of unsent()) if (states.includes(answer.state)) send(answer);
  };
  // A new page has a new session's token, so it also tries those that the old one could not send.
  sendAll(["sending", "waiting", "blocked"]);
  const retry = () => sendAll(["sending", "waiting"]);
  addEventListener("online", retry);
  setInterval(retry, RETRY_MS);
}

/** @param {Unsent} answer */
function keep(answer) {
  shelf.set(answer.claim, answer);
  changes.dispatchEvent(new Event("change"));
  return answer;
}

/** @param {Unsent} answer */
async function send({ claim, key, replaces, body }) {
  if (underWay.has(key)) return;
  underWay.add(key);
  const headers = { "Idempotency-Key": key, "Replaces-Keys": replaces.join(",") };
  const { ok, status, body: problem } = await api("POST", `/api/claims/${claim}/assessments`, body, headers);
  underWay.delete(key);

  const current = shelf.get(claim);
  if (current?.key !== key || current.state === "correcting") return;
  if (ok) remove(claim);
  else if (status === 401) keep({ ...current, state: "blocked", problem: { detail: SIGNED_OUT } });
  else if (status === 403) keep({ ...current, state: "blocked", problem });
  else if (status >= 400 && status < 500)
    keep({ ...current, state: "refused", problem, isInvalid: status === 400 || status === 422 });
  else keep({ ...current, state: "waiting" });
}
