// The box in which a message is written. What is typed survives a reload.

import { filePicker, iconButton, picture } from "../controls.js";
import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { recall, remember } from "../preferences.js";
import { suggestions } from "./commands.js";

const hasKeyboard = matchMedia("(pointer: fine)").matches;

/**
 * @param {string} key Names the draft.
 * @param {(text: string, files: File[]) => Promise<void>} onSend If it fails, the message stays in the box.
 * @param {Child} [extra] Shown beside the send button.
 */
export function composer(key, onSend, extra) {
  /** @type {File[]} */
  let files = [];
  const chips = h("div", { class: "chips" });
  const picker = filePicker(attach);
  const box = h("textarea", {
    rows: 1,
    placeholder: t.message,
    "aria-label": t.message,
    input: edited,
    keydown,
    paste,
  });
  const commands = suggestions(box, (text) => {
    setText(text);
    box.focus();
  });
  const sender = iconButton("send", t.send, submit, "primary");
  const tools = [iconButton("attach", t.attach, () => picker.click()), box, extra, sender];
  const dragover = (/** @type {DragEvent} */ event) => event.preventDefault();
  const element = h(
    "div",
    { class: "composer", dragover, drop },
    commands.element,
    chips,
    h("div", { class: "tools" }, tools),
    picker,
  );

  async function submit() {
    const [text, sent] = [box.value, files];
    if (!text.trim() && !sent.length) return;
    await onSend(text.trim(), sent);
    // More may have been typed or attached while the files went up.
    setFiles(files.filter((file) => !sent.includes(file)));
    setText(box.value.startsWith(text) ? box.value.slice(text.length) : box.value);
  }

  /** @param {KeyboardEvent} event */
  function keydown(event) {
    // Enter also ends a word in a Chinese input method, which Safari marks only by this code.
    const composing = event.isComposing || event.keyCode === 229;
    const sends = event.ctrlKey || event.metaKey || (hasKeyboard && !event.shiftKey);
    if (event.key !== "Enter" || composing || !sends) return;
    event.preventDefault();
    sender.click();
  }

  /** @param {ClipboardEvent} event */
  function paste(event) {
    if (!event.clipboardData?.getData("text/plain")) attach([...(event.clipboardData?.files ?? [])]);
  }

  /** @param {DragEvent} event */
  function drop(event) {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    attach([...event.dataTransfer.files]);
  }

  /** @param {File[]} more */
  function attach(more) {
    setFiles([...files, ...more]);
  }

  /** @param {File[]} chosen */
  function setFiles(chosen) {
    files = chosen;
    const chip = (/** @type {File} */ file) => {
      const remove = iconButton("close", `${t.remove} ${file.name}`, () =>
        setFiles(files.filter((f) => f !== file)),
      );
      const preview = file.type.startsWith("image/") ? picture(file, "") : icon("file");
      return h("span", { class: "chip" }, preview, h("span", {}, file.name), remove);
    };
    fill(chips, files.map(chip));
  }

  /** @param {string} text */
  function setText(text) {
    box.value = text;
    edited();
  }

  function edited() {
    remember(`draft:${key}`, box.value);
    commands.update();
    box.style.height = "auto";
    if (box.value) box.style.height = `${box.scrollHeight}px`;
  }

  /** Call it once the element is on the page. */
  function ready() {
    setText(recall(`draft:${key}`, ""));
    if (hasKeyboard) box.focus();
  }

  // Tapping Send must not close a phone's keyboard.
  sender.addEventListener("mousedown", (event) => event.preventDefault());
  return { element, box, ready, setText };
}
