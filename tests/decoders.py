"""Small decoders in the patterns of public graphs, and their steps on the wheel."""

from dataclasses import dataclass, field

import numpy as np

from tests.wheel import Network, line, seeded, uniform

UNSET = np.zeros(0, np.float32)


def causal(past, count):
    return np.where(np.arange(past + count) > np.arange(past, past + count)[:, None], -np.inf, 0).astype(np.float32)


def linear(source, top, outputs, inputs, bias=False, **more):
    shape = {"constantN": outputs, "constantK": inputs, "constant_broadcast_type_C": 4 if bias else -1}
    return line("Gemm", source, top, transB=1, constantB=1, constantC=1, **shape, **more)


def copies(blob, count):
    return line("Split", blob, " ".join(f"{blob}_{i}" for i in range(count)))


class Stepped:
    """A subclass has `lines`, the names of its `caches`, and the `feed` of a step."""

    def network(self, feed):
        return Network(self.lines, feed | dict.fromkeys(self.caches, UNSET), ("out",), self.weights)

    def load(self, *target):
        return self.network(self.feed(0, 1)).load(*target)

    def steps(self, *counts, seed=0):
        """The feed of each step of so many tokens, and its rows of what the wheel makes of all tokens at once."""
        starts = np.cumsum([0, *counts])
        feeds = [self.feed(past, count, seed) for past, count in zip(starts, counts, strict=False)]
        whole = self.feed(0, starts[-1], seed) | {"x": np.concatenate([feed["x"] for feed in feeds])}
        return list(zip(feeds, np.split(self.network(whole).expected()["out"], starts[1:-1]), strict=True))


@dataclass
class Decoder(Stepped):
    """A language model. `before` and `after` are further lines, which make `start` of x, and `out` of `end`."""

    blocks: int = 1
    width: int = 64
    heads: int = 4
    shared: int = 2
    depth: int = 16
    tiled: bool = False
    head_norm: bool = False
    interleaved: bool = False
    quantize_term: int = 0
    before: tuple = (line("Noop", "x", "start"),)
    after: tuple = (line("Noop", "end", "out"),)
    weights: dict = field(default_factory=lambda: {"gamma": 1.25})

    @property
    def caches(self):
        return [f"{role}{i}" for i in range(self.blocks) for role in "kv"]

    def feed(self, past, count, seed=0):
        angles = np.arange(past, past + count)[:, None] * 1e3 ** -np.linspace(0, 1, self.depth // 2)
        cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
        return {
            "x": uniform(seeded(int(past), seed), (count, self.width)),
            "mask": causal(past, count),
            "cos": cos,
            "sin": sin,
        }

    @property
    def lines(self):
        lines = [
            *self.before,
            copies("mask", self.blocks),
            copies("cos", 2 * self.blocks),
            copies("sin", 2 * self.blocks),
        ]
        x = "start"
        for i in range(self.blocks):
            lines += self._attention(i, x) + self._perceptron(f"mid{i}", x := f"sum{i}")
        return [*lines, self._norm(x, "end", self.width), *self.after]

    def _norm(self, source, top, size):
        return line("RMSNorm", source, top, affine_size=size, eps=1e-5)

    def _linear(self, *args, **more):
        return linear(*args, **more, quantize_term=self.quantize_term)

    def _attention(self, i, x):
        lines = [copies(x, 2), self._norm(f"{x}_0", f"n{i}", self.width), copies(f"n{i}", 3)]
        ready = []
        for j, count in enumerate((self.heads, self.shared, self.shared)):
            steps = [("Reshape", {"w": self.depth, "h": count, "c": -1})]
            steps += [("RMSNorm", {"affine_size": self.depth, "eps": 1e-5})] * (self.head_norm and j < 2)
            steps += [("Permute", {"order_type": 2})]
            steps += [("RotaryEmbed", {"interleaved": self.interleaved})] * (j < 2)
            if self.tiled and j:
                steps += [("ExpandDims", {"axes": [1]}), ("Tile", {"repeats": [1, self.heads // count, 1, 1]})]
                steps += [("Reshape", {"w": self.depth, "h": -1, "c": self.heads})]
            lines.append(self._linear(f"n{i}_{j}", y := f"head{i}{j}", count * self.depth, self.width, bias=True))
            for kind, params in steps:
                tables = f" cos_{2 * i + j} sin_{2 * i + j}" * (kind == "RotaryEmbed")
                lines.append(line(kind, y + tables, y := y + "+", **params))
            ready.append(y)
        bottoms = f"{' '.join(ready)} mask_{i} k{i} v{i}"
        return [
            *lines,
            line("SDPA", bottoms, f"a{i} out_k{i} out_v{i}", attn_mask=1, kv_cache=1),
            line("Permute", f"a{i}", f"b{i}", order_type=2),
            line("Reshape", f"b{i}", f"c{i}", w=self.heads * self.depth, h=-1),
            self._linear(f"c{i}", f"o{i}", self.width, self.heads * self.depth),
            line("BinaryOp", f"{x}_1 o{i}", f"mid{i}", op_type=0),
        ]

    def _perceptron(self, x, top):
        inner = 2 * self.width
        return [
            copies(x, 2),
            self._norm(f"{x}_0", f"{x}n", self.width),
            copies(f"{x}n", 2),
            self._linear(f"{x}n_0", f"{x}gate", inner, self.width),
            line("Swish", f"{x}gate", f"{x}open"),
            self._linear(f"{x}n_1", f"{x}up", inner, self.width),
            line("BinaryOp", f"{x}open {x}up", f"{x}both", op_type=2),
            self._linear(f"{x}both", f"{x}down", self.width, inner),
            line("BinaryOp", f"{x}_1 {x}down", top, op_type=0),
        ]


@dataclass
class Transcriber(Stepped):
    """A speech decoder: self-attention, and then attention to an encoder's frames."""

    frames: int = 30
    width: int = 32
    caches = ("k0", "v0", "k1", "v1")
    weights: dict = field(default_factory=dict)

    def feed(self, past, count, seed=0):
        x, audio = (
            uniform(seeded(int(past), seed), (count, self.width)),
            uniform(seeded(seed), (self.frames, self.width)),
        )
        return {"x": x, "audio": audio, "mask": causal(past, count)}

    @property
    def lines(self):
        shape = {"embed_dim": self.width, "num_heads": 2, "weight_data_size": self.width**2, "kv_cache": 1}
        return [
            line("MultiHeadAttention", "x mask k0 v0", "a out_k0 out_v0", attn_mask=1, **shape),
            line("LayerNorm", "a", "b", affine_size=self.width),
            line("MultiHeadAttention", "b audio k1 v1", "out out_k1 out_v1", **shape),
        ]
