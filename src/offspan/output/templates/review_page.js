// The list of comments, its filters, and what each click and key does.
"use strict";
const PAGE_SIZE = 50; // Only so many comments are on the screen, which keeps a long list quick.
const byId = (id) => document.getElementById(id);
const counted = (number) => number.toLocaleString("en");
const searched = comments.map(({ id, pieces }) => `${id} ${pieces.join("")}`.toLowerCase());
let matching = []; // Deciding does not change this list, so no comment jumps away.
let first = 0;
let cards = new Map();

function filter() {
  const wanted = byId("search").value.trim().toLowerCase();
  const [show, progress, least] = ["show", "progress", "least"].map((id) => byId(id).value);
  const judged = [...tasks.keys()].filter((task) =>
    Number.isNaN(Number(show)) ? tasks[task].clean.length : task === Number(show),
  );
  matching = [...comments.keys()].filter((comment) => {
    const { answers } = comments[comment];
    const isFlagged = judged.some((task) => flags(task, answers[task].label));
    return (
      (show === "all" || isFlagged !== (show === "clean")) &&
      (progress === "all" || decisions.byComment.has(comment) === (progress === "done")) &&
      Math.max(0, ...judged.map((task) => answers[task].score)) >= Number(least) &&
      searched[comment].includes(wanted)
    );
  });
  byId("count").textContent = `${counted(matching.length)} of ${counted(comments.length)} match`;
  byId("least-value").textContent = Number(least).toFixed(2);
  showPageOf(0);
}

function showPageOf(place) {
  first = place - (place % PAGE_SIZE);
  const shown = matching.slice(first, first + PAGE_SIZE);
  cards = new Map(shown.map((comment) => [comment, new Card(comment)]));
  byId("list").replaceChildren(...[...cards.values()].map((card) => card.element));
  byId("pages").hidden = matching.length <= PAGE_SIZE;
  byId("range").textContent = `${counted(first + 1)} to ${counted(first + shown.length)}`;
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_SIZE >= matching.length;
}

function goTo(place) {
  if (place < 0 || place >= matching.length) return;
  if (!cards.has(matching[place])) showPageOf(place);
  const { element } = cards.get(matching[place]);
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "nearest" });
}

function showProgress() {
  const { byComment, history, isStored } = decisions;
  byId("done").textContent = `${counted(byComment.size)} reviewed`;
  byId("undo").disabled = !history.length;
  byId("download").disabled = byId("erase").disabled = !byComment.size;
  byId("unsaved").hidden = isStored;
}

function say(message) {
  byId("said").textContent = message;
}

function showChange(card) {
  const hadFocus = card.element.contains(document.activeElement);
  card.paint();
  if (hadFocus && !document.activeElement.offsetParent) card.element.focus();
  showProgress();
  say(card.summary());
}

function undo() {
  const comment = decisions.undo();
  if (comment === undefined) return say("There is nothing to undo.");
  if (!matching.includes(comment)) {
    byId("filters").reset();
    filter();
  }
  if (cardOf(document.activeElement)?.comment !== comment) goTo(matching.indexOf(comment));
  showChange(cards.get(comment));
  say(`Undone. ${cards.get(comment).summary()}`);
}

function download() {
  const file = new Blob(jsonLines(), { type: "application/x-ndjson" });
  const link = document.createElement("a");
  [link.href, link.download] = [URL.createObjectURL(file), "corrections.jsonl"];
  link.click();
}

function erase() {
  if (!confirm("Erase all your decisions on this page? This cannot be undone.")) return;
  decisions.erase();
  filter();
  showProgress();
}

const cardOf = (element) => cards.get(Number(element?.closest("article")?.dataset.comment));

function focusWord(card, place) {
  const words = card.words(card.task);
  if (!words.length) return;
  card.isMarking = true;
  card.word = Math.max(0, Math.min(place, words.length - 1));
  card.paint();
  words[card.word].focus();
}

// With `extend`, all the words since the last one become as that one is.
function toggleWord(card, word, extend) {
  const from = extend && card.word !== null ? card.word : word;
  const isMarked = marksOf(card.comment, card.task)[from] === "1";
  markWords(card.comment, card.task, from, word, from === word ? !isMarked : isMarked);
  card.word = word;
  showChange(card);
}

