// Which directory the files, changes and terminal views are about.

import { get, sessionPath } from "./api.js";
import { iconButton, select } from "./controls.js";
import { route } from "./dom.js";
import { titleOf } from "./format.js";
import { t } from "./i18n.js";
import { recall, remember } from "./preferences.js";

/**
 * @param {string} view
 * @param {URLSearchParams} query
 * @returns {Promise<{place: Place, back: Child, detail: Child, chooser: Child}>} With the parts of a top bar.
 */
export async function findPlace(view, query) {
  const id = query.get("session");
  if (id) {
    /** @type {Transcript} */
    const { session } = await get(sessionPath(id), { limit: "1" });
    const back = iconButton("back", t.back, route("chat", { session: id }));
    return {
      place: { session: id },
      back,
      detail: `${session.project} · ${titleOf(session)}`,
      chooser: null,
    };
  }
  const { projects, chosen } = await findProjects(query.get("project"));
  const names = projects.map(({ name }) => /** @type {[string, string]} */ ([name, name]));
  const chooser = select(names, chosen.name, (project) => (location.hash = route(view, { project })));
  chooser.ariaLabel = t.project;
  const several = projects.length > 1;
  return {
    place: { project: chosen.name },
    back: null,
    detail: !several && chosen.name,
    chooser: several && chooser,
  };
}

/**
 * All projects, and the one that is named, or else the one used last.
 * @param {string | null} named
 */
export async function findProjects(named) {
  /** @type {Project[]} */
  const projects = await get("api/projects");
  const chosen = projects.find(({ name }) => name === (named ?? recall("project", ""))) ?? projects.at(0);
  if (!chosen) throw new Error(t.noProjects);
  remember("project", chosen.name);
  return { projects, chosen };
}
