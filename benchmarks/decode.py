"""Time a language model token by token, with seeded weights, and watch the memory over many sessions.

    python benchmarks/decode.py DECODER.param HEAD.param [--bits 4]

The graphs have ncnn_llm's blobs. A step goes from embeddings on the host, through both, to logits on the host.
"""

from __future__ import annotations

import re
import resource
import time
from pathlib import Path

import click
import harness
import numpy as np

import ncnnpy
from ncnnpy.gpu.run.program import GpuProgram
from ncnnpy.net import engine_of

STEPS = 32


def load(param: Path, bits: int, device: str) -> ncnnpy.Net:
    text = param.read_text()
    packed = re.sub(r"(?m)^Gemm .*", rf"\g<0> 18={100 * bits}", text) if bits < 16 else text
    return ncnnpy.load(packed.encode(), ncnnpy.SeededWeights(), device=device)


def feed(decoder: ncnnpy.Net, past: int, count: int) -> harness.Feed:
    width = decoder.layers[-1].params["affine_size"]
    depth = next(x.params["w"] for x in decoder.layers if x.type == "Reshape")
    positions = np.arange(past, past + count)[:, None]
    angles = positions * 1e6 ** -np.linspace(0, 1, depth // 2)
    rows = np.random.default_rng(past).standard_normal((count, width))
    arrays = rows, np.where(np.arange(past + count) > positions, -np.inf, 0), np.cos(angles), np.sin(angles)
    return {f"in{i}": x.astype(np.float32) for i, x in enumerate(arrays)}


def weight_shares(decoder: ncnnpy.Net, bits: int) -> str:
    """Seeded floats are made in fp32, so a file of them in fp16 would have half their size."""
    arrays = [x for layer in decoder.layers for x in layer.arrays.values()]
    stored = sum(x.nbytes // (2 if bits == 16 and x.ndim == 2 else 1) for x in arrays)
    programs = [segment.program for segment in engine_of(decoder).planner.segments.values()]
    resident = {x: size for p in programs if isinstance(p, GpuProgram) for x, size in p.linked.resident.items()}
    return f"weights on the device: {sum(resident.values()) / stored:.3f}x the file's {stored / 2**20:.0f} MiB"


@click.command(cls=harness.Benchmark, help=__doc__)
@click.argument("graphs", nargs=2, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--bits", default=16, show_default=True, type=click.Choice([4, 6, 8, 16]), help="Of a weight.")
@click.option("--prompt", default=128, show_default=True, type=click.IntRange(1))
@click.option("--sessions", default=200, show_default=True, type=click.IntRange(10))
@click.option("--device", default="vulkan", show_default=True)
def main(graphs: tuple[Path, Path], bits: int, prompt: int, sessions: int, device: str) -> None:
    decoder, head = (load(param, bits, device) for param in graphs)
    first, tokens = feed(decoder, 0, prompt), [feed(decoder, prompt + i, 1) for i in range(STEPS)]

    def seconds(session: ncnnpy.Session, *feeds: harness.Feed) -> float:
        started = time.perf_counter()
        for step in feeds:
            head.run({"in0": session.run(step)["out0"][-1:]})
        return time.perf_counter() - started

    session, passes = decoder.session(), []
    for _ in range(9):
        session.reset()
        passes.append((prompt / seconds(session, first), STEPS / seconds(session, *tokens)))
    prefill, decode = np.median(passes, axis=0)
    click.echo(f"prefill {prefill:,.0f} tokens/s, decode {decode:,.0f} tokens/s; {weight_shares(decoder, bits)}")
    for count in range(1, sessions + 1):
        session = decoder.session()
        seconds(session, first)
        seconds(session.fork(), tokens[0])
        if count in (sessions // 10, sessions):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            click.echo(f"after {count} sessions: {pages * resource.getpagesize() / 2**20:,.1f} MiB on the host")


if __name__ == "__main__":
    main()
