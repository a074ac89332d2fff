// Shows a claim's photos: one at a time or two side by side, on the page or on the whole screen.
import { element, find, findAll, onClick } from "../dom.js";
import { pictureOf } from "../server.js";
import { hideHeatMap, toggleHeatMap } from "./heat-map.js";
import { showSimilar } from "./similar.js";
import { Zoom } from "./zoom.js";

export class Viewer {
  root = find("#viewer", HTMLElement);
  shown = find("#shown", HTMLElement);
  beside = find("#beside", HTMLElement);
  thumbnails = findAll("#timeline [data-photo]", HTMLElement);
  index = 0;
  zoom = new Zoom(
    find(".panes", HTMLElement),
    () => this.#sharpen(),
    (step) => this.show(this.index + step),
  );

  constructor() {
    onClick("#earlier", () => this.show(this.index - 1));
    onClick("#later", () => this.show(this.index + 1));
    onClick("#zoom", () => this.zoom.step());
    onClick("#rotate", () => this.zoom.rotate());
    onClick("#compare", () => this.#compare());
    onClick("#heat", () => toggleHeatMap(this.photo));
    onClick("#full", () => this.#fillScreen(!this.#isFull));
    onClick("#timeline [data-photo]", ({ dataset }) => this.#showPhoto(dataset.photo));
    onClick("[data-shows]", ({ dataset }) => {
      this.#showPhoto(dataset.shows);
      if (dataset.beside) this.#putBeside(dataset.beside, dataset.caption ?? "", true);
      this.root.scrollIntoView({ block: "nearest" });
    });
    addEventListener("keydown", ({ key }) => key === "Escape" && this.#fillScreen(false));
    document.addEventListener("fullscreenchange", () => document.fullscreenElement || this.#fillScreen(false));
    // The form lies under a full-screen photo, and nobody should answer what they cannot see.
    document.getElementById("answer")?.addEventListener("click", () => this.#fillScreen(false));

    // Opens on the photo that the model finds damaged, else on the latest.
    this.show(this.thumbnails.findLastIndex(({ dataset }) => dataset.outcome === "damaged"));
  }

  get photo() {
    return this.thumbnails[this.index]?.dataset.photo ?? "";
  }

  /** @param {string} photo */
  thumbnailOf(photo) {
    return this.thumbnails.find(({ dataset }) => dataset.photo === photo);
  }

  bringIntoView() {
    this.root.scrollIntoView({ block: "start", behavior: "smooth" });
  }

  /** @param {number} wanted Counts on from the other end, past either end. */
  show(wanted) {
    this.index = (wanted + this.thumbnails.length) % this.thumbnails.length;
    const thumbnail = this.thumbnails[this.index];
    if (!thumbnail) return;
    // While two photos are compared, the same spot stays in view.
    if (this.beside.hidden) this.zoom.reset();
    hideHeatMap();
    fill(this.shown, this.photo, thumbnail.dataset.caption ?? "", Boolean(thumbnail.querySelector("img")));
    this.#sharpen();

    find("#position", HTMLElement).textContent = `${this.index + 1} of ${this.thumbnails.length}`;
    find("#about", HTMLElement).textContent = thumbnail.dataset.about ?? "";
    for (const one of this.thumbnails) one.ariaCurrent = String(one === thumbnail);
    for (const dot of findAll("#season [data-shows]", SVGElement)) {
      dot.classList.toggle("current", dot.dataset.shows === this.photo);
    }
    const strip = find("#timeline", HTMLElement);
    strip.scrollLeft = thumbnail.offsetLeft - (strip.clientWidth - thumbnail.clientWidth) / 2;
    const earlier = this.thumbnails[this.index - 1];
    if (earlier?.querySelector("img")) element("img", { src: pictureOf(earlier.dataset.photo ?? "", "preview") });
    showSimilar(this.photo);
  }

  get #isFull() {
    return this.root.classList.contains("full");
  }

  /** @param {string} [photo] */
  #showPhoto(photo) {
    this.show(this.thumbnails.findIndex(({ dataset }) => dataset.photo === photo));
  }

  /** Pins the photo on screen, and shows its neighbour beside it. */
  #compare() {
    const thumbnail = this.thumbnails[this.index];
    if (!this.beside.hidden || !thumbnail) return this.#setComparing(false);
    this.#putBeside(this.photo, thumbnail.dataset.caption ?? "", Boolean(thumbnail.querySelector("img")));
    this.show(this.index === 0 ? 1 : this.index - 1);
  }

  /**
   * @param {string} photo
   * @param {string} caption
   * @param {boolean} isViewable
   */
  #putBeside(photo, caption, isViewable) {
    fill(this.beside, photo, caption, isViewable);
    this.#setComparing(true);
  }

  /** @param {boolean} isComparing */
  #setComparing(isComparing) {
    this.beside.hidden = !isComparing;
    find("#compare", HTMLElement).ariaPressed = String(isComparing);
    this.#sharpen();
  }

  /** @param {boolean} isFull */
  #fillScreen(isFull) {
    if (isFull === this.#isFull) return;
    this.root.classList.toggle("full", isFull);
    find("#full", HTMLElement).ariaPressed = String(isFull);
    // An iPhone cannot hide its browser, and there the photo fills the window.
    if (isFull && document.fullscreenEnabled) document.documentElement.requestFullscreen();
    if (!isFull && document.fullscreenElement) document.exitFullscreen();
    this.#sharpen();
  }

  /** Fetches the large pictures only once someone looks closely. Each replaces its preview when it has arrived. */
  #sharpen() {
    if (this.zoom.scale === 1 && this.beside.hidden && !this.#isFull) return;
    for (const image of findAll("figure:not([hidden]) img:not([hidden])", HTMLImageElement, this.root)) {
      const { sharpens } = image.dataset;
      if (!sharpens) continue;
      delete image.dataset.sharpens;
      const large = element("img", { src: pictureOf(sharpens, "large") });
      large.onload = () => {
        image.src = large.src;
      };
    }
  }
}

/**
 * @param {HTMLElement} pane
 * @param {string} photo
 * @param {string} caption
 * @param {boolean} isViewable
 */
function fill(pane, photo, caption, isViewable) {
  // A new element, since an old one would go on showing the last photo until this one has arrived.
  const image = element("img", { alt: "The plot", draggable: false, hidden: !isViewable });
  if (isViewable) image.src = pictureOf(photo, "preview");
  image.dataset.sharpens = photo;
  find("img", HTMLImageElement, pane).replaceWith(image);
  find("figcaption", HTMLElement, pane).textContent = caption;
}
