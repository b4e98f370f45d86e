"""Compare ncnnpy with Ultralytics' own predictor, on a fresh export for each task.

    make check-ultralytics

Ultralytics is AGPL and brings PyTorch, so it lives in an environment of its own and is only ever a yardstick. Nothing
is downloaded: each model has seeded weights, tuned just enough to find a few dozen objects in the photo.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import ncnnpy
from ncnnpy.arrays import Array

MODELS = {"detect": "", "segment": "-seg", "pose": "-pose", "obb": "-obb", "classify": "-cls"}
LIMITS = {"objects": 0, "pixels": 1.0, "score": 0.01, "mask pixels off by over one": 0}
OBJECTS_A_LEVEL = 8
SAMPLE = Path(__file__).parent.parent / "models/upscaler/truth.png"


def go_offline(folder: Path) -> None:
    """Must come before Ultralytics is imported."""
    (folder / "Ultralytics").mkdir(exist_ok=True)
    (folder / "Ultralytics/settings.json").write_text(json.dumps({"sync": False}))
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=str(folder))


def export(task: str, photo: Path, side: int, folder: Path) -> Path:
    import torch
    from ultralytics import YOLO

    torch.manual_seed(0)
    yolo = YOLO(f"yolo11n{MODELS[task]}.yaml")
    with Image.open(photo) as image:
        scale = side / max(image.size)
        small = image.convert("RGB").resize((round(image.width * scale), round(image.height * scale)))
    square = Image.new("RGB", (side, side), (114, 114, 114))
    square.paste(small, ((side - small.width) // 2, (side - small.height) // 2))
    with torch.no_grad():
        tune(yolo.model, torch.from_numpy(np.array(square)).permute(2, 0, 1).repeat(2, 1, 1, 1) / 255, task)
    yolo.save(folder / f"{task}.pt")
    return Path(YOLO(folder / f"{task}.pt").export(format="ncnn", imgsz=side))


def tune(model: Any, batch: Any, task: str) -> None:
    """Untrained, a model gives the same low score everywhere."""
    import torch

    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.fill_(0.3)
            module.momentum = 1
    model.train()(batch)
    model.eval()
    head = model.model[-1]
    if task == "classify":
        head.linear.weight *= 100
        return
    for classes, edges in zip(head.cv3, head.cv2, strict=True):
        edges[-1].bias.copy_(-0.5 * torch.arange(16).repeat(4))
        edges[-1].weight *= 5
        last, seen = classes[-1], list[Any]()
        last.bias.zero_()
        with last.register_forward_hook(lambda _, __, output, seen=seen: seen.append(output[0].flatten(1))):
            model(batch[:1])
        means, gain = seen[0].mean(1), 1 / seen[0].std(1).mean()
        best = ((seen[0] - means[:, None]) * gain).amax(0).topk(OBJECTS_A_LEVEL + 1).values
        last.weight *= gain
        last.bias.copy_(-means * gain - best[-2:].mean() + torch.tensor(0.25).logit())


def differences(ours: Any, theirs: Any) -> dict[str, float]:
    """The largest of each kind. Scores lie close together, so objects are paired by place and not by rank."""
    if ours.task == "classify":
        scores = theirs.probs.data.numpy()
        missed = len(set(theirs.probs.top5) - {entry.index for entry in ours.classes})
        return {"objects": missed, "score": max(abs(entry.score - scores[entry.index]) for entry in ours.classes)}
    found = theirs.obb if ours.task == "obb" else theirs.boxes
    worst = {"objects": abs(len(ours.boxes) - len(found)) if len(found) else np.inf, "pixels": 0.0, "score": 0.0}
    for i in range(len(found)):
        alike = [box for box in ours.boxes if box.index == found.cls[i]]
        if not alike:
            worst["objects"] += 1
            continue
        gaps = [gap(box, theirs, i) for box in alike]
        box = alike[int(np.argmin(gaps))]
        errors = {"pixels": min(gaps), "score": abs(box.score - float(found.conf[i]))}
        if box.keypoints:
            apart = np.abs(np.array(box.keypoints) - theirs.keypoints.data[i].numpy())
            errors = {"pixels": max(min(gaps), apart[:, :2].max()), "score": max(errors["score"], apart[:, 2].max())}
        if box.mask:
            mine, other = box.mask.to_array(), theirs.masks.data[i].numpy() > 0
            errors["mask pixels off by over one"] = strays(mine, other)
        worst |= {name: max(worst.get(name, 0), error) for name, error in errors.items()}
    return worst


def gap(box: ncnnpy.Box, theirs: Any, i: int) -> float:
    if box.corners:
        pairs = np.abs(np.array(box.corners)[:, None] - theirs.obb.xyxyxyxy[i].numpy()).max(axis=2)
        return float(pairs.min(axis=1).max())
    return float(np.abs(np.array(box.xyxy) - theirs.boxes.xyxy[i].numpy()).max())


def strays(a: Array, b: Array) -> int:
    """How many pixels differ that are not at the edge of either mask."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad([a, b], [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2))
    at_edge = (around.any(axis=(3, 4)) != around.all(axis=(3, 4))).any(axis=0)
    return int(((a != b) & ~at_edge).sum())


def check(task: str, photo: Path, arguments: argparse.Namespace, folder: Path) -> bool:
    from ultralytics import YOLO

    exported = folder / f"{task}_ncnn_model"
    if not exported.exists():
        exported = export(task, photo, arguments.side, folder)
    theirs = YOLO(exported, task=task)(photo, imgsz=arguments.side, retina_masks=True)[0]
    ours = ncnnpy.Predictor(exported, device=arguments.device, precision="fp32", note=lambda _: None)(photo)
    ours.save(folder / f"{task}.png")
    worst = differences(ours, theirs)
    agrees = ours.task == task and all(error <= LIMITS[name] for name, error in worst.items())
    count = len(ours.boxes) if isinstance(ours, ncnnpy.Detections) else 5
    errors = ", ".join(f"{name} {error:.3g}" for name, error in worst.items())
    print(f"{task}: {'agrees' if agrees else 'DIFFERS'} on {count} objects; largest differences: {errors}", flush=True)
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--photo", type=Path, help="by default a wide strip of a sample picture")
    parser.add_argument("--side", type=int, default=320, help="the size to export at")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the exports and the drawn pictures")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        go_offline(folder)
        if not (photo := arguments.photo):
            with Image.open(SAMPLE) as image:
                image.resize((500, 280), box=(0, 20, 256, 164)).save(photo := folder / "photo.png")
        agreed = [check(task, photo, arguments, folder) for task in arguments.tasks]
    return int(not all(agreed))


if __name__ == "__main__":
    sys.exit(main())
