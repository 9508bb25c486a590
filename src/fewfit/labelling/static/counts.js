// A bar for each class, the largest first. Clicking a class opens it for renaming.

import { colourOf } from "./classes.js";
import { $, clipped, el, number, redraw, span } from "./dom.js";

export function showCounts({ classes, skipped }, { rename, remove }) {
  const most = Math.max(...classes.map(({ count }) => count));
  const bar = (entry) => {
    const { name, count } = entry;
    return el(
      "li",
      {},
      el("button", { className: "name", ariaLabel: `Rename or merge ${name}`, onclick: () => rename(name) }, clipped(name)),
      count
        ? el("span", { className: "bar", vars: { share: `${(100 * count) / most}%`, colour: colourOf(entry) } })
        : el("button", { className: "link", onclick: () => remove(name) }, "Remove"),
      span("number", number(count)),
    );
  };
  const ranked = classes.toSorted((a, b) => b.count - a.count);
  redraw($("counts"), classes, () => (classes.length ? ranked.map(bar) : [el("li", { className: "empty" }, "No classes yet.")]));
  $("skipped").textContent = skipped ? `${number(skipped)} skipped` : "";
}
