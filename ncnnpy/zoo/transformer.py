"""The layers of transformers, in the patterns that pnnx writes. Their matrices are stored in fp16."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ncnnpy.arrays import Array
from ncnnpy.zoo.writer import FP16_TAG, FP32_TAG, ModelWriter


class TransformerWriter(ModelWriter):
    def inputs(self, count: int) -> list[str]:
        return [self.layer("Input", f"in{i}", [], {}) for i in range(count)]

    def caches(self, count: int) -> None:
        """The inputs of this many kv caches, for `cached`."""
        self.layer("Input", "kv_cache", [], {}, [f"cache_{x}{i}" for i in range(count) for x in "kv"])

    def cached(self, kind: str, name: str, sources: Sequence[str], params: dict[int, float], cache: int) -> str:
        """An attention layer with the kv cache of this number."""
        caches = [f"cache_k{cache}", f"cache_v{cache}"]
        return self.layer(kind, name, [*sources, *caches], {**params, 7: 1}, [name, *(f"out_{x}" for x in caches)])

    def gemm(self, name: str, x: str, top: str = "") -> str:
        """A linear layer on each row of `x`."""
        weight, bias = self.state[f"{name}.weight"], self.state.get(f"{name}.bias")
        self.keep(weight, FP16_TAG)
        if bias is not None:
            self.keep(bias, FP32_TAG)
        params = {10: -1 if bias is None else 4, 2: 0, 3: 1, 4: 0, 5: 1, 6: 1, 7: 0}
        return self.layer("Gemm", name, [x], {**params, 8: len(weight), 9: weight.shape[1]}, [top or name])

    def norm(self, kind: str, name: str, x: str, epsilon: float, top: str = "") -> str:
        """An RMSNorm, or a LayerNorm, which has a bias too."""
        self.keep(weight := self.state[f"{name}.weight"])
        if kind == "LayerNorm":
            self.keep(self.state[f"{name}.bias"])
        return self.layer(kind, name, [x], {0: weight.size, 1: epsilon, 2: 1}, [top or name])

    def constant(self, name: str, values: Array) -> str:
        self.keep(values)
        return self.layer("MemoryData", name, [], dict(enumerate(values.shape[::-1])))


def embedding(table: Array) -> ModelWriter:
    """From indices to rows of `table`."""
    model = TransformerWriter({})
    model.keep(table, FP16_TAG)
    model.layer("Embed", "embed", model.inputs(1), {0: table.shape[1], 1: len(table), 2: 0, 3: table.size}, ["out0"])
    return model


def projection(table: Array) -> ModelWriter:
    """From a row to a score for each row of `table`. Its .bin is that of the table's `embedding`."""
    model = TransformerWriter({"proj_out.weight": table})
    model.gemm("proj_out", model.inputs(1)[0], top="out0")
    return model


def files_of(networks: Mapping[str, ModelWriter], prefix: str = "") -> dict[str, bytes]:
    params = {f"{prefix}{name}.ncnn.param": model.param() for name, model in networks.items()}
    return params | {f"{prefix}{name}.ncnn.bin": model.bin() for name, model in networks.items()}
