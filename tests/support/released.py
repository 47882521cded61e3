"""Rebuilding what a release saved. The repository holds no weights, so a formula gives them."""

import json
import math
import shutil
from itertools import count
from pathlib import Path

import onnx
import torch
from onnx.numpy_helper import from_array
from safetensors.numpy import save_file

from tests.support.commands import ROOT

PAIRS = (1349001049, 2764259529)  # what format 4 made of "loosu bro" and "vera level"


def saved(version):
    return ROOT / "tests" / "released" / f"version_{version}"


def expected_of(version, method):
    return json.loads((saved(version) / "results.json").read_text(encoding="utf-8"))[method]


def weights(shape, place):
    numbers = torch.arange(math.prod(shape)) + 1000 * place
    return ((numbers**2 % 101 - 50) / 100).reshape(shape)


def ngram_weights(name, shape, place):
    """An array of the hashed n-grams, which must be whole steps of a size above 0."""
    values = weights(shape, place).double()
    if name == "pairs":
        return torch.tensor(PAIRS, dtype=torch.uint32)
    if name == "pair_steps":
        return (1000 * values).round().int()
    if name.endswith("steps"):
        return (100 * values).round().short().index_fill(1, torch.tensor(0), 0)
    return (values + 1) / 100 if name.endswith("step") else values + (name == "part_penalty")


def write_graph(file, tensors):
    """An ONNX file, from its JSON without the weights."""
    graph = onnx.load(file.with_suffix(".json"))
    graph.graph.initializer.extend(from_array(t.numpy(), key) for key, t in tensors.items())
    onnx.save(graph, file)


def write_model_folder(version, name="model"):
    folder = shutil.copytree(saved(version) / "model", Path(name))
    for file, shapes in json.loads((saved(version) / "shapes.json").read_text()).items():
        hashed = "steps" in shapes
        tensors = {
            key: ngram_weights(key, shape, place) if hashed else weights(shape, place)
            for place, (key, shape) in enumerate(shapes.items())
        }
        if file.endswith(".onnx"):
            write_graph(folder / file, tensors)
        else:
            save_file({k: t.numpy() for k, t in tensors.items()}, folder / file, {"format": "pt"})
    return folder


def read_checkpoint(file):
    """A checkpoint from its JSON, in which a key with `$` stands for what JSON cannot hold."""
    places = count()

    def revive(value):
        match value:
            case {"$tensor": [dtype, shape]}:
                return weights(shape, next(places)).to(getattr(torch, dtype))
            case {"$ngrams": [name, shape]}:
                return ngram_weights(name, shape, next(places))
            case {"$scalar": [dtype, number]}:
                return torch.tensor(number, dtype=getattr(torch, dtype))
            case {"$tuple": items}:
                return tuple(items)
            case {"$items": pairs}:
                return dict(pairs)
            case {"exp_avg_sq": squares}:  # AdamW takes their root
                return value | {"exp_avg_sq": squares.abs() + 0.1}
        return value

    return json.loads(file.read_text(), object_hook=revive)


def copy_training_files(version):
    """Those that a version's configs name. The rest of their data is the embedded sample."""
    if str(version).startswith("4"):
        for name in ("everyday.txt", "feedback.jsonl"):
            shutil.copy(saved(4) / name, ".")


def write_run(version):
    """The run of the saved config, after its one epoch."""
    copy_training_files(version)
    write_model_folder(version, "encoder")
    (checkpoints := Path("run/checkpoints")).mkdir(parents=True)
    shutil.copy(saved(version) / "config.yaml", "run")
    for name in ("best", "last"):
        frozen = saved(version) / "checkpoints" / f"{name}.json"
        torch.save(read_checkpoint(frozen), checkpoints / f"{name}.ckpt")
    return Path("run")
