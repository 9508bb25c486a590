// The learning curve, with its interval and the score to beat.

import { hasAmounts, written } from "./amounts.js";
import { $, number, percent } from "./dom.js";

const MARGIN = { right: 12, top: 8, bottom: 36 };
const DIGIT_WIDTH = 7;
const AXIS_STARTS = [0.8, 0.6, 0.4, 0.2]; // each gives round numbers when cut into quarters

let chart = null;
new ResizeObserver(drawCurve).observe($("curve"));

/** With null there is no curve to show. */
export function showCurve(latest) {
  chart = latest;
  $("curve").toggleAttribute("hidden", !chart);
  drawCurve();
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** Round numbers from 0 to at least `top`. */
function ticks(top) {
  const power = 10 ** Math.floor(Math.log10(top / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => 5 * size >= top);
  return Array.from({ length: Math.ceil(top / step) + 1 }, (_, index) => index * step);
}

/** The marks of the score's axis, how a score is written, and what the dashed line stands for. */
function scoreAxis({ points, baseline }) {
  if (hasAmounts()) {
    const top = Math.max(baseline, ...points.map(({ score }) => score)) * 1.1 || 1;
    return [ticks(top), (error) => written(String(Number(error.toPrecision(3)))), "always the median"];
  }
  const bottom = AXIS_STARTS.find((start) => start < Math.min(baseline, ...points.map(({ low }) => low))) ?? 0;
  return [[0, 1, 2, 3, 4].map((quarter) => bottom + (quarter * (1 - bottom)) / 4), percent, "always the commonest class"];
}

function drawCurve() {
  if (!chart) return $("curve").replaceChildren();
  const { width, height } = $("curve").getBoundingClientRect();
  const { points, baseline } = chart;
  const [marks, [levels, write, constant]] = [ticks(Math.max(10, points.at(-1).labels)), scoreAxis(chart)];
  const [bottom, top] = [levels[0], levels.at(-1)];
  const left = 10 + DIGIT_WIDTH * Math.max(...levels.map((level) => write(level).length));
  const x = (labels) => left + (labels / marks.at(-1)) * (width - left - MARGIN.right);
  const y = (score) => MARGIN.top + ((top - Math.min(score, top)) / (top - bottom)) * (height - MARGIN.top - MARGIN.bottom);
  const trace = (field) => points.map((point) => `${x(point.labels)},${y(point[field])}`);
  const across = (score, attributes) => shape("line", { ...attributes, x1: x(0), x2: x(marks.at(-1)), y1: y(score), y2: y(score) });
  const describe = (point) => shape("title", {}, `${number(point.labels)} labels: ${write(point.score)}`);
  $("curve").replaceChildren(
    ...levels.flatMap((level) => [across(level), shape("text", { x: x(0) - 7, y: y(level) + 4, "text-anchor": "end" }, write(level))]),
    ...marks.map((mark) => shape("text", { x: x(mark), y: y(bottom) + 16, "text-anchor": "middle" }, number(mark))),
    shape("text", { x: x(marks.at(-1) / 2), y: height - 3, "text-anchor": "middle" }, "training labels"),
    across(baseline, { class: "baseline" }),
    shape("text", { x: x(marks.at(-1)), y: y(baseline) + (baseline < (top + 3 * bottom) / 4 ? -5 : 14), "text-anchor": "end" }, constant),
    shape("polygon", { class: "band", points: [...trace("high"), ...trace("low").reverse()].join(" ") }),
    shape("polyline", { class: "trace", points: trace("score").join(" ") }),
    ...points.map((point) => shape("circle", { cx: x(point.labels), cy: y(point.score), r: 3 }, describe(point))),
  );
}
