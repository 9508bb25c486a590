// The page holds a few items ahead, so a key press shows the next one before the server replies.

import { Chooser } from "./chooser.js";
import { showCounts } from "./counts.js";
import { $, classColour, clipped, dot, el, key, number, percent, redraw, span, toast } from "./dom.js";
import { offerDownloads } from "./downloads.js";
import { History } from "./history.js";
import { itemView, preload } from "./item.js";
import { Link, follower } from "./link.js";
import { pointAt, showMap } from "./map.js";
import { showScore } from "./score.js";

const POLL_MS = { busy: 400, idle: 2000 };
const REASONS = {
  picked: ["To label", "Chosen to teach the model as much as possible"],
  check: ["Spot check", "Drawn at random, to score the model on"],
  correcting: ["Correcting", "Choose another class, or press Esc"],
};

/** The past answer that is open for correction, with its item. */
let correcting = null;
/** A guess never changes under the user's eyes, or Enter might accept one that they did not read. */
let shown = { row: null, guess: null };
let undoing = null;

const link = new Link(draw);
const chooser = new Chooser(answer);
const history = new History(correct);
const followAssessment = follower(({ score, map }) => {
  showScore(score);
  showMap(map);
});

function upcoming() {
  return link.state?.hand.filter((card) => !link.pending.some(({ row }) => row === card.row)) ?? [];
}

const current = () => correcting ?? upcoming()[0];

function classNames() {
  const pending = link.pending.map(({ label }) => label).filter((label) => label !== null);
  return [...new Set([...link.state.classes.map(({ name }) => name), ...pending])];
}

async function answer(label) {
  chooser.clear();
  if (undoing) await undoing;
  const card = current();
  if (!card) return;
  correcting = null;
  link.answer({ row: card.row, label, replaces: card.id ?? null });
}

async function undo() {
  if (link.outage) return;
  correcting = null;
  const mine = (undoing = link.send("undo", () => ({ id: link.state.undo })));
  await mine;
  if (undoing === mine) undoing = null;
}

async function correct(past) {
  const response = await fetch(`api/items/${past.row}`);
  correcting = { ...past, ...(await response.json()) };
  document.activeElement.blur();
  draw();
  $("row").scrollIntoView({ block: "nearest" });
}

function cancel() {
  if (!chooser.query) correcting = null;
  $("downloads").open = false;
  chooser.clear();
  draw();
}

function draw() {
  const { state, pending, outage } = link;
  const problem = outage ?? state?.problem;
  Object.assign($("problem"), { textContent: problem ?? "", hidden: !problem });
  if (!state) return;
  document.title = `${state.name} · fewfit`;
  $("name").textContent = state.name;
  $("progress").textContent = `${number(state.labelled)} of ${number(state.rows)} labelled`;
  const unsaved = outage ? `${pending.length} not saved` : "Saving…";
  Object.assign($("saved"), { textContent: pending.length ? unsaved : "Saved", className: pending.length ? "unsaved" : "" });
  drawStage(current());
  showCounts(state, (name) => link.send("remove-class", () => ({ name })));
  history.show(state, correcting?.row);
  followAssessment(`api/insight?revision=${state.revision}-${state.model}`);
}

function drawStage(card) {
  const waiting = link.pending.length > 0;
  const reason = correcting ? "correcting" : card?.spot_check ? "check" : "picked";
  const [textContent, title] = REASONS[reason];
  if (shown.row !== card?.row || !shown.guess) shown = { row: card?.row, guess: card?.guess };
  $("row").textContent = card ? `Row ${number(card.row)}` : waiting ? "Saving…" : "All done";
  Object.assign($("why"), { textContent, title, className: `tag ${reason}`, hidden: !card || reason === "picked" });
  $("undo").disabled = !waiting && link.state.undo === null;
  $("skip").disabled = !card;
  $("cancel").hidden = !correcting;
  $("undo").hidden = Boolean(correcting);

  preload(upcoming().map(({ item }) => item));
  const done = () => el("p", { className: "empty" }, waiting ? "" : "Every row is labelled or skipped. Download the model or the labels.");
  if (redraw($("item"), card?.item ?? waiting, () => [card ? itemView(card.item) : done()])) $("item").scrollTop = 0;
  const names = classNames();
  redraw($("guess"), [reason, card?.label, shown.guess, names], () => guessView(reason, card, names));
  chooser.show(names, correcting ? correcting.label : shown.guess?.label);
  pointAt(card?.place);
}

function guessView(reason, card, names) {
  if (reason === "correcting") return [clipped(card.label === null ? "You skipped this." : `You labelled this “${card.label}”.`)];
  if (reason === "check") return ["No guess, so that it cannot sway the score."];
  if (!shown.guess) return [];
  const { label, probability } = shown.guess;
  const parts = [dot(classColour(names.indexOf(label))), clipped(label), span("note", percent(probability)), key("Enter")];
  return [span("lead", "Model’s guess"), el("button", { className: "button chosen", onclick: () => answer(label) }, ...parts)];
}

/** What a key does, or nothing where the browser should have it. */
function command(event) {
  const { key: name, target } = event;
  const typing = target === $("search");
  if (name === "Escape") return cancel;
  if (event.ctrlKey || event.metaKey) return name === "z" && !chooser.query && undo;
  if (event.altKey || event.isComposing || target.matches("select")) return null;
  if (name === "Enter" && target.matches("button, summary")) return null;
  if (chooser.query) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[name];
    return step ? () => chooser.move(step) : name === "Enter" && (() => answer(chooser.found));
  }
  if (name === "ArrowLeft") return undo;
  if (name === "ArrowRight") return () => answer(null);
  if (name === "Enter") return shown.guess && (() => answer(shown.guess.label));
  if (typing) return null;
  if (name === "/") return () => $("search").focus();
  const label = chooser.classAt(name);
  return label !== undefined && (() => answer(label));
}

addEventListener("keydown", (event) => {
  const run = link.state && command(event);
  if (run) {
    event.preventDefault();
    if (!event.repeat) run(); // A key held down must not label a run of unseen items.
  } else if (/^(\S|Dead|Process)$/u.test(event.key) && !event.ctrlKey && !event.metaKey && !event.target.matches("select")) {
    $("search").focus();
  }
});
// A clicked button would keep the focus, and Enter would then press it again.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
addEventListener("beforeunload", (event) => link.outage && link.pending.length && event.preventDefault());
$("search").oninput = () => $("search").value || $("search").blur();
$("undo").onclick = undo;
$("skip").onclick = () => answer(null);
$("cancel").onclick = cancel;
offerDownloads(() => link.send("sync"));

if (Number(sessionStorage.unsent)) toast(`The data changed, so ${sessionStorage.unsent} unsaved answers were not applied.`);
delete sessionStorage.unsent;

for (;;) {
  await link.send("sync");
  await new Promise((resolve) => setTimeout(resolve, link.state?.busy ? POLL_MS.busy : POLL_MS.idle));
}
