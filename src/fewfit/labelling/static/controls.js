// The keyboard and the mouse. A key means one thing, and one gesture gives at most one answer.

import { $ } from "./dom.js";

const SCROLLS = { ArrowDown: 0.25, ArrowUp: -0.25, PageDown: 0.9, PageUp: -0.9 }; // of the item's height

/** `actions.answer` takes a class, and the time at which the gesture began if that was earlier. */
export function listen(chooser, actions) {
  let typedFrom = 0;

  /** A name that was refused as begun too soon can be confirmed with another Enter. */
  function submit(name) {
    actions.answer(name, typedFrom);
    typedFrom = performance.now();
  }

  /** What a key does to a search in progress. */
  function searchCommand(name, shiftKey) {
    if (name === "Enter") return () => submit(shiftKey ? chooser.query : chooser.found);
    if (name === "Tab") return !shiftKey && chooser.completion && (() => chooser.type(chooser.completion));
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
    if (name === "Enter") return actions.acceptGuess;
    if (target === $("search")) return null;
    if (name === "/") return () => $("search").focus();
    const entry = chooser.classes.find(({ key }) => key === name);
    return entry && (() => actions.answer(entry.name));
  }

  /** Let the browser type a character into the search box, or scroll the item. */
  function passOn(event) {
    if (event.ctrlKey || event.metaKey) return;
    if (!chooser.query) typedFrom = performance.now();
    if (/^(\S|Dead|Process)$/u.test(event.key)) $("search").focus();
    if (event.key in SCROLLS && $("item").scrollHeight > $("item").clientHeight && event.target === document.body) {
      event.preventDefault();
      $("item").scrollBy(0, SCROLLS[event.key] * $("item").clientHeight);
    }
  }

  addEventListener("keydown", (event) => {
    if (event.target.closest("select, dialog")) return;
    const act = command(event);
    if (act || (event.repeat && event.key === "Enter")) event.preventDefault();
    if (!act) passOn(event);
    else if (!event.repeat) act(); // A key held down must not label a run of unseen items.
  });

  $("search").addEventListener("focus", () => chooser.query || (typedFrom = performance.now()));
  $("search").addEventListener("input", ({ target }) => target.value || target.blur());

  const beforeClick = (event) => {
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
