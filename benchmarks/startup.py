"""Time the command for one photo in two source trees, taking turns.

    python benchmarks/startup.py OLD_TREE NEW_TREE [--timeline] [--no-bytecode] [-- MODEL PICTURE FLAG ...]

Each tree's first launch fills the caches, and is not counted. `--timeline` also shows when each stage of one launch
starts and ends. `--no-bytecode` compiles ncnnpy's source at every launch, as in a checkout that cannot be written to.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
SHAPES = HERE.parent / "models/shapes"


class Tree:
    """A copy of a tree's package, so that its bytecode is as asked for and the tree is left as it is."""

    def __init__(self, source: Path, folder: Path, bytecode: bool) -> None:
        self.name, self.folder = str(source), folder
        shutil.copytree(source / "ncnnpy", folder / "ncnnpy", ignore=shutil.ignore_patterns("__pycache__"))
        if bytecode:
            subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)

    def launch(self, *arguments: str) -> tuple[float, float]:
        """The clock's time before and after."""
        start = time.time()
        environment = os.environ | {"PYTHONPATH": str(self.folder) + os.pathsep + os.environ.get("PYTHONPATH", "")}
        done = subprocess.run([sys.executable, "-B", *arguments], cwd=self.folder, env=environment, capture_output=True)
        if done.returncode:
            sys.exit(f"{self.name}: {done.stderr.decode(errors='replace')}")
        return start, time.time()

    def seconds(self, command: list[str]) -> float:
        start, end = self.launch("-m", "ncnnpy", "run", *command)
        return end - start

    def print_timeline(self, command: list[str]) -> None:
        """That of the fastest of three launches."""
        log, launches = self.folder / "stages.jsonl", []
        for _ in range(3):
            start, end = self.launch(str(HERE / "startup_stages.py"), str(log), "run", *command)
            launches.append((end - start, start, [json.loads(line) for line in log.read_text().splitlines()]))
        whole, start, stages = min(launches)
        stages.append([max(end for _, end, _, _ in stages), start + whole, "main", "exit"])
        print(f"\n{self.name}\n{'from':>6}{'to':>6}{'ms':>6}  {'thread':12}stage")
        for begin, end, thread, stage in sorted(stages):
            if end - begin > 0.001:
                times = "".join(f"{1000 * x:6.0f}" for x in (begin - start, end - start, end - begin))
                print(f"{times}  {thread:12}{stage}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trees", nargs=2, type=Path)
    parser.add_argument("--launches", type=int, default=9)
    parser.add_argument("--timeline", action="store_true")
    parser.add_argument("--no-bytecode", action="store_true")
    cut = [*sys.argv, "--"].index("--")
    args = parser.parse_args(sys.argv[1:cut])
    given = sys.argv[cut + 1 :] or [str(SHAPES), str(SHAPES / "input.png")]
    command = [str(Path(word).resolve()) if Path(word).exists() else word for word in given]
    with tempfile.TemporaryDirectory() as folder:
        trees = [Tree(tree, Path(folder, str(i)), not args.no_bytecode) for i, tree in enumerate(args.trees)]
        _, *rounds = [[tree.seconds(command) for tree in trees] for _ in range(1 + args.launches)]
        old, new = zip(*rounds, strict=True)
        for tree, times in zip(trees, (old, new), strict=True):
            print(f"{tree.name}: median {statistics.median(times):.3f} s, fastest {min(times):.3f} s")
        medians = statistics.median(new) / statistics.median(old)
        print(f"the second takes {medians:.2f}x the first's time by medians, {min(new) / min(old):.2f}x at the fastest")
        for tree in trees * args.timeline:
            tree.print_timeline(command)


if __name__ == "__main__":
    main()
