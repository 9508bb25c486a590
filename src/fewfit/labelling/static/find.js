// The choice between picks that teach the model and picks that find one class.

import { $, el, redraw } from "./dom.js";

export function offerFinding(onChoose) {
  $("find").onchange = ({ target }) => {
    target.blur();
    onChoose(target.value || null);
  };
}

export function showFinding({ classes, find }) {
  // It takes one row of a class to find others.
  const options = classes.map(({ name, count }) => ({ text: `Find “${name}”`, value: name, disabled: !count }));
  redraw($("find"), options, () => [new Option("Pick rows to learn from", ""), ...options.map((each) => el("option", each))]);
  if (document.activeElement !== $("find")) $("find").value = find ?? "";
}
