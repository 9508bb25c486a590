// The list of past labels: the page's, newest first, and then the file's. Choosing one opens it.

import { hasAmounts, written } from "./amounts.js";
import { colourOf, named } from "./classes.js";
import { $, clipped, dot, el, number, redraw, span } from "./dom.js";
import { follower } from "./link.js";

const PAGE = 30;

export class History {
  #limit = PAGE;
  #state = null;
  #openRow = null;
  #listing = { answers: [], total: 0 };
  #onOpen;
  #follow = follower((listing) => {
    this.#listing = listing;
    this.#draw();
  });

  constructor(onOpen) {
    this.#onOpen = onOpen;
    $("more").onclick = () => this.#fetch(this.#limit + PAGE);
    $("filter").onchange = () => {
      $("filter").blur();
      this.#fetch(PAGE);
    };
    $("lookup").oninput = () => this.#fetch(PAGE);
    $("lookup").onkeydown = ({ key, target, isComposing }) => {
      if (!isComposing && ["Enter", "Escape"].includes(key)) target.blur();
    };
  }

  show(state, openRow) {
    this.#state = state;
    this.#openRow = openRow;
    this.#drawFilter();
    this.#fetch(this.#limit);
    this.#draw();
  }

  #fetch(limit) {
    this.#limit = limit;
    const query = new URLSearchParams({ limit, only: $("filter").value, search: $("lookup").value, revision: this.#state.revision });
    this.#follow(`api/history?${query}`);
  }

  #drawFilter() {
    const [chosen, { classes, in_file: inFile }] = [$("filter").value, this.#state];
    const origins = inFile ? [["From this page", "page"], [`From the file (${number(inFile)})`, "file"]] : [];
    const options = [["All", "all"], ...origins, ["Skipped", "skipped"], ...classes.map(({ name }) => [name, `class:${name}`])];
    redraw($("filter"), options, () => options.map(([text, value]) => new Option(text, value, false, value === chosen)));
  }

  #draw() {
    const [{ answers, total }, { classes }] = [this.#listing, this.#state];
    const entry = (answer) =>
      el(
        "button",
        { className: answer.row === this.#openRow ? "chosen" : "", onclick: () => this.#onOpen(answer) },
        answer.thumbnail ? el("img", { src: answer.thumbnail, alt: "", loading: "lazy" }) : span("row", number(answer.row)),
        clipped(answer.summary, "summary"),
        answer.in_file && span("tag", "file"),
        !hasAmounts() && dot(colourOf(named(classes, answer.label))),
        answer.label === null ? clipped("Skipped", "label note") : clipped(written(answer.label), "label"),
      );
    const isNarrowed = $("lookup").value || $("filter").value !== "all";
    const none = [el("li", { className: "empty" }, isNarrowed ? "No past label matches." : "Labels appear here. Click one to correct it.")];
    const looks = classes.map(({ name, colour }) => [name, colour]);
    redraw($("history"), [answers, looks, this.#openRow, Boolean(isNarrowed)], () => (total ? answers.map((a) => el("li", {}, entry(a))) : none));
    $("more").hidden = answers.length >= total;
  }
}
