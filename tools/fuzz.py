"""Feed the parsers damaged files: `python -m tools.fuzz [--inputs 100000] [--first 0]`.

Each input comes from its number alone, and must end in a result or an `ncnnpy.Error` within the caps on memory and
time. A model that loads is also planned for a GPU, where no tensor may leave its buffer, and run on the CPU.
"""

from __future__ import annotations

import argparse
import resource
import signal
import struct
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

import ncnnpy
from ncnnpy import cpu
from ncnnpy.format.binary import LAYER_TYPES
from ncnnpy.format.param import MAGIC
from ncnnpy.gpu.compile.expansion import expand
from ncnnpy.gpu.compile.schedule import schedule
from ncnnpy.gpu.ir.target import Target
from ncnnpy.graph import passes
from ncnnpy.graph.node import Graph
from ncnnpy.layers.base import REGISTRY
from ncnnpy.layers.common import expression
from ncnnpy.runtime.feeds import Form
from ncnnpy.runtime.request import Request, lower_request
from ncnnpy.settings.card import read_card
from ncnnpy.settings.settings import PARSERS
from ncnnpy.vk.adapters import Limits
from tools.layer_samples import DEFAULT, SAMPLES, Sample, Shape

MEMORY_CAP = 2 << 30
SECONDS_CAP = 10
MOST_VALUES_RUN = 1 << 16
"""A model with a larger tensor is planned but not run: that would only be slow."""

NUMBERS = (0, 0, 1, 1, 2, 3, 4, 7, 8, 64, -1, -2, -5, -233, -234, 300, 2**31 - 1, -(2**31), 0.5, -1.5, 1e-30, 1e38)
PIECES = (
    *b' \n\r\t,="-.0189e[]{}#\\\0\xff'.decode("latin-1"),
    "nan",
    "inf",
    "9" * 30,
    "-23300=",
    "\xff\xfe",
    "[" * 2000,
)
CARD_VALUES = (
    '"rgb"',
    '"64x48"',
    '"1/0"',
    '""',
    '"own"',
    '"a\\u0000"',
    "true",
    "1979-05-27",
    "nan",
    "[]",
    "{a=1}",
    "[[1]]",
)
TAGS = (0, 0x0002C056, 0x01306B47, 0x01348B83, 0x000D4B38, 1)


def damaged(random: Random, data: bytes) -> bytes:
    """With a few bytes cut, repeated, replaced or put in."""
    for _ in range(random.choice((1, 1, 2, 4))):
        at, length = random.randrange(len(data) + 1), random.choice((0, 1, 1, 4, 16, len(data)))
        word, piece = _words(random.choice(NUMBERS)), random.choice(PIECES).encode("latin-1")
        new = random.choice((b"", data[at : at + length] * 2, random.randbytes(min(length, 4)), word, piece))
        data = data[:at] + new + data[at + length :]
    return data


def _words(*numbers: float) -> bytes:
    return b"".join(struct.pack("<f" if isinstance(x, float) else "<i", x) for x in numbers)


class OneLayer:
    """A model of one typical layer, with `changes` to its parameters."""

    def __init__(self, random: Random, changes: int) -> None:
        self.kind = random.choice(sorted(REGISTRY))
        sample: Sample = random.choice(SAMPLES.get(self.kind) or DEFAULT)
        keys = {param.name: param.key for param in REGISTRY[self.kind].declared()}
        self.shapes = list(sample.inputs)
        self.values: dict[int, Any] = {keys[name]: value for name, value in sample.params.items()}
        for _ in range(changes if keys else 0):
            numbers = random.choices(NUMBERS, k=random.choice((1, 1, 1, 1, 2, 4)))
            self.values[random.choice(list(keys.values()))] = numbers if len(numbers) > 1 else numbers[0]
        if changes and self.shapes and random.random() < 0.3:
            shape = tuple(random.choices((1, 2, 3, 8), k=random.randint(1, 4)))
            self.shapes[random.randrange(len(self.shapes))] = shape

    def text(self) -> bytes:
        count, blobs = len(self.shapes), [str(i) for i in range(len(self.shapes) + 1)]
        settings = [f"{key}={_text(value)}" for key, value in self.values.items()]
        lines = [f"Input in{blob} 0 1 {blob}" for blob in blobs[:-1]]
        lines.append(" ".join([self.kind, "layer", str(count), "1", *blobs, *settings]))
        return "\n".join([str(MAGIC), f"{count + 1} {count + 1}", *lines]).encode()

    def binary(self) -> bytes:
        count, index = len(self.shapes), {name: i for i, name in enumerate(LAYER_TYPES)}
        data = _words(MAGIC, count + 1, count + 1)
        data += b"".join(_words(index["Input"], 0, 1, blob, -233) for blob in range(count))
        data += _words(index.get(self.kind, 256), count, 1, *range(count + 1))
        for key, value in self.values.items():
            if isinstance(value, str):
                data += _words(-23400 - key, len(value)) + value.encode() + bytes(-len(value) % 4)
            else:
                data += _words(-23300 - key, len(value), *value) if isinstance(value, list) else _words(key, value)
        return data + _words(-233)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "".join(f"{x}," for x in value)
    return f'"{value}"' if isinstance(value, str) else str(value)


