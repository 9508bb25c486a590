// An item as a person wants to see it: an image, a text, a record, or a text with its record.

import { $, el, redraw } from "./dom.js";
import { getJson } from "./link.js";
import { picture, pictureProblem } from "./pictures.js";

const SHORT_TEXT = 220; // characters that fit in large type
const LONG_VALUE = 48; // characters that need a line of their own
const PADDING = 16; // pixels below the item that hold nothing

let marked = [];

$("item").onscroll = signalMore;
new ResizeObserver(signalMore).observe($("item"));
$("below").onclick = () => $("item").scrollBy(0, 0.9 * $("item").clientHeight);

export const isEnlarged = () => document.body.classList.contains("enlarged");

/** Give the item the whole window, or its usual room. */
export function enlarge(isWanted) {
  document.body.classList.toggle("enlarged", isWanted);
  $("enlarge").ariaPressed = isWanted;
}

function signalMore() {
  const { scrollHeight, scrollTop, clientHeight } = $("item");
  $("below").hidden = scrollHeight - scrollTop - clientHeight < PADDING;
}

/** The card's item, or with no card a message. */
export function showItem(card, message) {
  const problem = pictureProblem(card?.item);
  const build = () => [card && !problem ? itemView(card) : el("p", { className: problem ? "empty warning" : "empty" }, problem ?? message)];
  if (redraw($("item"), card ? [card.row, card.item, problem] : message, build)) {
    $("item").scrollTop = 0;
    signalMore();
  }
}

/** Make these columns of the record stand out. */
export function markFields(names) {
  marked = names;
  for (const name of $("item").querySelectorAll("dt")) name.parentNode.classList.toggle("marked", names.includes(name.textContent));
}

function itemView({ row, item }) {
  if (item.image) return Object.assign(picture(item), { onclick: () => enlarge(!isEnlarged()) });
  const { text, texts, fields, left_out: leftOut } = item;
  const showAll = async () => {
    const whole = await getJson(`api/items/${row}?whole`);
    if (whole) view.replaceWith(itemView(whole));
    markFields(marked);
    signalMore();
  };
  const more = leftOut && el("button", { className: "button", id: "whole", onclick: showAll }, `Show ${leftOut}`);
  const isText = ([name, value]) => texts.includes(name) || (text !== null && value.includes("\n"));
  const [others, cells] = [fields.filter(isText), fields.filter((field) => !isText(field))];
  const titled = ([name, value]) => el("section", {}, el("h3", {}, name), textView(value));
  const prose = text !== null && el("div", { className: "prose" }, textView(text, !others.length), ...others.map(titled));
  const view = el("div", { className: "content" }, prose, cells.length > 0 && recordView(cells), more);
  return view;
}

function textView(text, isAlone = false) {
  if (!text.trim()) return el("p", { className: "empty" }, "This text is empty.");
  return el("p", { className: isAlone && text.length <= SHORT_TEXT && !text.includes("\n") ? "text short" : "text", dir: "auto" }, text);
}

/** A name that may wrap after an underscore or a full stop. */
const breakable = (name) => name.split(/(?<=[_.])/).flatMap((part) => [part, el("wbr")]);

function recordView(fields) {
  const field = ([name, value]) =>
    el("div", { className: value.length > LONG_VALUE ? "long" : "" }, el("dt", {}, ...breakable(name)), el("dd", { dir: "auto" }, value));
  return el("dl", {}, ...fields.map(field));
}
