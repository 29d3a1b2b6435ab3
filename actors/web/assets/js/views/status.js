// What works, what waits and why, and what it has cost.

import { get } from "../api.js";
import { sessionRow } from "../chat/sessions.js";
import { badge, bar, scroller, section, twoLines } from "../controls.js";
import { fill, h } from "../dom.js";
import { dollars, when } from "../format.js";
import { t } from "../i18n.js";
import { plot } from "./plot.js";

const REFRESH = 5000;
const TONES = /** @type {const} */ ({ up: "good", starting: "plain", retrying: "warn", down: "bad" });

/** @type {View} */
export async function show(page, _query, signal) {
  const body = h("div", { class: "column" });

  async function refresh() {
    const fresh = h("div", {}, sections(await get("api/status")));
    if (fresh.textContent !== body.textContent) fill(body, [...fresh.children]);
  }

  await refresh();
  fill(page, bar(t.tabs.status), scroller(body));
  // The banner already says so when the daemon is away.
  const timer = setInterval(() => {
    if (signal.aborted) clearInterval(timer);
    else if (!document.hidden) refresh().catch(() => {});
  }, REFRESH);
}

/** @param {Status} status */
function sections(status) {
  const tiles = [
    [t.liveAgents, `${status.agents.length} / ${status.max_live}`],
    [t.waitingTurns, String(status.waiting_turns)],
    [t.openRequests, String(status.open_requests)],
  ].map(([label, value]) => h("p", { class: "card" }, h("strong", {}, value), h("small", {}, label)));

  const parts = status.parts.map(({ name, state, reason, last_traffic }) =>
    row(
      name,
      reason ?? (last_traffic ? t.lastHeard(when(last_traffic)) : ""),
      badge(t.parts[state], TONES[state]),
    ),
  );
  const outbox = status.outbox.map(({ bot, chat, failed, count, oldest, reason }) => {
    const state = failed ? badge(`${count} ${t.failed}`, "bad") : badge(`${count} ${t.waiting}`, "warn");
    return row(`${bot} · ${chat}`, [when(oldest), reason].filter(Boolean).join(" · "), state);
  });
  const schedules = status.schedules.map(({ id, description, next, last_error }) =>
    row(description, last_error ?? id, badge(next ? when(next) : t.paused, last_error ? "bad" : "plain")),
  );
  const restarts = status.restarts.map(({ actor, at, reason }) =>
    row(actor, reason, h("small", {}, when(at))),
  );
  const turns = plot(t.turns, status.days, (day) => day.turns, String);
  const spend = plot(t.spend, status.days, (day) => day.cost, dollars);

  return [
    h("div", { class: "tiles" }, tiles),
    section(t.connections, parts, t.none),
    section(t.lastDays, [h("div", { class: "plots" }, turns, spend)]),
    section(t.liveAgents, status.agents.map(sessionRow), t.none),
    section(t.outbox, outbox, t.allDelivered),
    section(t.schedules, schedules, t.none),
    section(t.restarts, restarts, t.none),
  ];
}

/**
 * @param {string} title
 * @param {string} detail
 * @param {Child} state
 */
function row(title, detail, state) {
  return h("div", { class: "row wrapping" }, twoLines(title, detail), state);
}