function moveAlongWords(card, { key, shiftKey, target }) {
  const text = card.line(card.task).querySelector(".text");
  const isForward = (key === "ArrowRight") === (getComputedStyle(text).direction === "ltr");
  if (!target.dataset.word) return focusWord(card, isForward ? 0 : Infinity);
  const from = Number(target.dataset.word);
  focusWord(card, from + (isForward ? 1 : -1));
  if (shiftKey) {
    markWords(card.comment, card.task, from, card.word, true);
    showChange(card);
  }
}

function stopMarking(card) {
  card.element.focus();
  card.isMarking = false;
  card.paint();
}

function chooseTask(card, task) {
  if (task !== card.task) [card.task, card.word, card.isMarking] = [task, null, false];
}

const actions = {
  label(card, label) {
    if (label >= tasks[card.task].labels.length) return;
    chooseLabel(card.comment, card.task, label);
    showChange(card);
  },
  confirm(card) {
    confirmLabels(card.comment);
    showChange(card);
  },
  keep(card) {
    // Without marks there is nothing to confirm, and an abusive comment would get no gold span.
    if (!marksOf(card.comment, card.task).includes("1")) return;
    setMarks(card.comment, card.task, marksOf(card.comment, card.task));
    showChange(card);
  },
  reset(card) {
    decisions.change(card.comment, tasks.map(() => null));
    showChange(card);
  },
  mark: (card) => (card.isMarking ? stopMarking(card) : focusWord(card, 0)),
};

const step = (card, by) => goTo(matching.indexOf(card.comment) + by);
const keys = {
  j: (card) => step(card, 1),
  k: (card) => step(card, -1),
  Enter(card) {
    actions.confirm(card);
    step(card, 1);
  },
  t(card) {
    chooseTask(card, (card.task + 1) % tasks.length);
    stopMarking(card);
    say(visible(tasks[card.task].name));
  },
  ArrowLeft: moveAlongWords,
  ArrowRight: moveAlongWords,
  " ": (card, { target }) => toggleWord(card, Number(target.dataset.word), false),
  Escape: stopMarking,
  m: actions.keep,
  x: actions.reset,
  u: undo,
};

function onKey(event) {
  const { target, ctrlKey, metaKey, altKey, shiftKey } = event;
  // On a Tamil or Arabic keyboard a letter's key types something else, so its place counts.
  const typed = /^[ -~]+$/.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "");
  const key = typed.length === 1 ? typed.toLowerCase() : typed;
  const card = cardOf(target);
  if (target.matches("input, select") || altKey) return;
  if (ctrlKey || metaKey) {
    if (key !== "z" || shiftKey) return;
    undo();
  } else if (!card) {
    if (key !== "j") return;
    goTo(first);
  } else if (/^[1-9]$/.test(key)) {
    actions.label(card, key - 1);
  } else {
    const isNative = key === " " ? !target.dataset.word : key === "Enter" && target.matches("button");
    if (isNative || !Object.hasOwn(keys, key)) return;
    keys[key](card, event);
  }
  event.preventDefault();
}

function onClick({ target, shiftKey }) {
  const [card, { word, action, label }] = [cardOf(target), target.dataset];
  const isCopying = word && !shiftKey && !getSelection().isCollapsed;
  if (!(word || action) || isCopying) return;
  chooseTask(card, Number(target.closest("[data-task]")?.dataset.task ?? card.task));
  if (word) toggleWord(card, Number(word), shiftKey);
  else actions[action](card, Number(label));
  if (shiftKey) getSelection().removeAllRanges();
}

document.addEventListener("keydown", onKey);
byId("list").addEventListener("click", onClick);
byId("filters").addEventListener("input", filter);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("previous").addEventListener("click", () => goTo(first - PAGE_SIZE));
byId("next").addEventListener("click", () => goTo(first + PAGE_SIZE));
byId("undo").addEventListener("click", undo);
byId("download").addEventListener("click", download);
byId("erase").addEventListener("click", erase);
// The same page may be open in another tab.
addEventListener("storage", ({ key }) => {
  decisions.loadKey(key);
  cards.forEach((card) => card.paint());
  showProgress();
});
addEventListener("beforeunload", (event) => {
  if (!decisions.isStored && decisions.byComment.size) event.preventDefault();
});

decisions.load();
filter();
showProgress();
const latest = [...decisions.byComment].find(([, { time }]) => time === decisions.lastTime);
if (latest) goTo(matching.indexOf(latest[0]));
