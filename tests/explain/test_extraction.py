import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offspan.explain.decoders import ThresholdDecoder
from offspan.explain.extraction import explain
from offspan.explain.integrated_gradients import IntegratedGradients
from offspan.explain.lime import Lime
from offspan.explain.methods import Method
from offspan.explain.readings import read
from offspan.schema import Comment
from offspan.text.words import split_words

EXPLAINERS = [IntegratedGradients(2, "own_third"), Lime(10, "max")]
PIECES = ["padam ", " ", "\r\n", "\x00", "\u200d", "மொக்", "👩\u200d💻", "<mask>", "zork "]


@pytest.mark.parametrize("family", ["bert", "roberta", "xlmr"])
@pytest.mark.parametrize("explainer", [*EXPLAINERS, *(each.faster() for each in EXPLAINERS)])
@settings(max_examples=25)
@given(text=st.lists(st.sampled_from(PIECES), max_size=15).map("".join))
def test_spans_are_ordered_whole_words_of_the_text_as_given(untrained, family, explainer, text):
    classifier = untrained(family, "thirds", max_tokens=12)
    (reading,) = read(classifier, [Comment("0", text)])
    method = Method(explainer, ThresholdDecoder())
    result = explain(classifier, method, reading, all_spans=True, words=True).result
    words = split_words(text)
    assert [(w.start, w.end) for w in result.words] == [(w.start, w.end) for w in words]
    edges = [edge for span in result.spans for edge in (span.start, span.end)]
    assert edges == sorted(set(edges))
    (passage,) = classifier.tokenizer.passages([text])  # a word that overfills a window is cut
    assert set(edges[::2]) <= {word.start for word in (*words, *passage.words)}
    assert set(edges[1::2]) <= {word.end for word in (*words, *passage.words)}
    assert all(span.text == text[span.start : span.end] for span in result.spans)
