// Starting a session: where, with which agent, in which mode, and its first message.

import { post } from "../api.js";
import { composer } from "../chat/composer.js";
import { send } from "../chat/outbox.js";
import { bar, field, iconButton, scroller, select } from "../controls.js";
import { fill, h, route } from "../dom.js";
import { t } from "../i18n.js";
import { findProjects } from "../place.js";
import { remember } from "../preferences.js";

/** @type {View} */
export async function show(page, query, signal) {
  const { projects, chosen } = await findProjects(query.get("project"));
  const choices = h("div", { class: "card" });
  const hint = h("small");
  let task = { project: chosen.name, agent: "", mode: "" };
  /** @type {Session | null} Kept so that another try after a failed upload makes no second session. */
  let session = null;

  /** @param {Partial<typeof task>} change */
  function choose(change) {
    const focused = [...choices.querySelectorAll("select")].findIndex((each) => each.matches(":focus"));
    task = { ...task, ...change };
    session = null;
    remember("project", task.project);
    const project = projects.find(({ name }) => name === task.project) ?? chosen;
    const agent = project.agents.find(({ name }) => name === task.agent) ?? project.agents.at(0);
    task.agent = agent?.name ?? "";
    /** @type {(name: string) => [string, string]} */
    const same = (name) => [name, name];
    const projectChoice = select(
      projects.map(({ name }) => same(name)),
      task.project,
      (name) => choose({ project: name, agent: "", mode: "" }),
    );
    const agentChoice = select(
      project.agents.map(({ name, title }) => [name, title]),
      task.agent,
      (name) => choose({ agent: name, mode: "" }),
    );
    const modeChoice = select([["", t.projectMode], ...(agent?.modes ?? []).map(same)], task.mode, (mode) =>
      choose({ mode }),
    );
    fill(
      choices,
      field(t.project, projectChoice),
      agent && [field(t.agent, agentChoice), field(t.mode, modeChoice)],
    );
    choices.querySelectorAll("select")[focused]?.focus();
    hint.textContent = agent ? project.work_dir : t.noAgents;
  }

  const writer = composer("new", async (text, files) => {
    const { project, agent, mode } = task;
    session ??= await post("api/sessions", { project, agent: agent || null, mode: mode || null });
    const { id } = /** @type {Session} */ (session);
    await send(id, text, files);
    if (!signal.aborted) location.replace(route("chat", { session: id }));
  });

  const back = iconButton("back", t.back, route("chats"), "narrow");
  const welcome = h(
    "div",
    { class: "welcome" },
    h("img", { src: "icon.svg", alt: "" }),
    h("h2", {}, t.whatNext),
  );
  welcome.append(choices, hint);
  choose({});
  fill(page, bar(t.newTask, { back }), scroller(welcome), h("footer", {}, writer.element));
  writer.ready();
}
