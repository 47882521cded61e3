import pytest

from offspan.schema import FoundSpan, Result, ScoredWord, Span, Task

LABELS = ("NAG", "CAG", "OAG")


def test_only_labels_that_are_not_clean_are_flagged():
    task = Task("aggression", LABELS, clean=("NAG",))
    assert [task.flags(label) for label in LABELS] == [False, True, True]
    assert task.abuse([0.5, 0.2, 0.3]) == pytest.approx(0.5)


def test_a_task_without_a_clean_label_flags_nothing():
    task = Task("topic", ("film", "sport"), threshold=0.0)
    assert not task.flags("film")
    assert task.abuse([0.3, 0.7]) == 0
    assert task.decide([0.3, 0.7]) == "sport"


@pytest.mark.parametrize(
    ("threshold", "probabilities", "expected"),
    [
        (None, [0.4, 0.25, 0.35], "NAG"),
        (0.5, [0.4, 0.25, 0.35], "OAG"),
        (0.5, [0.5, 0.375, 0.125], "CAG"),
        (0.95, [0.1, 0.2, 0.7], "NAG"),
    ],
)
def test_the_threshold_picks_a_side_and_the_likeliest_label_on_it_wins(
    threshold, probabilities, expected
):
    assert Task("aggression", LABELS, ("NAG",), threshold).decide(probabilities) == expected


def test_deciding_needs_a_probability_for_each_label():
    with pytest.raises(ValueError, match="shorter"):
        Task("aggression", LABELS).decide([0.5, 0.5])


def test_spans_not_asked_for_differ_from_no_spans():
    assert Result("0", "hi", {}, {}).to_dict().keys() == {"id", "text", "labels", "scores"}
    assert Result("0", "hi", {}, {}, spans=[]).to_dict()["spans"] == []


def test_spans_and_words_become_plain_objects():
    spans, words = [FoundSpan("a", 0, 2, "hi", 0.5)], [ScoredWord(0, 2, {"a": 0.25})]
    record = Result("0", "hi", {}, {}, spans, words).to_dict()
    assert record["spans"] == [{"task": "a", "start": 0, "end": 2, "text": "hi", "score": 0.5}]
    assert record["words"] == [{"start": 0, "end": 2, "scores": {"a": 0.25}}]


def test_spans_of_keeps_one_task():
    spans = [FoundSpan("a", 0, 1, "x", 1.0), FoundSpan("b", 2, 3, "y", 1.0)]
    assert Result("0", "x y", {}, {}, spans).spans_of("b") == (Span(2, 3),)
    assert Result("0", "x y", {}, {}).spans_of("b") == ()
