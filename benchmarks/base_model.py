"""Scores the recipe of `base` on corpora that it has not seen, beside toxic-bert and a word list.

    python -m benchmarks.base_model runs/left_out                  # two fits, then the main table
    python -m benchmarks.base_model runs/left_out --part labels    # starting from those fits
    python -m benchmarks.base_model --part shipped                 # `base` itself, on test sets

Each of two fits leaves out about half of the labelled corpora, and a quarter of the everyday
sentences. A fit that is already in the folder is used again.
"""

import argparse
import random
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

import offspan
from benchmarks.measuring import print_table
from offspan.corpora.augmentation import read_lexicon
from offspan.corpora.comma import read_comma
from offspan.corpora.downloads import corpus_file
from offspan.corpora.sources import expanded, read_sources
from offspan.corpora.span_corpora import semeval_splits, vihos_splits
from offspan.corpora.written import written_sentences
from offspan.inference.folder import BASE_FOLDER
from offspan.predictor import Predictor
from offspan.reading.splitting import source_splits
from offspan.schema import Comment, Span
from offspan.scoring.spans import char_f1
from offspan.tables import read_table
from offspan.text.romanising import romanised

# Where a language has one corpus, its fit knows it only from word lists and written sentences.
FOLDS = (
    {
        "davidson": "English",
        "surge": "English",
        "uli-hindi": "Hindi",
        "uli-tamil": "Tamil",
        "germeval": "German",
        "chile": "Spanish",
        "russian-vk": "Russian",
    },
    {
        "uli-english": "English",
        "convabuse": "English",
        "codemix-tamil": "Tamil",
        "mold": "Marathi",
        "vihos": "Vietnamese",
        "gahd": "German",
        "cold": "Chinese",
        "korean-curses": "Korean",
    },
)
EVERYDAY = ("eng", "hin", "tam", "mar", "vie", "deu", "spa", "cmn", "kor", "rus")
ROWS, ROWS_FOR_BERT = 2000, 300


def main() -> None:
    """Print the tables of one part."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("runs/left_out"))
    parser.add_argument("--part", choices=["corpora", "labels", "shipped"], default="corpora")
    parser.add_argument("--config", nargs="+", default=["base"], help="such as base_encoder")
    parser.add_argument("--no_bert", action="store_true", help="leave out toxic-bert")
    options = parser.parse_args()
    if options.part == "shipped":
        return shipped(offspan.load())
    folders = [fitted(options.config, options.folder, fold) for fold in range(len(FOLDS))]
    if options.part == "labels":
        return own_labels(folders)
    models = [offspan.load(folder) for folder in folders]
    corpora(models, None if options.no_bert else _toxic_bert())
    return everyday(models)


def fitted(configs: Sequence[str], folder: Path, fold: int) -> Path:
    """The model folder of the recipe without this fold's corpora."""
    run = folder / f"fold_{fold}"
    if not (run / "model").is_dir():
        sources = [entry for name, entry in _entries().items() if name not in FOLDS[fold]]
        sources = [e | {"max_rows": 6000} if e["corpus"] == "tatoeba" else e for e in sources]
        settings = {"data.sources": sources, "data.train_on_spans": False, "spans.val_count": 0}
        offspan.fit(configs, run_dir=run, settings=settings)
    return run / "model"


