"""Measure a Predictor from a picture to its answer: the time beyond the model's, photos of many sizes, and threads.

    python benchmarks/whole_job.py PHOTO MODEL ...

Each MODEL needs its settings in a card, or in the metadata of its export.
"""

from __future__ import annotations

import io
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click
import harness
import numpy as np
from PIL import Image

import ncnnpy
from ncnnpy.diagnostics.profile import first_segment
from ncnnpy.net import engine_of

FRAME = (1920, 1080)
PHOTOS = 200
THREADS = 8


def jpeg(image: Image.Image, size: tuple[int, int]) -> bytes:
    file = io.BytesIO()
    image.resize(size).save(file, "JPEG", quality=90)
    return file.getvalue()


def rate(predict: ncnnpy.Predictor, sources: Sequence[Any], threads: int) -> tuple[float, list[Any]]:
    """Pictures a second, and the answers. Each thread has a share of its own, as a service's threads have."""

    def work(start: int) -> list[Any]:
        return [predict(source).to_json() for source in sources[start::threads]]

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads)))
        started = time.perf_counter()
        shares = list(pool.map(work, range(threads)))
        seconds = time.perf_counter() - started
    return len(sources) / seconds, [shares[i % threads][i // threads] for i in range(len(sources))]


def measure(model: str, image: Image.Image, device: str, seconds: float) -> str:
    frames = [np.array(image.resize(FRAME)) for _ in range(2)]
    mixed = [jpeg(image, (1180 + i, 760 + i * 7 % PHOTOS)) for i in range(PHOTOS)]
    equal = [jpeg(image, (1280, 860))] * PHOTOS
    with ncnnpy.Predictor(model, device=device, note=lambda _: None) as predict:
        rates = {}
        for name, sources in (("equal JPEGs", equal), ("mixed JPEGs", mixed), ("frames", frames * PHOTOS * 2)):
            (alone, answers), (together, others) = rate(predict, sources, 1), rate(predict, sources, THREADS)
            rates[name] = f"{alone:.0f}/s, {together / alone:.2f}x with {THREADS} threads"
            if answers != others:
                raise ncnnpy.Error(f"{model}: threads give other answers for {name}")
        engine = engine_of(predict.net)
        plans, (height, width, channels) = len(engine.planner.segments), first_segment(engine).request.forms[0].shape
        # Noise can overflow fp16 where a photo does not, and the model would then go on in fp32.
        levels = np.asarray(image.resize((width, height))).transpose(2, 0, 1)[:channels]
        feeds = [{predict.net.inputs[0]: np.ascontiguousarray(levels, np.float32) / 255} for _ in range(2)]
        own = harness.median_ms(predict.net.run, feeds, seconds)
        whole = harness.median_ms(lambda frame: predict(frame).to_json(), frames, seconds)
    lines = [
        f"{Path(model).stem}: {len(answers[0].get('boxes', ()))} boxes, {plans} plan(s)",
        f"model {own:.2f} ms, from a frame {whole:.2f} ms, beyond the model {whole - own:.2f} ms",
        *(f"{name}: {text}" for name, text in rates.items()),
    ]
    return "\n  ".join(lines)


@click.command(cls=harness.Benchmark, help=__doc__)
@click.argument("photo", type=click.Path(exists=True, dir_okay=False))
@click.argument("models", nargs=-1, required=True)
@click.option("--device", default="vulkan", show_default=True)
@harness.seconds_option
def main(photo: str, models: Sequence[str], device: str, seconds: float) -> None:
    with Image.open(photo) as image:
        for model in models:
            click.echo(measure(model, image.convert("RGB"), device, seconds))


if __name__ == "__main__":
    main()
