// What the moderator has decided: changing it, keeping it in the browser, and writing it as a file.
"use strict";
const page = JSON.parse(document.getElementById("data").textContent);
const { tasks, comments } = page;

const flags = (task, label) =>
  tasks[task].clean.length > 0 && !tasks[task].clean.includes(tasks[task].labels[label]);
const textOf = (comment) => comments[comment].pieces.join("");

// A text that occurs several times is shown and decided once, at its first place.
const copies = comments.map(() => []);
comments.forEach(({ copyOf }, comment) => copies[copyOf]?.push(comment));

// The browser's storage, which other pages share. It may be refused, or have no room left.
const storage = {
  works: true,

  attempt(action) {
    try {
      return action();
    } catch {
      this.works = false;
    }
  },

  keys(prefix) {
    return this.attempt(() => Object.keys(localStorage).filter((x) => x.startsWith(prefix))) ?? [];
  },

  get(key) {
    return this.attempt(() => JSON.parse(localStorage.getItem(key)));
  },

  set(key, value) {
    this.attempt(() => {
      if (!value) return localStorage.removeItem(key);
      try {
        localStorage.setItem(key, JSON.stringify(value));
      } catch {
        // It is full. What other pages have downloaded is safe in a file, and can go.
        const stored = otherPages(PREFIX).flatMap(([, own]) => own);
        for (const [other, { pending }] of stored) if (!pending) localStorage.removeItem(other);
        localStorage.setItem(key, JSON.stringify(value));
      }
    });
  },
};

// A key is a prefix, a page's name and a comment's place. Pages of version 0.1.0 had the second.
const [PREFIX, FIRST_PREFIX] = ["offspan-review ", "offspan "];
const MODERATOR_KEY = "offspan-moderator";
const moderator = () => document.getElementById("moderator").value.trim() || undefined;

// A decision says who, when and which model. For each task it has `null`, or a label's place with
// perhaps its marks: a 0 or a 1 for each word. Until it is downloaded it also has `pending`, with
// its rows, so that any page can download it. Each is stored on its own, which keeps saving quick.
const decisions = {
  byComment: new Map(),
  history: [],
  prefix: `${PREFIX}${page.name} `,
  lastTime: 0,

  load(key) {
    this.remember(Number(key.slice(this.prefix.length)), storage.get(key));
  },

  remember(comment, decision) {
    if (decision) this.byComment.set(comment, decision);
    else this.byComment.delete(comment);
    this.lastTime = Math.max(this.lastTime, decision?.time ?? 0);
  },

  store(comment, decision) {
    this.remember(comment, decision);
    storage.set(this.prefix + comment, decision);
  },

  answers(comment) {
    return this.byComment.get(comment)?.answers ?? tasks.map(() => null);
  },

  record(comment, answers, origin) {
    const time = Math.max(Date.now(), this.lastTime + 1);
    origin ??= { time, moderator: moderator(), model: page.model };
    const pending = { title: page.title, rows: rowsOf(comment, answers) };
    this.store(comment, answers.some(Boolean) ? { ...origin, answers, pending } : null);
  },

  change(comment, answers) {
    if (JSON.stringify(answers) === JSON.stringify(this.answers(comment))) return;
    this.history.push([comment, this.answers(comment)]);
    this.record(comment, answers);
  },

  // Returns the comment that has changed back, if there was anything to undo.
  undo() {
    const [comment, earlier] = this.history.pop() ?? [];
    if (earlier) this.record(comment, earlier);
    return comment;
  },

  erase() {
    for (const comment of [...this.byComment.keys()]) this.store(comment, null);
    this.history = [];
  },

  // Every decision with its rows. They now count as downloaded, so the browser drops their text.
  handOver() {
    return [...this.byComment].map(([comment, { pending, ...decision }]) => {
      if (pending) {
        decision.moderator ??= moderator(); // The name may have been typed after the decision.
        this.store(comment, decision);
      }
      return { ...decision, rows: rowsOf(comment, decision.answers) };
    });
  },

  // Takes in a decision that a page of version 0.1.0 kept for the same comments.
  adopt(place, { time, answers }) {
    const comment = comments[place].copyOf ?? place;
    if ((this.byComment.get(comment)?.time ?? 0) >= time) return;
    const marksFit = textOf(place) === textOf(comment);
    const own = marksFit ? answers : answers.map((answer) => answer && { label: answer.label });
    this.record(comment, own, { time });
  },
};

