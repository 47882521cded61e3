"use strict";
const form = document.querySelector("form");
const [comment, key, answer] = ["comment", "key", "answer"].map((id) => document.getElementById(id));
const cleanLabels = new Map(Object.entries(JSON.parse(form.dataset.clean)));
const hasSpans = [...cleanLabels.values()].some((labels) => labels.length);
let pending, timer;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function card(result, task) {
  const [label, clean] = [result.labels[task], cleanLabels.get(task)];
  const text = element("p");
  let done = 0;
  for (const span of (result.spans ?? []).filter((each) => each.task === task)) {
    text.append(result.text.slice(done, span.start), element("mark", span.text));
    done = span.end;
  }
  text.append(result.text.slice(done));
  text.dir = "auto";
  const list = result.decided_by?.[task];
  const reason = list ? `by the list ${list}` : `probability ${result.scores[task][label].toFixed(2)}`;
  const section = element("section", element("h2", `${task}: ${label} (${reason})`), text);
  section.classList.toggle("flagged", clean.length > 0 && !clean.includes(label));
  return section;
}

async function explain() {
  clearTimeout(timer);
  pending?.abort();
  if (!comment.value) return answer.replaceChildren();
  pending = new AbortController();
  try {
    const response = await fetch(hasSpans ? "v1/explain" : "v1/label", {
      method: "POST",
      headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key.value}` }) },
      body: JSON.stringify({ texts: [comment.value], ...(hasSpans && { offsets: "utf-16" }) }),
      signal: pending.signal,
    });
    const reply = await response.json();
    const problem = reply.error?.message ?? reply.results[0].error;
    if (problem) return answer.replaceChildren(element("p", problem));
    answer.replaceChildren(...[...cleanLabels.keys()].map((task) => card(reply.results[0], task)));
  } catch (error) {
    if (error.name !== "AbortError") answer.replaceChildren(element("p", "The service did not answer."));
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  explain();
});
comment.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(explain, 300);
});
