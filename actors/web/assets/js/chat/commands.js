// Suggesting chat commands, and following those that lead to another session.

import { get } from "../api.js";
import { button } from "../controls.js";
import { fill, h, route } from "../dom.js";

/** @type {[name: string, help: string][] | undefined} */
let menu;

/**
 * The commands that start with what is in the box.
 * @param {HTMLTextAreaElement} box
 * @param {(text: string) => void} onPick
 */
export function suggestions(box, onPick) {
  const element = h("div", { class: "suggestions" });

  async function update() {
    if (box.value.startsWith("/")) menu ??= await get("api/commands").catch(() => undefined);
    const typed = box.value.toLowerCase();
    const fitting = typed ? (menu ?? []).filter(([name]) => `/${name}`.startsWith(typed)) : [];
    const choice = (/** @type {string[]} */ [name, help]) =>
      button([h("strong", {}, `/${name}`), h("small", {}, help)], () => onPick(`/${name} `), {
        class: "row",
      });
    fill(element, fitting.map(choice));
  }

  return { element, update };
}

/**
 * `/new`, `/switch` and `/fork` answer in one line whose last id is the session that they led to.
 * @param {Entry} reply
 * @param {AbortSignal} signal
 */
export async function followReply({ speaker, text }, signal) {
  if (speaker !== "bridge" || text.includes("\n")) return;
  const named = [...text.matchAll(/`(\w+)`/g)].map(([, word]) => word);
  /** @type {Session[]} */
  const sessions = await get("api/sessions").catch(() => []);
  const session = named.findLast((word) => sessions.some(({ id }) => id === word));
  if (session && !signal.aborted) location.hash = route("chat", { session });
}
