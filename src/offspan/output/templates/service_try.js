"use strict";
const form = document.querySelector("form");
const [comment, key, answer] = ["comment", "key", "answer"].map((id) => document.getElementById(id));
const cleanLabels = new Map(Object.entries(JSON.parse(form.dataset.clean)));
const hasSpans = [...cleanLabels.values()].some((labels) => labels.length);
const WRONG_KEY = "That key is wrong. Ask whoever runs this service for it.";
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
  const decider = result.decided_by?.[task];
  let reason = `probability ${result.scores[task][label].toFixed(2)}`;
  if (decider) reason = decider === "correction" ? "decided by a moderator" : `decided by the list ${decider}`;
  if (result.unknown_script) reason += ", but the model has not learnt this script";
  const isFlagged = clean.length > 0 && !clean.includes(label);
  const verdict = clean.length ? `${isFlagged ? "Flagged as abusive" : "Not flagged"}. ` : "";
  const section = element("section", element("h2", `${verdict}${task}: ${label} (${reason})`), text);
  section.classList.toggle("flagged", isFlagged);
  return section;
}

function say(message) {
  answer.replaceChildren(element("p", message));
}

async function explain() {
  clearTimeout(timer);
  pending?.abort();
  if (!comment.value.trim()) return say("Type a comment first.");
  if (key && !key.value.trim()) return say("Enter the key above. Whoever runs this service has it.");
  if (key && /[^ -~]/.test(key.value)) return say(WRONG_KEY);
  const options = hasSpans ? { offsets: "utf-16", method: form.dataset.method || null } : {};
  pending = new AbortController();
  try {
    const response = await fetch(hasSpans ? "v1/explain" : "v1/label", {
      method: "POST",
      headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key.value}` }) },
      body: JSON.stringify({ texts: [comment.value], ...options }),
      signal: pending.signal,
    });
    if (response.status === 401) return say(WRONG_KEY);
    const reply = await response.json();
    const problem = reply.error?.message ?? reply.results[0].error;
    if (problem) return say(problem);
    if (reply.model !== form.dataset.model) return say("The model has changed. Reload this page.");
    answer.replaceChildren(...[...cleanLabels.keys()].map((task) => card(reply.results[0], task)));
  } catch (error) {
    if (error.name !== "AbortError") say("The service did not answer.");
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
