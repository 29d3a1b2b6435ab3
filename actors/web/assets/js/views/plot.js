// A bar for each of the last 30 days.

import { h, svg } from "../dom.js";
import { language, t } from "../i18n.js";

const DAYS = 30;
const HEIGHT = 60;
const dates = new Intl.DateTimeFormat(language, { month: "short", day: "numeric", timeZone: "UTC" });

/**
 * @param {string} title
 * @param {Day[]} days Only those with a turn.
 * @param {(day: Day) => number} valueOf
 * @param {(value: number) => string} format
 */
export function plot(title, days, valueOf, format) {
  const values = new Map(days.map((day) => [Date.parse(day.day), valueOf(day)]));
  const now = new Date();
  // The daemon's day may be ahead of this device's.
  const last = Math.max(Date.UTC(now.getFullYear(), now.getMonth(), now.getDate()), ...values.keys());
  const points = Array.from({ length: DAYS }, (_, index) => {
    const date = last - (DAYS - 1 - index) * 86_400_000;
    return { date: dates.format(date), value: values.get(date) ?? 0 };
  });
  const highest = Math.max(...points.map(({ value }) => value));
  const total = points.reduce((sum, { value }) => sum + value, 0);
  const describe = (/** @type {typeof points[0]} */ { date, value }) => `${date}: ${format(value)}`;
  const reading = h("span", {}, `${t.busiestDay} ${format(highest)}`);

  const bars = points.map((point, index) => {
    const height = point.value ? Math.max((HEIGHT * point.value) / highest, 2) : 1;
    const pointerenter = () => (reading.textContent = describe(point));
    const shape = {
      x: index * 10 + 1,
      y: HEIGHT - height,
      width: 8,
      height,
      class: point.value ? "used" : "unused",
    };
    return svg(
      "g",
      { pointerenter },
      svg("rect", { x: index * 10, width: 10, height: HEIGHT }),
      svg("rect", shape),
    );
  });
  const spoken = [title, ...points.filter(({ value }) => value).map(describe)].join("; ");
  const frame = { viewBox: `0 0 ${DAYS * 10} ${HEIGHT}`, preserveAspectRatio: "none", role: "img" };
  return h(
    "figure",
    { class: "plot" },
    h("figcaption", {}, title, h("strong", {}, format(total))),
    svg("svg", { ...frame, "aria-label": spoken }, bars),
    h("small", {}, h("span", {}, points[0].date), reading, h("span", {}, points[DAYS - 1].date)),
  );
}
