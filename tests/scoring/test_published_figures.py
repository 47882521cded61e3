"""The baselines on the real test sets, which holds readers and scores to the published ones."""

from functools import partial

import pytest

from offspan.corpora.comma import first_of_each_id, read_comma
from offspan.corpora.span_corpora import vihos_splits
from offspan.corpora.tamil import read_spans
from offspan.reading.label_triples import TASKS
from offspan.schema import OFFENSIVE
from offspan.scoring.baselines import mark_everything, mark_lexicon, random_offsets, span_words
from offspan.scoring.labels import label_scores
from offspan.scoring.spans import mean_measures, span_measures
from offspan.text.offsets import spans_from_offsets

pytestmark = pytest.mark.corpora


def measures_of(mark):
    return [
        span_measures(comment.text, comment.spans[OFFENSIVE.name], mark(comment.text))
        for comment in read_spans("test")
    ]


def test_marking_everything():
    rows = measures_of(mark_everything)
    means = mean_measures(rows)
    buckets = ["char_f1_under_30", "char_f1_30_to_50", "char_f1_over_50"]
    assert round(means["char_f1"], 4) == 0.5085
    assert [round(means[bucket], 3) for bucket in buckets] == [0.579, 0.573, 0.479]
    assert [sum(bucket in row for row in rows) for bucket in buckets] == [26, 250, 600]


def test_marking_nothing_on_vihos():
    tests = vihos_splits().annotated["test"]
    rows = [span_measures(each.text, each.spans[OFFENSIVE.name], ()) for each in tests]
    assert round(mean_measures(rows)["char_macro_f1"], 3) == 0.703


def test_marking_at_random_is_near_the_published_figure():
    rows = measures_of(lambda text: spans_from_offsets(random_offsets(text)))
    assert mean_measures(rows)["char_f1"] == pytest.approx(0.3983, abs=0.01)


def test_the_lexicon_is_near_the_published_figure():
    mark = partial(mark_lexicon, lexicon=span_words(read_spans("train"), OFFENSIVE.name))
    assert mean_measures(measures_of(mark))["char_f1"] == pytest.approx(0.3702, abs=0.003)


@pytest.mark.parametrize(
    ("language", "instance_f1", "micro_f1"),
    [
        ("meitei", 0.290, 0.620),
        ("bangla", 0.225, 0.598),
        ("hindi", 0.408, 0.637),
        ("multi", 0.313, 0.620),
    ],
)
def test_always_answering_clean(language, instance_f1, micro_f1):
    gold = [comment.labels for comment in first_of_each_id(read_comma(language, "test"))]
    scores = label_scores(TASKS, gold, [{task.name: task.clean[0] for task in TASKS}] * len(gold))
    assert round(scores["instance_f1"], 3) == instance_f1
    assert round(scores["micro_f1"], 3) == micro_f1
