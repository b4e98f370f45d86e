"""Time every tile on this GPU, fit the cost model to the times, and print a row for ncnnpy/vk/profiles.py.

python -m tools.fit_profile [--device vulkan:N] [--precision fp32] [--every N] [--save times.json]
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ncnnpy.errors import Error
from ncnnpy.gpu.backend import GpuBackend
from ncnnpy.runtime.backends import PRECISIONS, open_backend
from tools.costs.fitting import fit, slowdown
from tools.costs.sweep import CONVOLUTIONS, Timing, WrongTileError, sweep


def report(options: argparse.Namespace) -> None:
    backend, device = open_backend(options.device, options.precision)
    if not isinstance(backend, GpuBackend):
        sys.exit("A profile is for a Vulkan device.")
    print(f"{device.name}, {device.driver}, {backend.precision}")
    timings: list[Timing] = []
    for shape in CONVOLUTIONS[:: options.every]:
        if found := list(sweep(backend, shape)):
            problem, best, nanoseconds = min(found, key=lambda x: x.nanoseconds)
            print(f"  {problem}: of {len(found)} tiles, {best.family} {best}, {nanoseconds / 1e3:.1f} us", flush=True)
        timings += found
    if options.save:
        options.save.write_text(json.dumps({"device": device.name, "driver": device.driver, "timings": timings}))
    target = backend.target
    fitted = fit(timings, target)
    before, after = (
        slowdown(timings, x) for x in (target, replace(target, limits=replace(target.limits, fitted=fitted)))
    )
    print(f"The chosen tile takes {before:.2f}x the time of the fastest today, and {after:.2f}x with this:")
    print("families=(", *(f"    {row}," for row in fitted), ")", sep="\n")


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="vulkan")
    parser.add_argument("--precision", default="auto", choices=("auto", *PRECISIONS))
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth shape, for a quick look")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the times as JSON")
    try:
        report(parser.parse_args(arguments))
    except (Error, WrongTileError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1:])
