"""ResNets of basic blocks (He et al., 2015), from weights named as timm and torchvision name them."""

from __future__ import annotations

from typing import Any

import tomli_w

from ncnnpy.settings import card
from ncnnpy.zoo.entries import Entry
from ncnnpy.zoo.repository import Repository
from ncnnpy.zoo.writer import ModelWriter, StateDict, as_lines

# timm's repositories do not name ImageNet's classes. This one does (Apache-2.0).
LABELS_REPOSITORY = "microsoft/resnet-50"
LABELS_FILE = "labels.txt"


def resnet18_files(source: Entry, repository: Repository) -> dict[str, bytes]:
    config = repository.json("config.json")["pretrained_cfg"]
    names = Repository(LABELS_REPOSITORY).json("config.json")["id2label"]
    model = resnet18(repository.weights())
    return {
        f"{source.name}.bin": model.bin(),
        f"{source.name}.param": model.param(),
        f"{source.name}.card.toml": _card(source, config),
        LABELS_FILE: as_lines(names[str(index)] for index in range(len(names))),
    }


def resnet18(state: StateDict) -> ModelWriter:
    """ResNet-18 from the blob `input` to the probabilities in `prob`."""
    model = ModelWriter(state)
    x = model.input("input", channels=3, height=224, width=224)
    x = model.relu("relu", model.batch_norm("bn1", model.convolution("conv1", x, stride=2)))
    x = model.max_pool("maxpool", x, kernel=3, stride=2, pad=1)
    for stage in (1, 2, 3, 4):
        x = _basic_block(model, f"layer{stage}.0", x, stride=1 if stage == 1 else 2)
        x = _basic_block(model, f"layer{stage}.1", x, stride=1)
    model.softmax("prob", model.linear("fc", model.global_average("pool", x)))
    return model


def _basic_block(model: ModelWriter, name: str, x: str, stride: int) -> str:
    x, shortcut = model.split(f"{name}.split", x)
    x = model.batch_norm(f"{name}.bn1", model.convolution(f"{name}.conv1", x, stride))
    x = model.relu(f"{name}.relu1", x)
    x = model.batch_norm(f"{name}.bn2", model.convolution(f"{name}.conv2", x))
    if stride > 1:
        shortcut = model.convolution(f"{name}.downsample.0", shortcut, stride)
        shortcut = model.batch_norm(f"{name}.downsample.1", shortcut)
    return model.relu(f"{name}.relu2", model.add(f"{name}.add", x, shortcut))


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
