// What this person keeps on this device.
import { meta } from "./dom.js";

/** @template T */
export class Shelf {
  /** @param {string} name */
  constructor(name) {
    this.prefix = `${name}:${meta("user")}:`;
  }

  /**
   * @param {string} key
   * @returns {T | null}
   */
  get(key) {
    return JSON.parse(localStorage.getItem(this.prefix + key) ?? "null");
  }

  /**
   * @param {string} key
   * @param {T} value
   */
  set(key, value) {
    localStorage.setItem(this.prefix + key, JSON.stringify(value));
  }

  /** @param {string} key */
  delete(key) {
    localStorage.removeItem(this.prefix + key);
  }

  /** @returns {T[]} */
  all() {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
    return keys.sort().flatMap((key) => this.get(key.slice(this.prefix.length)) ?? []);
  }
}
