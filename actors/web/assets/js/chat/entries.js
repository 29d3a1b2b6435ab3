// How each thing in a transcript looks.

import { bytes, save, sessionPath } from "../api.js";
import { button, picture, twoLines } from "../controls.js";
import { h } from "../dom.js";
import { size } from "../format.js";
import { language, t } from "../i18n.js";
import { icon } from "../icons.js";
import { rich } from "../rich.js";

const clock = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "short" });

/** @param {Entry} entry */
export function entryElement({ speaker, kind, text, tool, nodes, at }) {
  const attributes = { class: `entry ${speaker}`, "data-at": at };
  if (tool) return h("div", attributes, toolCall(tool));
  if (kind === "reasoning" || speaker === "tool") {
    const details = h("details", {}, h("summary", {}, t.reasoning), h("pre", { tabindex: 0 }, text));
    return h("div", { ...attributes, class: "entry tool" }, details);
  }
  const who = h("span", { class: "unseen" }, `${t.speakers[speaker]}, ${clock.format(at)}: `);
  return h("div", attributes, who, nodes ? h("div", { class: "rich" }, rich(nodes)) : text);
}

/**
 * @param {string} session
 * @param {Attachment} file
 */
export function attachmentElement(session, file) {
  const content = () => bytes(sessionPath(session, "attachments", file.id));
  const face = file.picture
    ? picture(content(), file.name)
    : [icon("file"), twoLines(file.name, size(file.size))];
  const opener = button(face, async () => save(file.name, await content()), { class: "", title: t.download });
  return h("div", { class: `attachment from-${file.from}`, "data-at": file.at }, opener);
}

/**
 * @param {Unsent} message
 * @param {() => void} onEdit
 */
export function unsentElement({ text, refusal }, onEdit) {
  const state = refusal ? [`${t.notSent} ${refusal} `, button(t.edit, onEdit)] : t.sending;
  return h("div", { class: "entry user unsent" }, text, h("small", {}, state));
}

/**
 * The turn that is running: its plan, its text so far, and what it is doing.
 * @param {Draft} draft
 * @param {TurnState} state
 */
export function draftElements({ nodes, doing, todos }, state) {
  const steps = todos.map((todo) => h("li", { class: todo.state }, todo.text));
  return [
    nodes.length > 0 && h("div", { class: "rich" }, rich(nodes)),
    steps.length > 0 && h("ul", { class: "todos" }, steps),
    state === "working" && h("p", { class: "doing" }, h("span", {}, describe(doing))),
  ];
}

/** @param {Draft["doing"]} doing */
function describe(doing) {
  if (!doing) return t.states.working;
  if (doing.type === "tool") return `${doing.name} ${doing.summary}`;
  return doing.type === "retrying" ? `${t.doing.retrying}: ${doing.reason}` : t.doing[doing.type];
}

/** @param {ToolCall} tool */
function toolCall({ parent_call_id, name, summary, status, result }) {
  const statusLabel = status !== "completed" && status !== "unknown" && h("em", {}, t.toolStatuses[status]);
  const title = h("strong", {}, parent_call_id ? `↳ ${name}` : name);
  const line = h("summary", {}, title, h("span", {}, summary), statusLabel);
  return h("details", {}, line, h("pre", { tabindex: 0 }, `${summary}\n${result ?? ""}`.trim()));
}
