// The findings that a reviewer gives to single photos, as a list in the form and a badge on each photo.
import { capital, element, find, smallButton } from "../dom.js";
import { inWords } from "./fields.js";

/** @typedef {import("./fields.js").Label} Label */

export class Marks {
  /**
   * @param {import("./viewer.js").Viewer} viewer
   * @param {Record<string, Label>} labels
   * @param {() => void} onEdit
   */
  constructor(viewer, labels, onEdit) {
    this.viewer = viewer;
    this.onEdit = onEdit;
    // A photo may have moved to another claim since the draft was made.
    this.labels = Object.fromEntries(Object.entries(labels).filter(([photo]) => viewer.thumbnailOf(photo)));
    this.#draw();
  }

  /**
   * @param {string} photo
   * @param {Label | null} label
   */
  set(photo, label) {
    if (label) this.labels[photo] = label;
    else delete this.labels[photo];
    this.#draw();
    this.onEdit();
  }

  #draw() {
    for (const badge of document.querySelectorAll("[data-typed]")) badge.remove();
    const rows = Object.entries(this.labels).map(([photo, label]) => {
      const thumbnail = this.viewer.thumbnailOf(photo);
      const badge = element("b", { className: `badge ${label.finding}` }, capital(label.cause ?? label.finding));
      badge.dataset.typed = "";
      thumbnail?.querySelector(".badges")?.append(badge);
      const text = element("span", {}, `${thumbnail?.dataset.name}: ${inWords(label)}`);
      return element(
        "li",
        {},
        text,
        smallButton("Remove", () => this.set(photo, null)),
      );
    });
    find("#marks", HTMLElement).replaceChildren(...rows);
  }
}
