"""Running a net on Mats' arrays, which have a batch axis."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.layers.builtin.reshaping import Reshape
from ncnnpy.layers.common.axes import MAX_RANK
from ncnnpy.layers.model import Model
from ncnnpy.net import Net
from ncnnpy.runtime.engine import Engine
from ncnnpy.runtime.feeds import Sampled


def open_net(model: Model, device: str, precision: str) -> Net:
    """The program has no way to hear of an overflow in fp16, so the net may always change to fp32."""
    return Net(Engine(model, device, precision, may_widen=True))


def run_samples(net: Net, feed: Mapping[str, Array | list[Sampled]], outputs: Iterable[str]) -> dict[str, Array]:
    """An input with one sample is shared by all the samples of the others."""
    sizes = {len(batch) for batch in feed.values()} - {1}
    if not sizes:
        results = net.run({blob: batch[0] for blob, batch in feed.items()}, outputs)
        return {blob: array if array.ndim > MAX_RANK else array[None] for blob, array in results.items()}
    if len(sizes) > 1:
        raise InputError(f"the inputs are batches of different sizes: {sorted(sizes)}")
    for layer in net.layers:
        if isinstance(layer, Reshape) and layer.moves_batch:
            raise InputError(f"{layer} reshapes the batch axis, so this model takes one sample at a time")
    feeds = [{blob: batch[i % len(batch)] for blob, batch in feed.items()} for i in range(sizes.pop())]
    samples = net.run_batch(feeds, outputs)
    for blob, array in samples[0].items():
        if any(sample[blob].shape != array.shape for sample in samples):
            raise InputError(f"blob {blob!r} has another shape for each sample, so it does not fit in one Mat")
    return {blob: np.stack([sample[blob] for sample in samples]) for blob in samples[0]}
