"""The peak memory of `ncnnpy run` on a short video and on a long one. It needs the `video` extra.

    python benchmarks/long_video.py [--frames 10000] [--device auto]

It fails unless each job's peak is flat. Only the files' indexes grow, by some bytes for each frame.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from PIL import Image

MODELS = Path(__file__).parents[1] / "models"
JOBS = [("shapes", 256, ".jsonl"), ("shapes", 256, ".mp4"), ("upscaler", 64, ".mkv")]
"""A model, the side of its frames, and the output."""
SLACK = 16 << 20
"""For what allocators keep. A leak of 2 kB a frame is over it."""


def write_clip(path: Path, side: int, count: int) -> None:
    """A scene that pans."""
    scene = np.asarray(Image.open(MODELS / "shapes/input.png").convert("RGB").resize((side, side)))
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 30, {"preset": "ultrafast"}, width=side, height=side)
        for index in range(count):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(scene, index, 1))))
        file.mux(stream.encode())


def peak_bytes(*arguments: str | Path) -> int:
    command = [sys.executable, "-m", "ncnnpy", "run", "--overwrite", *arguments]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"this failed: {' '.join(map(str, command))}")
    return usage.ru_maxrss if sys.platform == "darwin" else usage.ru_maxrss << 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frames", type=int, default=10_000)
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    counts, is_flat = (args.frames // 10, args.frames), True
    print(f"{'peak MiB':24}{counts[0]:>8}{counts[1]:>8}{'frames a second':>17}")
    with tempfile.TemporaryDirectory() as scratch:
        for model, side, suffix in JOBS:
            peaks = []
            for count in counts:
                clip, output = Path(scratch, f"{side}-{count}.mp4"), Path(scratch, f"out-{count}{suffix}")
                if not clip.exists():
                    write_clip(clip, side, count)
                started = time.perf_counter()
                peaks.append(peak_bytes(MODELS / model, clip, "-o", output, "--device", args.device))
            rate = counts[1] / (time.perf_counter() - started)
            print(f"{f'{model} to {suffix}':24}{peaks[0] / 2**20:8.0f}{peaks[1] / 2**20:8.0f}{rate:17.0f}", flush=True)
            is_flat &= peaks[1] - peaks[0] < SLACK
    sys.exit(0 if is_flat else "the memory grew")


if __name__ == "__main__":
    main()
