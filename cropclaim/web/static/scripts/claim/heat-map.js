// Lays over the photo the parts that weigh most in the model's answer.
import { element, find } from "../dom.js";
import { api, pause } from "../server.js";

const MOST_TRIES = 60;
/** @type {string | null} */
let wanted = null;

export function hideHeatMap() {
  wanted = null;
  find("#shown canvas", HTMLCanvasElement).hidden = true;
  document.getElementById("heat")?.setAttribute("aria-pressed", "false");
}

/** @param {string} photo */
export async function toggleHeatMap(photo) {
  const caption = find("#shown figcaption", HTMLElement);
  const usualCaption = find(`#timeline [data-photo="${photo}"]`, HTMLElement).dataset.caption ?? "";
  if (wanted) {
    caption.textContent = usualCaption;
    return hideHeatMap();
  }
  wanted = photo;
  find("#heat", HTMLElement).ariaPressed = "true";
  caption.textContent = "Working out where the model looked…";
  /** @type {number[][] | null} */
  let grid = null;
  for (let tries = 0; tries < MOST_TRIES && grid === null && wanted === photo; tries++) {
    if (tries) await pause(0.5);
    const { ok, body } = await api("POST", `/api/photos/${photo}/heat-map`);
    grid = ok ? body.grid : [];
  }
  if (wanted !== photo) return;
  caption.textContent = grid?.length ? "Red parts weigh most in the model's answer." : "No heat map can be had now.";
  if (grid?.length) draw(grid);
}

/** @param {number[][]} grid */
function draw(grid) {
  const pixels = new ImageData(grid.length, grid.length);
  for (const [i, weight] of grid.flat().entries()) pixels.data.set([255, 40, 20, 170 * weight], 4 * i);
  const square = element("canvas", { width: grid.length, height: grid.length });
  square.getContext("2d")?.putImageData(pixels, 0, 0);

  // With the photo's own shape, the canvas is fitted to the frame exactly as the photo is.
  const { naturalWidth: width, naturalHeight: height } = find("#shown img", HTMLImageElement);
  const canvas = Object.assign(find("#shown canvas", HTMLCanvasElement), { width, height, hidden: false });
  canvas.getContext("2d")?.drawImage(square, 0, 0, width, height);
}
