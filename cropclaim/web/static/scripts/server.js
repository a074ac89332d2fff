// Requests to the server.
import { meta } from "./dom.js";

/**
 * @typedef {{table: string, date?: string | null, headers?: string[] | null}} Question
 * @typedef {{status: number, ok: boolean, body: any}} Reply A status of 0 means that no reply came.
 * @typedef {object} Problem
 * @property {string} detail
 * @property {string[]} [problems]
 * @property {Record<string, string>} [fields]
 * @property {Question} [question]
 * @property {string[]} [tables]
 */

export const NO_CONNECTION = "The server cannot be reached. Nothing that you entered is lost: try again.";
const PATIENCE_MS = 10_000;

/**
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<Reply>}
 */
export async function api(method, path, body, headers) {
  try {
    const response = await fetch(path, {
      method,
      headers: { "X-CSRF-Token": meta("csrf"), "Content-Type": "application/json", ...headers },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    return { status: response.status, ok: response.ok, body: await response.json() };
  } catch {
    // A proxy's error page or a hotspot's sign-in page is no reply either.
    return { status: 0, ok: false, body: { detail: NO_CONNECTION } };
  }
}

/**
 * Posts files. Not with fetch, which cannot report how far it has got.
 * @param {string} path
 * @param {FormData} form
 * @param {(share: number) => void} onProgress
 * @returns {Promise<Reply>}
 */
export function sendFiles(path, form, onProgress = () => {}) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("POST", path);
    request.responseType = "json";
    request.setRequestHeader("X-CSRF-Token", meta("csrf"));
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onloadend = () => {
      const { status, response } = request;
      const detail = status === 413 ? "That is more than the server takes at once. Send it in parts." : NO_CONNECTION;
      resolve({ status, ok: status === 202 || status === 204, body: response ?? { detail } });
    };
    request.send(form);
  });
}

/**
 * @param {string | number} photo
 * @param {"thumbnail" | "preview" | "large"} size
 */
export const pictureOf = (photo, size) => `/photos/${photo}/${size}.jpg`;

/** @param {number} seconds */
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
