"""Time ncnnpy beside torchvision's equivalent of each model, at the fastest that PyTorch runs without compiling.

That is cuDNN in fp16, channels last, replayed as a CUDA graph. Both times are the median latency from a float32 host
array to a float32 host array, which PyTorch moves through pinned memory. Name each pair as MODEL=TORCHVISION_NAME,
such as resnet50.param=resnet50 or vit.param@384x384=vit_b_32. Both sides get the input size of the MODEL.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import harness
import numpy as np
import torch
import torchvision
from harness import Subject

from ncnnpy.arrays import Array

_WARM_UP_RUNS = 3


def build(name: str, shape: tuple[int, ...]) -> Any:
    """torchvision's model with random weights, and each BatchNorm folded into its convolution as ncnnpy folds them."""
    # A vision transformer's table of positions depends on the picture's size.
    sized = torchvision.models.get_model_builder(name).__module__.endswith("vision_transformer")
    model = torchvision.models.get_model(name, **({"image_size": shape[-1]} if sized else {})).eval()
    for parent in list(model.modules()):
        for (first, conv), (second, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, torch.nn.Conv2d) and isinstance(norm, torch.nn.BatchNorm2d):
                setattr(parent, first, torch.nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(parent, second, torch.nn.Identity())
    return model


def capture(model: Any, shape: tuple[int, ...]) -> Callable[[Array], Array]:
    """A function that replays the upload, the model and the download as one CUDA graph."""
    model = model.to("cuda", torch.float16, memory_format=torch.channels_last)
    source = torch.rand(1, *shape).pin_memory()

    def forward() -> Any:
        picture = source.to("cuda", non_blocking=True).to(torch.float16, memory_format=torch.channels_last)
        return model(picture).float()

    # cuDNN picks its algorithms in the first runs, which must come before the capture and on a stream of their own.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.no_grad(), torch.cuda.stream(stream):
        for _ in range(_WARM_UP_RUNS):
            result_shape = forward().shape
    torch.cuda.synchronize()
    target = torch.empty(result_shape).pin_memory()
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        target.copy_(forward(), non_blocking=True)
    upload, download, wait = source.numpy(), target.numpy(), torch.cuda.current_stream().synchronize

    def run(array: Array, _weights: Any = model) -> Array:  # The graph does not keep the weights alive.
        upload[0] = array
        graph.replay()
        wait()
        return np.array(download)

    return run


@click.command(cls=harness.Benchmark, help=__doc__, epilog=harness.MODEL_HELP)
@click.argument("pairs", nargs=-1, required=True, metavar="MODEL=TORCHVISION_NAME...")
@harness.seconds_option
@harness.json_option
def main(pairs: list[str], seconds: float, json_path: Path | None) -> None:
    peers = {}
    for pair in pairs:
        model, _, peer = pair.rpartition("=")
        if not model or peer not in torchvision.models.list_models(torchvision.models):
            raise click.BadParameter(f"{pair} does not end in =NAME, with the name of one of torchvision's classifiers")
        peers[Subject.parse(model)] = peer
    if not torch.cuda.is_available():
        raise click.ClickException("PyTorch finds no CUDA device")
    torch.backends.cudnn.benchmark = True

    def measure(subject: Subject) -> dict[str, Any]:
        net = subject.load("vulkan", "fp16")
        shapes = subject.shapes(net)
        feeds = harness.random_feeds(shapes)
        blob, shape = next(iter(shapes.items()))
        ours = harness.median_ms(net.run, feeds, seconds)
        replay = capture(build(peers[subject], shape), shape)
        theirs = harness.median_ms(replay, [feed[blob] for feed in feeds], seconds)
        print(f"{subject.name:22}{peers[subject]:22}{theirs:9.3f}{ours:11.3f}{theirs / ours:7.2f}", flush=True)
        return {"torch": {"ms": theirs, "model": peers[subject]}, "ncnnpy": {"ms": ours}, "ratio": theirs / ours}

    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
    print(f"{'':22}{'torchvision':22}{'torch ms':>9}{'ncnnpy ms':>11}{'ratio':>7}")
    print(harness.summary(harness.measure_each(list(peers), measure, json_path), len(peers)))


if __name__ == "__main__":
    main()
