"""The models that can be pulled, and where each lies once it is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from ncnnpy.errors import ModelError
from ncnnpy.zoo.resnet import resnet18
from ncnnpy.zoo.writer import ModelWriter, StateDict


@dataclass(frozen=True)
class HubModel:
    """An ImageNet classifier that timm publishes on Hugging Face."""

    repository: str
    license: str
    convert: Callable[[StateDict], ModelWriter]


CATALOG = {
    "resnet18": HubModel("timm/resnet18.a1_in1k", "Apache-2.0", resnet18),
}


def cached_param(name: str) -> Path:
    return platformdirs.user_cache_path("ncnnpy", appauthor=False) / "models" / name / f"{name}.param"


def locate(model: str) -> Path:
    """The .param that `model` means: a path, or else the name of a pulled model."""
    name = model.lower()
    if name not in CATALOG or Path(model).is_file():
        return Path(model)
    if not cached_param(name).exists():
        raise ModelError(f"{name} is not on this machine yet: fetch it with `ncnnpy pull {name}`")
    return cached_param(name)
