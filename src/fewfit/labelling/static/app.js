// Joins the parts. The page holds a few items ahead, so a key shows the next before the server replies.

import { hasAmounts, useAmounts } from "./amounts.js";
import { Changes } from "./changes.js";
import { Chooser } from "./chooser.js";
import { named, withUnsaved } from "./classes.js";
import { listen } from "./controls.js";
import { Corrections } from "./corrections.js";
import { showCounts } from "./counts.js";
import { $, toast } from "./dom.js";
import { offerDownloads } from "./downloads.js";
import { offerFinding, showFinding } from "./find.js";
import { showHeader } from "./header.js";
import { History } from "./history.js";
import { enlarge, isEnlarged } from "./item.js";
import { Link, claimTab, follower, pause } from "./link.js";
import { pointAt, showMap } from "./map.js";
import { pictureProblem, preload } from "./pictures.js";
import { askNewName } from "./rename.js";
import { showScore } from "./score.js";
import { Stage } from "./stage.js";

const POLL_MS = { busy: 400, idle: 2000 };
const TOO_SOON = "That came before this item could be seen, and gave no answer.";

const link = new Link(await claimTab(), draw);
const changes = new Changes(link);
const corrections = new Corrections(() => link.sync(), draw);
const stage = new Stage(answer);
const chooser = new Chooser(answer);
const history = new History(correct);
let insight = null;
const followInsight = follower((latest) => {
  insight = latest;
  showMap(insight.map, insight.bands);
  showScore(insight.score);
  showCounts(link.state, insight, classActions);
});

/** Label the card on screen, or with null leave it as it is, if `what` had been seen when the gesture began. */
function answer(label, began = performance.now(), what = "item") {
  const { card } = stage;
  if (!card) return;
  if (!stage.wasSeen(what, began)) return toast(TOO_SOON);
  if (label !== null && pictureProblem(card.item)) return toast("A picture that cannot be shown takes no label; skip it.");
  const known = Boolean(named(link.state.classes, label));
  if (card.doubtful && [null, card.past.label].includes(label)) {
    changes.make({ action: "pass", row: card.row }, card);
  } else if (label !== null || !card.past) {
    changes.make({ action: "answer", row: card.row, label, known, spot_check: card.spot_check, replaces: card.past?.id }, card);
  }
  if (card.past) corrections.next();
  chooser.type("");
  draw(true);
}

function undo() {
  if (!changes.canUndo) return toast("This tab has nothing to undo. Click a past label to correct it.");
  const card = changes.undo();
  if (card?.past) corrections.reopen(card);
  else corrections.close();
  draw(true);
}

function cancel() {
  if (!chooser.query && !$("downloads").open) isEnlarged() ? enlarge(false) : corrections.close();
  $("downloads").open = false;
  chooser.type("");
  draw(true);
}

function changeClass(request) {
  changes.make(request);
  corrections.close();
  stage.lookAgain();
  draw(true);
}

const classActions = {
  rename: (chosen) => link.state?.classes.length && askNewName(link.state.classes, chosen, (name, to) => changeClass({ action: "rename-class", name, to })),
  remove: (name) => changeClass({ action: "remove-class", name }),
};

function correct(past) {
  corrections.open(past);
  lookAtStage();
}

function review() {
  corrections.review();
  lookAtStage();
}

function lookAtStage() {
  document.activeElement.blur();
  $("row").scrollIntoView({ block: "nearest" });
}

/** What the stage says while it has no card. */
function idleMessage() {
  if (corrections.loading) return { title: "One moment", text: corrections.loading.message };
  if (changes.pending.length) return { title: link.outage ? "Waiting for fewfit" : "Saving…", text: "" };
  return { title: "All done", text: "Every row is labelled or skipped." };
}

function draw(byUser = false) {
  showHeader(link, changes.pending.length);
  const state = link.state;
  if (!state) return;
  useAmounts(state.amounts);
  const [queue, classes] = [changes.queue, hasAmounts() ? [] : withUnsaved(state, changes.labels)];
  const card = corrections.isOpen ? corrections.cards[0] : queue[0];
  preload([...corrections.cards.slice(0, 2), ...queue].map(({ item }) => item), draw);
  stage.show(card, idleMessage(), classes, byUser);
  chooser.show(classes, stage.guess?.label ?? card?.past?.label);
  pointAt(card?.place);

  $("undo").disabled = !changes.canUndo;
  Object.assign($("skip"), { disabled: !card, hidden: corrections.isOpen && !card?.doubtful });
  $("skip").firstChild.textContent = card?.doubtful ? "Keep" : "Skip";
  $("cancel").hidden = !corrections.isOpen;
  $("find").hidden = corrections.isOpen || !state.classes.length || !state.left;
  $("review").disabled = !state.can_review;
  $("reasons").hidden = !state.has_reasons; // The line keeps its room, so that nothing moves when a guess arrives.
  $("svm").hidden = hasAmounts();

  showFinding(state);
  showCounts(state, insight, classActions);
  history.show(state, card?.past?.row);
  followInsight(`api/insight?revision=${state.revision}-${state.model}`);
}

listen(chooser, {
  answer,
  undo,
  cancel,
  skip: () => answer(null),
  acceptGuess: () => stage.guess && answer(stage.guess.label, undefined, "guess"),
  rename: () => classActions.rename(),
  enlarge: () => enlarge(!isEnlarged()),
});
offerDownloads(() => link.sync());
offerFinding((name) => link.send(() => ({ action: "find", name })));
$("review").onclick = review;
addEventListener("beforeunload", (event) => !link.isReloading && changes.pending.length && event.preventDefault());
// A tab in the background is seldom let run, so its rows may have gone to another.
document.addEventListener("visibilitychange", () => document.hidden || link.sync());

await link.sync();
if (link.state?.can_review && link.state.in_file === link.state.rows) review();
for (;;) {
  await pause(link.state?.busy ? POLL_MS.busy : POLL_MS.idle);
  await link.sync();
}
