"""Teaching a light model from a teacher's answers: `offspan.teach`."""

import heapq
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from offspan.errors import (
    OffspanError,
    as_names,
    as_path,
    naming_missing_libraries,
    reporting_file_errors,
    require,
    require_number,
    warn,
)
from offspan.inference.fast_paths import comment_probabilities
from offspan.inference.folder import BASE, save_folder, start_path
from offspan.light.fitting import fit_backend
from offspan.light.model import NgramBackend
from offspan.light.starting import Start
from offspan.output.files import replacing_text, write_text
from offspan.output.progress import comment_progress
from offspan.output.review_page import write_review_page
from offspan.output.run_folder import RunFolder, locked
from offspan.output.terminal import messages
from offspan.predictor import Predictor, load
from offspan.reading.columns import Column, plain_name
from offspan.reading.inputs import Comments, given_rows
from offspan.reading.options import layout_and_rules
from offspan.reading.training_files import binary_task
from offspan.review.suggesting import Counts, Draw, readable_rows
from offspan.schema import Comment, InputRow, Result, Task
from offspan.scoring.proportions import proportion
from offspan.tables.contents import read_lines
from offspan.text.cleaning import Cleaning
from offspan.text.fingerprints import stable_random
from offspan.text.limits import COMMENTS_AT_ONCE, chunks_of
from offspan.training.api import PathLike, TrainingRun, fit
from offspan.training.questions import Questions
from offspan.training.teachers import ABUSE, ChatTeacher, ClassifierTeacher, Teacher

_ROUNDS, _SHARPNESS, _KEPT = 8, 10, 0.5
_SAMPLE_SHARE = 0.1
_VALIDATION_STEP = 25  # Few are held out, since a small fit cross-validates its threshold.
_LEAST_BUDGET, _CONCURRENCY, _MOST_CONCURRENCY = 20, 4, 64
_POOL, _LONGEST_COMMENT = 100_000, 5_000
_DISAGREEMENTS = 200
_CLEANING, _PART_PENALTY = Cleaning(fold=True, only_words=True), 0.7  # as in `own_data`


@naming_missing_libraries()
@reporting_file_errors()
def teach(
    comments: Comments,
    *,
    teacher: PathLike,
    budget: int,
    run_dir: PathLike,
    teacher_model: str | None = None,
    policy: PathLike | None = None,
    categories: str | Collection[str] = (),
    start_from: PathLike | None = BASE,
    concurrency: int | None = None,
    dry_run: bool = False,
    clean_labels: str | Collection[str] | None = None,
    sigmoid: bool = False,
    text_column: Column | None = None,
    id_column: Column | None = None,
    header: bool | None = None,
) -> TrainingRun | None:
    """Ask a teacher about the comments that teach most, and fit a light model to its answers.

    Args:
        comments: A path, any iterable of texts or `Comment`s, or a pandas, polars or Arrow table.
        teacher: The URL of an OpenAI-compatible chat server, or a classifier that `load` opens.
        budget: The most questions to ask, with those of earlier calls for this `run_dir`.
        run_dir: The run's folder. It keeps the answers, so a second call asks nothing twice.
        teacher_model: The model that the chat server is to use.
        policy: A text file that tells the chat server what is not allowed.
        categories: Each becomes a yes-or-no task, in place of the one task `label`.
        start_from: The light model that each fit starts from, or `None` for none.
        concurrency: The most requests that may be open at once. The default is 4.
        dry_run: Only print the prompt and the expected tokens.
        clean_labels: As in `load`, for a classifier. So is `sigmoid`.

    Returns:
        The run, whose `test/` metrics are its agreement with the teacher on a random sample.
        A dry run returns `None`.

    Example:
        >>> run = offspan.teach("new.csv", teacher="unitary/toxic-bert", budget=2000, run_dir="r")
        >>> (result,) = run.model.explain("A new comment")
    """
    require_number("--budget", budget, _LEAST_BUDGET, whole=True)
    threads = _CONCURRENCY if concurrency is None else concurrency
    require_number("--concurrency", threads, 1, _MOST_CONCURRENCY, whole=True)
    run = RunFolder(as_path(run_dir))
    record = run.teaching / "answers.jsonl"
    require(
        record.exists() or not run.holds_a_run(),
        f"{run.root} already holds a run. Choose another --run_dir.",
    )
    require(
        start_from is None or as_path(start_from).resolve() != run.model.resolve(),
        "--start_from names the model that this run replaces. Leave it out, or name a copy.",
    )
    layout, _ = layout_and_rules(
        {"text_column": text_column, "id_column": id_column, "header": header}
    )
    pool = shuffled_pool(given_rows(comments, layout, "comments"), max(_POOL, 5 * budget))
    tasks = _tasks_for(categories)
    start = start_of(start_from, tasks)
    asked = _teacher(str(teacher), teacher_model, policy, tasks, clean_labels, sigmoid)
    if not isinstance(asked, ChatTeacher):
        require(concurrency is None, "--concurrency is for a chat server. Leave it out.")
        threads = 1
    if dry_run:
        left = min(Questions(record, asked, budget).left, len(pool))
        messages().print(asked.preview([row.text for row in pool[:budget]], left))
        return None
    with locked(RunFolder(run.teaching)):
        questions = Questions(record, asked, budget, threads)
        if not questions.left:
            warn(
                "The budget is spent, so only the earlier answers are fitted. Raise it to ask more."
            )
        with comment_progress("Asking") as questions.on_progress:
            picked, sample = ask_in_rounds(questions, pool, start)
        finished = _fit(run, asked, picked, sample, start_from)
        _write_pages(run, finished.model, picked, sample)
        agreement = "\n".join(_agreement(finished.model, sample))
        _add_to_card(run, finished.model, agreement)
        report = _report(questions, agreement)
        write_text(run.root / "teaching.md", f"{report}\n")
    messages().print(report)
    return finished


