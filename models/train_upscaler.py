"""Train the 2x upscaler in models/upscaler/, and write its .param, .bin, card and sample pictures.

    pip install -e '.[train]'
    python models/train_upscaler.py

It learns from public-domain and CC0 photos that scikit-image ships, and is scored once, on two others.
"""

from __future__ import annotations

from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch
from export import Writer
from PIL import Image
from skimage import data
from torch import nn

FOLDER = Path(__file__).parent / "upscaler"
TRAINING = ("astronaut", "rocket", "camera", "brick", "grass", "gravel")
HELD_OUT = ("chelsea", "coffee")
WIDTH = 24
PATCH = 24
BATCH = 16
STEPS = 2500

CARD = """\
version = 1
task = "image"
pixel = "rgb"
mean = 0
norm = "1/255"
range = [0, 1]

[about]
description = "Doubles the size of a photo."
quality = "{quality}"
data = "Six public-domain and CC0 photos that scikit-image ships"
"""


class Upscaler(nn.Module):
    """Bicubic enlargement, plus the detail that four convolutions find missing from it."""

    def __init__(self) -> None:
        super().__init__()
        layers: OrderedDict[str, nn.Module] = OrderedDict()
        for i, channels in enumerate((3, WIDTH, WIDTH)):
            layers[f"conv{i}"] = nn.Conv2d(channels, WIDTH, 3, padding=1, bias=False)
            layers[f"relu{i}"] = nn.ReLU()
        layers["phases"] = nn.Conv2d(WIDTH, 12, 3, padding=1, bias=False)
        nn.init.zeros_(layers["phases"].weight)
        self.detail = nn.Sequential(layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        smooth = nn.functional.interpolate(x, scale_factor=2, mode="bicubic")
        return smooth + nn.functional.pixel_shuffle(self.detail(x), 2)


def export(net: Upscaler) -> Writer:
    model = Writer(net.detail)
    x, skip = model.split("split", model.input("input", channels=3, height=0, width=0))
    for i in range(3):
        x = model.relu(f"relu{i}", model.convolution(f"conv{i}", x))
    detail = model.pixel_shuffle("detail", model.convolution("phases", x), 2)
    model.add("output", detail, model.bicubic("smooth", skip, 2.0))
    return model


def pair(name: str) -> tuple[Image.Image, Image.Image]:
    """A photo at half its size, and whole."""
    photo = Image.fromarray(getattr(data, name)()).convert("RGB")
    width, height = photo.width // 2, photo.height // 2
    whole = photo.crop((0, 0, 2 * width, 2 * height))
    return whole.resize((width, height), Image.Resampling.BICUBIC), whole


def tensor(image: Image.Image) -> torch.Tensor:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255


def patches(small: torch.Tensor, whole: torch.Tensor, random: np.random.Generator) -> list[torch.Tensor]:
    """The same random piece of both, turned, and with its channels shuffled."""
    top, left = (random.integers(side - PATCH) for side in small.shape[1:])
    turns, channels = int(random.integers(4)), random.permutation(3).tolist()
    return [
        x[channels, top * k : (top + PATCH) * k, left * k : (left + PATCH) * k].rot90(turns, (1, 2))
        for k, x in ((1, small), (2, whole))
    ]


def train() -> Upscaler:
    random = np.random.default_rng(0)
    photos = [tuple(map(tensor, pair(name))) for name in TRAINING]
    net = Upscaler()
    optimizer = torch.optim.Adam(net.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.003, total_steps=STEPS)
    for _ in range(STEPS):
        batch = [patches(*photos[i], random) for i in random.integers(len(photos), size=BATCH)]
        small, whole = map(torch.stack, zip(*batch, strict=True))
        optimizer.zero_grad()
        nn.functional.l1_loss(net(small), whole).backward()
        optimizer.step()
        schedule.step()
    return net.eval()


def psnr(picture: torch.Tensor, truth: Image.Image) -> float:
    return float(-10 * ((picture.clamp(0, 1) * 255).round() / 255 - tensor(truth)).square().mean().log10())


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    net = train()
    scores = []
    for name in HELD_OUT:
        small, whole = pair(name)
        with torch.no_grad():
            ours = psnr(net(tensor(small)[None])[0], whole)
        bicubic = psnr(tensor(small.resize(whole.size, Image.Resampling.BICUBIC)), whole)
        scores.append(f"{ours:.2f} dB on {name} (bicubic {bicubic:.2f})")
    quality = f"PSNR on unseen photos: {', '.join(scores)}"
    print(quality)
    export(net).store(FOLDER, CARD.format(quality=quality))

    face = pair("chelsea")[1].crop((120, 60, 376, 284))
    face.save(FOLDER / "truth.png", optimize=True)
    face.resize((face.width // 2, face.height // 2), Image.Resampling.BICUBIC).save(FOLDER / "input.png", optimize=True)


if __name__ == "__main__":
    main()
