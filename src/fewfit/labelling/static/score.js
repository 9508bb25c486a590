// "Can I stop?": the score and what it suggests, or how many rows of a class are left to find.

import { showCurve } from "./curve.js";
import { $, el, redraw } from "./dom.js";

export function showScore({ trend, tag, table, chart, is_stale: isStale, ...texts }) {
  Object.assign($("trend"), { textContent: tag, className: `tag ${trend}` });
  for (const [id, text] of Object.entries(texts)) $(id).textContent = text;
  const line = (cells, index) => el("tr", {}, ...cells.map((cell, column) => el(index && column ? "td" : "th", {}, cell)));
  $("rare").hidden = !table;
  redraw($("rare"), table, () => table?.map(line) ?? []);
  $("score").classList.toggle("stale", isStale);
  showCurve(chart);
}
