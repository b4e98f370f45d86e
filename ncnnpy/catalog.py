"""The models that can be pulled, and where each lies once it is."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import platformdirs


@dataclass(frozen=True)
class HubModel:
    """An ImageNet classifier that timm publishes on Hugging Face."""

    repository: str
    license: str
    architecture: str
    """Names its converter in `zoo.pull`."""


CATALOG = {
    "resnet18": HubModel("timm/resnet18.a1_in1k", "Apache-2.0", "resnet18"),
}


def cached_param(name: str) -> Path:
    return platformdirs.user_cache_path("ncnnpy", appauthor=False) / "models" / name / f"{name}.param"
