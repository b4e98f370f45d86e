"""Upscalers that give only the detail: the enlarged input is added to it, in the network's own plan."""

from __future__ import annotations

from dataclasses import dataclass

from ncnnpy.graph.node import Node
from ncnnpy.graph.tensor import Tensor
from ncnnpy.runtime.feeds import Step


@dataclass(frozen=True)
class PlusInput(Step):
    """Asks for `blob` plus the model's input, with each of its pixels repeated `scale` times across and down."""

    blob: str
    source: str
    scale: int
    then: Step | None = None
    """It gets the sum in place of `blob`."""

    @property
    def blobs(self) -> tuple[str, ...]:
        return self.blob, self.source

    def lower(self, *blobs: Tensor) -> Node:
        detail, source = blobs
        channels, height, width = detail.expect(3)
        rows, columns = height // self.scale, width // self.scale
        border = (source.shape[1] - rows) // 2
        seen = source[:channels, border : border + rows, border : border + columns]
        blocks = seen.reshape(channels * rows, 1, columns, 1).broadcast_to(
            channels * rows, self.scale, columns, self.scale
        )
        whole = detail + blocks.reshape(channels, height, width)
        return self.then.lower(whole) if self.then else whole.node
