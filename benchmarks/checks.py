"""What the host's checks cost: usual runs take turns with runs that lack recovery and the checks for a lost device.

Both use the same plan and memory. The shaders' overflow check is in both.
"""

from __future__ import annotations

from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import click
import harness
import numpy as np
from harness import Subject

from ncnnpy.arrays import Array
from ncnnpy.commands.common import options
from ncnnpy.gpu.run.landing import Landing
from ncnnpy.net import engine_of
from ncnnpy.vk.commands import Commands

_ROUNDS = 5


def run_unchecked(landing: Landing, commands: Commands, lend: bool) -> list[Array]:
    return commands.run(landing.lend if lend else None) or []


@click.command(cls=harness.Benchmark, help=__doc__, epilog=harness.MODEL_HELP)
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@options.precision
@harness.seconds_option
@harness.json_option
def main(models: list[str], precision: str, seconds: float, json_path: Path | None) -> None:
    def measure(subject: Subject) -> dict[str, Any]:
        net = subject.load("vulkan", precision)
        feeds = harness.random_feeds(subject.shapes(net))
        segment = engine_of(net).segment(feeds[0])
        program = segment.program

        def checked() -> float:
            return harness.median_ms(net.run, feeds, seconds / _ROUNDS)

        def bare() -> float:
            with (
                patch.object(engine_of(net).planner, "attempt", lambda request, action: action(segment)),
                patch.object(program, "_device", SimpleNamespace(check=int)),
                patch.object(Landing, "run", run_unchecked),
            ):
                return checked()

        with_checks, without = np.median([(checked(), bare()) for _ in range(_ROUNDS)], axis=0).tolist()
        submits = 1 + sum(program.linked.starts_submit)
        print(f"{subject.name:26}{with_checks:10.4f}{without:10.4f}{with_checks / without - 1:+9.1%}{submits:9}")
        return {"checked_ms": with_checks, "bare_ms": without, "ratio": with_checks / without, "submits": submits}

    print(f"{'ms':26}{'checked':>10}{'bare':>10}{'cost':>9}{'submits':>9}")
    results = harness.measure_each([Subject.parse(model) for model in models], measure, json_path)
    print(f"geometric mean {np.exp(np.mean(np.log([row['ratio'] for row in results.values()]))) - 1:+.1%}")


if __name__ == "__main__":
    main()
