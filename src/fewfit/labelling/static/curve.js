// The learning curve, with its interval and the score to beat.

import { $, number, percent } from "./dom.js";

const MARGIN = { left: 38, right: 10, top: 8, bottom: 36 };
const AXIS_STARTS = [0.8, 0.6, 0.4, 0.2]; // each gives round numbers when cut into quarters

let curve = [];
let baseline = 0;
new ResizeObserver(drawCurve).observe($("curve"));

export function showCurve(score) {
  if (score.curve === curve) return;
  ({ curve, baseline } = score);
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

function drawCurve() {
  const { width, height } = $("curve").getBoundingClientRect();
  const marks = ticks(Math.max(10, curve.at(-1)?.labels ?? 0));
  const x = (labels) => MARGIN.left + (labels / marks.at(-1)) * (width - MARGIN.left - MARGIN.right);
  const lowest = Math.min(baseline, ...curve.map(({ low }) => low));
  const bottom = AXIS_STARTS.find((start) => start < lowest) ?? 0;
  const y = (share) => MARGIN.top + ((1 - share) / (1 - bottom)) * (height - MARGIN.top - MARGIN.bottom);
  const trace = (field) => curve.map((point) => `${x(point.labels)},${y(point[field])}`);
  const describe = (point) => shape("title", {}, `${number(point.labels)} labels: ${percent(point.accuracy)}`);
  const floor = [
    shape("line", { class: "baseline", x1: x(0), x2: x(marks.at(-1)), y1: y(baseline), y2: y(baseline) }),
    shape("text", { x: x(marks.at(-1)), y: y(baseline) + (baseline < (1 + 3 * bottom) / 4 ? -5 : 14), "text-anchor": "end" }, "always the commonest class"),
  ];
  $("curve").replaceChildren(
    ...[0, 1, 2, 3, 4].map((quarter) => bottom + (quarter * (1 - bottom)) / 4).flatMap((share) => [
      shape("line", { x1: x(0), x2: x(marks.at(-1)), y1: y(share), y2: y(share) }),
      shape("text", { x: x(0) - 7, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
    ]),
    ...marks.map((mark) => shape("text", { x: x(mark), y: y(bottom) + 16, "text-anchor": "middle" }, number(mark))),
    shape("text", { x: x(marks.at(-1) / 2), y: height - 3, "text-anchor": "middle" }, "training labels"),
    ...(curve.length ? floor : []),
    shape("polygon", { class: "band", points: [...trace("high"), ...trace("low").reverse()].join(" ") }),
    shape("polyline", { class: "trace", points: trace("accuracy").join(" ") }),
    ...curve.map((point) => shape("circle", { cx: x(point.labels), cy: y(point.accuracy), r: 3 }, describe(point))),
  );
}
