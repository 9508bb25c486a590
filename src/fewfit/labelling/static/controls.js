// The keyboard and the mouse. One gesture gives at most one answer.

import { Digits } from "./digits.js";
import { $, toast } from "./dom.js";

const SCROLLS = { ArrowDown: 0.25, ArrowUp: -0.25, PageDown: 0.9, PageUp: -0.9 }; // of the item's height

/** `actions.answer` returns whether it gave an answer. */
export function listen(chooser, actions) {
  const digits = new Digits();

  function pressDigit(entry) {
    if (actions.answer(entry.name)) digits.note(entry);
  }

  /** Take back the answers of the number keys, and search for the name that they began. */
  function retype(rest) {
    const keys = digits.keys;
    digits.forget();
    for (const _ of keys) actions.undo();
    chooser.type(keys + rest);
  }

  function takeResult() {
    const [typed, name] = [chooser.query, chooser.found];
    if (actions.answer(name) && name !== typed) toast(`Saved “${name}” for “${typed}”. Shift+Enter takes a name just as typed.`);
  }

  /** What a key does to a search in progress. */
  function searchCommand(name, shiftKey) {
    if (name === "Enter") return shiftKey ? () => actions.answer(chooser.query) : takeResult;
    const step = { ArrowDown: 1, ArrowUp: -1 }[name];
    return step && (() => chooser.move(step));
  }

  /** What a key does, or nothing where the browser should have it. */
  function command({ key: name, target, ctrlKey, metaKey, altKey, shiftKey, isComposing }) {
    if (name === "Escape") return actions.cancel;
    if (ctrlKey || metaKey) return name === "z" && !chooser.query && actions.undo;
    if (altKey || isComposing || (name === "Enter" && target.matches("button, summary"))) return null;
    if (chooser.query) return searchCommand(name, shiftKey);
    if (name === "ArrowLeft") return actions.undo;
    if (name === "ArrowRight") return actions.skip;
    if (name === "Enter") return !digits.awaitsEnter && actions.acceptGuess;
    if (name === "/" && target !== $("search")) return () => $("search").focus();
    return null;
  }

  /** What a digit does outside the search box, if it is a key or continues one. */
  function digitCommand({ key: name, target, ctrlKey, metaKey, altKey }) {
    if (!/^[0-9]$/.test(name) || target === $("search") || chooser.query || ctrlKey || metaKey || altKey) return null;
    if (digits.continuesWith(name, chooser.classes)) return () => retype(name);
    const entry = chooser.classes.find(({ key }) => key === name);
    return entry && (() => pressDigit(entry));
  }

  /** Let the browser type a character into the search box, or scroll the item. */
  function passOn(event) {
    if (event.ctrlKey || event.metaKey) return;
    if (!$("search").value) digits.expire();
    if (/^(\S|Dead|Process)$/u.test(event.key) || (event.key === " " && digits.keys)) $("search").focus();
    if (event.key in SCROLLS && $("item").scrollHeight > $("item").clientHeight && event.target === document.body) {
      event.preventDefault();
      $("item").scrollBy(0, SCROLLS[event.key] * $("item").clientHeight);
    }
  }

  addEventListener("keydown", (event) => {
    if (event.target.closest("select, dialog")) return;
    const [digit, other] = [digitCommand(event), command(event)];
    if (digit || other || (event.repeat && event.key === "Enter")) event.preventDefault();
    if (!digit && !other) return passOn(event);
    if (event.repeat) return; // A key held down must not label a run of unseen items.
    if (other) digits.forget();
    (digit || other)();
  });

  $("search").addEventListener("focus", ({ target }) => target.value || digits.expire());
  $("search").addEventListener("input", ({ target }) => {
    if (digits.beganName(target.value, chooser.classes)) retype(target.value);
    if (!target.value) target.blur();
  });

  const beforeClick = (event) => {
    digits.forget();
    const button = event.target.closest("button");
    // A clicked button would keep the focus, and Enter would then press it again.
    if (event.detail) button?.blur();
    // By the second click of a double click, the next item is under the pointer.
    if (event.detail > 1 && button?.closest(".stage")) event.stopPropagation();
  };
  addEventListener("click", beforeClick, { capture: true });
  $("undo").onclick = actions.undo;
  $("skip").onclick = actions.skip;
  $("cancel").onclick = actions.cancel;
}
