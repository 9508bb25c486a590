// The labels in each class or band of amounts, and what they suggest for all rows. Clicking a class renames it.

import { bandColour, hasAmounts } from "./amounts.js";
import { colourOf } from "./classes.js";
import { $, clipped, dot, el, number, redraw, span } from "./dom.js";

/** `insight` is null until the first has arrived. */
export function showCounts({ classes, skipped }, insight, actions) {
  const [bands, totals] = [insight?.bands ?? [], insight?.totals];
  const entries = hasAmounts() ? bands.map((band, index) => ({ ...band, paint: bandColour(index, bands.length) })) : ranked(classes);
  const most = Math.max(...entries.map(({ count }) => count));
  const estimates = new Map(totals?.classes);
  const line = ({ name, count, paint }) => {
    const rename = { className: "name", ariaLabel: `Rename or merge ${name}`, onclick: () => actions.rename(name) };
    const bar = el("span", { className: "bar", vars: { share: `${(100 * count) / most}%`, colour: paint } });
    const remove = !count && !hasAmounts() && el("button", { className: "link", onclick: () => actions.remove(name) }, "Remove");
    const estimate = estimates.size > 0 && span("estimate", estimates.get(name) ?? "–");
    return el("li", {}, el(...(hasAmounts() ? ["span", { className: "name" }] : ["button", rename]), dot(paint), clipped(name)), span("number", number(count)), estimate || remove || bar);
  };
  const heading = estimates.size > 0 && el("li", { className: "note" }, span("", "class"), span("number", "labels"), span("number", "in all rows, likely"));
  const none = el("li", { className: "empty" }, "No labels yet.");
  redraw($("counts"), [entries, totals], () => (entries.length ? [heading, ...entries.map(line)] : [none]));
  $("counts-title").textContent = hasAmounts() ? "Amounts" : "Classes";
  $("rename-any").hidden = !classes.length;
  $("skipped").textContent = skipped ? `${number(skipped)} skipped` : "";
  Object.assign($("totals"), { textContent: totals?.note ?? "", hidden: !totals?.note });
}

const ranked = (classes) => classes.toSorted((a, b) => b.count - a.count).map((entry) => ({ ...entry, paint: colourOf(entry) }));
