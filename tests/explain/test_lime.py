from dataclasses import asdict

import pytest
import torch
from lime.lime_text import LimeTextExplainer

from offspan.explain.lime import Lime
from tests.support.encoders import rows_through


def weights(classifier, text, **settings):
    passages = list(classifier.tokenizer.passages([text]))
    return Lime(**settings).explain(classifier, passages, classifier.tasks[0])[0].values


@torch.no_grad()
def plain_probabilities(classifier, texts):
    """Through the Hugging Face tokenizer, which reads `[MASK]` as the mask token."""
    batch = classifier.tokenizer.pretrained(texts, padding=True, return_tensors="pt")
    states = classifier.encoder(batch.input_ids, batch.attention_mask).last_hidden_state
    head = classifier.heads[0]
    return head.log_probabilities(head(states, batch.attention_mask)).exp().numpy()


@pytest.mark.parametrize("head", ["softmax", "thirds"])
def test_weights_equal_a_plain_lime_call_with_the_same_seed(untrained, head):
    classifier = untrained("bert", head)
    text = "semma padam மொக்கை padam zork bro, first day first show vera level"
    plain = LimeTextExplainer(
        split_expression=r"\s+", bow=False, mask_string="[MASK]", random_state=3
    ).explain_instance(
        text, lambda texts: plain_probabilities(classifier, texts), num_features=12, num_samples=300
    )
    expected = [weight for _, weight in sorted(plain.local_exp[1])]
    assert max(map(abs, expected)) > 1e-3
    assert weights(classifier, text, samples=300, seed=3) == pytest.approx(expected, abs=1e-6)


def test_each_distinct_text_is_scored_once(untrained):
    with rows_through(untrained()) as rows:
        weights(untrained(), "semma padam zork bro")
    assert len(rows) == 2**4 + 1  # and one pass that counts the targets


def test_two_words_get_exact_occlusion(untrained):
    classifier = untrained("bert")
    whole, *hidden = plain_probabilities(classifier, ["zork bro", "[MASK] bro", "zork [MASK]"])[
        :, 1
    ]
    assert weights(classifier, "zork bro") == pytest.approx([whole - p for p in hidden], abs=1e-6)


@pytest.mark.parametrize("text", ["semma padam zork bro", "first day show zork vera level bro da"])
@pytest.mark.parametrize(("head", "merge"), [("softmax", "noisy_or"), ("thirds", "own_third")])
def test_the_fast_setting_nears_the_papers_weights(untrained, text, head, merge):
    plain = weights(untrained(head=head), text, merge=merge)
    fast = weights(untrained(head=head), text, **asdict(Lime(merge=merge).faster()))
    assert fast == pytest.approx(plain, abs=0.1 * max(map(abs, plain)))


def test_a_short_comment_is_solved_from_every_copy_whatever_the_seed(untrained):
    text = "semma padam zork bro da"
    with rows_through(untrained()) as rows:
        first = weights(untrained(), text, tolerance=0.05)
    assert len(rows) == 2**5
    assert weights(untrained(), text, tolerance=0.05, seed=1) == pytest.approx(first, abs=1e-7)


def test_sampling_stops_once_the_weights_converge(untrained):
    def copies(tolerance):
        with rows_through(untrained()) as rows:
            weights(untrained(), "first day show zork bro " * 3, samples=900, tolerance=tolerance)
        return len(rows)

    assert copies(0.5) < copies(0) == 900
