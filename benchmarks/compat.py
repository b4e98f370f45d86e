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

PROGRAM = """
import sys
import time

import ncnn
import numpy as np

param, weights, inputs, results, seconds = sys.argv[1:]
feed = dict(np.load(inputs))
assert ncnn.get_gpu_count(), "there is no Vulkan device"

with ncnn.Net() as net:
    net.opt.use_vulkan_compute = True
    assert net.load_param(param) == 0 and net.load_model(weights) == 0

    def infer():
        with net.create_extractor() as extractor:
            for name, array in feed.items():
                extractor.input(name, ncnn.Mat(array))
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


def run_program(launcher: list[str], subject: Subject, folder: Path, seconds: float) -> tuple[float, Array]:
    """The median time of a run in milliseconds, and all of its output values."""
    results = folder / "results.npz"
    results.unlink(missing_ok=True)
    arguments = [folder / "program.py", subject.param, subject.weights, folder / "inputs.npz", results, seconds]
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
def main(model: str, seconds: float) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        subject = Subject.parse(model).with_bin(folder)
        np.savez(folder / "inputs.npz", **random_feeds(subject.shapes(subject.load("cpu", "fp32")), 1)[0])
        (folder / "program.py").write_text(PROGRAM)
        wheel_ms, expected = run_program([], subject, folder, seconds)
        compat_ms, got = run_program(["-m", "ncnnpy.compat"], subject, folder, seconds)
    difference = np.linalg.norm(got - expected) / np.linalg.norm(expected)
    click.echo(
        f"{subject.name}: wheel {wheel_ms:.3f} ms, compat {compat_ms:.3f} ms, {wheel_ms / compat_ms:.2f}x; "
        f"the outputs differ by {difference:.1e} of their norm"
    )


if __name__ == "__main__":
    main()
