// The top of the page: how far the labelling is, whether all is saved, and what has gone wrong.

import { $, el, number, redraw } from "./dom.js";

$("dismiss").onclick = () => ($("notices").hidden = true);

export function showHeader({ state, outage }, unsaved) {
  const problem = outage ?? state?.problem;
  Object.assign($("problem"), { textContent: problem ?? "", hidden: !problem });
  if (!state) return;
  document.title = `${state.name} · fewfit`;
  $("name").textContent = state.name;
  $("progress").textContent = `${number(state.labelled)} of ${number(state.rows)} labelled`;
  const waiting = outage ? `${unsaved} not saved` : "Saving…";
  Object.assign($("saved"), { textContent: unsaved ? waiting : "Saved", className: unsaved ? "unsaved" : "" });
  const lines = () => state.notices.map((notice) => el("li", {}, notice));
  if (redraw($("notices").querySelector("ul"), state.notices, lines)) $("notices").hidden = !state.notices.length;
}
