"""ResNets of basic blocks (He et al., 2015), from weights named as timm and torchvision name them."""

from __future__ import annotations

from ncnnpy.zoo.writer import ModelWriter, StateDict


def resnet18(state: StateDict) -> ModelWriter:
    """ResNet-18 from the blob `input` to the probabilities in `prob`."""
    model = ModelWriter(state)
    x = model.input("input", channels=3, height=224, width=224)
    x = model.relu("relu", model.batch_norm("bn1", model.convolution("conv1", x, stride=2)))
    x = model.max_pool("maxpool", x, kernel=3, stride=2, pad=1)
    for stage in (1, 2, 3, 4):
        x = _basic_block(model, f"layer{stage}.0", x, stride=1 if stage == 1 else 2)
        x = _basic_block(model, f"layer{stage}.1", x, stride=1)
    model.softmax("prob", model.linear("fc", model.global_average("pool", x)))
    return model


def _basic_block(model: ModelWriter, name: str, x: str, stride: int) -> str:
    x, shortcut = model.split(f"{name}.split", x)
    x = model.batch_norm(f"{name}.bn1", model.convolution(f"{name}.conv1", x, stride))
    x = model.relu(f"{name}.relu1", x)
    x = model.batch_norm(f"{name}.bn2", model.convolution(f"{name}.conv2", x))
    if stride > 1:
        shortcut = model.convolution(f"{name}.downsample.0", shortcut, stride)
        shortcut = model.batch_norm(f"{name}.downsample.1", shortcut)
    return model.relu(f"{name}.relu2", model.add(f"{name}.add", x, shortcut))
