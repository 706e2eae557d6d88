"""The shipped model `ann-neuro-fuzzy`."""

from pathlib import Path

from thyrokit.studies.ann_models import build_ann_model

FEATURES = 10  # in folds of the training rows, as good as all 21


def build(path: Path | None) -> Path:
    description = "The neuro-fuzzy classifier with linguistic hedges of Parodkar & Dessai."
    return build_ann_model("neuro-fuzzy", description, path, features=FEATURES)
