"""Time ncnnpy beside the `ncnn` wheel: the same files on the same device, from host arrays to host arrays.

A time is the median latency at batch 1. The wheel gets the best of its settings (Winograd on or off; on Vulkan, 1, 4
or all host threads) and pooled allocators. The difference is the relative L2 distance between their results.
"""

from __future__ import annotations

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import click
import harness
import numpy as np
from harness import Feed, Subject

import ncnnpy
from ncnnpy.arrays import Array
from ncnnpy.commands.common import options


@dataclass(frozen=True)
class Job:
    subject: Subject
    feeds: list[Feed]
    outputs: list[str]
    device: str
    precision: str
    seconds: float
    winograd: bool = True


class Timed(NamedTuple):
    ms: float
    results: list[Array]


def time_ncnnpy(job: Job) -> Timed:
    net = job.subject.load(job.device, job.precision)
    ms = harness.median_ms(lambda feed: net.run(feed, job.outputs), job.feeds, job.seconds)
    return Timed(ms, list(net.run(job.feeds[0], job.outputs).values()))


def time_wheel(job: Job) -> Timed:
    import ncnn  # Only the process that times the wheel loads it.

    # It lists the devices, and after a change of the threads each layer that it runs on the CPU warns in every run.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    net = ncnn.Net()
    opt = net.opt
    opt.use_fp16_packed = opt.use_fp16_storage = job.precision != "fp32"
    opt.use_fp16_arithmetic = job.precision == "fp16"
    opt.use_bf16_storage = False
    opt.use_winograd_convolution = job.winograd
    opt.use_vulkan_compute = job.device != "cpu"
    pools = [ncnn.PoolAllocator(), ncnn.PoolAllocator()]
    opt.blob_allocator, opt.workspace_allocator = pools
    if opt.use_vulkan_compute:
        index = int(job.device.removeprefix("vulkan:"))
        if index >= ncnn.get_gpu_count():
            raise ncnnpy.DeviceError(f"the wheel does not find {job.device}")
        net.set_vulkan_device(index)
        pools += [ncnn.VkBlobAllocator(ncnn.get_gpu_device(index)), ncnn.VkStagingAllocator(ncnn.get_gpu_device(index))]
        opt.blob_vkallocator = opt.workspace_vkallocator = pools[2]
        opt.staging_vkallocator = pools[3]
    if net.load_param(str(job.subject.param)) or net.load_model(str(job.subject.weights)):
        raise ncnnpy.ModelError("the wheel cannot load it")

    def run(mats: dict[str, Any]) -> list[Array]:
        with net.create_extractor() as extractor:
            for name, mat in mats.items():
                extractor.input(name, mat)
            extracted = [extractor.extract(name) for name in job.outputs]
        if any(status for status, _ in extracted):
            raise ncnnpy.ModelError("the wheel cannot run it")
        return [np.asarray(mat) if not mat.empty() else np.zeros(0) for _, mat in extracted]

    # A clone has the channel alignment that the wheel's upload assumes. Making it is not timed.
    inputs = [{name: ncnn.Mat(array).clone() for name, array in feed.items()} for feed in job.feeds]
    times = []
    for threads in {1, min(4, opt.num_threads), opt.num_threads} if opt.use_vulkan_compute else {opt.num_threads}:
        opt.num_threads = threads
        times.append(harness.median_ms(run, inputs, job.seconds))
    results = [array.copy() for array in run(inputs[0])]
    net.clear()  # before its allocators go
    return Timed(min(times), results)


def apart(engine: Callable[[Job], Timed], job: Job) -> Timed:
    """Run in a fresh process, where no other engine's threads spin and a crash costs only this row."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(engine, job).result()
        except BrokenProcessPool as error:
            raise ncnnpy.Error(f"the process of {engine.__name__} crashed") from error


def difference(ours: list[Array], theirs: list[Array]) -> float | None:
    """The worst of the outputs. None if their sizes differ, as two lists of detected boxes may."""
    if [x.size for x in ours] != [x.size for x in theirs]:
        return None
    pairs = zip(ours, theirs, strict=True)
    return float(np.max([np.linalg.norm(a.ravel() - b.ravel()) / (np.linalg.norm(b) or 1) for a, b in pairs]))


@click.command(cls=harness.Benchmark, help=__doc__, epilog=harness.MODEL_HELP)
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@click.option("--device", default="vulkan", show_default=True, metavar="cpu|vulkan|vulkan:N", help="Where both run.")
@options.precision
@click.option("--rounds", default=1, type=click.IntRange(1), help="Alternate this often, and keep each engine's best.")
@harness.seconds_option
@harness.json_option
def main(models: list[str], device: str, precision: str, rounds: int, seconds: float, json_path: Path | None) -> None:
    def measure(subject: Subject) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            subject = subject.with_bin(Path(folder))
            net = subject.load(device, precision)
            feeds = harness.random_feeds(subject.shapes(net))
            job = Job(subject, feeds, net.outputs, net.device.id, net.precision, seconds)
            our_tries, their_tries = [], []
            for _ in range(rounds):
                our_tries.append(apart(time_ncnnpy, job))
                their_tries += [apart(time_wheel, replace(job, winograd=winograd)) for winograd in (True, False)]
        ours, theirs = (min(tries, key=lambda timed: timed.ms) for tries in (our_tries, their_tries))
        ratio, gap = theirs.ms / ours.ms, difference(ours.results, theirs.results)
        shown = "-" if gap is None else f"{gap:.1e}"
        print(f"{subject.name:26}{theirs.ms:10.3f}{ours.ms:11.3f}{ratio:7.2f}{shown:>12}  {options.where(net)}")
        setup = {"device": net.device.name, "precision": net.precision}
        return {"ncnn": {"ms": theirs.ms}, "ncnnpy": {"ms": ours.ms}, "ratio": ratio, "difference": gap, **setup}

    subjects = [Subject.parse(model) for model in models]
    print(f"{'':26}{'ncnn ms':>10}{'ncnnpy ms':>11}{'ratio':>7}{'difference':>12}")
    print(harness.summary(harness.measure_each(subjects, measure, json_path), len(subjects)))


if __name__ == "__main__":
    main()
