// The classes' buttons, and the box that finds or adds a class, or takes an amount.

import { amountOf, hasAmounts, written } from "./amounts.js";
import { colourOf, named } from "./classes.js";
import { $, clipped, dot, el, key, redraw, span } from "./dom.js";
import { results } from "./search.js";

const hint = (text) => el("p", { className: "empty" }, text);

export class Chooser {
  classes = [];
  #marked = null;
  #cursor = 0;
  #onChoose;

  constructor(onChoose) {
    this.#onChoose = onChoose;
    $("search").addEventListener("input", () => this.#restart());
  }

  get query() {
    return $("search").value.trim().normalize();
  }

  /** The search result under the cursor, or the amount if the text is one. */
  get found() {
    return this.#options()[this.#cursor];
  }

  /** The closest class that Enter would not take, unless it takes a class already. */
  get completion() {
    return hasAmounts() || named(this.classes, this.found) ? undefined : this.#options().find((name) => name !== this.query);
  }

  show(classes, marked) {
    this.classes = classes;
    this.#marked = marked;
    this.#draw();
  }

  move(step) {
    const count = this.#options().length || 1;
    this.#cursor = (this.#cursor + step + count) % count;
    this.#draw();
  }

  /** Put a text in the search box. With none, leave the box, so that number keys give classes. */
  type(text) {
    $("search").value = text;
    if (text || !hasAmounts()) $("search")[text ? "focus" : "blur"]();
    this.#restart();
  }

  #restart() {
    this.#cursor = 0;
    this.#draw();
  }

  #options() {
    if (hasAmounts()) return [amountOf(this.query)].filter(Boolean);
    return this.query ? results(this.classes, this.query) : this.classes.map(({ name }) => name);
  }

  #draw() {
    if (hasAmounts()) this.#drawAmount();
    else this.#drawClasses();
  }

  #drawAmount() {
    const { found, query } = this;
    const save = () => el("button", { className: "button chosen", onclick: () => this.#onChoose(found) }, clipped(`Save ${written(found)}`), key("Enter"));
    $("search").placeholder = $("search").ariaLabel = "Type the amount";
    redraw($("choices"), [found, !query], () => [found ? save() : hint(query ? "That is not a number." : "Type this item’s amount and press Enter.")]);
  }

  #drawClasses() {
    const [options, searching] = [this.#options(), Boolean(this.query)];
    const marked = searching ? options[this.#cursor] : this.#marked;
    const completion = searching && this.completion;
    const choice = (name) => {
      const entry = named(this.classes, name);
      const searchHint = name === marked ? "Enter" : name === completion ? "Tab" : !entry && "Shift+Enter";
      const keyName = searching ? searchHint : (entry.key ?? (/^[0-9]/.test(name) && "/"));
      return el(
        "button",
        { className: name === marked ? "button chosen" : "button", tabIndex: -1, onclick: () => this.#onChoose(name) },
        entry ? dot(colourOf(entry)) : span("note", "Add"),
        clipped(name),
        keyName && key(keyName),
      );
    };
    const welcome = () => hint("Type this item’s class and press Enter. For amounts, start fewfit with --task regression.");
    $("search").placeholder = this.classes.length ? "Type to find or add a class" : "Type the first class";
    // The list keeps its height during a search, so that the item above it stays still.
    $("choices").style.height = searching ? `${$("choices").offsetHeight}px` : "";
    const looks = this.classes.map(({ key, colour }) => [key, colour]);
    const changed = redraw($("choices"), [looks, options, marked, searching], () => (options.length ? options.map(choice) : [welcome()]));
    if (changed && searching) $("choices").querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
  }
}
