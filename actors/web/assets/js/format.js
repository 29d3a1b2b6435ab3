import { language, t } from "./i18n.js";

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
];

const relative = new Intl.RelativeTimeFormat(language, { numeric: "auto", style: "short" });

/** @param {number} time In the past or the future. */
export function when(time) {
  const span = time - Date.now();
  const unit = UNITS.find(([, length]) => Math.abs(span) >= length);
  return unit ? relative.format(Math.round(span / unit[1]), unit[0]) : t.now;
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** @param {number} amount */
export function dollars(amount) {
  return `$${amount.toFixed(2)}`;
}

/** @param {Session} session */
export function titleOf(session) {
  return session.title || t.newTask;
}
