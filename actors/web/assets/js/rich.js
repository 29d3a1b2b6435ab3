// The daemon's trees of Markdown and code as elements.

import { copy, iconButton } from "./controls.js";
import { h } from "./dom.js";
import { t } from "./i18n.js";

const TAGS = /** @type {const} */ ([
  ...["p", "h2", "h3", "blockquote", "ul", "li", "hr", "br"],
  ...["tr", "th", "td", "em", "strong", "del", "code"],
]);

/**
 * @param {Tree[]} nodes
 * @returns {Child[]}
 */
export function rich(nodes = []) {
  return nodes.map((node) => {
    if (typeof node === "string") return node;
    const children = rich(node.children);
    switch (node.tag) {
      case "a":
        return h("a", { href: node.value, title: node.value, target: "_blank", rel: "noreferrer" }, children);
      case "ol":
        return h("ol", { start: node.value }, children);
      case "table":
        return h("table", { tabindex: 0 }, children);
      case "pre":
        return codeBlock(node.children ?? [], children);
      default: {
        const tag = /** @type {keyof HTMLElementTagNameMap} */ (
          TAGS.find((known) => known === node.tag) ?? "span"
        );
        return h(tag, { class: node.class }, children);
      }
    }
  });
}

/** @param {Tree[][]} lines */
export function codeLines(lines) {
  return lines.map((line) => h("span", { class: "line" }, rich(line)));
}

/**
 * @param {Tree[]} lines
 * @param {Child[]} shown
 */
function codeBlock(lines, shown) {
  const copier = isSecureContext && iconButton("copy", t.copy, () => copy(lines.map(textOf).join("\n")));
  return h("div", { class: "code" }, h("pre", { tabindex: 0 }, shown), copier);
}

/**
 * @param {Tree} node
 * @returns {string}
 */
function textOf(node) {
  return typeof node === "string" ? node : (node.children ?? []).map(textOf).join("");
}
