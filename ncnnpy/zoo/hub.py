"""Fetching one of timm's classifiers from Hugging Face, and converting it to a .param, a .bin, labels and a card."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors
import safetensors.numpy
import tomli_w

from ncnnpy.errors import ModelError
from ncnnpy.files import atomic_write
from ncnnpy.settings import card
from ncnnpy.zoo.entries import Entry
from ncnnpy.zoo.resnet import resnet18

CONVERTERS = {"resnet18": resnet18}

# timm's repositories do not name ImageNet's classes. This one does (Apache-2.0).
LABELS_REPOSITORY = "microsoft/resnet-50"
LABELS_FILE = "labels.txt"


def convert(source: Entry, param: Path) -> None:
    config = _download(source.repository, "config.json")
    classes = _download(LABELS_REPOSITORY, "config.json")
    weights = _download(source.repository, "model.safetensors")

    try:
        model = CONVERTERS[source.converter](safetensors.numpy.load_file(weights))
        # The .param comes last, since a model counts as pulled once that exists.
        files = {
            param.with_suffix(".bin"): model.bin(),
            param.with_name(LABELS_FILE): _labels(json.loads(classes.read_bytes())["id2label"]),
            card.card_path(param): _card(source, json.loads(config.read_bytes())["pretrained_cfg"]),
            param: model.param(),
        }
    except (KeyError, ValueError, safetensors.SafetensorError) as error:
        raise ModelError(
            f"the files of {source.repository} in {weights.parent} are damaged or have changed: {error!r}"
        ) from error
    for path, content in files.items():
        with atomic_write(path) as file:
            file.write(content)


def _download(repository: str, file: str) -> Path:
    """The hub's client shows the progress, and keeps the file in its own cache."""
    try:
        return Path(huggingface_hub.hf_hub_download(repository, file))
    except Exception as error:  # The client, its HTTP library and its transfer library share no base class.
        raise ModelError(f"cannot download {file} of {repository} from Hugging Face: {error}") from error


def _labels(by_index: dict[str, str]) -> bytes:
    return "".join(f"{by_index[str(index)]}\n" for index in range(len(by_index))).encode()


def _card(source: Entry, config: dict[str, Any]) -> bytes:
    """timm gives the mean and the deviation for pixels from 0 to 1, and a card for pixels from 0 to 255."""
    _, height, width = config["input_size"]
    content = {
        "version": card.VERSION,
        "task": "classify",
        "size": f"{width}x{height}",
        "fit": "crop",
        "pixel": "rgb",
        "mean": [round(255 * mean, 6) for mean in config["mean"]],
        "norm": [1 / (255 * deviation) for deviation in config["std"]],
        "labels": LABELS_FILE,
        "about": {
            "source": f"{source.repository} on Hugging Face, with the class names of {LABELS_REPOSITORY}",
            "license": source.license,
        },
    }
    return tomli_w.dumps(content).encode()
