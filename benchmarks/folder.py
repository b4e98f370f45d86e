"""Measure a folder of JPEG frames through an upscaler to JPEG, with a model that takes and gives RGB from 0 to 1.

    python benchmarks/folder.py MODEL.param

It times `ncnnpy run` beside a script on the `ncnn` wheel with as many threads, each from loading the model to the last
file, and each in a process of its own after a few frames to warm up. Then it times our stages one at a time, and what
Dask takes to schedule a task.
"""

from __future__ import annotations

import argparse
import importlib.util
import logging
import multiprocessing
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import ncnnpy
from ncnnpy import cli
from ncnnpy.jobs.local import USUAL_THREADS
from ncnnpy.jobs.work import ahead
from ncnnpy.pictures.formats import FORMATS
from ncnnpy.pictures.reading import read_picture
from ncnnpy.settings.settings import Size, parse_size
from ncnnpy.tasks.model_runner import IN_FLIGHT

WARM_UP_FRAMES = 4
TASKS = 500


def make_frames(folder: Path, count: int, size: Size) -> None:
    """A pan across a scene with detail at every scale, the finer the fainter, as in a photo."""
    random, whole = np.random.default_rng(0), (size.width + 2 * count, size.height + count)
    scene = np.full((*whole[::-1], 3), 128, np.float32)
    for step in (256, 64, 16, 4, 2):
        shape = (whole[1] // step + 2, whole[0] // step + 2)
        coarse = random.integers(0, 256, (*shape, 3) if step > 16 else shape, np.uint8)
        layer = np.atleast_3d(Image.fromarray(coarse).resize(whole, Image.Resampling.BICUBIC))
        scene += (layer - np.float32(128)) * (step / 256) ** 0.5 * 0.7
    image = Image.fromarray(scene.clip(0, 255).astype(np.uint8))

    def save(i: int) -> None:
        image.crop((2 * i, i, 2 * i + size.width, i + size.height)).save(folder / f"{i:05}.jpg", quality=90)

    folder.mkdir()
    with ThreadPoolExecutor() as pool:
        list(pool.map(save, range(count)))


def by_ncnnpy(arguments: argparse.Namespace, frames: Path, output: Path) -> None:
    flags = ["--task", "image", "--range", "0,1", "--format", "jpg", "--device", arguments.device]
    command = ["run", arguments.model, frames, "-o", output, "--threads", arguments.threads, *flags]
    if cli.main(list(map(str, command)), standalone_mode=False):
        raise RuntimeError("the job failed")


def by_the_wheel(arguments: argparse.Namespace, frames: Path, output: Path) -> None:
    """Threads decode, convert and encode, and as many runs as ours are on the GPU at once."""
    import ncnn

    net, device = ncnn.Net(), threading.Semaphore(IN_FLIGHT)
    net.opt.use_vulkan_compute = arguments.device != "cpu"
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = True
    if net.opt.use_vulkan_compute and not ncnn.get_gpu_count():
        raise RuntimeError("the wheel finds no Vulkan device")
    net.load_param(str(arguments.model))
    net.load_model(str(arguments.model.with_suffix(".bin")))

    def upscale(file: Path) -> None:
        with Image.open(file) as image:
            pixels = np.array(image)
            x = ncnn.Mat.from_pixels(pixels, ncnn.Mat.PixelType.PIXEL_RGB, *image.size)
        x.substract_mean_normalize([], [1 / 255] * 3)
        with device, net.create_extractor() as extractor:
            extractor.input(net.input_names()[0], x)
            _, y = extractor.extract(net.output_names()[0])
        # The wheel has no way from a Mat to pixels. NumPy and Pillow take that step in place and outside the GIL.
        planes = np.asarray(y)
        planes *= 255
        planes += 0.5
        np.clip(planes, 0, 255, out=planes)
        result = Image.merge("RGB", [Image.fromarray(plane.astype(np.uint8)) for plane in planes])
        result.save(output / file.name, **FORMATS[".jpg"].options)

    output.mkdir()
    with ThreadPoolExecutor(arguments.threads) as pool:
        list(pool.map(upscale, sorted(frames.iterdir())))
    net.clear()


def timed(job: Callable[..., None], arguments: argparse.Namespace, root: Path) -> tuple[float, float]:
    """The seconds of the whole job, and of one frame between the first file and the last."""
    job(arguments, root / "few", root / f"{job.__name__}_few")
    started = time.perf_counter()
    job(arguments, root / "frames", root / job.__name__)
    seconds = time.perf_counter() - started
    written = [file.stat().st_mtime for file in (root / job.__name__).glob("*.jpg")]
    return seconds, max(max(written) - min(written), 1e-9) / max(len(written) - 1, 1)


def stages(arguments: argparse.Namespace, root: Path) -> str:
    started = time.perf_counter()
    predict = ncnnpy.Predictor(arguments.model, device=arguments.device, task="image", range=(0, 1), note=len)
    predict(root / "frames" / "00000.jpg")
    start, rows = time.perf_counter() - started, []
    for file in sorted((root / "frames").iterdir())[:15]:
        marks = [time.perf_counter()]
        picture = read_picture(file)
        marks.append(time.perf_counter())
        result = predict(picture.colour)
        marks.append(time.perf_counter())
        result.save(root / "stage.jpg")
        rows.append(np.diff([*marks, time.perf_counter()]) * 1000)
    decode, model, encode = map(statistics.median, zip(*rows, strict=True))
    return (
        f"{predict.net}\nopening the device, loading and a first frame: {start:.2f} s\n"
        f"a frame on one thread: decode {decode:.1f} ms, model {model:.1f} ms, encode and write {encode:.1f} ms"
    )


def seconds_to_schedule() -> float:
    """Tasks that do nothing, sent and gathered one by one as a job's are."""
    import distributed

    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=4, scheduler_kwargs=quiet, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.gather(client.map(abs, range(-16, 0)))
        started = time.perf_counter()
        for future in ahead((client.submit(abs, i) for i in range(TASKS)), TASKS // 2):
            future.result(timeout=60)
        return (time.perf_counter() - started) / TASKS


def alone(measure: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--device", default="vulkan")
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--size", type=parse_size, default="1280x720")
    parser.add_argument("--threads", type=int, default=USUAL_THREADS)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        make_frames(root / "frames", arguments.frames, arguments.size)
        make_frames(root / "few", WARM_UP_FRAMES, arguments.size)
        ours, our_frame = alone(timed, by_ncnnpy, arguments, root)
        print(f"{arguments.frames} frames of {arguments.size}, {arguments.threads} threads")
        print(f"ncnnpy: {ours:.2f} s, {our_frame * 1000:.1f} ms a frame once under way", flush=True)
        print(alone(stages, arguments, root), flush=True)
        theirs, their_frame = alone(timed, by_the_wheel, arguments, root)
        print(f"the wheel: {theirs:.2f} s, {their_frame * 1000:.1f} ms a frame once under way")
        print(f"ratio: {theirs / ours:.2f}x in all, {their_frame / our_frame:.2f}x once under way")
        mine, other = (read_picture(root / job / "00000.jpg").colour for job in ("by_ncnnpy", "by_the_wheel"))
        print(f"the pictures differ by {np.abs(mine.astype(int) - other).mean():.2f} levels on average", flush=True)

    if importlib.util.find_spec("distributed"):
        task = seconds_to_schedule()
        print(f"Dask: {task * 1000:.2f} ms a task, which keeps {our_frame / task:.1f} such workers busy")


if __name__ == "__main__":
    main()
