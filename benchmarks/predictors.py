"""The contestants that label or explain comments with the saved model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from statistics import median
from typing import Any

import torch
import transformers

import offspan
from benchmarks.contest import Bench, Contestant, Lap, timed
from benchmarks.stock import StockExplainer, StockModel
from offspan.encoder.classifier import EncoderClassifier
from offspan.explain.protocols import Precision
from offspan.predictor import Predictor
from offspan.schema import Comment


@cache
def predictor(bench: Bench, precision: Precision = "float32", bare: bool = False) -> Predictor:
    """The model. `bare` leaves what a peer has: no n-grams, and the likeliest label."""
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    model = offspan.load(bench.model, bench.device, precision=precision)
    if not bare:
        return model
    classifier = classifier_of(model)
    classifier.ngrams = None
    classifier.set_thresholds({})
    return Predictor(classifier, model.methods, precision=precision)


def classifier_of(model: Predictor) -> EncoderClassifier:
    """The model's encoder and heads."""
    assert isinstance(model.classifier, EncoderClassifier), "the benchmark needs a run's model"
    return model.classifier


def label(
    bench: Bench, comments: Sequence[Comment], precision: Precision = "float32", bare: bool = False
) -> Lap:
    """offspan's labels."""
    model = predictor(bench, precision, bare)
    return timed(lambda: [result.labels[model.tasks[0].name] for result in model.label(comments)])


def pipeline(
    bench: Bench, comments: Sequence[Comment], batch_size: int, precision: Precision = "float32"
) -> Lap:
    """The labels of a transformers pipeline, which takes the comments in their order."""
    classify, texts = _pipeline(bench, precision), [comment.text for comment in comments]
    return timed(lambda: [answer["label"] for answer in classify(texts, batch_size=batch_size)])


def explain(bench: Bench, comments: Sequence[Comment], **options: Any) -> Lap:
    """offspan's results, with these options of `explain`."""
    model = predictor(bench)
    return timed(lambda: model.explain(comments, **options))


def explain_as(bench: Bench, comments: Sequence[Comment], method: str, explainer: Any) -> Lap:
    """Every comment's spans and word scores, by another explainer and this method's decoder."""
    model = predictor(bench, bare=True)  # the stock libraries explain the encoder alone
    decoder = model.methods.choose(method).decoder
    return timed(lambda: model.explain(comments, explainer, True, True, decoder=decoder))


def explain_by_stock(
    bench: Bench, comments: Sequence[Comment], method: str, kind: type[StockExplainer]
) -> Lap:
    """The same by a stock library, in that library's time alone."""
    explainer = kind(StockModel(classifier_of(predictor(bench))))
    return replace(explain_as(bench, comments, method, explainer), seconds=explainer.seconds)


def one_by_one(bench: Bench, comments: Sequence[Comment], contestant: Contestant) -> Lap:
    """The median time of a call with one comment."""
    return Lap(median(contestant(bench, [comment]).seconds for comment in comments), [])


@cache
def _pipeline(bench: Bench, precision: Precision) -> Any:
    model = StockModel(classifier_of(predictor(bench, bare=True)))
    transformers.logging.set_verbosity(logging.CRITICAL)  # it warns of a class that it lacks
    return transformers.TextClassificationPipeline(  # type: ignore[no-untyped-call]
        model=torch.nn.Module.to(model, getattr(torch, precision)),
        tokenizer=model.tokenizer,
        device=bench.device,
        truncation=True,
        max_length=model.max_tokens,
    )
