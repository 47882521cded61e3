"""Layers with integer weights, which take the place of float32 ones before a model is traced.

onnxruntime's dynamic quantisation takes the range of a layer's input from each batch, so a
comment's result would depend on the comments beside it. Here the ranges are measured once.
"""

from collections.abc import Callable
from contextlib import ExitStack

import torch
from torch import Tensor, nn
from torch.nn import functional

# Processors without VNNI add two products in 16 bits, which full 8-bit weights could overflow.
_LARGEST_WEIGHT = 63
_LARGEST_INPUT = 255
_LEVELS, _PER_INTEGER = 64, 5  # five 6-bit values fit in an int32
_ROWS_AT_ONCE = 8192
_TINY = 1e-8
_SMALLEST_INPUT_RANGE = 1e-3


class Int8Linear(nn.Module):
    """A linear layer that multiplies integers. It works only in an ONNX graph.

    Args:
        lowest: The lowest value that each input channel is expected to have, at most 0.
        highest: The highest, at least 0. Inputs outside the range of all channels are clipped.
    """

    def __init__(self, layer: nn.Linear, lowest: Tensor, highest: Tensor) -> None:
        super().__init__()
        weight, evening = layer.weight.T, None
        # After a LayerNorm a few channels are far larger than the others. Part of that difference
        # moves into the weights, as in SmoothQuant. The wide input of a narrowing layer is spared.
        if layer.in_features <= layer.out_features:
            evening = torch.maximum(highest, -lowest).clamp(min=_SMALLEST_INPUT_RANGE).rsqrt()
            weight, lowest, highest = weight / evening[:, None], lowest * evening, highest * evening
        self.evening = None if evening is None else nn.Buffer(evening)
        input_step = (highest.max() - lowest.min()).clamp(min=_TINY) / _LARGEST_INPUT
        weight_steps = weight.abs().amax(dim=0).clamp(min=_TINY) / _LARGEST_WEIGHT
        self.input_step, self.weight_steps = nn.Buffer(input_step), nn.Buffer(weight_steps)
        self.input_zero = nn.Buffer((-lowest.min() / input_step).round().to(torch.uint8))
        self.codes = nn.Buffer((weight / weight_steps).round().to(torch.int8).contiguous())
        self.bias = layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        even = inputs if self.evening is None else inputs * self.evening
        step, zero = self.input_step, self.input_zero
        codes = torch.onnx.ops.symbolic(
            "QuantizeLinear", (even, step, zero), dtype=torch.uint8, shape=inputs.shape
        )
        return torch.onnx.ops.symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (codes, self.codes, step, self.weight_steps, zero, None, self.bias),
            dtype=inputs.dtype,
            shape=(*inputs.shape[:-1], len(self.weight_steps)),
            version=1,
        )


class PackedEmbedding(nn.Module):
    """An embedding table with 6 bits for each value, and a scale for each row, for ONNX graphs.

    The table is most of a multilingual encoder, and it bears rounding better than the layers do.
    """

    def __init__(self, table: nn.Module, rows: int) -> None:
        super().__init__()
        self.place_values = nn.Buffer((_LEVELS ** torch.arange(_PER_INTEGER)).int())
        self.width = table(torch.zeros(1, dtype=torch.long)).shape[1]
        parts = [self._pack(table(ids)) for ids in torch.split(torch.arange(rows), _ROWS_AT_ONCE)]
        self.codes, self.steps = (nn.Buffer(torch.cat(each)) for each in zip(*parts, strict=True))

    def forward(self, ids: Tensor) -> Tensor:
        codes = functional.embedding(ids, self.codes)[..., None]
        # torch's own `//` would add several operators, for negative numbers that never occur.
        shifted = torch.onnx.ops.symbolic(
            "Div",
            (codes, self.place_values),
            dtype=codes.dtype,
            shape=(*codes.shape[:-1], _PER_INTEGER),
        )
        levels = shifted & (_LEVELS - 1)
        centred = levels.flatten(-2)[..., : self.width].float() - _LEVELS // 2
        return centred * functional.embedding(ids, self.steps)

    def _pack(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        steps = vectors.abs().amax(dim=1, keepdim=True).clamp(min=_TINY) / (_LEVELS // 2 - 1)
        levels = (vectors / steps).round().int() + _LEVELS // 2
        padded = functional.pad(levels, (0, -self.width % _PER_INTEGER))
        groups = padded.view(len(vectors), -1, _PER_INTEGER)
        return (groups * self.place_values).sum(dim=2).int(), steps


def quantise_linear_layers(encoder: nn.Module, exercise: Callable[[], object]) -> None:
    """Replace each linear layer, with the input ranges that it sees while `exercise` runs."""
    ranges: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        values = inputs[0].flatten(0, -2)
        lowest, highest = ranges.get(layer, (torch.zeros(1), torch.zeros(1)))
        ranges[layer] = (lowest.minimum(values.amin(dim=0)), highest.maximum(values.amax(dim=0)))

    layers = {name: each for name, each in encoder.named_modules() if type(each) is nn.Linear}
    with ExitStack() as hooks:
        for layer in layers.values():
            hooks.enter_context(layer.register_forward_pre_hook(note))
        exercise()
    for name, layer in layers.items():
        if layer in ranges:
            encoder.set_submodule(name, Int8Linear(layer, *ranges[layer]))