def corpora(models: Sequence[Predictor], bert: Predictor | None) -> None:
    """AUC and macro F1 on each left-out corpus."""
    lists = read_sources(
        [e for name, e in _entries().items() if name in ("ldnoobw", "surge-terms")]
    )
    terms = [term for source in lists for file in source.lexicon for term in read_lexicon(file)]
    listed = offspan.load(always_flag=terms, threshold=1)
    rows, figures = [], []
    for fold, name, language, comments in _left_out():
        texts, gold = _texts_and_gold(comments[:ROWS])
        hits = np.array([bool(result.spans) for result in listed.explain(texts)])
        found = [*_scores(models[fold], texts, gold), roc_auc_score(gold, hits), _f1(gold, hits)]
        found += (
            _scores(bert, texts[:ROWS_FOR_BERT], gold[:ROWS_FOR_BERT]) if bert else [np.nan] * 2
        )
        found.append(max(_f1(gold, np.full(len(gold), answer)) for answer in (False, True)))
        figures.append(found)
        rows.append([language, name, *(f"{x:.3f}" for x in found)])
    rows = [*sorted(rows), ["Mean", "", *(f"{x:.3f}" for x in np.mean(figures, axis=0))]]
    systems = [f"{s}, {m}" for s in ("recipe", "word list", "toxic-bert") for m in ("AUC", "F1")]
    print_table("Left-out corpora", ["Language", "Corpus", *systems, "one answer, F1"], rows)


def everyday(models: Sequence[Predictor]) -> None:
    """The share that is flagged of Tatoeba's sentences that no fit has seen."""
    rows = []
    for code in EVERYDAY:
        name = "tatoeba.fra-eng.eng" if code == "eng" else f"tatoeba.{code}-eng.{code}"
        texts = corpus_file(f"tatoeba/{name}").read_text("utf-8").splitlines()
        texts = [
            t for t, seen in zip(texts, models[0].has_trained_on(texts), strict=True) if not seen
        ]
        latin = [romanised(text, random.Random(0)) for text in texts]
        for label, some in [(code, texts), (f"{code}, in Latin", latin)][: 1 + (latin != texts)]:
            rows.append([label, str(len(some)), *(f"{_flags(m, some).mean():.1%}" for m in models)])
    print_table("Everyday sentences flagged", ["Language", "Sentences", "Fit 1", "Fit 2"], rows)


def own_labels(folders: Sequence[Path], count: int = 100, draws: int = 2) -> None:
    """Macro F1 of `own_data` with few labels, from nothing and from a fit that lacks the corpus."""
    rows, figures = [], []
    for fold, name, _, comments in _left_out():
        texts, gold = _texts_and_gold(comments[count * draws :][:ROWS])
        found = [_f1(gold, _flags(offspan.load(folders[fold]), texts))]
        for start in (None, folders[fold]):
            scores = []
            for draw in range(draws):
                with tempfile.TemporaryDirectory() as scratch:
                    run = offspan.fit(
                        ["own_data", "overlays/light"],
                        comments[count * draw :][:count],
                        run_dir=Path(scratch) / "run",
                        settings={"model.start_from": start, "spans.val_count": 0},
                    )
                    scores.append(_f1(gold, _flags(run.model, texts)))
            found.append(fmean(scores))
        figures.append(found)
        rows.append([name, *(f"{x:.3f}" for x in found)])
    rows.append(["Mean", *(f"{x:.3f}" for x in np.mean(figures, axis=0))])
    print_table(
        f"Macro F1, {count} labels", ["Corpus", "No labels", "From nothing", "Started"], rows
    )


def shipped(model: Predictor) -> None:
    """Spans, HateCheck, our own sentences, size and speed."""
    rows = []
    for name, splits in (("SemEval", semeval_splits()), ("ViHOS", vihos_splits())):
        comments = splits.annotated["test"]
        gold = [next(iter(comment.spans.values())) for comment in comments]
        results = model.explain([c.text for c in comments], all_spans=name == "SemEval")
        marked = [[Span(span.start, span.end) for span in result.spans or ()] for result in results]
        share = fmean(
            sum(span.end - span.start for span in spans) / len(comment.text)
            for spans, comment in zip(marked, comments, strict=True)
            if spans
        )
        systems = (marked, [list[Span]()] * len(gold), [[Span(0, len(c.text))] for c in comments])
        rows.append(
            [name, *(f"{fmean(map(char_f1, x, gold)):.1%}" for x in systems), f"{share:.0%}"]
        )
    print_table("Character F1", ["Test", "base", "Mark nothing", "Mark all", "Share marked"], rows)
    print_table("Flagged", ["Sentences", "Count", "Flagged"], list(_flagged_groups(model)))
    texts = [comment.text for comment in read_comma("multi", "train")]
    started = time.process_time()
    model.label(texts)
    rate = len(texts) / (time.process_time() - started)
    size = sum(file.stat().st_size for file in BASE_FOLDER.iterdir())
    print(f"\n{size / 1e6:.1f} MB. It labels {rate:,.0f} of ComMA's comments in a CPU second.")


