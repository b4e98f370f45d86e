"""Time one unedited program on the `ncnn` wheel with Vulkan, and then through `python -m ncnnpy.compat`."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
from harness import MODEL_HELP, Benchmark, Subject, random_feeds

import ncnnpy
from ncnnpy.arrays import Array
from ncnnpy.settings.settings import PARSERS

PROGRAM = """
import sys
import time

import ncnn
import numpy as np

param, weights, inputs, results, seconds, letterbox = sys.argv[1:]
feed = dict(np.load(inputs))
frames = list(feed.pop("(frames)", ()))
assert ncnn.get_gpu_count(), "there is no Vulkan device"

def from_frame(channels, h, w):
    frames.reverse()  # Two take turns, so that neither stays in the cache.
    height, width, _ = frames[0].shape
    scale = min(w / width, h / height)
    inner_w, inner_h = (round(width * scale), round(height * scale)) if letterbox == "True" else (w, h)
    kind = ncnn.Mat.PixelType.PIXEL_BGR2GRAY if channels == 1 else ncnn.Mat.PixelType.PIXEL_BGR2RGB
    mat = ncnn.Mat.from_pixels_resize(frames[0], kind, width, height, inner_w, inner_h)
    if letterbox == "True":
        mat = ncnn.copy_make_border(mat, 0, h - inner_h, 0, w - inner_w, ncnn.BorderType.BORDER_CONSTANT, 114.0)
    mat.substract_mean_normalize([123.7, 116.3, 103.5][:channels], [0.0171, 0.0175, 0.0174][:channels])
    return mat

# The wheel is at its fastest with pooled allocators, which must outlive the net.
device = ncnn.get_gpu_device(ncnn.get_default_gpu_index())
pools = ncnn.VkBlobAllocator(device), ncnn.VkStagingAllocator(device), ncnn.PoolAllocator()

with ncnn.Net() as net:
    net.opt.use_vulkan_compute = True
    net.opt.blob_vkallocator = net.opt.workspace_vkallocator = pools[0]
    net.opt.staging_vkallocator, net.opt.blob_allocator = pools[1:]
    assert net.load_param(param) == 0 and net.load_model(weights) == 0

    def infer():
        with net.create_extractor() as extractor:
            mats = {name: from_frame(*array.shape) if frames else ncnn.Mat(array) for name, array in feed.items()}
            for name, mat in mats.items():
                extractor.input(name, mat)
            answers = [extractor.extract(name) for name in net.output_names()]
        assert all(code == 0 for code, _ in answers)
        return [mat.numpy() for _, mat in answers]

    values = np.concatenate([array.ravel() for array in infer()])
    times, deadline = [], time.perf_counter() + 2 * float(seconds)
    while len(times) < 4 or time.perf_counter() < deadline:
        started = time.perf_counter()
        infer()
        times.append(time.perf_counter() - started)
    # The first half only raises the device's clocks.
    np.savez(results, values=values, ms=1e3 * np.median(times[len(times) // 2 :]))
"""


def run_program(launcher: list[str], subject: Subject, folder: Path, *settings: object) -> tuple[float, Array]:
    """The median time of a run in milliseconds, and all of its output values."""
    results = folder / "results.npz"
    results.unlink(missing_ok=True)
    arguments = [folder / "program.py", subject.param, subject.weights, folder / "inputs.npz", results, *settings]
    done = subprocess.run([sys.executable, *launcher, *map(str, arguments)], capture_output=True, text=True)
    if not results.exists():  # the exit status will not do: the wheel may crash as the interpreter ends
        raise ncnnpy.Error(f"the program failed {'through compat' if launcher else 'on the wheel'}:\n{done.stderr}")
    if launcher:
        click.echo(done.stderr, err=True, nl=False)
    with np.load(results) as saved:
        return float(saved["ms"]), saved["values"]


@click.command(cls=Benchmark, help=__doc__, epilog=MODEL_HELP)
@click.argument("model")
@click.option("--seconds", default=0.5, show_default=True, type=click.FloatRange(0), help="The span of each timing.")
@click.option("--frame", metavar="WxH", help="Start from a frame of this size: resize, normalise and extract.")
@click.option("--letterbox", is_flag=True, help="Keep the frame's shape, and add a border.")
def main(model: str, seconds: float, frame: str | None, letterbox: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        subject = Subject.parse(model).with_bin(folder)
        feed = random_feeds(subject.shapes(subject.load("cpu", "fp32")), 1)[0]
        if frame:
            width, height = PARSERS["size"](frame)
            feed["(frames)"] = np.random.default_rng(0).integers(0, 256, (2, height, width, 3), np.uint8)
        np.savez(folder / "inputs.npz", **feed)
        (folder / "program.py").write_text(PROGRAM)
        wheel_ms, expected = run_program([], subject, folder, seconds, letterbox)
        compat_ms, got = run_program(["-m", "ncnnpy.compat"], subject, folder, seconds, letterbox)
    difference = np.linalg.norm(got - expected) / np.linalg.norm(expected)
    click.echo(
        f"{subject.name}: wheel {wheel_ms:.3f} ms, compat {compat_ms:.3f} ms, {wheel_ms / compat_ms:.2f}x; "
        f"the outputs differ by {difference:.1e} of their norm"
    )


if __name__ == "__main__":
    main()
