// The assessed photos of other claims that look most like the one on screen.
import { capital, element, find } from "../dom.js";
import { api, pictureOf } from "../server.js";

/** @typedef {{photo_id: number, claim_id: number, finding: string, cause: string | null}} SimilarPhoto */

let wanted = "";

/** @param {string} photo */
export async function showSimilar(photo) {
  const box = document.getElementById("similar");
  if (!box) return;
  wanted = photo;
  const { ok, body } = await api("GET", `/api/photos/${photo}/similar`);
  if (wanted !== photo) return;
  /** @type {SimilarPhoto[]} */
  const found = ok ? body : [];
  box.hidden = !found.length;
  find(".strip", HTMLElement, box).replaceChildren(...found.map(link));
}

/** @param {SimilarPhoto} photo */
function link({ photo_id, claim_id, finding, cause }) {
  const picture = element("img", { src: pictureOf(photo_id, "thumbnail"), alt: "", loading: "lazy" });
  return element("a", { href: `/claims/${claim_id}` }, picture, capital(cause ?? finding).replaceAll("_", " "));
}
