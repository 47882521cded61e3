"""The one reader of labels and spans. Training, scoring and calibrating all use it."""

from offspan.corpora.annotations.reader import AnnotationReader, Annotations

__all__ = ["AnnotationReader", "Annotations"]
