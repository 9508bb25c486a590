// The choice between picks that teach the model and picks that find one class.

import { $, redraw } from "./dom.js";

export function offerFinding(onChoose) {
  $("find").onchange = ({ target }) => {
    target.blur();
    onChoose(target.value || null);
  };
}

export function showFinding({ classes, find }) {
  const options = [["Pick rows to learn from", ""], ...classes.map(({ name }) => [`Find “${name}”`, name])];
  redraw($("find"), [options, find], () => options.map(([text, value]) => new Option(text, value, false, value === (find ?? ""))));
}
