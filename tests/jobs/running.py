"""Folders of tiny pictures, and the command in this process or in one that can be killed."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from PIL import Image

from ncnnpy.cli import main

MODELS = Path(__file__).parents[2] / "models"
UPSCALER, DIGITS, SHAPES = (str(MODELS / name) for name in ("upscaler", "digits", "shapes"))
PATIENCE = 180


def run(*arguments, status=0, stdin=None):
    result = CliRunner().invoke(main, ["run", "--device", "cpu", *arguments], stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@contextlib.contextmanager
def process(*arguments, **streams):
    with subprocess.Popen([sys.executable, "-m", *arguments], **streams) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def pictures(*names, size=(8, 6)):
    for seed, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size[::-1], 3), np.uint8)).save(name)


def folder_with_one_damaged(count):
    pictures(*(f"in/{i:05}.png" for i in range(count)))
    damaged = Path(f"in/{count // 2:05}.png")
    damaged.write_bytes(damaged.read_bytes()[:100])
    return damaged


def names(folder):
    """All files but the record."""
    files = (x for x in Path(folder).rglob("*") if x.is_file() and x.name != ".ncnnpy-job")
    return sorted(file.relative_to(folder).as_posix() for file in files)


def editions(folder):
    """What changes when a picture is made again."""
    return {file.name: ((status := file.stat()).st_ino, status.st_mtime_ns) for file in Path(folder).glob("*.png")}


def pixels(file):
    with Image.open(file) as image:
        return np.asarray(image, int)


def assert_same_pictures(folder, expected):
    assert names(folder) == names(expected)
    for name in names(folder):
        assert np.abs(pixels(Path(folder, name)) - pixels(Path(expected, name))).max() <= 1


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]