def shuffled_pool(rows: Iterable[InputRow], most: int) -> list[InputRow]:
    """At most so many different comments, chosen and ordered at random but always alike."""
    kept: dict[float, InputRow] = {}
    too_long, is_cut = 0, False
    for chunk in chunks_of(readable_rows(rows, set(), Counts()), most, lambda row: 0, 1):
        short = [row for row in chunk if len(row.text) <= _LONGEST_COMMENT]
        too_long += len(chunk) - len(short)
        for row in short:
            kept.setdefault(stable_random(row.text, "teach"), InputRow(row.id, row.text))
        is_cut |= len(kept) > most
        kept = dict(sorted(kept.items())[:most])
    if too_long:
        warn(f"Left out, since they have over {_LONGEST_COMMENT:,} characters: {too_long:,}.")
    if is_cut:
        warn(f"The questions are picked from a random {most:,} of the comments.")
    require(
        len(kept) >= _LEAST_BUDGET,
        f"There are only {len(kept)} different comments. Give at least {_LEAST_BUDGET}.",
    )
    return list(kept.values())


def ask_in_rounds(
    questions: Questions, pool: Sequence[InputRow], start: Start | None
) -> tuple[list[Comment], list[Comment]]:
    """Spend the budget. Returns the labelled comments that were picked, and the random sample."""
    total, tasks = min(questions.budget, len(pool)), questions.teacher.tasks
    drawn = pool[: round(_SAMPLE_SHARE * total)]
    questions.ask(drawn)
    if not any(map(questions.is_new, drawn)):  # A part of the draw would not be random.
        questions.hold_out(drawn)
    held_out = set(questions.sample)

    def picked() -> list[Comment]:
        return [c for key, c in sorted(questions.asked.items()) if c.labels and key not in held_out]

    while questions.left and (new := list(filter(questions.is_new, pool))):
        wanted = min(questions.left, -((len(drawn) - total) // _ROUNDS))
        questions.ask(pick(student(tasks, picked(), start), new, wanted, len(questions.asked)))
    return picked(), [c for key in questions.sample if (c := questions.asked[key]).labels]


def start_of(name: PathLike | None, tasks: Sequence[Task]) -> Start | None:
    """What the rounds start from. Only the last fit chooses how much of it to keep."""
    if name is None:
        return None
    if not isinstance(model := load(start_path(name)).classifier, NgramBackend):
        raise OffspanError(f"--start_from is {name}, which is no light model. Pass base or null.")
    return Start(model, {task.name: _KEPT for task in tasks})


def student(
    tasks: Sequence[Task], comments: Sequence[Comment], start: Start | None
) -> NgramBackend:
    """The model of one round. It is fitted as the run's is, but nothing is validated."""
    return fit_backend(
        tasks, comments, _CLEANING, balance=True, part_penalty=_PART_PENALTY, start=start
    )


def pick(model: NgramBackend, rows: Sequence[InputRow], wanted: int, seed: int) -> list[InputRow]:
    """A random draw without near-duplicates, which favours those that a task is least sure of."""
    draw = Draw(wanted, str(seed))
    for start in range(0, len(rows), COMMENTS_AT_ONCE):
        batch = rows[start : start + COMMENTS_AT_ONCE]
        found = comment_probabilities(model, [row.text for row in batch], model.tasks)
        doubt = np.max([each.prod(axis=1) for each in found.values()], axis=0)
        draw.offer(batch, _SHARPNESS * np.log(doubt.clip(1e-12)))
    return draw.winners()


def divide(picked: Sequence[Comment]) -> tuple[list[Comment], list[Comment]]:
    """The comments that train, and those that validate, with the same mix of labels."""
    train = sorted(picked, key=lambda c: (sorted(c.labels.items()), stable_random(c.text, "val")))
    places = slice(_VALIDATION_STEP // 2, None, _VALIDATION_STEP)
    val = train[places]
    del train[places]
    return train, val


def _tasks_for(categories: str | Collection[str]) -> list[Task]:
    names = list(map(plain_name, as_names("categories", categories)))
    # The fit reads each as a column, so it would refuse these only once the budget is spent.
    usable = {name for name in names if any(map(str.isalpha, name))} - {"id", "text"}
    require(
        len(usable) == len(names),
        "Each of --categories needs a name of its own, with a letter, and not `id` or `text`.",
    )
    return list(map(binary_task, names)) or [ABUSE]


def _teacher(
    name: str,
    model: str | None,
    policy: PathLike | None,
    tasks: Sequence[Task],
    clean_labels: str | Collection[str] | None,
    sigmoid: bool,
) -> Teacher:
    if not re.match(r"\s*https?://", name, re.IGNORECASE):
        require(
            model is None and policy is None and "://" not in name,
            "A chat server's URL starts with http:// or https://. A classifier takes no --policy "
            "and no --teacher_model.",
        )
        return ClassifierTeacher(
            name, load(name, clean_labels=clean_labels, sigmoid=sigmoid), tasks
        )
    require(bool(model and policy), "A chat server needs --teacher_model NAME and --policy FILE.")
    require(
        clean_labels is None and not sigmoid,
        "--clean_labels and --sigmoid describe a classifier. Leave them out.",
    )
    text = "\n".join(line.rstrip() for line in read_lines(as_path(policy))).strip()
    require(bool(text), f"{policy} is empty. Write in it what a comment may not do.")
    return ChatTeacher(name, str(model), text, tasks)


def _fit(
    run: RunFolder,
    teacher: Teacher,
    picked: Sequence[Comment],
    sample: Sequence[Comment],
    start_from: PathLike | None,
) -> TrainingRun:
    train, val = divide(picked)
    more = "Run the command again with a larger --budget, or with more comments. The answers stay."
    require(bool(val and sample), f"Only {len(picked) + len(sample)} comments got a label. {more}")
    tasks = [task for task in teacher.tasks if len({c.labels[task.name] for c in train}) > 1]
    require(
        bool(tasks),
        "The teacher gave (almost) every comment the same label. If its answers in "
        f"{run.teaching} are wrong, mend it and choose another --run_dir. Are they right? {more}",
    )
    for task in (task for task in teacher.tasks if task not in tasks):
        warn(f"The model has no task {task.name}, since too few answers for it differ. {more}")
    train, val, test = (
        [replace(c, labels={task.name: c.labels[task.name] for task in tasks}) for c in part]
        for part in (train, val, sample)
    )
    _set_aside(run)
    settings = {
        "data.labelled_by": teacher.name,
        "data.clean_labels": {task.name: list(task.clean) for task in tasks},
        "model.start_from": None if start_from is None else str(start_from),
        "spans.methods": ["token"],
        "wandb.mode": "disabled",
    }
    configs = ["own_data", "overlays/light"]
    finished = fit(configs, train, val=val, test=test, run_dir=run.root, settings=settings)
    finished.test()
    return finished


def _set_aside(run: RunFolder) -> None:
    """An earlier fit, finished or not, makes room for the new one."""
    if run.holds_a_run():
        folder = next(f for n in count(1) if not (f := run.teaching / f"earlier-{n}").exists())
        folder.mkdir()
        files = (run.config, run.inputs, run.checkpoints, run.model, run.metrics, run.page)
        for path in filter(Path.exists, (*files, run.mistakes("val"), run.mistakes("test"))):
            path.rename(folder / path.name)
        warn(f"The earlier fit has been moved to {folder}.")


def _write_pages(
    run: RunFolder, model: Predictor, picked: Sequence[Comment], sample: Sequence[Comment]
) -> None:
    """Both pages show the teacher's labels, beside the student's scores and marks."""

    def gap(pair: tuple[Comment, Result]) -> float:
        comment, result = pair
        differing = (t for t in model.tasks if comment.labels[t.name] != result.labels[t.name])
        return max((result.scores[t.name][result.labels[t.name]] for t in differing), default=0)

    every = [*sample, *picked]
    pairs = filter(gap, zip(every, model.iter_label(every), strict=True))
    differing = [comment for comment, _ in heapq.nlargest(_DISAGREEMENTS, pairs, key=gap)]
    pages = {
        "sample": ("A random sample", sample),
        "disagreements": ("Where the student disagrees most", differing),
    }
    for name, (title, comments) in pages.items():
        results = model.iter_explain(comments, all_spans=True, words=True)
        outcomes = (
            (InputRow(comment.id, comment.text), _with_labels(result, comment, model.tasks))
            for comment, result in zip(comments, results, strict=True)
        )
        title += ": the teacher's labels (model-labelled), with the student's scores"
        with replacing_text(run.root / f"{name}.html") as page:
            write_review_page(outcomes, page, model.tasks, model.fingerprint, title, "token", True)


def _with_labels(result: Result, comment: Comment, tasks: Sequence[Task]) -> Result:
    flagged = {task.name for task in tasks if task.flags(comment.labels[task.name])}
    spans = [span for span in result.spans or () if span.task in flagged]
    return replace(result, labels=comment.labels, spans=spans)


def _add_to_card(run: RunFolder, model: Predictor, agreement: str) -> None:
    card = model.steering.card
    training = f"{card.training} The validation comments were picked for being hard. {agreement}"
    model.steering = replace(model.steering, card=replace(card, training=training))
    save_folder(run.model, model.classifier, model.methods, model.tasks, model.steering)


def _report(questions: Questions, agreement: str) -> str:
    counts = Counter(questions.outcomes.values())
    outcomes = ", ".join(f"{counts[x]:,} {x}" for x in ("labelled", "refused", "broken", "lost"))
    return (
        f"Asked {questions.teacher.name} {counts.total():,} questions: {outcomes}.\n\n{agreement}"
        "\n\nAll this is model-labelled: it shows agreement with the teacher, who may be wrong. "
        "Have people check sample.html and disagreements.html."
    )


def _agreement(model: Predictor, sample: Sequence[Comment]) -> Iterator[str]:
    yield f"On {len(sample):,} random comments that were kept out of the fit, with 95% intervals:"
    results = model.label(sample)
    for task in model.tasks:
        pairs = Counter(
            (task.flags(comment.labels[task.name]), task.flags(result.labels[task.name]))
            for comment, result in zip(sample, results, strict=True)
        )
        flagged = pairs[True, True] + pairs[True, False]
        clean = len(sample) - flagged
        yield (
            f"For {task.name}, the student agrees with the teacher on "
            f"{_share(pairs[True, True] + pairs[False, False], len(sample))}, and a constant "
            f"answer on {max(flagged, clean) / len(sample):.1%}. It flags "
            f"{_share(pairs[True, True], flagged)} that the teacher flags, and "
            f"{_share(pairs[False, True], clean)} others."
        )


def _share(hits: int, total: int) -> str:
    if not total:
        return "0 of the 0"
    share = proportion(hits, total)
    return f"{share.value:.1%} ({share.low:.1%} to {share.high:.1%}) of the {total:,}"
