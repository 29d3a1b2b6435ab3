// One session. The page holds the id of the last entry it has and asks for what follows, so
// nothing is missed or doubled, however long it was away.

import { get, post, sessionPath } from "../api.js";
import { followReply } from "../chat/commands.js";
import { composer } from "../chat/composer.js";
import { attachmentElement, draftElements, entryElement, unsentElement } from "../chat/entries.js";
import { discard, newId, send, unsent } from "../chat/outbox.js";
import { requestList } from "../chat/requests.js";
import { bar, button, iconButton, scroller } from "../controls.js";
import { coalesce, fill, h, route } from "../dom.js";
import { onNews, watch } from "../events.js";
import { titleOf } from "../format.js";
import { t } from "../i18n.js";

const PAGE = "60";
const RETRY = 3000;

/** @type {View} */
export async function show(page, query, signal) {
  const id = query.get("session") ?? "";
  /** @type {Transcript} */
  const first = await get(sessionPath(id), { limit: PAGE });
  if (signal.aborted) return;
  let { session, draft } = first;
  let commanded = false;

  const log = transcript(id, first);
  const live = h("div", { class: "live" });
  const requests = requestList(id);
  const waiting = h("div", { class: "waiting" });
  const thread = h("div", { class: "thread" }, log.elements, live, requests.element, waiting);
  const { area, latest, toEnd } = followingEnd(thread, signal);
  const title = h("span");
  const stop = () => post(sessionPath(id, "messages"), { id: newId(), text: "/stop" });
  const stopper = iconButton("stop", t.stop, stop, "danger");
  const writer = composer(id, submit, stopper);

  /**
   * @param {string} text
   * @param {File[]} files
   */
  async function submit(text, files) {
    commanded = text.startsWith("/");
    await send(id, text, files);
    toEnd();
  }

  /** @param {Transcript} update */
  function apply(update) {
    session = update.session;
    title.textContent = titleOf(session);
    stopper.hidden = session.state === "idle";
    log.extend(update);
    requests.show(update.asks);
    showDraft(update.draft);
    showUnsent();
    const reply = commanded && update.entries.find(({ kind }) => kind === "notice");
    if (!reply) return;
    commanded = false;
    followReply(reply, signal);
  }

  /** @param {Draft} offered */
  function showDraft(offered) {
    if (offered.revision >= draft.revision) draft = offered;
    fill(live, session.state !== "idle" && draftElements(draft, session.state));
  }

  function showUnsent() {
    const element = (/** @type {Unsent} */ message) =>
      unsentElement(message, () => {
        writer.setText([message.text, writer.box.value].join("\n").trim());
        discard(message.id);
      });
    fill(
      waiting,
      unsent()
        .filter((message) => message.session === id)
        .map(element),
    );
  }

  const catchUp = coalesce(async () => {
    for (let more = true; more && !signal.aborted;) {
      /** @type {Transcript | null} */
      const update = await get(sessionPath(id), { after: String(log.newest()) }).catch(() => null);
      if (!update) return void setTimeout(catchUp, RETRY);
      apply(update);
      more = update.more;
    }
  });

  const tools = /** @type {const} */ (["changes", "files", "terminal"]);
  const actions =
    !session.remote && tools.map((view) => iconButton(view, t.tabs[view], route(view, { session: id })));
  const back = iconButton("back", t.back, route("chats"), "narrow");
  const detail = `${session.project} · ${session.agent}`;
  fill(page, bar(title, { back, detail, actions }), area, h("footer", {}, latest, writer.element));
  apply(first);
  writer.ready();
  toEnd();

  watch(id, signal);
  onNews((news) => {
    if (news.type === "draft" && news.session === id) showDraft(news.draft);
    if (news.type === "outbox" && unsent().length) showUnsent();
    const concernsUs =
      news.type === "changed" ? news.session === id : ["refresh", "outbox"].includes(news.type);
    if (concernsUs) catchUp();
  }, signal);
  catchUp();
}

/**
 * Files are omitted, because they are shown as attachments.
 * @param {Entry[]} entries
 */
function renderEntries(entries) {
  return entries.filter(({ kind }) => kind !== "file").map(entryElement);
}

/**
 * The stored entries, with each file placed among them by its time.
 * @param {string} id
 * @param {Transcript} first
 */
function transcript(id, first) {
  const list = h("div", { class: "entries", role: "log", "aria-label": t.transcript });
  const earlier = button(t.earlier, loadEarlier, { hidden: !first.more });
  const placed = new Set();
  let oldest = first.entries.at(0);
  let newest = 0;

  /** @param {Transcript} update */
  function extend({ entries, attachments }) {
    list.append(...renderEntries(entries));
    newest = entries.at(-1)?.id ?? newest;
    place(attachments);
  }

  async function loadEarlier() {
    /** @type {Transcript} */
    const { entries, more, attachments } = await get(sessionPath(id), { before: String(oldest?.id) });
    const area = list.closest(".scroll") ?? list;
    const below = area.scrollHeight - area.scrollTop;
    list.prepend(...renderEntries(entries));
    oldest = entries.at(0) ?? oldest;
    earlier.hidden = !more;
    place(attachments);
    area.scrollTop = area.scrollHeight - below;
  }

  /** @param {Attachment[]} files */
  function place(files) {
    const since = earlier.hidden ? 0 : (oldest?.at ?? 0);
    for (const file of files.filter((each) => each.at >= since && !placed.has(each.id))) {
      placed.add(file.id);
      const next = [...list.children].find((child) => Number(child.getAttribute("data-at")) > file.at);
      list.insertBefore(attachmentElement(id, file), next ?? null);
    }
  }

  return { elements: [earlier, list], extend, newest: () => newest };
}

/**
 * Keeps the end in sight as it grows, unless the person has scrolled up to read.
 * @param {HTMLElement} thread
 * @param {AbortSignal} signal
 */
function followingEnd(thread, signal) {
  const area = scroller(thread);
  const latest = iconButton("down", t.latest, toEnd, "latest");
  let lastTop = 0;

  function toEnd() {
    latest.hidden = true;
    area.scrollTop = area.scrollHeight;
    lastTop = area.scrollTop;
  }

  area.addEventListener("scroll", () => {
    const atEnd = area.scrollHeight - area.scrollTop - area.clientHeight < 40;
    if (atEnd || area.scrollTop < lastTop) latest.hidden = atEnd;
    lastTop = area.scrollTop;
  });
  // A tool call that was just unfolded stays where it is.
  thread.addEventListener("click", (event) => {
    const overflows = area.scrollHeight > area.clientHeight;
    if (overflows && event.target instanceof Element && event.target.closest("details:not([open])")) {
      latest.hidden = false;
    }
  });
  const growth = new ResizeObserver(() => latest.hidden && toEnd());
  growth.observe(thread);
  growth.observe(area);
  signal.addEventListener("abort", () => growth.disconnect());
  return { area, latest, toEnd };
}
