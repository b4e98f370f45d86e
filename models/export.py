"""What the scripts that train the upscaler and the detector share: more layers to write, and storing a model."""

from __future__ import annotations

from pathlib import Path

from torch import nn

from ncnnpy.zoo.writer import FP32_TAG, ModelWriter

SIGMOID = 4
BICUBIC = 3


class Writer(ModelWriter):
    def __init__(self, net: nn.Module) -> None:
        super().__init__({name: tensor.numpy() for name, tensor in net.state_dict().items()})

    def head(self, name: str, x: str, activation: int = 0) -> str:
        """A 1x1 convolution with a bias."""
        weight = self.state[f"{name}.weight"]
        self.keep(weight, FP32_TAG)
        self.keep(self.state[f"{name}.bias"])
        return self.layer("Convolution", name, [x], {0: len(weight), 1: 1, 5: 1, 6: weight.size, 9: activation})

    def rows(self, name: str, parts: list[str], channels: int) -> str:
        """The channels of all `parts`, as a row for each cell."""
        joined = self.layer("Concat", f"{name}_joined", parts, {0: 0})
        return self.layer(
            "Permute", name, [self.layer("Reshape", f"{name}_flat", [joined], {0: -1, 1: channels})], {0: 1}
        )

    def pixel_shuffle(self, name: str, x: str, factor: int) -> str:
        return self.layer("PixelShuffle", name, [x], {0: factor})

    def bicubic(self, name: str, x: str, factor: float) -> str:
        return self.layer("Interp", name, [x], {0: BICUBIC, 1: factor, 2: factor})

    def store(self, folder: Path, card: str) -> None:
        folder.mkdir(exist_ok=True)
        (folder / f"{folder.name}.param").write_bytes(self.param())
        (folder / f"{folder.name}.bin").write_bytes(self.bin())
        (folder / f"{folder.name}.card.toml").write_bytes(card.encode())
