// What each key sends to a terminal, as xterm has it.

/** @typedef {{key: string, ctrlKey?: boolean, altKey?: boolean, shiftKey?: boolean}} Stroke */

/** @type {Record<string, string>} */
const CURSOR = { ArrowUp: "A", ArrowDown: "B", ArrowRight: "C", ArrowLeft: "D", Home: "H", End: "F" };
/** @type {Record<string, string>} */
const FUNCTION = { F1: "P", F2: "Q", F3: "R", F4: "S" };
/** @type {Record<string, number>} */
const NUMBERED = {
  ...{ Insert: 2, Delete: 3, PageUp: 5, PageDown: 6 },
  ...{ F5: 15, F6: 17, F7: 18, F8: 19, F9: 20, F10: 21, F11: 23, F12: 24 },
};
/** @type {Record<string, string>} */
const PLAIN = { Enter: "\r", Backspace: "\x7f", Tab: "\t", Escape: "\x1b" };

/**
 * @param {Stroke} stroke
 * @param {boolean} applicationCursor
 * @returns {string | null} Nothing for a key that means nothing to a terminal.
 */
export function sequence({ key, ctrlKey, altKey, shiftKey }, applicationCursor) {
  const modifiers = 1 + (shiftKey ? 1 : 0) + (altKey ? 2 : 0) + (ctrlKey ? 4 : 0);
  const letter = CURSOR[key] ?? FUNCTION[key];
  if (letter && modifiers > 1) return `\x1b[1;${modifiers}${letter}`;
  if (letter) return `\x1b${applicationCursor || key in FUNCTION ? "O" : "["}${letter}`;
  if (key in NUMBERED) return `\x1b[${NUMBERED[key]}${modifiers > 1 ? `;${modifiers}` : ""}~`;
  const character = PLAIN[key] ?? ([...key].length === 1 ? key : null);
  if (character === null) return null;
  const control = ctrlKey && /[ @-_a-z]/.test(character);
  return (altKey ? "\x1b" : "") + (control ? String.fromCharCode(character.charCodeAt(0) & 31) : character);
}
