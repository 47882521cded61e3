// What the moderator has decided: changing it, keeping it in the browser, and writing it as a file.
"use strict";
const { name: pageName, tasks, comments } = JSON.parse(document.getElementById("data").textContent);

const flags = (task, label) =>
  tasks[task].clean.length > 0 && !tasks[task].clean.includes(tasks[task].labels[label]);

// A decision has a time, and for each task `null` or a label's place with perhaps its marks: a 0 or
// a 1 for each word. Each is stored on its own, so saving takes no longer as the work grows.
const decisions = {
  byComment: new Map(),
  history: [],
  isStored: true,
  prefix: `offspan ${pageName} `,
  lastTime: 0,

  load() {
    this.withStorage(() => Object.keys(localStorage).forEach((key) => this.loadKey(key)));
  },

  loadKey(key) {
    if (!key?.startsWith(this.prefix)) return;
    const decision = JSON.parse(localStorage.getItem(key));
    this.remember(Number(key.slice(this.prefix.length)), decision);
  },

  remember(comment, decision) {
    if (decision) this.byComment.set(comment, decision);
    else this.byComment.delete(comment);
    this.lastTime = Math.max(this.lastTime, decision?.time ?? 0);
  },

  store(comment, decision) {
    this.remember(comment, decision);
    this.withStorage(() => {
      if (decision) localStorage.setItem(this.prefix + comment, JSON.stringify(decision));
      else localStorage.removeItem(this.prefix + comment);
    });
  },

  // A browser may refuse storage, or have no room left.
  withStorage(action) {
    try {
      action();
    } catch {
      this.isStored = false;
    }
  },

  answers(comment) {
    return this.byComment.get(comment)?.answers ?? tasks.map(() => null);
  },

  change(comment, answers) {
    if (JSON.stringify(answers) === JSON.stringify(this.answers(comment))) return;
    this.history.push([comment, this.byComment.get(comment)]);
    const time = Math.max(Date.now(), this.lastTime + 1);
    this.store(comment, answers.some(Boolean) ? { time, answers } : null);
  },

  // Returns the comment that has changed back, if there was anything to undo.
  undo() {
    const [comment, earlier] = this.history.pop() ?? [];
    if (comment !== undefined) this.store(comment, earlier);
    return comment;
  },

  erase() {
    for (const comment of [...this.byComment.keys()]) this.store(comment, null);
    this.history = [];
  },
};

function labelOf(comment, task) {
  return (decisions.answers(comment)[task] ?? comments[comment].answers[task]).label;
}

// The moderator's marks, or else the model's. A comment that was called clean has none.
function marksOf(comment, task) {
  const own = decisions.answers(comment)[task];
  const isCleared = own && !flags(task, own.label);
  return own?.marks ?? comments[comment].answers[task].shades.replace(/[1-3]/g, isCleared ? 0 : 1);
}

function answerTask(comment, task, answer) {
  const answers = decisions.answers(comment).map((old, each) => (each === task ? answer : old));
  decisions.change(comment, answers);
}

function chooseLabel(comment, task, label) {
  const marks = flags(task, label) ? decisions.answers(comment)[task]?.marks : undefined;
  answerTask(comment, task, { label, marks });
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

function rowOf(comment) {
  const { id, pieces } = comments[comment];
  const [labels, spans] = [[], []];
  decisions.answers(comment).forEach((answer, task) => {
    if (!answer) return;
    const { name, clean } = tasks[task];
    labels.push([name, tasks[task].labels[answer.label]]);
    // The model's own marks are no gold spans until someone has confirmed or changed them.
    if (answer.marks !== undefined) spans.push([name, spansOf(pieces, answer.marks)]);
    else if (clean.length && !flags(task, answer.label)) spans.push([name, []]);
  });
  const row = { id, text: pieces.join(""), labels: Object.fromEntries(labels) };
  return spans.length ? { ...row, spans: Object.fromEntries(spans) } : row;
}

// The rows are in the order of deciding, since the later of two rows with one text wins.
function jsonLines() {
  const inOrder = [...decisions.byComment].sort(([, a], [, b]) => a.time - b.time);
  return inOrder.map(([comment]) => `${JSON.stringify(rowOf(comment))}\n`);
}
