// The keyboard and the mouse. A key means one thing, and one gesture gives at most one answer.

import { hasAmounts } from "./amounts.js";
import { $, toast } from "./dom.js";

const SCROLLS = { ArrowDown: 0.25, ArrowUp: -0.25, PageDown: 0.9, PageUp: -0.9 }; // of the item's height
const MENU_KEYS = ["Tab", "Shift", "Alt", " ", "ArrowDown", "ArrowUp"];
const COMPOSING = 229; // the key code of a key that an input method has taken

/** `actions.answer` takes a label, and the time at which the gesture began if that was earlier. */
export function listen(chooser, actions) {
  const commands = { ArrowLeft: actions.undo, ArrowRight: actions.skip, Enter: actions.acceptGuess, " ": actions.enlarge, F2: actions.rename };
  let typedFrom = 0;

  /** A text that was refused as begun too soon can be confirmed with another Enter. */
  function submit(label) {
    if (label) actions.answer(label, typedFrom);
    typedFrom = performance.now();
  }

  /** What a key does to a search in progress. */
  function searchCommand(name, shiftKey) {
    if (name === "Enter") return () => submit(shiftKey && !hasAmounts() ? chooser.query : chooser.found);
    if (name === "Tab") return !shiftKey && chooser.completion && (() => chooser.type(chooser.completion));
    const step = { ArrowDown: 1, ArrowUp: -1 }[name];
    return step && (() => chooser.move(step));
  }

  /** Once classes have words for names, a digit that is no key is a slip, and must not start a name. */
  function digitCommand(digit) {
    const entry = chooser.classes.find(({ key }) => key === digit);
    if (entry) return () => actions.answer(entry.name);
    const hasWords = chooser.classes.some(({ name }) => /\p{L}/u.test(name));
    return hasWords && (() => toast(`No class has the key ${digit}. To type a name that begins with a digit, press / first.`));
  }

  /** What a key does, or nothing where the browser should have it. */
  function command({ key: name, target, ctrlKey, metaKey, altKey, shiftKey }) {
    if (name === "Escape") return actions.cancel;
    if (ctrlKey || metaKey) return name === "z" && !chooser.query && actions.undo;
    if (altKey || (["Enter", " "].includes(name) && target.matches("button, summary"))) return null;
    if (chooser.query) return searchCommand(name, shiftKey);
    if (Object.hasOwn(commands, name)) return commands[name];
    if (target === $("search") && !hasAmounts()) return null;
    if (name === "/") return () => $("search").focus();
    return /^[0-9]$/.test(name) && digitCommand(name);
  }

  /** Let the browser type a character into the search box, or scroll the item. */
  function passOn(event) {
    if (event.ctrlKey || event.metaKey) return;
    if (/^(\S|Dead|Process)$/u.test(event.key)) $("search").focus();
    if (event.key in SCROLLS && $("item").scrollHeight > $("item").clientHeight && event.target.matches("body, #search")) {
      event.preventDefault();
      $("item").scrollBy(0, SCROLLS[event.key] * $("item").clientHeight);
    }
  }

  addEventListener("keydown", (event) => {
    const { key: name, target } = event;
    if (target.closest("dialog, #lookup") || (target.matches("select") && MENU_KEYS.includes(name))) return;
    if (event.isComposing || event.keyCode === COMPOSING) return passOn(event);
    if (target.matches("select")) {
      target.blur();
      if (["Enter", "Escape"].includes(name)) return event.preventDefault(); // These may have closed the menu.
    }
    const act = command(event);
    if (act || (event.repeat && name === "Enter")) event.preventDefault();
    if (!act) passOn(event);
    else if (!event.repeat) act(); // A key held down must not label a run of unseen items.
  });

  $("search").addEventListener("beforeinput", () => chooser.query || (typedFrom = performance.now()));
  $("search").addEventListener("input", ({ target, isComposing }) => target.value || isComposing || hasAmounts() || target.blur());

  const beforeClick = (event) => {
    const button = event.target.closest("button");
    // A clicked button would keep the focus, and Enter would then press it again.
    if (event.detail) button?.blur();
    // By the second click of a double click, the next item is under the pointer.
    if (event.detail > 1 && button?.closest(".stage")) event.stopPropagation();
  };
  addEventListener("click", beforeClick, { capture: true });
  for (const name of ["undo", "skip", "cancel", "enlarge"]) $(name).onclick = actions[name];
  $("rename-any").onclick = actions.rename;
}
