// The files that are to be sent. Each drop or pick adds to them.
import { element, find, smallButton } from "../dom.js";

const MOST_LISTED = 100;
const TABLE = /\.(csv|tsv|tab|xlsx?)$/i;

/** @typedef {{path: string, file: File}} Chosen */

/** @param {Chosen} chosen */
export const isTable = ({ path }) => TABLE.test(path);

export class ChosenFiles {
  /** @type {Chosen[]} */
  all = [];

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
    const picker = find("#picker", HTMLInputElement);
    picker.addEventListener("change", () => {
      this.#add([...(picker.files ?? [])].map((file) => ({ path: file.name, file })));
      picker.value = "";
    });
    const zone = find(".drop", HTMLElement);
    document.addEventListener("dragover", (event) => {
      event.preventDefault();
      zone.classList.add("over");
    });
    document.addEventListener("dragleave", () => zone.classList.remove("over"));
    document.addEventListener("drop", async (event) => {
      event.preventDefault();
      zone.classList.remove("over");
      const items = [...(event.dataTransfer?.items ?? [])];
      this.#add((await Promise.all(items.map(filesOfItem))).flat());
    });
  }

  /** @param {Chosen[]} added */
  #add(added) {
    // A table of the same name is the same one, corrected. Photos of one name may well differ.
    /** @param {Chosen} one */
    const identity = (one) => (isTable(one) ? one.path : `${one.path} ${one.file.size} ${one.file.lastModified}`);
    this.#set([...new Map([...this.all, ...added].map((one) => [identity(one), one])).values()]);
  }

  /** @param {Chosen[]} all */
  #set(all) {
    this.all = all.toSorted((one, other) => Number(isTable(other)) - Number(isTable(one)));
    const rows = this.all.slice(0, MOST_LISTED).map((one) => {
      const remove = smallButton("Remove", () => this.#set(this.all.filter((other) => other !== one)));
      return element("li", {}, element("span", {}, one.path), element("small", {}, size(one.file.size)), remove);
    });
    if (all.length > MOST_LISTED) {
      const more = element("span", {}, `and ${(all.length - MOST_LISTED).toLocaleString("en")} more`);
      rows.push(
        element(
          "li",
          {},
          more,
          smallButton("Remove all", () => this.#set([])),
        ),
      );
    }
    find("#files", HTMLElement).replaceChildren(...rows);
    this.onChange();
  }
}

/** @param {number} bytes */
const size = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} KB` : `${(bytes / 1e6).toFixed(1)} MB`);

/**
 * @param {DataTransferItem} item
 * @returns {Promise<Chosen[]>}
 */
async function filesOfItem(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  if (entry?.isDirectory) return filesUnder(entry);
  return file ? [{ path: file.name, file }] : [];
}

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<Chosen[]>}
 */
async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) =>
      /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject),
    );
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const found = [];
  // A folder gives its entries a hundred at a time.
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!some.length) return found;
    found.push(...(await Promise.all(some.map(filesUnder))).flat());
  }
}
