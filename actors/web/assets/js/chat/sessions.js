// The list of sessions: a screen of its own on a phone, and a column on a desktop.

import { get } from "../api.js";
import { badge, bar, iconButton, notice, scroller, twoLines } from "../controls.js";
import { coalesce, fill, h, route } from "../dom.js";
import { onNews } from "../events.js";
import { titleOf, when } from "../format.js";
import { t } from "../i18n.js";

/** A busy turn changes its session many times a second. */
const PACE = 400;

export function sessionList() {
  const list = scroller();
  const actions = iconButton("add", t.newTask, route("new"), "primary");
  /** @type {string | null} */
  let current = null;
  let shown = "";

  const refresh = coalesce(async () => {
    /** @type {Session[] | null} */
    const sessions = await get("api/sessions", { limit: "200" }).catch(() => null);
    if (sessions) draw(sessions);
    await new Promise((resolve) => setTimeout(resolve, PACE));
  });

  /** @param {Session[]} sessions */
  function draw(sessions) {
    const asking = sessions.filter(({ state }) => state === "asking");
    document.title = asking.length ? `(${asking.length}) tetherline` : "tetherline";
    const rows = [...asking, ...sessions.filter(({ state }) => state !== "asking")].map(sessionRow);
    const look = JSON.stringify(rows.map((row) => [row.hash, row.textContent]));
    if (look === shown) return;
    shown = look;
    const focused = list.querySelector("a:focus")?.getAttribute("href");
    const start = h("a", { class: "button primary narrow", href: route("new") }, t.newTask);
    fill(list, rows.length ? rows : notice(h("p", {}, t.noSessions), start));
    rows.find((row) => row.hash === focused)?.focus();
    mark(current);
  }

  /** @param {string | null} session */
  function mark(session) {
    current = session;
    for (const row of list.querySelectorAll("a"))
      row.ariaCurrent = row.dataset.id === session ? "page" : null;
  }

  onNews((news) => (news.type === "refresh" || news.type === "changed") && refresh());
  setInterval(() => document.hidden || refresh(), 60_000);
  return { element: h("div", { class: "sessions" }, bar(t.tabs.chats, { actions }), list), mark };
}

/** @param {Session} session */
export function sessionRow(session) {
  const [platform] = session.chat.split(":");
  const detail = [session.project, session.agent, platform !== "web" && platform].filter(Boolean).join(" · ");
  const aside =
    session.state === "idle"
      ? h("small", {}, when(session.updated))
      : badge(
          session.waiting_for_slot ? t.states.waitingForSlot : t.states[session.state],
          session.state === "asking" ? "warn" : "good",
        );
  const href = route("chat", { session: session.id });
  return h("a", { class: "row", href, "data-id": session.id }, twoLines(titleOf(session), detail), aside);
}
