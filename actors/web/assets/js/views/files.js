// A directory's tree, one of its files, and search.

import { ApiError, bytes, get, request, save } from "../api.js";
import { bar, explain, filePicker, iconButton, notice, picture, scroller, toast } from "../controls.js";
import { coalesce, fill, h, route } from "../dom.js";
import { size } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { findPlace } from "../place.js";
import { codeLines } from "../rich.js";

const TYPING_PAUSE = 250;

/** @type {View} */
export async function show(page, query, signal) {
  const file = query.get("file");
  const { place, back, detail, chooser } = await findPlace("files", query);
  if (file) return showFile(page, place, file, query);

  const folder = query.get("folder") ?? "";
  const body = scroller();
  const search = h("input", {
    type: "search",
    placeholder: t.search,
    "aria-label": t.search,
    autocapitalize: "off",
  });
  search.value = query.get("q") ?? "";

  const refresh = coalesce(async () => {
    if (signal.aborted) return;
    const q = search.value.trim();
    // The address keeps the search, so that Back returns to its results.
    history.replaceState(null, "", route("files", { ...place, ...(folder && { folder }), ...(q && { q }) }));
    const content = q ? results(place, q) : listing(place, folder);
    fill(body, await content.catch((error) => notice(explain(error))));
  });
  let typing = 0;
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(refresh, TYPING_PAUSE);
  });

  const picker = filePicker(async (files) => {
    for (const each of files)
      await upload(place, join(folder, each.name), each).catch((error) => toast(explain(error)));
    refresh();
  });
  const changes = iconButton("changes", t.tabs.changes, route("changes", place));
  const actions = [chooser, changes, iconButton("upload", t.upload, () => picker.click()), picker];
  fill(page, bar(t.tabs.files, { back, detail, actions }), h("div", { class: "toolbar" }, search), body);
  await refresh();
}

/**
 * @param {Place} place
 * @param {string} folder
 */
async function listing(place, folder) {
  /** @type {Listing} */
  const { entries, cut } = await get("api/files", { ...place, path: folder });
  const rows = entries.map((entry) => {
    const href = route("files", { ...place, [entry.folder ? "folder" : "file"]: join(folder, entry.name) });
    const name = h("span", { class: "grow title" }, entry.name);
    const kind = icon(entry.folder ? "files" : "file");
    const look = entry.folder ? "row folder" : "row";
    return h("a", { class: look, href }, kind, name, !entry.folder && h("small", {}, size(entry.size)));
  });
  return [
    folder && crumbs(place, folder),
    rows.length ? rows : notice(t.emptyFolder),
    cut && notice(t.cutShort),
  ];
}

/**
 * @param {Place} place
 * @param {string} folder
 */
function crumbs(place, folder) {
  const names = folder.split("/");
  const links = [t.top, ...names].map((name, depth) =>
    h("a", { href: route("files", { ...place, folder: names.slice(0, depth).join("/") }) }, name),
  );
  return h("nav", { class: "crumbs", "aria-label": t.folder }, links);
}

/**
 * @param {Place} place
 * @param {string} q
 */
async function results(place, q) {
  /** @type {Found} */
  const { files, cut } = await get("api/search", { ...place, q });
  const groups = files.map(({ path, lines }) => {
    const link = (/** @type {Record<string, string>} */ more) =>
      route("files", { ...place, file: path, q, ...more });
    const hits = lines.map(({ number, text }) => {
      const href = link({ line: String(number) });
      return h("a", { class: "hit", href }, h("small", {}, String(number)), h("span", {}, marked(text, q)));
    });
    const name = h(
      "a",
      { class: "row", href: link({}) },
      icon("file"),
      h("span", { class: "path" }, marked(path, q)),
    );
    return h("div", { class: "result" }, name, hits);
  });
  const count = h("p", { class: files.length ? "crumbs" : "notice", role: "status" }, t.found(files.length));
  return [count, groups, cut && notice(t.cutShort)];
}

/**
 * @param {string} text
 * @param {string} sought
 */
function marked(text, sought) {
  const start = text.toLowerCase().indexOf(sought.toLowerCase());
  const end = start + sought.length;
  return start < 0 ? text : [text.slice(0, start), h("mark", {}, text.slice(start, end)), text.slice(end)];
}

/**
 * @param {HTMLElement} page
 * @param {Place} place
 * @param {string} path
 * @param {URLSearchParams} query
 */
async function showFile(page, place, path, query) {
  /** @type {FileView} */
  const view = await get("api/files/view", { ...place, path });
  const name = path.slice(path.lastIndexOf("/") + 1);
  const folder = path.slice(0, Math.max(path.lastIndexOf("/"), 0));
  const content = () => bytes("api/files/raw", { ...place, path });
  const q = query.get("q");
  const back = iconButton("back", t.back, route("files", { ...place, ...(q ? { q } : { folder }) }));
  const actions = iconButton("download", t.download, async () => save(name, await content()));
  const lines = view.kind === "text" ? codeLines(view.lines) : [];
  const body =
    view.kind === "text"
      ? [h("pre", { class: "numbered" }, lines), view.cut && notice(t.cutShort)]
      : notice(view.kind === "picture" ? picture(content(), name) : t.binary);
  const detail = [folder, size(view.size)].filter(Boolean).join(" · ");
  fill(page, bar(name, { back, detail, actions }), scroller(body));
  const line = lines[Number(query.get("line")) - 1];
  line?.classList.add("sought");
  line?.scrollIntoView({ block: "center" });
}

/**
 * @param {Place} place
 * @param {string} path
 * @param {File} body
 */
async function upload(place, path, body) {
  const put = (/** @type {string} */ overwrite) =>
    request("PUT", "api/files/raw", { query: { ...place, path, overwrite }, body });
  toast(t.uploading(body.name));
  try {
    await put("false");
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 409 && confirm(t.replace(body.name)))) throw error;
    await put("true");
  }
  toast(t.uploaded(body.name));
}

/**
 * @param {string} folder
 * @param {string} name
 */
function join(folder, name) {
  return folder ? `${folder}/${name}` : name;
}
