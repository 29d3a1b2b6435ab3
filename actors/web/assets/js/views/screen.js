// Drawing the rows that the daemon's terminal emulator sends.

import { fill, h } from "../dom.js";

const BASIC = [
  ...["#1d2321", "#f47067", "#6bcf7f", "#e3b341", "#6cb6ff", "#dcbdfb", "#56d4dd", "#d5dbd9"],
  ...["#8b9591", "#ff938a", "#8ddb8c", "#f0d078", "#96d0ff", "#eedcff", "#b3f0ff", "#ffffff"],
];

/**
 * @param {HTMLElement} grid
 * @param {Frame} frame
 */
export function paint(grid, { height, rows }) {
  while (grid.children.length > height) grid.lastElementChild?.remove();
  while (grid.children.length < height) grid.append(h("div"));
  for (const [index, runs] of rows) fill(grid.children[index], runs.map(span));
}

/**
 * How many characters fit.
 * @param {HTMLElement} grid
 */
export function measure(grid) {
  const probe = grid.appendChild(h("div", { class: "probe" }, "0".repeat(100)));
  const { width, height } = probe.getBoundingClientRect();
  probe.remove();
  const [rows, cols] = [grid.clientHeight / height, (100 * grid.clientWidth) / width].map(Math.floor);
  return { rows: rows || 24, cols: cols || 80, lineHeight: height };
}

/** @param {Run} run */
function span({ text, fg, bg, marks }) {
  const element = h("span", { class: marks?.join(" ") }, text);
  if (fg !== undefined) element.style.setProperty("--ink", color(fg));
  if (bg !== undefined) element.style.setProperty("--paper", color(bg));
  return element;
}

/** @param {Ink} ink One of xterm's 256 colours, or any other. */
function color(ink) {
  if (Array.isArray(ink)) return `rgb(${ink})`;
  if (ink < 16) return BASIC[ink];
  if (ink >= 232) return `rgb(${Array(3).fill(8 + 10 * (ink - 232))})`;
  const levels = [36, 6, 1].map((place) => Math.floor((ink - 16) / place) % 6);
  return `rgb(${levels.map((level) => level && 55 + 40 * level)})`;
}
