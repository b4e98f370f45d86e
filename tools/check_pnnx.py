"""Convert public models with pnnx, and compare ncnnpy's answers with PyTorch's. `make check-pnnx` runs this."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import pnnx
import timm
import torch
import transformers

import ncnnpy

TOLERANCES = {"fp32": 1e-3, "fp16-storage": 2e-2, "fp16": 2e-2}
"""Of the error's norm, relative to that of PyTorch's answer."""


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    """A model of the transformers library, with a tensor for a result."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Any) -> Any:
        return self.model(x)[0]


def resnet(name: str) -> tuple[Any, tuple[int, ...]]:
    return timm.create_model(f"hf_hub:{name}", pretrained=True), (3, 224, 224)


def vit(name: str) -> tuple[Any, tuple[int, ...]]:
    return FirstOutput(transformers.ViTForImageClassification.from_pretrained(name)), (3, 224, 224)


def whisper_encoder(name: str) -> tuple[Any, tuple[int, ...]]:
    return FirstOutput(transformers.WhisperModel.from_pretrained(name).encoder), (80, 3000)


MODELS: dict[str, Callable[[str], tuple[Any, tuple[int, ...]]]] = {
    "timm/resnet18.a1_in1k": resnet,
    "google/vit-base-patch16-224": vit,
    "openai/whisper-tiny": whisper_encoder,
}


def check(name: str, device: str, precision: str) -> bool:
    model, shape = MODELS[name](name)
    model.eval()
    traced, x = np.random.default_rng(0).uniform(-1, 1, (2, 1, *shape)).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        want = model(torch.from_numpy(x)).numpy()[0]
        pnnx.export(model, str(Path(folder, "model.pt")), (torch.from_numpy(traced),), fp16=False)
        net = ncnnpy.load(Path(folder, "model.ncnn.param"), device=device, precision=precision)
    got = net.run({"in0": x[0]})["out0"]
    if got.shape != want.shape:
        print(f"FAIL {name}: the shape is {got.shape}, not {want.shape}")
        return False
    error = float(np.linalg.norm(got - want) / np.linalg.norm(want))
    passed = error <= TOLERANCES[net.precision]
    print(f"{'ok  ' if passed else 'FAIL'} {name}: error {error:.1e} on {net.device.name} in {net.precision}")
    return passed


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(MODELS)))
@click.option("--device", default="auto", show_default=True)
@click.option("--precision", default="auto", show_default=True)
def main(names: tuple[str, ...], device: str, precision: str) -> None:
    failures = 0
    for name in names or MODELS:
        try:
            failures += not check(name, device, precision)
        except ncnnpy.Error as error:
            print(f"FAIL {name}: {error}")
            failures += 1
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
