// Approvals, questions and menus that wait for the person.

import { post, sessionPath } from "../api.js";
import { button } from "../controls.js";
import { h } from "../dom.js";
import { t } from "../i18n.js";
import { rich } from "../rich.js";
import { newId } from "./outbox.js";

/** A request that appears under a finger must not take the tap meant for the one before it. */
const ARMING = 400;

/** @param {string} session */
export function requestList(session) {
  const element = h("div", { class: "requests", "aria-live": "polite" });
  /** @type {Map<string, HTMLElement>} */
  const cards = new Map();

  /** @param {Ask[]} asks A card that has not changed keeps its focus and its place. */
  function show(asks) {
    const wanted = new Map(asks.map((ask) => [JSON.stringify(ask), ask]));
    for (const [key, card] of cards) {
      if (!wanted.has(key) && cards.delete(key)) card.remove();
    }
    for (const [key, ask] of wanted) {
      if (!cards.has(key)) cards.set(key, element.appendChild(requestCard(session, ask)));
    }
  }

  return { element, show };
}

/**
 * @param {string} session
 * @param {Ask} ask
 */
function requestCard(session, ask) {
  const choices = ask.buttons.map(({ label, data, style }) => {
    const press = () => post(sessionPath(session, "buttons"), { id: newId(), data });
    return button(label, press, { class: `button ${style}`, disabled: true });
  });
  setTimeout(() => choices.forEach((choice) => (choice.disabled = false)), ARMING);
  return h(
    "div",
    { class: "request", role: "group", "aria-label": t.states.asking },
    h("div", { class: "rich" }, rich(ask.nodes)),
    h("div", { class: "choices" }, choices),
  );
}
