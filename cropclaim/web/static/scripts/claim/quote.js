// Says, as the reviewer types, whether each cause is covered and what the answer would pay.
import { capital, element, find, findAll } from "../dom.js";
import { api, pause } from "../server.js";

/** @typedef {{cause: string, peril: string | null, covered: boolean}} QuotedLoss */

const TYPING_PAUSE_SECONDS = 0.25;
let asked = "";

/**
 * @param {string} claim
 * @param {Omit<import("./fields.js").Typed, "photos">} answer
 */
export async function showQuote(claim, { cause, extent, other_causes }) {
  const box = find("#quote", HTMLOutputElement);
  const losses = [{ cause, extent }, ...other_causes].filter((loss) => loss.cause);
  const question = JSON.stringify(losses);
  if (question === asked) return;
  asked = question;
  for (const chip of findAll("[data-peril]", HTMLElement)) {
    chip.ariaPressed = String(chip.dataset.peril === cause?.toLowerCase());
  }
  if (losses.length) await pause(TYPING_PAUSE_SECONDS);
  if (question !== asked) return;
  const reply = losses.length ? await api("POST", `/api/claims/${claim}/quote`, { losses }) : null;
  if (question !== asked) return;
  box.hidden = !reply?.ok;
  if (!reply?.ok) return;

  /** @type {{losses: QuotedLoss[], words: string}} */
  const quote = reply.body;
  box.className = `notice ${quote.losses.every(({ covered }) => covered) ? "good" : "uncertain"}`;
  box.replaceChildren(element("b", {}, quote.losses.map(coverInWords).join(" ")), ` ${quote.words}`);
}

/** @param {QuotedLoss} loss */
function coverInWords({ cause, peril, covered }) {
  if (!peril) return `“${cause}” is not a known peril.`;
  const name = cause.toLowerCase() === peril ? peril : `${cause.replaceAll("_", " ")} (${peril})`;
  return `${capital(name)}: ${covered ? "covered" : "not covered"}.`;
}
