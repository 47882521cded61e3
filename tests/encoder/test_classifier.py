from dataclasses import replace

import pytest
import torch

from offspan.encoder.classifier import EncoderClassifier
from offspan.errors import OffspanError
from tests.support.encoders import FAMILIES


@pytest.mark.parametrize("family", FAMILIES)
def test_embeddings_give_the_answer_that_their_ids_give(untrained, family):
    classifier = untrained(family)
    batch = classifier.tokenizer.batch([(7, 8, 9), (9,)])
    targets = classifier.targets(classifier.embed(batch.ids), batch.mask, classifier.tasks[0])
    torch.testing.assert_close(targets[:, 0], classifier.outputs(batch)[0]["offensive"][:, 1])


@pytest.mark.parametrize("family", FAMILIES)
def test_every_parameter_gets_a_gradient_as_ddp_needs(untrained, encoder, family):
    classifier = EncoderClassifier(encoder(family), untrained().architecture)
    classifier(classifier.tokenizer.batch([(7, 8)]))["offensive"].sum().backward()
    assert [name for name, p in classifier.named_parameters() if p.grad is None] == []


@pytest.mark.parametrize(("family", "limit"), [("bert", 160), ("xlmr", 158)])
def test_the_longest_row_works_and_a_longer_one_is_refused(untrained, encoder, family, limit):
    classifier = untrained(family, max_tokens=limit)
    assert classifier(classifier.tokenizer.batch([(7,) * 200]))["offensive"].isfinite().all()
    with pytest.raises(OffspanError, match=f"at most {limit} tokens"):
        EncoderClassifier(encoder(family), replace(classifier.architecture, max_tokens=limit + 1))
