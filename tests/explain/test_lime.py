import pytest
import torch
from lime.lime_text import LimeTextExplainer

from offspan.explain.lime import Lime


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
    classifier, rows = untrained(), []
    with classifier.heads[0].register_forward_hook(lambda _, __, out: rows.append(len(out))):
        weights(classifier, "semma padam zork bro")
    assert sum(rows) == 2**4 + 1  # and one pass that counts the targets


def test_two_words_get_exact_occlusion(untrained):
    classifier = untrained("bert")
    whole, *hidden = plain_probabilities(classifier, ["zork bro", "[MASK] bro", "zork [MASK]"])[
        :, 1
    ]
    assert weights(classifier, "zork bro") == pytest.approx([whole - p for p in hidden], abs=1e-6)
