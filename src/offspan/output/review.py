"""Results as one self-contained page, on which a moderator confirms and corrects them."""

import hashlib
import heapq
import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TextIO

from offspan.output.html import script_hash, template
from offspan.output.review_cards import card_of, marked_runs
from offspan.schema import Outcome, Result, Task

MAX_COMMENTS = 20_000
_MAX_ERRORS = 100
_SCRIPTS = ("review_decisions.js", "review_cards.js", "review_page.js")


def write_review_page(
    outcomes: Iterable[Outcome],
    stream: TextIO,
    tasks: Sequence[Task],
    title: str,
    method: str | None = None,
    keep_order: bool = False,
) -> None:
    """Write the page. It holds at most `MAX_COMMENTS`, and says so if there are more.

    Args:
        method: The name of the method that gave the spans, if there are any.
        keep_order: Show the comments in the order given, and not the worst first.
    """
    errors: list[str] = []
    counts: Counter[str] = Counter()

    def results() -> Iterator[Result]:
        for row, result in outcomes:
            counts["failed" if result is None else "read"] += 1
            if result is not None:
                counts["flagged"] += _severity(result, tasks)[0]
                yield result
            elif len(errors) < _MAX_ERRORS:
                errors.append(str(row.error))

    if keep_order:
        shown = list(islice(rest := results(), MAX_COMMENTS))
        deque(rest, maxlen=0)  # The others are still counted.
    else:
        shown = heapq.nlargest(MAX_COMMENTS, results(), key=lambda r: _severity(r, tasks))
    notes = [
        f"{counts['read']:,} comments, of which the model flags {counts['flagged']:,}. "
        "It makes mistakes, so read each comment whole."
    ]
    if method:
        notes.append(_meaning_of_marks(method))
    if len(shown) < counts["read"]:
        which = "first" if keep_order else "worst"
        notes.append(f"This page holds the {which} {len(shown):,}. CSV output has every row.")
    cards = [card_of(result, tasks) for result in shown]
    questions = [{"name": t.name, "labels": t.labels, "clean": t.clean} for t in tasks]
    # A browser keeps the decisions under this name, by each comment's place and each word's.
    content = json.dumps([questions, [card["pieces"] for card in cards]])
    name = hashlib.sha256(content.encode()).hexdigest()[:16]
    page = template("review.html.jinja").generate(
        title=title,
        notes=notes,
        tasks=tasks,
        data={"name": name, "tasks": questions, "comments": cards},
        any_spans=any(result.spans for result in shown),
        marked_runs=marked_runs,
        errors=errors,
        failed=counts["failed"],
        scripts={script: script_hash(script) for script in _SCRIPTS},
    )
    stream.writelines(page)


def _meaning_of_marks(method: str) -> str:
    if method == "token":
        return (
            "Marks show the words that a separate word scorer takes for abusive. "
            "The label may rest on other words."
        )
    if method == "alone":
        return "Marks show the words that look abusive on their own, whatever their context."
    if method in ("ig", "lime", "occlusion"):
        return f"Marks show the words that the label relied on, as estimated by {method}."
    return f"Marks come from the explainer {method}."


def _severity(result: Result, tasks: Sequence[Task]) -> tuple[bool, float]:
    scored = ((t.flags(result.labels[t.name]), result.abuse(t)) for t in tasks if t.clean)
    return max(scored, default=(False, 0.0))
