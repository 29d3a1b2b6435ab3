// Calls to the daemon, with this device's token.

import { h } from "./dom.js";
import { language, t } from "./i18n.js";
import { recall } from "./preferences.js";

const DEADLINE = 30_000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 if the daemon was not reached.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = () => recall("token", "");

/**
 * @param {string} path
 * @param {Record<string, string>} [query]
 */
export async function get(path, query) {
  return (await request("GET", path, { query })).json();
}

/**
 * @param {string} path
 * @param {object} [body]
 * @param {Record<string, string>} [query]
 */
export async function post(path, body, query) {
  return (await request("POST", path, { body, query })).json();
}

/**
 * @param {string} path
 * @param {Record<string, string>} [query]
 */
export async function bytes(path, query) {
  return (await request("GET", path, { query })).blob();
}

/**
 * @param {string} session
 * @param {string[]} rest
 */
export function sessionPath(session, ...rest) {
  return ["api/sessions", ...[session, ...rest].map(encodeURIComponent)].join("/");
}

/**
 * Hands a file to the browser's downloads.
 * @param {string} name
 * @param {Blob} content
 */
export function save(name, content) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {{query?: Record<string, string>, body?: object}} options A file is sent as it is, all else as JSON.
 */
export async function request(method, path, { query, body } = {}) {
  // A call made just before the phone slept may never be answered. A file takes what it takes.
  const patience = new AbortController();
  const timer = body instanceof Blob ? undefined : setTimeout(() => patience.abort(), DEADLINE);
  const response = await fetch(query ? `${path}?${new URLSearchParams(query)}` : path, {
    method,
    headers: { Authorization: `Bearer ${token()}`, "Accept-Language": language },
    body: body instanceof Blob ? body : JSON.stringify(body),
    signal: patience.signal,
  }).catch(() => null);
  clearTimeout(timer);
  if (!response) throw new ApiError(0, t.unreachable);
  if (response.ok) return response;
  if (response.status === 401) unpair();
  const problem = await response.json().catch(() => ({ error: `${t.unreachable} (${response.status})` }));
  throw new ApiError(response.status, problem.error);
}

/** Forgets the token and every draft, and starts again at the pairing screen. */
export function unpair() {
  for (const key of Object.keys(localStorage)) {
    if (key !== "language" && key !== "theme") localStorage.removeItem(key);
  }
  location.reload();
}
