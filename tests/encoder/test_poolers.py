import pytest
import torch

from offspan.encoder.heads import POOLERS, AttentionPooler, new_pooler

MASK = torch.tensor([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]])


@pytest.mark.parametrize("pooler", POOLERS)
@pytest.mark.parametrize("family", ["bert", "xlmr"])
def test_a_comments_output_does_not_change_with_the_padding_in_its_batch(untrained, family, pooler):
    classifier = untrained(family, pooler=pooler)
    alone, padded = (
        classifier.outputs(classifier.tokenizer.batch(rows))[0]["offensive"][0]
        for rows in ([(7, 8)], [(7, 8), (9,) * 25])
    )
    torch.testing.assert_close(alone, padded)


def test_attention_sums_to_one_over_the_real_tokens_and_is_not_uniform():
    torch.manual_seed(0)
    weights = AttentionPooler(8).weights(torch.randn(2, 5, 8), MASK)
    torch.testing.assert_close((weights * MASK).sum(dim=1), torch.ones(2))
    assert not weights[0, 3:].any()
    assert weights[1].max() > 2 * weights[1].min()


def test_the_mean_leaves_out_padding():
    states = torch.arange(5.0).expand(2, 5)[..., None]
    torch.testing.assert_close(POOLERS["mean"](1)(states, MASK), torch.tensor([[1.0], [2.0]]))


@pytest.mark.parametrize("pooler", POOLERS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_large_states_stay_finite_in_half_precision(pooler, dtype):
    torch.manual_seed(0)
    mask = torch.ones(2, 150, dtype=torch.long).tril(100)
    states = torch.full((2, 150, 8), 2000, dtype=dtype, requires_grad=True)
    pooled = POOLERS[pooler](8).to(dtype)(states, mask)
    pooled.float().mean().backward()
    assert pooled.isfinite().all()
    assert states.grad.isfinite().all()


def test_the_class_path_that_format_3_had_for_a_pooler_is_still_found():
    assert type(new_pooler("offspan.models.poolers.AttentionPooler", 8)) is AttentionPooler
