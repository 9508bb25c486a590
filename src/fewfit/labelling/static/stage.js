// The item that is being asked about, with the model's guess and the columns behind it.

import { hasAmounts, written } from "./amounts.js";
import { colourOf, named } from "./classes.js";
import { $, clipped, dot, el, key, number, percent, redraw, span } from "./dom.js";
import { markFields, showItem } from "./item.js";
import { isLoading, pictureProblem } from "./pictures.js";

// The least times in which someone takes in an item that they asked for, that with its guess, and one that came unasked.
const SEEING_MS = { item: 200, guess: 400, unasked: 600 };
const TAGS = {
  check: ["Spot check", "Drawn at random, to score the model on"],
  correcting: ["Correcting", "Give another label, or press Esc"],
  review: ["Doubtful", "A model that did not see this label expected another"],
};

export class Stage {
  card = null;
  /** It never changes under the user's eyes, or Enter might accept one that they did not read. */
  guess = null;
  #shownAt = 0;
  #guessedAt = 0;
  #isUnasked = false;
  #wasLoading = false;
  #onChoose;

  constructor(onChoose) {
    this.#onChoose = onChoose;
  }

  /** Whether a gesture that began at this time is meant for the card on screen. `what` is "item" or "guess". */
  wasSeen(what, time) {
    const since = Math.max(this.#shownAt, what === "guess" ? this.#guessedAt : 0);
    return !isLoading(this.card.item) && time >= since + SEEING_MS[this.#isUnasked ? "unasked" : what];
  }

  /** The user's eyes were elsewhere, as in a dialog, so the card counts as just shown. */
  lookAgain() {
    this.#shownAt = performance.now();
  }

  /** With no card, `idle` has the title and text to show. `byUser` is whether the user caused this. */
  show(card, idle, classes, byUser) {
    const isAnother = card?.row !== this.card?.row || card?.past !== this.card?.past;
    if (isAnother) this.#isUnasked = Boolean(this.card) && !byUser;
    if (isAnother || this.#wasLoading) this.#shownAt = performance.now();
    this.#wasLoading = isLoading(card?.item);
    const isValid = (guess) => guess && (hasAmounts() || named(classes, guess.label));
    if (isAnother || !isValid(this.guess)) [this.guess, this.#guessedAt] = [card?.guess, performance.now()];
    if (pictureProblem(card?.item) || !isValid(this.guess)) this.guess = null;
    this.card = card;

    const kind = card?.doubtful ? "review" : card?.past ? "correcting" : card?.spot_check ? "check" : null;
    const [tag, title] = TAGS[kind] ?? ["", ""];
    $("row").textContent = $("row").title = card?.name ?? idle.title;
    Object.assign($("why"), { textContent: card?.doubtful ? `${tag}: ${number(card.doubtful)} left` : tag, title, className: `tag ${kind}`, hidden: !kind });
    showItem(card, idle.text);
    const [guess, entry] = [this.guess, named(classes, this.guess?.label)];
    redraw($("guess"), [kind, card?.past, guess, entry?.colour], () => [...this.#context(card), ...(guess ? this.#guessView(guess, entry) : [])]);
    this.#drawReasons(guess?.reasons ?? []);
  }

  #context(card) {
    if (!card?.past) return card?.spot_check ? ["No guess, so that it cannot sway the score."] : [];
    const { label, in_file: inFile } = card.past;
    if (label === null) return ["You skipped this."];
    return [clipped(`${inFile ? "The file has" : "You labelled this"} “${written(label)}”.`, "had")];
  }

  #guessView({ label, probability, range }, entry) {
    const note = range ? `likely ${range.map(written).join(" to ")}` : probability !== null && percent(probability);
    const parts = [entry && dot(colourOf(entry)), clipped(written(label)), note && span("note", note), key("Enter")];
    return [span("lead", note ? "Model’s guess" : "Given guess"), el("button", { className: "button chosen", onclick: () => this.#onChoose(label) }, ...parts)];
  }

  #drawReasons(reasons) {
    const cell = ([name, value]) => el("span", { className: "reason", title: `${name}: ${value}` }, clipped(name), el("strong", { className: "clip" }, value || "–"));
    redraw($("reasons"), reasons, () => (reasons.length ? [span("lead", "Behind the guess"), ...reasons.map(cell)] : []));
    markFields(reasons.map(([name]) => name));
  }
}
