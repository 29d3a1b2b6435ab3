// Messages that the daemon has not confirmed. They outlive a reload, go in order, and keep their
// id, so the daemon takes each one once however often it is sent.

import { ApiError, post, sessionPath } from "../api.js";
import { coalesce } from "../dom.js";
import { announce, onNews } from "../events.js";
import { recall, remember } from "../preferences.js";

const RETRY = 5000;
let retryTimer = 0;

/** @returns {Unsent[]} */
export const unsent = () => recall("outbox", []);

export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function startOutbox() {
  onNews((news) => news.type === "refresh" && flush());
}

/**
 * @param {string} session
 * @param {string} text
 * @param {File[]} files They are uploaded first, so this fails if they cannot be.
 */
export async function send(session, text, files) {
  const attachments = [];
  for (const file of files) {
    attachments.push((await post(sessionPath(session, "attachments"), file, { name: file.name })).id);
  }
  store([...unsent(), { id: newId(), session, text, attachments, written: Date.now() }]);
  flush();
}

/** @param {string} id */
export function discard(id) {
  store(unsent().filter((message) => message.id !== id));
}

const flush = coalesce(async () => {
  clearTimeout(retryTimer);
  for (const { id, session, text, attachments, written } of unsent().filter(({ refusal }) => !refusal)) {
    if (!unsent().some((message) => message.id === id)) continue;
    const age_ms = Math.min(Math.max(Date.now() - written, 0), 2 ** 31);
    try {
      await post(sessionPath(session, "messages"), { id, text, attachments, age_ms });
      discard(id);
    } catch (error) {
      if (!(error instanceof ApiError) || error.status === 0 || error.status >= 500) {
        retryTimer = setTimeout(flush, RETRY);
        return;
      }
      const refusal = error.message;
      store(unsent().map((message) => (message.id === id ? { ...message, refusal } : message)));
    }
  }
});

/** @param {Unsent[]} messages */
function store(messages) {
  remember("outbox", messages);
  announce({ type: "outbox" });
}
