// Zooms, moves and turns the photos on screen, all in step: by wheel, pinch, drag and keys.
import { findAll } from "../dom.js";
import { isShortcut } from "../keys.js";

/** @typedef {{x: number, y: number}} Point */

const CLOSEST = 12;
const SWIPE_PIXELS = 60;
/** @type {Record<string, [number, number]>} */
const KEY_STEPS = { ArrowLeft: [90, 0], ArrowRight: [-90, 0], ArrowUp: [0, 90], ArrowDown: [0, -90] };

export class Zoom {
  scale = 1;
  turns = 0;
  offset = { x: 0, y: 0 };
  /** @type {Map<number, Point>} */
  #pointers = new Map();
  /** @type {number | null} Where a finger came down, while it may yet be a swipe. */
  #swipeFrom = null;

  /**
   * @param {HTMLElement} panes
   * @param {() => void} onZoom
   * @param {(step: number) => void} onSwipe
   */
  constructor(panes, onZoom, onSwipe) {
    this.panes = panes;
    this.onZoom = onZoom;
    this.onSwipe = onSwipe;
    panes.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    panes.addEventListener("dblclick", (event) => this.step({ x: event.clientX, y: event.clientY }));
    panes.addEventListener("pointerdown", (event) => this.#down(event));
    panes.addEventListener("pointermove", (event) => this.#move(event));
    panes.addEventListener("pointerup", (event) => this.#up(event));
    panes.addEventListener("pointercancel", ({ pointerId }) => this.#pointers.delete(pointerId));
    // Ahead of the shortcuts: while zoomed in, the arrows move about the photo instead of along the season.
    document.addEventListener("keydown", (event) => this.#key(event), { capture: true });
  }

  reset() {
    Object.assign(this, { scale: 1, turns: 0 });
    this.#place();
  }

  /** @param {Point} [at] */
  step(at) {
    this.#zoomTo(this.scale >= 4 ? 1 : this.scale * 2, at);
  }

  rotate() {
    this.turns = (this.turns + 1) % 4;
    this.#place();
  }

  /**
   * Keeps what lies under the point `at` of the screen where it is.
   * @param {number} wanted
   * @param {Point} [at]
   */
  #zoomTo(wanted, at) {
    const scale = Math.min(CLOSEST, Math.max(1, wanted));
    const { x, y } = at ? this.#fromCentre(at) : { x: 0, y: 0 };
    const growth = scale / this.scale;
    this.offset = { x: x - (x - this.offset.x) * growth, y: y - (y - this.offset.y) * growth };
    this.scale = scale;
    this.#place();
    this.onZoom();
  }

  /** @param {Point} point */
  #fromCentre({ x, y }) {
    const boxes = this.#figures().map((figure) => figure.getBoundingClientRect());
    const box = boxes.find(({ right, bottom }) => x <= right && y <= bottom) ?? this.panes.getBoundingClientRect();
    return { x: x - box.left - box.width / 2, y: y - box.top - box.height / 2 };
  }

  #figures() {
    return findAll("figure:not([hidden])", HTMLElement, this.panes);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #moveBy(x, y) {
    this.offset = { x: this.offset.x + x, y: this.offset.y + y };
    this.#place();
  }

  #place() {
    const { clientWidth, clientHeight } = this.#figures()[0] ?? this.panes;
    /** @type {(offset: number, side: number) => number} */
    const inReach = (offset, side) => Math.sign(offset) * Math.min(Math.abs(offset), ((this.scale - 1) * side) / 2);
    this.offset = { x: inReach(this.offset.x, clientWidth), y: inReach(this.offset.y, clientHeight) };
    const { x, y } = this.offset;
    for (const frame of findAll(".frame", HTMLElement, this.panes)) {
      frame.style.transform = `translate(${x}px, ${y}px) scale(${this.scale}) rotate(${this.turns * 90}deg)`;
      frame.classList.toggle("sideways", this.turns % 2 === 1);
    }
    this.panes.classList.toggle("zoomed", this.scale > 1);
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    // With nothing to zoom out of, the wheel scrolls the page.
    if (this.scale === 1 && event.deltaY >= 0 && !event.ctrlKey) return;
    event.preventDefault();
    // A pinch on a touchpad comes as small turns of the wheel with Ctrl held.
    const rate = event.ctrlKey ? 0.01 : 0.002;
    this.#zoomTo(this.scale * Math.exp(-event.deltaY * rate), { x: event.clientX, y: event.clientY });
  }

  /** @param {PointerEvent} event */
  #down({ pointerId, pointerType, button, clientX: x, clientY: y }) {
    if (button !== 0) return;
    this.panes.setPointerCapture(pointerId);
    this.#pointers.set(pointerId, { x, y });
    this.#swipeFrom = pointerType === "touch" && this.#pointers.size === 1 && this.scale === 1 ? x : null;
  }

  /** @param {PointerEvent} event */
  #move({ pointerId, clientX: x, clientY: y }) {
    const before = this.#pointers.get(pointerId);
    if (!before) return;
    this.#pointers.set(pointerId, { x, y });
    const other = [...this.#pointers].find(([id]) => id !== pointerId)?.[1];
    if (!other) return this.#moveBy(x - before.x, y - before.y);
    // Zooming about the finger that stayed keeps the photo under both.
    const apartBefore = Math.max(1, Math.hypot(before.x - other.x, before.y - other.y));
    this.#zoomTo((this.scale * Math.hypot(x - other.x, y - other.y)) / apartBefore, other);
  }

  /** @param {PointerEvent} event */
  #up({ pointerId, clientX }) {
    this.#pointers.delete(pointerId);
    const swiped = clientX - (this.#swipeFrom ?? clientX);
    this.#swipeFrom = null;
    if (Math.abs(swiped) > SWIPE_PIXELS) this.onSwipe(-Math.sign(swiped));
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const step = KEY_STEPS[event.key];
    if (!step || this.scale === 1 || !isShortcut(event)) return;
    event.preventDefault();
    this.#moveBy(...step);
  }
}
