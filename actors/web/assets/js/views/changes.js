// The working tree against the last commit, a file at a time.

import { get } from "../api.js";
import { badge, bar, explain, iconButton, notice, scroller } from "../controls.js";
import { fill, h, route } from "../dom.js";
import { t } from "../i18n.js";
import { findPlace } from "../place.js";
import { codeLines } from "../rich.js";

const UNFOLDED = 5;

/** @type {View} */
export async function show(page, query) {
  const { place, back, detail, chooser } = await findPlace("changes", query);
  const body = scroller();
  const parts = { back: back ?? iconButton("back", t.back, route("files", place)), detail, actions: chooser };
  fill(page, bar(t.tabs.changes, parts), body);
  fill(body, await changeList(place).catch((error) => notice(explain(error))));
}

/** @param {Place} place */
async function changeList(place) {
  /** @type {{files: Change[], cut: boolean}} */
  const { files, cut } = await get("api/changes", place);
  const items = files.map((change) => changedFile(place, change, files.length <= UNFOLDED));
  return files.length ? [items, cut && notice(t.cutShort)] : notice(t.noChanges);
}

/**
 * @param {Place} place
 * @param {Change} change
 * @param {boolean} open
 */
function changedFile(place, { path, untracked, added, removed }, open) {
  const patch = h("div");
  const counts = added !== null && [badge(`+${added}`, "good"), badge(`−${removed}`, "bad")];
  const name = h("span", { class: "grow path" }, path);
  const summary = h("summary", { class: "row" }, name, untracked ? badge(t.untracked, "good") : counts);
  const element = h("details", { class: "change", open, toggle }, summary, patch);

  async function toggle() {
    if (!element.open) return;
    try {
      const { lines, cut } = await get("api/changes/diff", { ...place, path });
      fill(patch, h("pre", {}, codeLines(lines)), cut && notice(t.cutShort));
    } catch (error) {
      fill(patch, notice(explain(error)));
    }
  }

  return element;
}
