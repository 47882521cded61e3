import pytest
import torch

from offspan.encoder.cheap_training import drop, use_cheap_dropout
from offspan.encoder.loading import load_encoder
from tests.support.encoders import FAMILIES

IDS = torch.tensor([[5, 6, 7, 8, 9], [9, 8, 7, 1, 1]])
MASK = (IDS > 1).long()


@pytest.mark.parametrize("share", [0.1, 0.5, 1.0])
def test_it_drops_the_share_and_keeps_the_mean(share):
    torch.manual_seed(0)
    dropped = drop(torch.ones(333, 301), share)
    assert (dropped == 0).float().mean().item() == pytest.approx(share, abs=0.005)
    assert dropped.mean().item() == pytest.approx(float(share < 1), abs=0.01)


def test_masks_follow_torchs_seed():
    def two_masks():
        torch.manual_seed(3)
        return [drop(torch.ones(99), 0.5).tolist() for _ in range(2)]

    first, second = two_masks()
    assert first != second
    assert two_masks() == [first, second]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("training", [False, True])
def test_where_nothing_is_dropped_the_states_are_the_plain_ones(encoder, family, training):
    model, _ = load_encoder(encoder(family, dropout=1e-9))
    plain = model(IDS, MASK).last_hidden_state
    use_cheap_dropout(model.train(training))
    torch.testing.assert_close(model(IDS, MASK).last_hidden_state, plain)


def test_the_states_vary_as_with_torchs_dropout(encoder):
    model, _ = load_encoder(encoder(dropout=0.3))

    def variance():
        torch.manual_seed(0)
        states = model.train()(IDS[:1].expand(2000, -1)).last_hidden_state
        return states.var(dim=0).mean().item()

    plain = variance()
    use_cheap_dropout(model)
    assert variance() == pytest.approx(plain, rel=0.02)
