"""Measure upscaling from an 8-bit array to an 8-bit array, with a model that takes and gives RGB from 0 to 1.

    python benchmarks/upscale.py MODEL.param

It times a frame beside the `ncnn` wheel on Vulkan, and takes a large photo through a cap on device memory. Each
measurement has a process of its own, so that none inherits another's memory or device.
"""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import ncnnpy
from ncnnpy.arrays import Array
from ncnnpy.net import engine_of
from ncnnpy.settings.settings import Size, parse_bytes, parse_size

SECONDS = 1.5
MIN_RUNS = 3


def photo(size: Size) -> Array:
    """Smooth blotches of colour."""
    coarse = np.random.default_rng(0).integers(0, 256, (size.height // 16 + 1, size.width // 16 + 1, 3), np.uint8)
    return np.array(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))


def median_seconds(job: Callable[[], Array]) -> tuple[float, Array]:
    """The time of a job after a first run, and a sample of its picture."""
    sample = job()[::4, ::4].copy()
    times: list[float] = []
    while len(times) < MIN_RUNS or sum(times) < SECONDS:
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return statistics.median(times), sample


def predictor(arguments: argparse.Namespace, **more: Any) -> ncnnpy.Predictor:
    return ncnnpy.Predictor(arguments.model, device=arguments.device, task="image", range=(0, 1), note=len, **more)


def frame_by_ncnnpy(arguments: argparse.Namespace) -> tuple[float, Array]:
    predict, pixels = predictor(arguments), photo(arguments.frame)
    print(predict.net, flush=True)
    return median_seconds(lambda: predict(pixels).array)


def frame_by_the_wheel(arguments: argparse.Namespace) -> tuple[float, Array]:
    import ncnn

    pixels, net = photo(arguments.frame), ncnn.Net()
    net.opt.use_vulkan_compute = arguments.device != "cpu"
    if net.opt.use_vulkan_compute and not ncnn.get_gpu_count():
        raise SystemExit("the wheel finds no Vulkan device")
    net.load_param(str(arguments.model))
    net.load_model(str(arguments.model.with_suffix(".bin")))

    def job() -> Array:
        x = ncnn.Mat.from_pixels(pixels, ncnn.Mat.PixelType.PIXEL_RGB, *arguments.frame)
        x.substract_mean_normalize([], [1 / 255] * 3)
        with net.create_extractor() as extractor:
            extractor.input(net.input_names()[0], x)
            _, y = extractor.extract(net.output_names()[0])
        y.substract_mean_normalize([-0.5 / 255] * 3, [255.0] * 3)
        # The wheel has no way from a Mat to pixels, so NumPy takes the last step: in place, then plane by plane.
        planes = np.asarray(y)
        np.clip(planes, 0, 255, out=planes)
        result = np.empty((*planes.shape[1:], 3), np.uint8)
        for channel, plane in enumerate(planes):
            result[:, :, channel] = plane
        return result

    measured = median_seconds(job)
    net.clear()
    return measured


def large_photo(arguments: argparse.Namespace) -> str:
    tiles, plans = [1], [0]

    def watch(done: int, total: int) -> None:
        tiles[0] = total
        plans.append(sum(x.program.device_bytes for x in engine_of(predict.net).planner.segments.values()))

    predict, pixels = predictor(arguments, memory=arguments.memory, progress=watch), photo(arguments.large)
    started = time.perf_counter()
    result = predict(pixels).array
    seconds = time.perf_counter() - started
    watch(0, tiles[0])
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (
        f"{arguments.large} to {result.shape[1]}x{result.shape[0]}: {seconds:.2f} s in {tiles[0]} tiles, "
        f"device memory {max(plans) / 2**20:.0f} MiB of {arguments.memory / 2**20:.0f}, "
        f"peak host memory {host / 1e6:.0f} MB (three outputs and 300 MB are {3 * result.nbytes / 1e6 + 300:.0f})"
    )


def alone(measure: Callable[[argparse.Namespace], Any], arguments: argparse.Namespace) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--device", default="vulkan")
    parser.add_argument("--frame", type=parse_size, default="1920x1080")
    parser.add_argument("--large", type=parse_size, default="6000x4000")
    parser.add_argument("--memory", type=parse_bytes, default="256M")
    arguments = parser.parse_args()

    print(alone(large_photo, arguments), flush=True)
    (ours, mine), (theirs, other) = alone(frame_by_ncnnpy, arguments), alone(frame_by_the_wheel, arguments)
    print(f"{arguments.frame}: ncnnpy {ours * 1000:.1f} ms, the wheel {theirs * 1000:.1f} ms: {theirs / ours:.2f}x")
    if mine.shape == other.shape:
        print(f"the pictures differ by {np.abs(mine.astype(int) - other).mean():.2f} levels on average")


if __name__ == "__main__":
    main()
