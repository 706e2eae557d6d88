"""The shipped model `ann-rprop`."""

from pathlib import Path

from thyrokit.studies.ann_models import build_ann_model


def build(path: Path | None) -> Path:
    return build_ann_model("rprop", "The network of Zhang & Berardi (1998), trained by Rprop.", path)
