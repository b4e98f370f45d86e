"""A long-lived program in brief: many runs from many threads, then many cycles of load and close.

    python benchmarks/soak.py [--runs 10000] [--sizes 50] [--threads 8] [--cycles 200]

It fails unless every result has the same bits as a single thread's, and host and device memory stay flat.
"""

from __future__ import annotations

import argparse
import gc
import resource
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

import ncnnpy
from ncnnpy.arrays import Array
from ncnnpy.vk.memory import Buffer

PARAM = b"""7767517
4 4
Input                data   0 1 data
Convolution          first  1 1 data a 0=8 1=3 4=1 5=1 6=216 9=1
ConvolutionDepthWise second 1 1 a b    0=8 1=3 4=1 5=1 6=72 7=8 9=1
Convolution          third  1 1 b out  0=4 1=1 5=1 6=32
"""
LAPS = 4
"""Each has every size, so memory should be no higher after the last than after the first."""
HOST_SLACK = 32 << 20
"""For what allocators keep. A leak of 5 kB a run, or of 220 kB a cycle, is over it."""


class Usage(NamedTuple):
    host: int
    """The most that the process has held so far."""
    device: int
    """In the buffers that are alive."""

    @classmethod
    def now(cls) -> Usage:
        gc.collect()
        device = sum(x.size for x in gc.get_objects() if type(x) is Buffer)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return cls(peak if sys.platform == "darwin" else peak << 10, device)

    def __str__(self) -> str:
        return f"host {self.host / 2**20:.1f} MiB, device {self.device:,} bytes"


class Soak:
    def __init__(self, device: str, precision: str, sizes: int) -> None:
        self.load = lambda: ncnnpy.load(PARAM, ncnnpy.SeededWeights(), device, precision)
        random = np.random.default_rng(0)
        self.feeds = [{"data": random.random((3, 16 + i // 8, 16 + i % 8), np.float32)} for i in range(sizes)]
        with self.load() as net:
            print(net)
            self.expected: list[Array] = [net.run(feed)["out"].copy() for feed in self.feeds]
        self.problems: list[str] = []

    def threaded(self, runs: int, threads: int) -> None:
        """A run takes any of eight sizes in a window that moves on, so plans are made and dropped as others run."""
        count, lap = len(self.feeds), runs // LAPS
        order = (np.arange(lap) * count // lap + np.random.default_rng(0).integers(8, size=lap)) % count
        usages = []
        with self.load() as net, ThreadPoolExecutor(threads) as pool:
            for _ in range(LAPS):
                self._count_wrong(list(pool.map(lambda size: self._is_right(net, size), order)))
                usages.append(Usage.now())
        # How many threads have met in a plan, each with tensors of its own, differs a little from lap to lap.
        self._check_flat(f"{lap * LAPS:,} runs", usages, usages[0].device)

    def cycles(self, cycles: int) -> None:
        """The closed models are kept, so that it is `close` that frees their memory and not the garbage collector."""
        closed, usages = [], []
        for _ in range(LAPS):
            for cycle in range(cycles // LAPS):
                with self.load() as net:
                    self._count_wrong([self._is_right(net, cycle % len(self.feeds))])
                closed.append(net)
            usages.append(Usage.now())
        self._check_flat(f"{len(closed):,} cycles", usages, 0)

    def _is_right(self, net: ncnnpy.Net, size: int) -> bool:
        return np.array_equal(net.run(self.feeds[size])["out"], self.expected[size])

    def _count_wrong(self, right: Sequence[bool]) -> None:
        if not all(right):
            self.problems.append(f"{right.count(False)} results differ from a single thread's")

    def _check_flat(self, what: str, usages: Sequence[Usage], device_slack: int) -> None:
        print(f"{what}:", *usages, sep="\n  ")
        if usages[-1].host > usages[0].host + HOST_SLACK or usages[-1].device > usages[0].device + device_slack:
            self.problems.append(f"memory grew during {what}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="vulkan")
    parser.add_argument("--precision", default="auto")
    for name, default in {"runs": 10_000, "sizes": 50, "threads": 8, "cycles": 200}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    flags = parser.parse_args()

    started = time.perf_counter()
    soak = Soak(flags.device, flags.precision, flags.sizes)
    soak.threaded(flags.runs, flags.threads)
    soak.cycles(flags.cycles)
    if left := Usage.now().device:
        soak.problems.append(f"{left:,} bytes are left on the device after every model was closed")
    print(f"{time.perf_counter() - started:.1f} s")
    if soak.problems:
        sys.exit("\n".join(soak.problems))
    print("Every result equals a single thread's, and memory is flat.")


if __name__ == "__main__":
    main()
