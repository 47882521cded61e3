import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.corpora.augmentation import masked_copies, position_labels
from offspan.schema import OFFENSIVE, Comment, Span
from offspan.text.words import split_words


def copies_of(text, probability=0.5, seed=0):
    clean = [Comment("0", text, {"offensive": "NOT"})]
    settings = {"copies": 3, "probability": probability, "seed": seed}
    return list(masked_copies(clean, ["zork", "yuck"], OFFENSIVE, **settings))


@given(st.text("ab மொ\n", max_size=30), st.integers(0, 100))
def test_the_spans_of_a_copy_are_exactly_its_replaced_words(text, seed):
    for copy in copies_of(text, seed=seed):
        pairs = zip(split_words(text), split_words(copy.text), strict=True)
        replaced = tuple(Span(new.start, new.end) for old, new in pairs if old.text != new.text)
        assert copy.spans["offensive"] == replaced
        assert copy.labels["offensive"] == ("OFF" if replaced else "NOT")


def test_copies_follow_the_seed_and_the_probability():
    text = " ".join(["word"] * 1000)
    assert copies_of(text) == copies_of(text) != copies_of(text, seed=1)
    assert all(200 < len(copy.spans["offensive"]) < 280 for copy in copies_of(text, 0.24))


@pytest.mark.parametrize(
    ("replaced", "positions"),
    [([1, 4, 5], (1, 0, 1)), ([0, 2, 3, 4, 5], (1, 1, 1)), ([2, 3], (0, 1, 0))],
)
def test_the_three_six_word_sentences_of_the_papers_table_2(replaced, positions):
    text = " ".join("zork" if word in replaced else "fine" for word in range(6))
    spans = tuple(Span(5 * word, 5 * word + 4) for word in replaced)
    comment = Comment("0", text, {"offensive": "OFF"}, {"offensive": spans})
    assert position_labels(comment, OFFENSIVE) == positions


def test_a_clean_comment_has_no_offence_anywhere_and_a_real_one_no_known_place():
    assert position_labels(Comment("0", "a", {"offensive": "NOT"}), OFFENSIVE) == (0, 0, 0)
    assert position_labels(Comment("0", "a", {"offensive": "OFF"}), OFFENSIVE) is None
