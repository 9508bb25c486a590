// "Can I stop?": the accuracy and what it suggests, or how many rows of a class are left to find.

import { named } from "./classes.js";
import { showCurve } from "./curve.js";
import { $, number, percent } from "./dom.js";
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
  Object.assign($("rare"), { textContent: score.rare ? rareClass(score.rare) : "", hidden: !score.rare });
  $("method").textContent = method(score, state);
  showCurve(score);
}

function showFigure(figure, caption) {
  $("accuracy").textContent = figure;
  $("interval").textContent = caption;
}
