// The list of comments, its filters, and what each click and key does.
"use strict";
const PAGE_SIZE = 50; // Only so many comments are on the screen, which keeps a long list quick.
const byId = (id) => document.getElementById(id);
const counted = (number) => number.toLocaleString("en");
const distinct = [...comments.keys()].filter((comment) => comments[comment].copyOf === undefined);
const searched = comments.map((_, comment) => {
  const ids = [...copies[comment], comment].map((place) => comments[place].id);
  return `${ids.join(" ")} ${textOf(comment)}`.toLowerCase();
});
let matching = []; // Deciding does not change this list, so no comment jumps away.
let first = 0;
let cards = new Map();
let current = null; // The comment that last had the focus.

function filter() {
  const wanted = byId("search").value.trim().toLowerCase();
  const [show, progress, least] = ["show", "progress", "least"].map((id) => byId(id).value);
  const judged = [...tasks.keys()].filter((task) =>
    Number.isNaN(Number(show)) ? tasks[task].clean.length : task === Number(show),
  );
  matching = distinct.filter((comment) => {
    const { answers } = comments[comment];
    const isFlagged = judged.some((task) => flags(task, answers[task].label));
    return (
      (show === "all" || isFlagged !== (show === "clean")) &&
      (progress === "all" || decisions.byComment.has(comment) === (progress === "done")) &&
      Math.max(0, ...judged.map((task) => answers[task].score)) >= Number(least) &&
      searched[comment].includes(wanted)
    );
  });
  byId("count").textContent = `${counted(matching.length)} of ${counted(distinct.length)} match`;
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
  // Of a card that is taller than the screen, only the buttons may have come into view.
  if (!cards.get(matching[place]).isInView()) element.scrollIntoView();
}

function showProgress() {
  const { byComment, history } = decisions;
  const pending = [...byComment.values()].filter((decision) => decision.pending).length;
  byId("pending").textContent = pending ? `${counted(pending)} not downloaded` : "all downloaded";
  byId("pending").hidden = !byComment.size;
  byId("done").textContent = `${counted(byComment.size)} reviewed`;
  byId("undo").disabled = !history.length;
  byId("download").disabled = byId("erase").disabled = !byComment.size;
  byId("unsaved").hidden = storage.works;
}

// Lists what other pages have left in this browser, and has not been downloaded or taken in.
function showEarlierWork() {
  const offers = [];
  const offer = (stored, describe, action, use) => {
    if (!stored.length) return;
    const item = fromTemplate("offer");
    const [take, erase] = item.querySelectorAll("button");
    const last = new Date(stored.reduce((time, [, each]) => Math.max(time, each.time), 0));
    const when = last.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
    const count = `${counted(stored.length)} decision${stored.length > 1 ? "s" : ""}`;
    item.querySelector("span").textContent = `${when}: ${count} ${describe}`;
    [take.textContent, take.hidden] = [action, !use];
    take.addEventListener("click", () => {
      use(stored);
      showAll();
    });
    erase.addEventListener("click", () => {
      if (!confirm(`Delete ${count} of another page? This cannot be undone.`)) return;
      stored.forEach(([key]) => storage.set(key, null));
      showEarlierWork();
    });
    offers.push(item);
  };
  for (const [, stored] of otherPages(PREFIX)) {
    const left = stored.filter(([, { pending }]) => pending);
    const title = visible(left[0]?.[1].pending.title ?? "");
    offer(left, `on “${title}”, not downloaded.`, "Save as a file", saveEarlier);
  }
  for (const [name, stored] of otherPages(FIRST_PREFIX)) {
    const older = "from a page of an older offspan";
    if (name === page.textsName) {
      const left = stored.filter(([key]) => {
        const place = placeIn(key);
        return !decisions.byComment.has(comments[place].copyOf ?? place);
      });
      offer(left, `on these comments, ${older}.`, "Continue with them", adoptEarlier);
    } else {
      const how = "Open that page, or write it again with the same model and file.";
      offer(stored, `on other comments, ${older}, which kept no text. ${how}`, "");
    }
  }
  byId("offers").replaceChildren(...offers);
  byId("earlier").hidden = !offers.length;
}

const placeIn = (key) => Number(key.split(" ")[2]);

