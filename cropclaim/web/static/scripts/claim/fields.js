// Reads the assessment form as an answer, and fills it from one.
import { capital, find } from "../dom.js";

/**
 * @typedef {{cause: string | null, extent: number | null}} Loss
 * @typedef {Loss & {finding: string, crop: string | null, stage: string | null}} Label
 * @typedef {Label & {other_causes: Loss[], loss_date: string | null, note: string, photos: Record<string, Label>}} Typed
 */

const FURTHER_CAUSES = ["2", "3"];

export class Fields {
  /** @param {HTMLFormElement} form */
  constructor(form) {
    this.form = form;
    /** @type {Loss[]} An answer that came through the API may have more causes than the form has room for. */
    this.unshownCauses = [];
  }

  /** @param {string} name */
  input(name) {
    return find(`[name=${name}]`, HTMLInputElement, this.form);
  }

  get finding() {
    return String(new FormData(this.form).get("finding") ?? "");
  }

  /** @returns {Omit<Typed, "photos">} Everything that is typed, whether or not the finding needs it. */
  typed() {
    const further = FURTHER_CAUSES.map((number) => this.#loss(number));
    return {
      finding: this.finding,
      ...this.#loss(""),
      crop: this.#text("crop"),
      stage: this.#text("stage"),
      other_causes: [...further.filter(({ cause, extent }) => cause || extent !== null), ...this.unshownCauses],
      loss_date: this.#text("loss_date"),
      note: this.#text("note") ?? "",
    };
  }

  /** @returns {Omit<Typed, "photos">} */
  answer() {
    const noDamage = { cause: null, extent: null, other_causes: [], loss_date: null };
    return this.finding === "damaged" ? this.typed() : { ...this.typed(), ...noDamage };
  }

  /** @returns {Label} */
  label() {
    const { finding, cause, extent, crop, stage } = this.answer();
    return { finding, cause, extent, crop, stage };
  }

  /** @param {Partial<Typed>} given What it leaves out stays as it is. */
  fill({ finding, other_causes, photos: _, ...texts }) {
    if (finding) find(`[name=finding][value=${finding}]`, HTMLInputElement, this.form).checked = true;
    for (const [name, value] of Object.entries(texts)) this.input(name).value = String(value ?? "");
    if (!other_causes) return;
    FURTHER_CAUSES.forEach((number, i) => {
      this.input(`cause${number}`).value = other_causes[i]?.cause ?? "";
      this.input(`extent${number}`).value = String(other_causes[i]?.extent ?? "");
    });
    this.unshownCauses = other_causes.slice(FURTHER_CAUSES.length);
  }

  /** Asks only for what the finding needs. A hidden field that is invalid would stop the form without a word. */
  requireWhatIsNeeded() {
    const isDamaged = this.finding === "damaged";
    const hasSeveral = this.typed().other_causes.length > 0;
    for (const number of ["", ...FURTHER_CAUSES]) {
      const [cause, extent] = [this.input(`cause${number}`), this.input(`extent${number}`)];
      const isUsed = !number || Boolean(cause.value || extent.value);
      cause.disabled = extent.disabled = !isDamaged;
      cause.required = isUsed;
      extent.required = isUsed && (hasSeveral || "needsExtent" in this.form.dataset);
    }
    this.input("loss_date").disabled = !isDamaged;
    this.input("note").placeholder = NOTE_HINTS[this.finding] ?? "";
  }

  /** @param {string} name */
  #text(name) {
    return this.input(name).value.trim() || null;
  }

  /** @param {string} number */
  #loss(number) {
    const extent = this.#text(`extent${number}`);
    return { cause: this.#text(`cause${number}`), extent: extent === null ? null : Number(extent) };
  }
}

/** @type {Record<string, string>} */
const NOTE_HINTS = { retake: "What the farmer should do", escalate: "What the supervisor should know" };

/** @param {Label & Partial<Typed>} answer */
export function inWords({ finding, cause, extent, other_causes = [], note }) {
  const losses = [{ cause, extent }, ...other_causes].map((one) =>
    one.extent === null ? one.cause : `${one.cause} ${one.extent}%`,
  );
  const found = capital(finding === "damaged" ? losses.join(", ").replaceAll("_", " ") : finding);
  return note ? `${found} (${note})` : found;
}
