// Turning a single-use code into this device's token.

import { post, token } from "../api.js";
import { explain } from "../controls.js";
import { fill, h } from "../dom.js";
import { t } from "../i18n.js";
import { remember } from "../preferences.js";

const SYSTEMS = ["iPhone", "iPad", "Android", "Windows", "Mac", "Linux"];
const BROWSERS = ["Firefox", "Edg", "Chrome", "Safari"];

/**
 * Resolves once the device is paired.
 * @param {HTMLElement} root
 * @param {string | null} linkedCode
 */
export async function pair(root, linkedCode) {
  const problem = h("p", { class: "problem", role: "alert" });

  /** @param {string} code */
  async function redeem(code) {
    try {
      remember("token", (await post("pair", { code, name: deviceName() })).token);
    } catch (error) {
      problem.textContent = explain(error);
    }
    return Boolean(token());
  }

  if (linkedCode && (await redeem(linkedCode))) return;
  const input = h("input", { required: true, autocomplete: "one-time-code", autocapitalize: "characters" });
  const form = h(
    "form",
    { class: "welcome" },
    h("img", { src: "icon.svg", alt: "" }),
    h("h1", {}, t.pairTitle),
    h("p", { class: "muted" }, t.pairHow),
    h("code", {}, "tetherline pair"),
    h("label", {}, t.pairingCode, input),
    h("button", { class: "button primary" }, t.pair),
    problem,
  );
  fill(root, h("main", { class: "scroll pairing" }, form));
  await new Promise((paired) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      // People paste the whole link too.
      if (await redeem(input.value.replace(/.*pair[= ]/, ""))) paired(undefined);
    });
  });
}

function deviceName() {
  const named = (/** @type {string[]} */ names) => names.find((name) => navigator.userAgent.includes(name));
  return [named(SYSTEMS), named(BROWSERS)?.replace("Edg", "Edge")].filter(Boolean).join(" · ");
}