def _flagged_groups(model: Predictor) -> Iterator[list[str]]:
    groups: dict[str, list[str]] = {}
    for language in ("english", "hindi"):
        columns = ("test_case", "label_gold", "functionality")
        table = read_table(corpus_file(f"hatecheck/{language}.csv"), columns)
        for row in table.rows:
            text, label, function = (row.cells[table.header.index(name)] for name in columns)
            groups.setdefault(f"HateCheck, {language}, {label}", []).append(text)
            if function.startswith("ident_"):
                groups.setdefault(f"HateCheck, {language}, neutral or positive", []).append(text)
    checks = Path(__file__).with_name("base_checks.txt").read_text("utf-8")
    for heading, lines in re.findall(r"(?m)^## (.+)\n([^#]+)", checks):
        groups[f"Model-written, {heading}"] = [row["text"] for row in written_sentences(lines)]
    for name, texts in sorted(groups.items()):
        yield [name, str(len(texts)), f"{_flags(model, texts).mean():.1%}"]


def _entries() -> dict[str, dict[str, Any]]:
    return {each.get("name", each["corpus"]): each for each in expanded([{"corpus": "base"}])}


def _left_out() -> Iterator[tuple[int, str, str, list[Comment]]]:
    """Each corpus's fold, name, language and shuffled comments, labelled `toxic` or `not_toxic`."""
    for fold, languages in enumerate(FOLDS):
        for name, language in languages.items():
            (source,) = read_sources([_entries()[name]])
            splits = source_splits(replace(source, held_out=0))
            (task,) = splits.tasks
            rows = [(c.text, task.flags(c.labels[task.name])) for c in splits.labelled["train"]]
            yield fold, name, language, _shuffled(rows)
    # No fit has seen ComMA. Covert aggression is neither clearly toxic nor clean.
    pairs = [(c.text, c.labels["aggression"]) for c in read_comma("hindi", "train")]
    yield 1, "comma", "Hindi", _shuffled([(text, x == "OAG") for text, x in pairs if x != "CAG"])


def _shuffled(rows: list[tuple[str, bool]]) -> list[Comment]:
    random.Random(0).shuffle(rows)
    return [
        Comment(str(place), text, {"toxic": "toxic" if is_toxic else "not_toxic"})
        for place, (text, is_toxic) in enumerate(rows)
    ]


def _texts_and_gold(comments: Sequence[Comment]) -> tuple[list[str], Any]:
    return [c.text for c in comments], np.array([c.labels["toxic"] == "toxic" for c in comments])


def _toxic_bert() -> Predictor:
    return offspan.load("unitary/toxic-bert", sigmoid=True, precision="auto")


def _scores(model: Predictor, texts: Sequence[str], gold: Any) -> list[float]:
    (task,) = (task for task in model.tasks if task.name == "toxic")
    rows = model.predict_proba(texts)[task.name]
    flags = np.array([task.flags(task.decide(row)) for row in rows.tolist()])
    return [roc_auc_score(gold, rows[:, task.labels.index("toxic")]), _f1(gold, flags)]


def _flags(model: Predictor, texts: Sequence[str]) -> Any:
    return np.array([result.labels["toxic"] == "toxic" for result in model.label(texts)])


def _f1(gold: Any, flags: Any) -> float:
    return float(f1_score(gold, flags, average="macro"))


if __name__ == "__main__":
    main()
