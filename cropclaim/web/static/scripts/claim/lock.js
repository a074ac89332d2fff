// Keeps the claim locked while someone is at work on it, and loads the next claim's photos meanwhile.
import { element } from "../dom.js";
import { api, pictureOf } from "../server.js";
import { announce } from "../tabs.js";

const RENEW_MS = 60_000;
// After this long with no key or click the lock is left to expire, so that an abandoned tab lets its claim go.
const IDLE_MS = 5 * 60_000;

/**
 * @param {string} claim
 * @param {string} evidence
 * @param {(why: string) => unknown} lookAgain
 * @param {() => boolean} isAnswered
 */
export function keepLocked(claim, evidence, lookAgain, isAnswered) {
  announce(claim);
  let activeAt = Date.now();
  const noteActivity = () => {
    activeAt = Date.now();
  };
  for (const sign of ["keydown", "pointerdown", "focus"]) addEventListener(sign, noteActivity);

  setInterval(async () => {
    if (isAnswered() || Date.now() - activeAt > IDLE_MS) return;
    const { ok, status, body } = await api("PUT", `/api/claims/${claim}/lock`);
    if (ok && body.evidence !== evidence) lookAgain("A photo or a flag has just arrived. What you typed is kept.");
    else if (status === 409) lookAgain(body.detail);
  }, RENEW_MS);
}

/** @param {string} path */
export function loadAhead(path) {
  addEventListener("load", async () => {
    const { ok, body } = await api("POST", path);
    /** @type {number[]} */
    const photos = ok ? body.photo_ids : [];
    for (const photo of photos.slice(-2)) element("img", { src: pictureOf(photo, "preview") });
    for (const photo of photos) element("img", { src: pictureOf(photo, "thumbnail") });
  });
}
