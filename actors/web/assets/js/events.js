// News from the daemon, and from one part of the page to another.

import { connect } from "./socket.js";

/** @type {Set<(news: News) => void>} */
const listeners = new Set();
/** @type {string | null} */
let watched = null;
/** @type {(message: object) => void} */
let send = () => {};

export function startListening() {
  send = connect(() => "api/events", {
    message: announce,
    link(up) {
      if (up) send({ watch: watched });
      announce({ type: "link", up });
    },
  });
}

/** @param {News} news */
export function announce(news) {
  listeners.forEach((listener) => listener(news));
}

/**
 * @param {(news: News) => void} listener
 * @param {AbortSignal} [signal]
 */
export function onNews(listener, signal) {
  listeners.add(listener);
  signal?.addEventListener("abort", () => listeners.delete(listener));
}

/**
 * Asks for the running turn of the session on screen.
 * @param {string} session
 * @param {AbortSignal} signal
 */
export function watch(session, signal) {
  send({ watch: (watched = session) });
  signal.addEventListener("abort", () => send({ watch: (watched = null) }));
}
