// This device's look and notifications, and the list of paired devices.

import { get, post, request, unpair } from "../api.js";
import { bar, button, copy, field, scroller, section, select, twoLines } from "../controls.js";
import { fill, h, svg } from "../dom.js";
import { when } from "../format.js";
import { t } from "../i18n.js";
import { applyTheme, recall, remember } from "../preferences.js";
import { canPush, isPushOn, turnPushOff, turnPushOn } from "../push.js";

/** @type {View} */
export async function show(page) {
  const invitation = h("div", { class: "invitation", role: "status" });
  const invite = button(t.pairAnother, async () => {
    fill(invitation, await newInvitation());
    invitation.scrollIntoView({ block: "nearest" });
  });
  const rows = [
    field(
      t.language,
      preference(
        "language",
        [
          ["en", "English"],
          ["zh", "中文"],
        ],
        () => location.reload(),
      ),
    ),
    field(
      t.theme,
      preference(
        "theme",
        [
          ["light", t.light],
          ["dark", t.dark],
        ],
        applyTheme,
      ),
    ),
    await pushRow(),
  ];
  const devices = section(t.devices, await deviceRows());
  fill(
    page,
    bar(t.tabs.settings),
    scroller(h("div", { class: "column" }, section(t.thisDevice, rows), devices, invite, invitation)),
  );
}

/**
 * @param {string} key
 * @param {[string, string][]} options
 * @param {() => void} apply
 */
function preference(key, options, apply) {
  return select([["", t.automatic], ...options], recall(key, ""), (value) => {
    remember(key, value);
    apply();
  });
}

async function pushRow() {
  let on = await isPushOn();
  const toggle = button(on ? t.turnOff : t.turnOn, async () => {
    await (on ? turnPushOff() : turnPushOn());
    on = !on;
    toggle.textContent = on ? t.turnOff : t.turnOn;
  });
  const text = twoLines(t.notifications, canPush ? t.pushWhat : t.pushUnavailable);
  return h("div", { class: "row wrapping" }, text, canPush && toggle);
}

async function deviceRows() {
  /** @type {{me: string, devices: Device[]}} */
  const { me, devices } = await get("api/devices");
  return devices.map(({ id, name, paired, last_seen }) => {
    async function revoke() {
      if (!confirm(t.confirmRevoke(name))) return;
      await request("DELETE", `api/devices/${id}`);
      if (id === me) unpair();
      row.remove();
    }
    const detail = `${t.paired(when(paired))} · ${id === me ? t.thisDevice : t.lastHeard(when(last_seen))}`;
    const revoker = button(t.revoke, revoke, { class: "button danger", "aria-label": `${t.revoke} ${name}` });
    const row = h("div", { class: "row wrapping" }, twoLines(name, detail), revoker);
    return row;
  });
}

async function newInvitation() {
  /** @type {{code: string, link: string, qr: string[]}} */
  const { code, link, qr } = await post("api/devices/invitation");
  const squares = qr.flatMap((row, y) =>
    [...row].map((dark, x) => (dark === "1" ? `M${x} ${y}h1v1h-1z` : "")),
  );
  const frame = { viewBox: `-4 -4 ${qr.length + 8} ${qr.length + 8}`, role: "img", "aria-label": link };
  const isLocal = ["127.0.0.1", "localhost", "[::1]"].includes(new URL(link).hostname);
  return [
    svg("svg", frame, svg("path", { d: squares.join("") })),
    h("code", {}, code),
    h("small", {}, t.invitationHow, " ", isLocal && t.localOnly),
    isSecureContext && button(t.copyLink, () => copy(link)),
  ];
}
