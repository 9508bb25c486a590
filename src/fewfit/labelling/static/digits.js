// A number key answers at once, but may turn out to have begun a name, such as “2nd line” or “10”.

import { isNumber } from "./classes.js";
import { matches } from "./search.js";

const BETWEEN_DIGITS_MS = 400; // the pace of typing
const BEFORE_NAME_MS = 1000; // too soon to have read the next row and thought of a new class

export class Digits {
  /** The number keys that were just pressed in quick succession, each of which gave an answer. */
  keys = "";
  #time = -Infinity;
  #wasNumber = false;

  note({ key, name }) {
    this.keys = (this.#within(BETWEEN_DIGITS_MS) ? this.keys : "") + key;
    this.#time = performance.now();
    this.#wasNumber = isNumber(name);
  }

  forget() {
    this.keys = "";
  }

  /** To be called as a search begins, so that only a search straight after the keys continues them. */
  expire() {
    if (!this.#within(BEFORE_NAME_MS)) this.forget();
  }

  /** Whether an Enter now ends the typing of a class such as “7”, which its key has already given. */
  get awaitsEnter() {
    return this.#wasNumber && this.#within(BETWEEN_DIGITS_MS);
  }

  /** Whether one more digit continues the keys to the name of a class. */
  continuesWith(digit, classes) {
    return this.#within(BETWEEN_DIGITS_MS) && this.#begin(digit, classes);
  }

  /** Whether the text that followed the keys is the rest of a name, rather than the next answer. */
  beganName(text, classes) {
    return Boolean(this.keys && text.trim()) && (this.#begin(text, classes) || !matches(classes, text.trim()).length);
  }

  #begin(text, classes) {
    return classes.some(({ name }) => name.toLowerCase().startsWith(this.keys + text.toLowerCase()));
  }

  #within(milliseconds) {
    return Boolean(this.keys) && performance.now() - this.#time < milliseconds;
  }
}
