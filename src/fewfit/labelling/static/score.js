// "Can I stop?": the accuracy and what it suggests, or how many rows of a class are left to find.

import { named } from "./classes.js";
import { showCurve } from "./curve.js";
import { $, el, number, percent, redraw } from "./dom.js";
import { advice, findingAdvice, method, rareClass } from "./wording.js";

export function showScore(score, state) {
  const now = score.curve.at(-1);
  const trend = state.left ? (state.find ? "finding" : score.verdict.trend) : "done";
  const [tag, text] = trend === "finding" ? findingAdvice(state) : advice(trend, score, state);
  Object.assign($("trend"), { textContent: tag, className: `tag ${trend}` });
  $("advice").textContent = text;
  if (trend === "finding") {
    showFigure(number(named(state.classes, state.find).count), `“${state.find}” found`);
  } else if (now) {
    showFigure(percent(now.accuracy), `accuracy, likely ${percent(now.low)} to ${percent(now.high)}`);
  } else {
    showFigure("", state.left ? "No accuracy yet" : "No accuracy");
  }
  showRareClass(trend === "finding" ? null : score.rare);
  $("method").textContent = method(score, state);
  showCurve(score);
}

function showRareClass(rare) {
  const line = (cells, index) => el("tr", {}, ...cells.map((cell, column) => el(index && column ? "td" : "th", {}, cell)));
  $("rare").hidden = !rare;
  redraw($("rare"), rare, () => (rare ? rareClass(rare).map(line) : []));
}

function showFigure(figure, caption) {
  $("accuracy").textContent = figure;
  $("interval").textContent = caption;
}
