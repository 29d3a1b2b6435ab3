// The pieces that several views are made of.

import { fill, h } from "./dom.js";
import { t } from "./i18n.js";
import { icon } from "./icons.js";

/** @import { IconName } from "./icons.js" */

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  const box = /** @type {HTMLElement} */ (document.getElementById("toast"));
  fill(box, h("p", {}, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(box), 2000 + 50 * text.length);
}

/** @param {unknown} error */
export function explain(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * A button that ignores taps while its action runs, and says so if the action fails.
 * @param {Child} label
 * @param {() => unknown} action
 * @param {Record<string, unknown>} attributes
 */
export function button(label, action, attributes = {}) {
  const element = h("button", { type: "button", class: "button", ...attributes, click }, label);
  async function click() {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(explain(error));
    }
    element.ariaBusy = null;
  }
  return element;
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {string | (() => unknown)} target An address or an action.
 * @param {string} look
 */
export function iconButton(name, label, target, look = "") {
  const attributes = { class: `icon-button ${look}`, "aria-label": label, title: label };
  return typeof target === "string"
    ? h("a", { ...attributes, href: target }, icon(name))
    : button(icon(name), target, attributes);
}

/**
 * A page's top bar.
 * @param {Child} title
 * @param {{back?: Child, detail?: Child, actions?: Child}} parts
 */
export function bar(title, { back, detail, actions } = {}) {
  const heading = h("h1", { tabindex: -1 }, title);
  return h(
    "header",
    { class: "bar" },
    back,
    h("div", { class: "grow" }, heading, h("small", {}, detail)),
    actions,
  );
}

/**
 * @param {[value: string, label: string][]} options
 * @param {string} chosen
 * @param {(value: string) => void} onChange
 */
export function select(options, chosen, onChange) {
  const items = options.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  const element = h("select", { change: () => onChange(element.value) }, items);
  return element;
}

/**
 * @param {string} label
 * @param {Child} control
 */
export function field(label, control) {
  return h("label", { class: "row" }, h("span", { class: "grow" }, label), control);
}

/**
 * @param {Child} title
 * @param {Child} detail
 */
export function twoLines(title, detail) {
  return h("span", { class: "grow" }, h("span", { class: "title" }, title), h("small", {}, detail));
}

/**
 * @param {string} title
 * @param {Child[]} rows
 * @param {string} [whenEmpty]
 */
export function section(title, rows, whenEmpty) {
  const body = rows.length ? rows : h("p", { class: "row muted" }, whenEmpty);
  return h("section", {}, h("h2", {}, title), h("div", { class: "card" }, body));
}

/**
 * @param {string} text
 * @param {"good" | "warn" | "bad" | "plain"} tone
 */
export function badge(text, tone) {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {Child[]} children */
export function notice(...children) {
  return h("div", { class: "notice" }, children);
}

/**
 * A region that scrolls, by keyboard too.
 * @param {...Child} children
 */
export function scroller(...children) {
  return h("div", { class: "scroll", tabindex: 0 }, children);
}

/**
 * A hidden input whose `click()` opens the file dialog.
 * @param {(files: File[]) => void} onPick
 */
export function filePicker(onPick) {
  const input = h("input", { type: "file", multiple: true, hidden: true, change });
  function change() {
    onPick([...(input.files ?? [])]);
    input.value = "";
  }
  return input;
}

/**
 * @param {Promise<Blob> | Blob} content
 * @param {string} name
 */
export function picture(content, name) {
  const image = h("img", { alt: name, load: () => URL.revokeObjectURL(image.src) });
  Promise.resolve(content).then(
    (blob) => (image.src = URL.createObjectURL(blob)),
    () => (image.alt = `${name} (${t.failed})`),
  );
  return image;
}

/** @param {string} text */
export async function copy(text) {
  await navigator.clipboard.writeText(text);
  toast(t.copied);
}
