// One comment on the screen. Text from the data is only ever given to `textContent` or `append`.
"use strict";

// As `visible` in highlights.py, it spells out the characters that would act on the display.
function visible(text) {
  const unsafe = /(?![\r\n\t])[\p{Cc}\p{Zl}\p{Zp}\p{Cs}\u202a-\u202e\u2066-\u2069]/gu;
  return text.replace(unsafe, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

const fromTemplate = (template) =>
  document.getElementById(template).content.firstElementChild.cloneNode(true);

function setAttribute(element, name, value) {
  if (value === null) element.removeAttribute(name);
  else element.setAttribute(name, value);
}

// The key of each label of each task. A label that is a digit has that digit.
const labelKeys = tasks.map(({ labels }) => {
  const own = labels.map((label) => /^(\d)(\.0+)?$/.exec(label)?.[1]);
  const free = [..."1234567890"].filter((digit) => !own.includes(digit));
  return own.map((digit) => digit ?? free.shift());
});

class Card {
  constructor(comment) {
    this.comment = comment;
    this.element = fromTemplate("card");
    this.element.dataset.comment = comment;
    this.element.setAttribute("aria-label", `Comment ${visible(comments[comment].id)}`);
    this.part(".id bdi").textContent = visible(comments[comment].id);
    const ids = copies[comment].map((copy) => `#${visible(comments[copy].id)}`);
    this.part(".copies").hidden = !ids.length;
    this.part(".copies bdi").textContent =
      ids.slice(0, 3).join(", ") + (ids.length > 3 ? ` and ${ids.length - 3} more` : "");
    this.rows = tasks.map((_, task) => this.makeRow(task));
    this.part(".tasks").append(...this.rows);
    this.lines = new Map();
    // The task that the keys act on, and the word that a range starts from.
    const flagged = tasks.findIndex((_, task) => flags(task, labelOf(comment, task)));
    this.task = Math.max(0, flagged < 0 ? tasks.findIndex((task) => task.clean.length) : flagged);
    this.word = null;
    this.isMarking = false;
    this.paint();
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  makeRow(task) {
    const row = fromTemplate("task");
    const { label, score, decidedBy } = comments[this.comment].answers[task];
    const [name, labels] = [visible(tasks[task].name), tasks[task].labels.map(visible)];
    row.dataset.task = task;
    row.setAttribute("aria-label", name);
    row.querySelector(".name").textContent = name;
    row.querySelector(".model bdi").textContent = labels[label];
    row.querySelector(".model .score").textContent = score.toFixed(2);
    const notes = [
      decidedBy && (decidedBy === "correction" ? "by a correction" : `by the ${decidedBy} list`),
      comments[this.comment].unknownScript && "in a script that the model has not learnt",
    ];
    row.querySelector(".model .list").textContent = notes.filter(Boolean).join(", ");
    row.querySelector(".model [role=img]").hidden = !flags(task, label);
    row.querySelector("[data-action=mark]").hidden = !tasks[task].clean.length;
    labels.forEach((text, place) => {
      const button = fromTemplate("label");
      button.dataset.label = place;
      button.querySelector("bdi").textContent = text;
      button.querySelector("kbd").textContent = labelKeys[task][place] ?? "";
      setAttribute(button, "aria-keyshortcuts", labelKeys[task][place] ?? null);
      button.classList.toggle("suggested", place === label);
      row.querySelector(".labels").append(button);
    });
    return row;
  }

  // The comment with one task's marks. Each piece is an element, and every second one a word.
  line(task) {
    if (!this.lines.has(task)) {
      const line = fromTemplate("line");
      line.dataset.task = task;
      line.classList.add(`task-${task % 5}`);
      line.style.order = task;
      line.querySelector(".source").textContent = visible(tasks[task].name);
      comments[this.comment].pieces.forEach((text, place) => {
        const piece = document.createElement("span");
        piece.textContent = visible(text);
        if (place % 2 && tasks[task].clean.length) piece.dataset.word = (place - 1) / 2;
        line.querySelector(".text").append(piece);
      });
      this.lines.set(task, line);
      this.part(".lines").append(line);
    }
    return this.lines.get(task);
  }

  words(task) {
    return this.line(task).querySelectorAll("[data-word]");
  }

  // Whether a line of its text can be read, below the bar that stays at the top.
  isInView() {
    const { top, bottom } = this.part(".lines").getBoundingClientRect();
    const bar = document.querySelector(".legend").getBoundingClientRect();
    return Math.min(bottom, innerHeight) - Math.max(top, bar.bottom) >= Math.min(24, bottom - top);
  }

  paint() {
    const answers = decisions.answers(this.comment);
    const agreed = answers.every(Boolean) ? "confirmed" : "partly confirmed";
    const state = isChanged(this.comment, answers) ? "changed" : agreed;
    this.part(".state").textContent = answers.some(Boolean) ? `✓ ${state}` : "";
    this.part("[data-action=reset]").hidden = !answers.some(Boolean);
    this.element.classList.toggle("reviewed", answers.some(Boolean));
    const shown = [...tasks.keys()].filter(
      (task) =>
        flags(task, labelOf(this.comment, task)) ||
        marksOf(this.comment, task).includes("1") ||
        (this.isMarking && task === this.task),
    );
    if (!shown.length) shown.push(this.task);
    shown.forEach((task) => this.paintLine(task));
    this.lines.forEach((line, task) => (line.hidden = !shown.includes(task)));
    this.rows.forEach((row, task) => this.paintRow(row, task, answers[task]));
  }

  paintRow(row, task, own) {
    row.classList.toggle("current", task === this.task);
    for (const button of row.querySelectorAll("[data-label]")) {
      button.setAttribute("aria-pressed", Number(button.dataset.label) === own?.label);
    }
    const mark = row.querySelector("[data-action=mark]");
    mark.setAttribute("aria-pressed", this.isMarking && task === this.task);
    const keep = row.querySelector("[data-action=keep]");
    const isOwn = own?.marks !== undefined && flags(task, own.label);
    keep.hidden = !isOwn && !marksOf(this.comment, task).includes("1");
    keep.setAttribute("aria-pressed", isOwn);
  }

  paintLine(task) {
    const marks = marksOf(this.comment, task);
    const { shades } = comments[this.comment].answers[task];
    // A screen reader reads the comment as one text, until its words are asked for as buttons.
    const areButtons = this.isMarking && task === this.task;
    this.words(task).forEach((word, place) => {
      const isMarked = marks[place] === "1";
      word.className = isMarked ? `marked shade-${Number(shades[place]) || 2}` : "";
      word.nextSibling.className = isMarked && marks[place + 1] === "1" ? "marked shade-1" : "";
      setAttribute(word, "role", areButtons ? "button" : isMarked ? "mark" : null);
      setAttribute(word, "aria-pressed", areButtons ? isMarked : null);
      setAttribute(word, "tabindex", areButtons ? -1 : null);
    });
  }

  // What a screen reader says after a change.
  summary() {
    const parts = tasks.map(({ name, labels }, task) => {
      const spans = spansOf(comments[this.comment].pieces, marksOf(this.comment, task));
      const marked = spans.length ? `, marked: ${spans.map((span) => span.text).join(", ")}` : "";
      const who = decisions.answers(this.comment)[task] ? "" : " by the model";
      return `${name}: ${labels[labelOf(this.comment, task)]}${who}${marked}.`;
    });
    return visible(parts.join(" "));
  }
}