function saveEarlier(stored) {
  saveFile(stored.map(([, decision]) => ({ ...decision, ...decision.pending })));
  stored.forEach(([key, { pending, ...decision }]) => storage.set(key, decision));
}

function adoptEarlier(stored) {
  stored.forEach(([key, decision]) => decisions.adopt(placeIn(key), decision));
}

function showAll() {
  cards.forEach((card) => card.paint());
  showProgress();
  showEarlierWork();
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
  const focused = cardOf(document.activeElement);
  if (focused?.comment !== comment || !focused.isInView()) goTo(matching.indexOf(comment));
  showChange(cards.get(comment));
  say(`Undone. ${cards.get(comment).summary()}`);
}

function download() {
  if (!decisions.byComment.size) return;
  saveFile(decisions.handOver());
  showProgress();
  cards.get(current)?.element.focus({ preventScroll: true });
  say("Downloaded.");
}

function erase() {
  if (!confirm("Erase all your decisions on this page? This cannot be undone.")) return;
  decisions.erase();
  filter();
  showAll();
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
    if (label < 0) return;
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
};
const pageKeys = { u: undo, d: download };

// What a key does, or nothing if it is the browser's.
function actionOf(key, event) {
  const { target, ctrlKey, metaKey, shiftKey } = event;
  if (ctrlKey || metaKey) return key === "z" && !shiftKey && undo;
  if (Object.hasOwn(pageKeys, key)) return pageKeys[key];
  const card = cardOf(target);
  if (!card) return ["j", "k"].includes(key) && focusInView;
  const isDigit = /^\d$/.test(key);
  const pressesButton = ["Enter", " "].includes(key) && target.matches("button");
  const isOurs = key === " " ? target.dataset.word : isDigit || Object.hasOwn(keys, key);
  if (!card.isInView()) return (isOurs || pressesButton) && focusInView;
  if (!isOurs || pressesButton) return;
  if (isDigit) return () => actions.label(card, labelKeys[card.task].indexOf(key));
  return () => keys[key](card, event);
}

// Nobody decides a comment unseen: the key only moves to one that can be read.
function focusInView() {
  const seen = [cards.get(current), ...cards.values()].find((card) => card?.isInView());
  goTo(matching.indexOf((seen ?? cards.get(current))?.comment ?? matching[first]));
}

function onKey(event) {
  // On a Tamil or Arabic keyboard a letter's key types something else, so its place counts.
  const typed = /^[ -~]+$/.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "");
  const key = typed.length === 1 ? typed.toLowerCase() : typed;
  if (event.target.matches("input, select") || event.altKey) return;
  const action = actionOf(key, event);
  // A key that is held down may move, but never decides or presses a button.
  const isIgnored = event.repeat && !/^(j|k|Arrow.*)$/.test(key);
  if (action || (isIgnored && key === "Enter")) event.preventDefault();
  if (action && !isIgnored) action();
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
byId("list").addEventListener("focusin", ({ target }) => (current = cardOf(target).comment));
byId("moderator").addEventListener("input", () => storage.set(MODERATOR_KEY, moderator()));
// A click on the bar's buttons leaves the focus, and so the place, where it is.
for (const id of ["undo", "download"]) {
  byId(id).addEventListener("mousedown", (event) => event.preventDefault());
}
// This page, or another, may be open in a second tab.
let refresh;
addEventListener("storage", ({ key }) => {
  if (key?.startsWith(decisions.prefix)) decisions.load(key);
  clearTimeout(refresh); // A download there changes many keys at once.
  refresh = setTimeout(showAll, 50);
});
addEventListener("beforeunload", (event) => {
  const isPending = [...decisions.byComment.values()].some((decision) => decision.pending);
  if (!storage.works && isPending) event.preventDefault();
});

history.scrollRestoration = "manual"; // The page opens at the latest decision instead.
byId("moderator").value = storage.get(MODERATOR_KEY) ?? "";
storage.keys(decisions.prefix).forEach((key) => decisions.load(key));
filter();
showAll();
const latest = [...decisions.byComment].find(([, { time }]) => time === decisions.lastTime);
if (latest) goTo(matching.indexOf(latest[0]));
