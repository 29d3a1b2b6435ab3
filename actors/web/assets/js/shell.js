// The frame of a paired app: navigation, the list of sessions, and the view that the address names.

import { ApiError } from "./api.js";
import { startOutbox } from "./chat/outbox.js";
import { sessionList } from "./chat/sessions.js";
import { bar, button, explain, iconButton, notice } from "./controls.js";
import { fill, h, route } from "./dom.js";
import { onNews, startListening } from "./events.js";
import { t } from "./i18n.js";
import { icon } from "./icons.js";

const TABS = /** @type {const} */ (["chats", "files", "terminal", "status", "settings"]);

/** @type {Record<string, [tab: typeof TABS[number], load: () => Promise<{show: View}>]>} */
const VIEWS = {
  chats: ["chats", () => import("./views/new-task.js")],
  new: ["chats", () => import("./views/new-task.js")],
  chat: ["chats", () => import("./views/chat.js")],
  files: ["files", () => import("./views/files.js")],
  changes: ["files", () => import("./views/changes.js")],
  terminal: ["terminal", () => import("./views/terminal.js")],
  status: ["status", () => import("./views/status.js")],
  settings: ["settings", () => import("./views/settings.js")],
};

/** @param {HTMLElement} root */
export function start(root) {
  const links = TABS.map((tab) => h("a", { href: route(tab), "data-tab": tab }, icon(tab), t.tabs[tab]));
  const offline = h("div", { class: "offline", role: "status" });
  const sessions = sessionList();
  const stage = h("div", { class: "stage" });
  fill(root, h("nav", { "aria-label": t.menu }, links), h("main", {}, offline, sessions.element, stage));
  let visit = new AbortController();

  async function navigate() {
    visit.abort();
    const { signal } = (visit = new AbortController());
    const address = new URL(location.hash.slice(1), "https://app.invalid");
    const name = Object.hasOwn(VIEWS, address.pathname.slice(1)) ? address.pathname.slice(1) : "chats";
    const [tab, load] = VIEWS[name];
    root.dataset.view = name;
    root.dataset.tab = tab;
    links.forEach((link) => (link.ariaCurrent = link.dataset.tab === tab ? "page" : null));
    sessions.mark(address.searchParams.get("session"));
    const page = h("div", { class: "page" });
    fill(stage, page);
    try {
      const { show } = await load();
      if (!signal.aborted) await show(page, address.searchParams, signal);
    } catch (error) {
      const back = iconButton("back", t.back, route("chats"), "narrow");
      fill(page, bar(t.tabs[tab], { back }), notice(h("p", {}, explain(error)), button(t.retry, navigate)));
      const passing = error instanceof ApiError && (error.status === 0 || error.status >= 500);
      if (passing && !signal.aborted) onNews((news) => news.type === "refresh" && navigate(), signal);
    }
    // A screen reader would otherwise stay on the link that is gone.
    if (document.activeElement === document.body) page.querySelector("h1")?.focus();
  }

  onNews((news) => news.type === "link" && fill(offline, !news.up && t.reconnecting));
  addEventListener("hashchange", navigate);
  startOutbox();
  startListening();
  navigate();
}