def use(param: bytes, shapes: list[Shape], weights: bytes | None = None) -> None:
    net = ncnnpy.load(param, ncnnpy.SeededWeights() if weights is None else weights, device="cpu")
    feed = {blob: np.ones(shape, np.float32) for blob, shape in zip(net.inputs, shapes, strict=False)}
    if not any(layer.on_host for layer in net.layers):
        request = Request(tuple(Form(blob, x.shape) for blob, x in feed.items()), tuple(net.outputs))
        graph = lower_request(net.layers, request, net.outputs)
        check_bounds(graph)
        if any(node.size > MOST_VALUES_RUN for node in graph.nodes):
            return
    net.run(feed)


def check_bounds(graph: Graph) -> None:
    target = Target(Limits(), fp16=True)
    for run in passes.pipeline(cpu.evaluate, partial(expand, target=target)):
        graph = run(graph)
    for dispatch in schedule(graph, target).dispatches:
        for x in (dispatch.result, *dispatch.reads):
            reach = [stride * (length - 1) for stride, length in zip(x.strides, x.shape, strict=True)]
            first, last = (x.offset + sum(pick(step, 0) for step in reach) for pick in (min, max))
            if first < 0 or last >= x.storage.count:
                raise AssertionError(f"{dispatch.shader} reaches outside {x}")


def text_param(random: Random) -> None:
    model = OneLayer(random, random.randint(0, 3))
    use(damaged(random, model.text()) if random.random() < 0.5 else model.text(), model.shapes)


def binary_param(random: Random) -> None:
    model = OneLayer(random, random.randint(0, 1))
    use(damaged(random, model.binary()), model.shapes)


def weights(random: Random) -> None:
    """Every encoding, in a file of the right length or not."""
    model, data = OneLayer(random, 0), b""
    for weight in ncnnpy.load(model.text(), ncnnpy.SeededWeights(), device="cpu").layers[-1].stored():
        tag = random.choice(TAGS) if weight.tagged else 0
        size = int(np.prod(weight.shape)) * (4, 4, 2, 2, 1, 1)[TAGS.index(tag)]
        data += _words(tag) * weight.tagged + random.randbytes(1024 * (tag == 1) + size + -size % 4)
    use(model.text(), model.shapes, damaged(random, data) if random.random() < 0.7 else data)


def expressions(random: Random) -> None:
    def term(depth: int) -> str:
        if random.random() < 0.3 * depth:
            return str(random.choice((*NUMBERS, "0w", "0h", "0c", "0d", "0n", "1w", "1e999")))
        name, function = random.choice(list(expression.FUNCTIONS.items()))
        return f"{name}({','.join(term(depth + 1) for _ in range(function.arity))})"

    text = ",".join(["-1", *(term(1) for _ in range(random.randint(0, 4)))]).encode()
    text = damaged(random, text) if random.random() < 0.3 else text
    use(b'7767517\n2 2\nInput in 0 1 in\nReshape layer 1 1 in out 6="%s"' % text, [(2, 4, 8)])


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def cards(random: Random) -> None:
    values = (*CARD_VALUES, *NUMBERS, random.choices(NUMBERS, k=random.randint(1, 4)))
    lines = [f"{key} = {random.choice(values)}" for key in random.sample([*PARSERS, "labels"], random.randint(1, 2))]
    data = "\n".join(["version = 1", *lines]).encode()
    path = Path(_folder().name) / "model.card.toml"
    path.write_bytes(damaged(random, data) if random.random() < 0.5 else data)
    read_card(path)


KINDS: tuple[Callable[[Random], None], ...] = (text_param, text_param, binary_param, weights, expressions, cards)


def fuzz(numbers: range) -> Counter[tuple[str, str]]:
    """How many inputs of each kind were "accepted", "refused" or "FAILED". The caps stay on the process."""

    def out_of_time(*_: object) -> None:
        raise AssertionError(f"it took more than {SECONDS_CAP} s")

    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    signal.signal(signal.SIGPROF, out_of_time)
    warnings.simplefilter("ignore")
    outcomes: Counter[tuple[str, str]] = Counter()
    for number in numbers:
        kind = KINDS[number % len(KINDS)]
        signal.setitimer(signal.ITIMER_PROF, SECONDS_CAP)
        try:
            kind(Random(number))
            outcome = "accepted"
        except ncnnpy.Error:
            outcome = "refused"
        except Exception as error:  # noqa: BLE001 (these are what it looks for)
            outcome, places = "FAILED", traceback.extract_tb(error.__traceback__)[-3:]
            where = " > ".join(f"{Path(place.filename).name}:{place.lineno}" for place in places)
            print(f"{number} {kind.__name__}: {where}: {error!r:.100}", flush=True)
        outcomes[kind.__name__, outcome] += 1
    signal.setitimer(signal.ITIMER_PROF, 0)
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--inputs", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first input")
    flags = parser.parse_args()
    outcomes = fuzz(range(flags.first, flags.first + flags.inputs))
    for (kind, outcome), count in sorted(outcomes.items()):
        print(f"{kind:14}{outcome:10}{count:7,}")
    sys.exit(any(outcome == "FAILED" for _, outcome in outcomes))


if __name__ == "__main__":
    main()
