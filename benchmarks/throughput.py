"""Pictures a second from uint8 host arrays to float32 host arrays: one by one, through `map`, and in batches."""

from __future__ import annotations

from collections import deque
from pathlib import Path
from typing import Any

import click
import harness
import numpy as np
from harness import Subject

from ncnnpy.commands.common import options

_BATCHES_A_STREAM = 4


@click.command(cls=harness.Benchmark, help=__doc__, epilog=harness.MODEL_HELP)
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@click.option("--batch", default=32, show_default=True, type=click.IntRange(1), help="The pictures in one batch.")
@options.device
@options.precision
@harness.seconds_option
@harness.json_option
def main(models: list[str], batch: int, device: str, precision: str, seconds: float, json_path: Path | None) -> None:
    def measure(subject: Subject) -> dict[str, Any]:
        net, random = subject.load(device, precision), np.random.default_rng(0)
        shapes = subject.shapes(net)
        stream = [
            {name: random.integers(0, 256, shape, np.uint8) for name, shape in shapes.items()}
            for _ in range(_BATCHES_A_STREAM * batch)
        ]
        batches = [stream[start : start + batch] for start in range(0, len(stream), batch)]
        rates = {
            "run": 1e3 / harness.median_ms(net.run, stream, seconds),
            "map": 1e3 * len(stream) / harness.median_ms(lambda feeds: deque(net.map(feeds), 0), [stream], seconds),
            "run_batch": 1e3 * batch / harness.median_ms(net.run_batch, batches, seconds),
        }
        print(f"{subject.name:26}" + "".join(f"{rate:11,.0f}" for rate in rates.values()) + f"  {options.where(net)}")
        return {**rates, "batch": batch, "device": net.device.name, "precision": net.precision}

    subjects = [Subject.parse(model) for model in models]
    print(f"{'pictures a second':26}{'run':>11}{'map':>11}{'run_batch':>11}")
    harness.measure_each(subjects, measure, json_path)


if __name__ == "__main__":
    main()
