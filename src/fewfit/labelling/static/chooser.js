// The classes' buttons, and the search box that finds or adds one.

import { colourOf, named } from "./classes.js";
import { $, clipped, dot, el, key, redraw, span } from "./dom.js";
import { results } from "./search.js";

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

  /** The search result under the cursor. */
  get found() {
    return this.#options()[this.#cursor];
  }

  /** The closest class that Enter would not take, unless it takes a class already. */
  get completion() {
    return named(this.classes, this.found) ? undefined : this.#options().find((name) => name !== this.query);
  }

  show(classes, marked) {
    this.classes = classes;
    this.#marked = marked;
    this.#draw();
  }

  move(step) {
    const count = this.#options().length;
    this.#cursor = (this.#cursor + step + count) % count;
    this.#draw();
  }

  /** Put a text in the search box. With none, leave the box. */
  type(text) {
    $("search").value = text;
    $("search")[text ? "focus" : "blur"]();
    this.#restart();
  }

  #restart() {
    this.#cursor = 0;
    this.#draw();
  }

  #options() {
    return this.query ? results(this.classes, this.query) : this.classes.map(({ name }) => name);
  }

  #draw() {
    const [options, searching] = [this.#options(), Boolean(this.query)];
    const marked = searching ? options[this.#cursor] : this.#marked;
    const completion = searching && this.completion;
    const choice = (name) => {
      const entry = named(this.classes, name);
      const searchHint = name === marked ? "Enter" : name === completion ? "Tab" : !entry && "Shift+Enter";
      const hint = searching ? searchHint : (entry.key ?? (/^[0-9]/.test(name) && "/"));
      return el(
        "button",
        { className: name === marked ? "button chosen" : "button", onclick: () => this.#onChoose(name) },
        entry ? dot(colourOf(entry)) : span("note", "Add"),
        clipped(name),
        hint && key(hint),
      );
    };
    const welcome = () => el("p", { className: "empty" }, "Type this item’s class and press Enter. Each new class gets a number key.");
    $("search").placeholder = this.classes.length ? "Type to find or add a class" : "Type the first class";
    // The list keeps its height during a search, so that the item above it stays still.
    $("choices").style.height = searching ? `${$("choices").offsetHeight}px` : "";
    const looks = this.classes.map(({ key, colour }) => [key, colour]);
    const changed = redraw($("choices"), [looks, options, marked, searching], () => (options.length ? options.map(choice) : [welcome()]));
    if (changed && searching) $("choices").querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
  }
}
