"""Loading an `EncoderClassifier` from a model folder."""

from safetensors import numpy as numpy_files
from safetensors.torch import load_file

from offspan import plugins
from offspan.backends.folder import SavedModel, checking_settings, damaged
from offspan.backends.linear import NGRAMS_FILE, ngrams_from
from offspan.backends.torch import usable_device
from offspan.models.architecture import Architecture
from offspan.models.classifier import EncoderClassifier
from offspan.models.encoder import ENCODER_FILE, LoadError


def load(saved: SavedModel) -> EncoderClassifier:
    """The classifier, ready to predict."""
    folder, device = saved.folder, usable_device(saved.device)
    with checking_settings(folder):
        architecture = Architecture.from_settings(saved.settings, saved.tasks)
    if plugins.is_class_path(architecture.pooler):
        plugins.require_allowed(architecture.pooler, saved.allowed)
    (folder / ENCODER_FILE).stat()  # without it, transformers would look for a pickle
    try:
        classifier = EncoderClassifier(str(folder), architecture)
    except LoadError as error:
        raise damaged(folder, error.__cause__ or error) from error
    for name, part in classifier.own_parts().items():
        part.load_state_dict(load_file(folder / name))
    if architecture.ngram_weight:
        classifier.ngrams = ngrams_from(saved.tasks, numpy_files.load_file(folder / NGRAMS_FILE))
    return classifier.eval().to(device)
