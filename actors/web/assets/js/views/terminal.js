// A shell in the project's directory, with the keys that a phone lacks.

import { bar, button, notice } from "../controls.js";
import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { findPlace } from "../place.js";
import { connect } from "../socket.js";
import { sequence } from "./keys.js";
import { measure, paint } from "./screen.js";

/** @import { Stroke } from "./keys.js" */

const EXTRA_KEYS = [
  ...[
    ["Esc", "Escape"],
    ["Tab"],
    ["←", "ArrowLeft"],
    ["↓", "ArrowDown"],
    ["↑", "ArrowUp"],
    ["→", "ArrowRight"],
  ],
  ...[["|"], ["/"], ["-"], ["~"], ["Home"], ["End"], ["PgUp", "PageUp"], ["PgDn", "PageDown"]],
];
/** Stays in the input, since a phone's keyboard reports no Backspace in an empty one. */
const FILLER = " ";

/** @type {View} */
export async function show(page, query, signal) {
  const { place, back, detail, chooser } = await findPlace("terminal", query);
  if (signal.aborted) return;
  const grid = h("div", { class: "grid" });
  const footer = h("footer", { class: "keys" });
  /** @type {Frame | undefined} */
  let frame;
  /** @type {(order: object) => void} */
  let send = () => {};

  const keys = keyboard(
    (input) => send({ input }),
    () => frame,
  );
  const click = () => getSelection()?.isCollapsed && keys.input.focus();
  const screen = h("div", { class: "terminal", click }, grid, keys.input);
  fill(page, bar(t.tabs.terminal, { back, detail, actions: chooser }), screen, footer);

  function open() {
    const ended = new AbortController();
    fill(footer, keys.buttons);
    const address = () => {
      const { rows, cols } = measure(grid);
      return `api/terminal?${new URLSearchParams({ ...place, rows: String(rows), cols: String(cols) })}`;
    };
    send = connect(address, {
      signal: AbortSignal.any([signal, ended.signal]),
      link(up) {
        screen.classList.toggle("away", !up);
        if (up) resize();
      },
      /** @param {Frame | {type: "ended", reason: string | null}} message */
      message(message) {
        if (message.type === "frame") paint(grid, (frame = message));
        if (message.type !== "ended") return;
        ended.abort();
        fill(footer, notice(message.reason ?? t.shellEnded, button(t.newShell, open)));
      },
    });
    keys.input.focus();
  }

  function resize() {
    send({ resize: measure(grid) });
  }

  onScroll(
    screen,
    () => measure(grid).lineHeight,
    (lines) => {
      if (!frame?.alternate_screen) return send({ scroll: lines });
      for (let step = 0; step < Math.abs(lines); step++)
        keys.press({ key: lines > 0 ? "ArrowUp" : "ArrowDown" });
    },
  );
  const sizes = new ResizeObserver(resize);
  sizes.observe(grid);
  signal.addEventListener("abort", () => sizes.disconnect());
  open();
}

/**
 * An unseen input that takes real and on-screen keyboards, and the row of extra keys.
 * @param {(text: string) => void} write
 * @param {() => Frame | undefined} modes
 */
function keyboard(write, modes) {
  const plain = { autocapitalize: "off", autocomplete: "off", autocorrect: "off", spellcheck: "false" };
  const listeners = { keydown, paste, input: typed, compositionend: typed };
  const input = h("textarea", { "aria-label": t.terminalInput, ...plain, ...listeners });
  const [ctrl, alt] = ["Ctrl", "Alt"].map((label) => {
    const key = button(label, () => (key.ariaPressed = String(key.ariaPressed !== "true")), {
      "aria-pressed": "false",
    });
    return key;
  });
  const [escape, tab, ...others] = EXTRA_KEYS.map(([label, key = label]) =>
    button(label, () => press({ key })),
  );
  const pasteKey =
    isSecureContext && button(t.paste, async () => pasteText(await navigator.clipboard.readText()));
  // A tap on a key must leave the phone's keyboard open.
  const mousedown = (/** @type {Event} */ event) => event.preventDefault();
  const buttons = h("div", { mousedown }, escape, tab, ctrl, others, alt, pasteKey);

  /** @param {Stroke} stroke */
  function press({ key, ctrlKey, altKey, shiftKey }) {
    const held = {
      ctrlKey: ctrlKey || ctrl.ariaPressed === "true",
      altKey: altKey || alt.ariaPressed === "true",
    };
    const text = sequence({ key, shiftKey, ...held }, modes()?.application_cursor ?? false);
    if (text === null) return false;
    ctrl.ariaPressed = alt.ariaPressed = "false";
    write(text);
    return true;
  }

  /** @param {KeyboardEvent} event */
  function keydown(event) {
    const character = [...event.key].length === 1;
    const chord = event.ctrlKey !== event.altKey && /^[ -~]$/.test(event.key);
    // Shift+Tab is the keyboard's way out, and Ctrl+Shift copies and pastes.
    const browsers =
      event.metaKey || (event.shiftKey && (event.key === "Tab" || (event.ctrlKey && character)));
    if (event.isComposing || browsers || (character && !chord)) return;
    if (press(event)) event.preventDefault();
  }

  /** @param {Event} event */
  function typed(event) {
    if (event instanceof InputEvent && event.isComposing) return;
    const text = input.value.replace(FILLER, "").replaceAll("\n", "\r");
    if (!input.value) press({ key: "Backspace" });
    else if ([...text].length === 1) press({ key: text });
    else if (text) write(text);
    input.value = FILLER;
  }

  /** @param {ClipboardEvent} event */
  function paste(event) {
    event.preventDefault();
    pasteText(event.clipboardData?.getData("text/plain") ?? "");
  }

  /** @param {string} pasted An escape in it could end the bracket and run what follows. */
  function pasteText(pasted) {
    const text = pasted.replaceAll("\x1b", "").replace(/\r?\n/g, "\r");
    write(modes()?.bracketed_paste ? `\x1b[200~${text}\x1b[201~` : text);
  }

  input.value = FILLER;
  return { input, buttons, press };
}

/**
 * Reports wheel turns and swipes in whole lines, positive towards the past.
 * @param {HTMLElement} element
 * @param {() => number} lineHeight
 * @param {(lines: number) => void} scroll
 */
function onScroll(element, lineHeight, scroll) {
  let pixels = 0;
  let lastY = 0;

  /** @param {number} distance */
  function move(distance) {
    const height = lineHeight();
    const lines = Math.trunc((pixels += distance) / height);
    pixels -= lines * height;
    if (lines) scroll(lines);
  }

  element.addEventListener("wheel", (event) => move(-event.deltaY), { passive: true });
  element.addEventListener("pointerdown", (event) => {
    lastY = event.clientY;
    // The row under the finger is about to be replaced.
    if (event.pointerType === "touch") element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => {
    if (event.pointerType === "touch") move(event.clientY - lastY);
    lastY = event.clientY;
  });
}