// The stored [key, decision] pairs of each page that has this prefix, but for this page's own.
function otherPages(prefix) {
  const pages = new Map();
  for (const key of storage.keys(prefix).filter((key) => !key.startsWith(decisions.prefix))) {
    const [name, decision] = [key.split(" ")[1], storage.get(key)];
    if (!pages.has(name)) pages.set(name, []);
    if (decision) pages.get(name).push([key, decision]);
  }
  return [...pages];
}

const isChanged = (comment, answers) =>
  answers.some((own, task) => own && own.label !== comments[comment].answers[task].label);

function labelOf(comment, task) {
  return (decisions.answers(comment)[task] ?? comments[comment].answers[task]).label;
}

// The moderator's marks, or else the model's. They are hidden while the comment is called clean.
function marksOf(comment, task) {
  const own = decisions.answers(comment)[task];
  const marks = own?.marks ?? comments[comment].answers[task].shades;
  return marks.replace(/[1-3]/g, own && !flags(task, own.label) ? 0 : 1);
}

function answerTask(comment, task, answer) {
  const answers = decisions.answers(comment).map((old, each) => (each === task ? answer : old));
  decisions.change(comment, answers);
}

function chooseLabel(comment, task, label) {
  answerTask(comment, task, { label, marks: decisions.answers(comment)[task]?.marks });
}

function confirmLabels(comment) {
  const model = comments[comment].answers;
  const answers = decisions.answers(comment).map((own, task) => own ?? { label: model[task].label });
  decisions.change(comment, answers);
}

// A marked word says that the comment is not clean.
function setMarks(comment, task, marks) {
  const label = labelOf(comment, task);
  const abusive = flags(task, label) ? label : comments[comment].answers[task].abusive;
  const isAbusive = flags(task, label) || marks.includes("1");
  answerTask(comment, task, isAbusive ? { label: abusive, marks } : { label });
}

function markWords(comment, task, from, to, isMarked) {
  const [first, last] = [Math.min(from, to), Math.max(from, to)];
  const marks = marksOf(comment, task);
  const changed = (isMarked ? "1" : "0").repeat(last - first + 1);
  setMarks(comment, task, marks.slice(0, first) + changed + marks.slice(last + 1));
}

// Offsets count code points, as offspan does. A string's own length counts an emoji twice.
function spansOf(pieces, marks) {
  const length = (parts) => Array.from(parts.join("")).length;
  let [offset, read] = [0, 0];
  return Array.from(marks.matchAll(/1+/g), (run) => {
    const [first, after] = [2 * run.index + 1, 2 * (run.index + run[0].length)];
    const inside = pieces.slice(first, after);
    const start = offset + length(pieces.slice(read, first));
    [offset, read] = [start + length(inside), after];
    return { start, end: offset, text: inside.join("") };
  });
}

// A row for each copy, and then the comment's own. Marks fit only a copy that is written alike.
function rowsOf(comment, answers) {
  return [...copies[comment], comment].map((place) => {
    const [{ id }, text] = [comments[place], textOf(place)];
    const [labels, spans] = [[], []];
    answers.forEach((answer, task) => {
      if (!answer) return;
      const { name, clean } = tasks[task];
      labels.push([name, tasks[task].labels[answer.label]]);
      if (clean.length && !flags(task, answer.label)) spans.push([name, []]);
      // The model's own marks are no gold spans until someone has confirmed or changed them.
      else if (answer.marks !== undefined && text === textOf(comment)) {
        spans.push([name, spansOf(comments[comment].pieces, answer.marks)]);
      }
    });
    const changed = isChanged(place, answers);
    const row = { id, text, labels: Object.fromEntries(labels), changed };
    return spans.length ? { ...row, spans: Object.fromEntries(spans) } : row;
  });
}

// Saves decisions that have their `rows` as a file, in the order of deciding.
function saveFile(decided) {
  const lines = decided
    .sort((a, b) => a.time - b.time)
    .flatMap(({ rows, moderator, time, model }) =>
      rows.map((row) => `${JSON.stringify({ ...row, moderator, time: new Date(time), model })}\n`),
    );
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
  link.download = "corrections.jsonl";
  link.click();
}
