// The score and the advice in words.

import { number, percent } from "./dom.js";

const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const points = (share) => counted(Math.round(100 * Math.abs(share)), "point");

/** A tag and a sentence or two. */
export function advice(trend, { checks, checks_needed: needed, curve, commonest, baseline, outlook, verdict }, state) {
  const now = curve.at(-1);
  const step = now && `Going from ${number(verdict.since)} to ${number(now.labels)} training labels`;
  if (!state.left) return ["All done", "No row is left to label. Download the model or the labels."];
  switch (trend) {
    case "baseline":
      return ["No better than guessing", `On the spot checks it does not beat always answering “${commonest}”, which scores ${percent(baseline)}. Keep labelling, or review the labels.`];
    case "falling":
      return ["Lower than before", `${step} lost ${points(verdict.gain)} on the spot checks. That may be chance, or wrong labels: keep labelling, or review them.`];
    case "rising":
      return ["Still improving", `${step} added ${points(verdict.gain)} on the spot checks, and ${points(outlook.gain)} by the model’s own probabilities. More are likely to help.`];
    case "unclear":
      return ["Not settled yet", "The score is flat, but it is near that of guessing and the model’s probabilities are still moving. It may rise again: keep labelling."];
    case "level":
      return ["Levelling off", `Twice the labels would probably add under 2 points. ${now.low > baseline ? `Stop if ${percent(now.low)} is good enough.` : `But it takes more spot checks to be sure that it beats always answering “${commonest}”.`}`];
    default:
      return ["Too early to tell", `Keep labelling. ${checks < needed ? `A trend needs ${needed} spot checks, and you have ${checks}.` : "A trend needs more labels, in two classes at least."}`];
  }
}

export function findingAdvice({ left_to_find: left }) {
  if (left === null) return ["Finding", "The rows likeliest to be of this class come first. It is too early to say how many are left."];
  const about = left < 0.5 ? "none" : `about ${number(Number(Math.round(left).toPrecision(2)))}`;
  return [`${about[0].toUpperCase()}${about.slice(1)} left`, `The model expects ${about} among the unlabelled rows. That can be out by a factor of two or more, and leaves out rows that are unlike all those found so far.`];
}

/** The lines of a small table, its heading first. */
export function rareClass({ name, share, precision, recall }) {
  const rate = ({ right, total, interval, expected }) => [
    total ? `${right} of ${total} (${interval.map((end) => Math.round(100 * end)).join("–")}%)` : "none yet",
    expected === null ? "–" : percent(expected),
  ];
  return [
    [`“${name}”, ${share < 0.01 ? "under 1%" : percent(share)} of rows`, "spot checks", "expected"],
    ["Precision", ...rate(precision)],
    ["Recall", ...rate(recall)],
  ];
}

export function method({ checks, curve, outlook }, { in_file: inFile, target, name, find, left }) {
  const parts = [
    curve.length && `Scored on ${counted(checks, "spot check")}: random rows that these models never saw. The band is a 95% interval.`,
    !curve.length && left && !find && "Every fifth item is a spot check: a random row that is kept out of training, to score the model on.",
    find && "There are no spot checks while you find a class.",
    outlook && left && `By its own probabilities the model expects ${percent(outlook.accuracy)}.`,
    inFile && `${counted(inFile, "label")} came from column “${target}” of ${name}, for training only.`,
  ];
  return parts.filter(Boolean).join(" ");
}
