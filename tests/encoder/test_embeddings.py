import torch
from torch import nn

from offspan.encoder.cheap_training import PartlyTrainedEmbedding


def test_only_the_given_rows_learn_and_the_state_is_a_plain_tables():
    table, ids = nn.Embedding(6, 2), torch.arange(6)
    before = table.weight.detach().clone()
    partly = PartlyTrainedEmbedding(table, [4, 1])
    assert torch.equal(partly(ids), before)
    partly(ids).sum().backward()
    torch.optim.SGD(partly.parameters(), lr=1).step()

    plain, again = nn.Embedding(6, 2), PartlyTrainedEmbedding(nn.Embedding(6, 2), [0, 1])
    for other in (plain, again):
        other.load_state_dict(partly.state_dict())
        assert torch.equal(other(ids), partly(ids))
    assert (plain.weight != before).all(dim=1).tolist() == [row in (1, 4) for row in range(6)]
