"use strict";
const [search, show, least, more] = ["search", "show", "least", "more"].map((id) =>
  document.getElementById(id),
);
const step = Number(more.dataset.step);
const cards = Array.from(document.querySelectorAll("article"), (element) => ({
  element,
  text: [".id", ".text"].map((part) => element.querySelector(part).textContent).join(" ").toLowerCase(),
  answers: Array.from(element.querySelectorAll("[data-task]"), (answer) => ({
    task: answer.dataset.task,
    score: Number(answer.dataset.score),
    flagged: answer.classList.contains("flagged"),
  })),
}));

function matches(card, wanted) {
  const oneTask = !Number.isNaN(Number(show.value));
  const answers = card.answers.filter((answer) => !oneTask || answer.task === show.value);
  const flagged = answers.some((answer) => answer.flagged);
  return (
    (show.value === "all" || flagged !== (show.value === "clean")) &&
    Math.max(0, ...answers.map((answer) => answer.score)) >= Number(least.value) &&
    card.text.includes(wanted)
  );
}

// Only so many matches are laid out at once, which keeps a long page quick.
let limit = step;

function update() {
  const wanted = search.value.trim().toLowerCase();
  let count = 0;
  for (const card of cards) {
    const hidden = !matches(card, wanted) || ++count > limit;
    if (card.element.hidden !== hidden) card.element.hidden = hidden;
  }
  const [found, all] = [count, cards.length].map((number) => number.toLocaleString("en"));
  document.getElementById("count").textContent = `${found} of ${all} match`;
  document.getElementById("least-value").textContent = Number(least.value).toFixed(2);
  more.hidden = count <= limit;
}

document.getElementById("filters").addEventListener("input", () => {
  limit = step;
  update();
});
more.addEventListener("click", () => {
  limit += step;
  update();
});
update();
