"""Shaders from ncnn and MNN run unchanged as custom kernels, and agree with the built-in layers.

The shaders are not ours, so this is an optional check: `make check-reference-shaders SHADERS=folder`. The folder holds
ncnn's scale, prelu, convolutiondepthwise_group_pack4 and instancenorm_reduce_mean_pack8 as ncnn_NAME.comp, and the
col2im step of MNN's deconvolution as mnn_deconvolution_col2im.comp. test_idioms.py and test_dialect.py try each
feature that they use on shaders of our own.
"""

import os
from pathlib import Path

import numpy as np
import pytest

from ncnnpy.custom import Fn, In, InOut, Kernel, Out, Reducer, Tensor
from tests.gpu.kernels.user.models import run, sizes
from tests.wheel import Network, assert_close, line, seeded, uniform

FOLDER = Path(os.environ["SHADERS"])

VARIANTS = [(storage, arithmetic) for storage in ("fp32", "fp16-packed", "fp16") for arithmetic in ("fp32", "fp16")]
every_variant = pytest.mark.parametrize(("storage", "arithmetic"), VARIANTS)
buffers_and_images = pytest.mark.parametrize("images", [False, True], ids=["buffers", "images"])
every_rank = pytest.mark.parametrize("shape", [(6,), (6, 7), (6, 5, 7)], ids=str)


def built_in(kind, x, weights, **params):
    return Network([line(kind, "x", "out", **params)], {"x": x}, weights=weights).load().run({"x": x})["out"]


def assert_agrees(got, want, *formats):
    assert_close(got, want, "fp32" if set(formats) <= {"fp32"} else "fp16")


@every_variant
@every_rank
@pytest.mark.parametrize("bias_term", [False, True])
def test_scale(storage, arithmetic, shape, bias_term):
    rng = seeded("scale", shape)
    x, scale, bias = uniform(rng, shape), uniform(rng, 6), uniform(rng, 6)
    kernel = Kernel(FOLDER / "ncnn_scale.comp", storage=storage, arithmetic=arithmetic)

    def lower(x):
        blob, biases = InOut(x), In(Tensor.of(bias)) if bias_term else None
        return kernel(blob, In(Tensor.of(scale)), biases, constants={"bias_term": bias_term}, push=sizes(blob))

    want = built_in("Scale", x, {"scale": scale, "bias": bias}, scale_data_size=6, bias_term=bias_term)
    assert_agrees(run(lower, x), want, storage, arithmetic)


@every_variant
@every_rank
@buffers_and_images
@pytest.mark.parametrize("num_slope", [1, 6])
def test_prelu(storage, arithmetic, shape, images, num_slope):
    """With one slope the sizes are specialisation constants, and with several they are pushed."""
    rng = seeded("prelu", shape)
    x, slope = uniform(rng, shape), uniform(rng, num_slope)
    defines = {"NCNN_image_shader": images}
    kernel = Kernel(FOLDER / "ncnn_prelu.comp", defines=defines, storage=storage, arithmetic=arithmetic)

    def lower(x):
        blobs = [In(x), Out(x.shape)] if images else [InOut(x)]
        shape = {name: size for name, size in sizes(blobs[0]).items() if name != "d"}
        if num_slope == 1:
            return kernel(*blobs, None, constants={"num_slope": 1, "slope_value": slope[0], **shape}, push=[0] * 5)
        return kernel(*blobs, In(Tensor.of(slope)), constants={"num_slope": num_slope}, push=shape)

    want = built_in("PReLU", x, {"slope": slope}, num_slope=num_slope)
    assert_agrees(run(lower, x), want, storage, arithmetic)


@pytest.mark.parametrize("precision", ["fp32", "fp16-storage", "fp16"])
@pytest.mark.parametrize("bias_term", [False, True])
def test_grouped_convolution(precision, bias_term):
    """The shader has fp32 buffers only, whatever the net around it stores."""
    groups, inputs, outputs = 2, 16, 24
    window = {"kernel_w": 3, "kernel_h": 2, "dilation_w": 1, "dilation_h": 2, "stride_w": 2, "stride_h": 1}
    rng = seeded("convolution")
    x, bias = uniform(rng, (inputs, 7, 11)), uniform(rng, outputs)
    weights = uniform(rng, (outputs, inputs // groups, 2, 3))
    # One mat4 for each pack of outputs, pack of inputs and tap. Its columns are the outputs.
    matrices = weights.reshape(outputs // 4, 4, -1, 4, 6).transpose(0, 2, 4, 1, 3)
    kernel = Kernel(FOLDER / "ncnn_convolutiondepthwise_group_pack4.comp")

    def lower(x):
        source, result = In(x, pack=4), Out((outputs, 5, 5), pack=4)
        return kernel(
            source,
            result,
            In(Tensor.of(matrices.ravel())),
            In(Tensor.of(bias), pack=4) if bias_term else None,
            constants={**window, "bias_term": bias_term, "group": groups},
            push=sizes(source) | {f"out{name}": size for name, size in sizes(result).items()},
        )

    params = {"num_output": outputs, "group": groups, "bias_term": bias_term, "weight_data_size": weights.size}
    want = built_in(
        "ConvolutionDepthWise", x, {"weight_data": weights.reshape(outputs, -1), "bias_data": bias}, **window, **params
    )
    assert_agrees(run(lower, x, precision=precision), want, precision)


@every_variant
@buffers_and_images
@pytest.mark.parametrize("specialised", [False, True])
def test_instance_norm_mean(storage, arithmetic, images, specialised):
    """The shader's buffers and images are fp32 in every variant, so each is held to fp32's tolerance."""
    x = uniform(seeded("mean"), (16, 5, 7)) + np.arange(16, dtype=np.float32)[:, None, None] / 4
    defines = {"NCNN_image_shader": images}
    file = FOLDER / "ncnn_instancenorm_reduce_mean_pack8.comp"
    kernel = Kernel(file, defines=defines, storage=storage, arithmetic=arithmetic)

    def lower(x):
        # From buffers it sums one row of each channel.
        source = In(x if images else x.reshape(16, 1, -1), pack=8)
        constants = {"c": source.c, "cstep": source.cstep} if specialised else {}
        push = sizes(source) | dict.fromkeys(constants, 0) | {"area": 35}
        centred = x - kernel(source, Out((16,), pack=8), constants=constants, push=push).reshape(16, 1, 1)
        return centred / ((centred * centred).reduce(Reducer.MEAN, (1, 2)) + 1e-3).apply(Fn.SQRT)

    assert_close(run(lower, x), built_in("InstanceNorm", x, {}, channels=16, eps=1e-3, affine=False))


@pytest.mark.parametrize("precision", ["fp32", "fp16-storage", "fp16"])
@pytest.mark.parametrize(
    ("defines", "activation"),
    [
        pytest.param({}, {}, id="plain"),
        pytest.param({"RELU": 1}, {"activation_type": 1}, id="RELU"),
        pytest.param({"RELU6": 1}, {"activation_type": 3, "activation_params": (0, 6)}, id="RELU6"),
    ],
)
def test_deconvolution(precision, defines, activation):
    """A matrix product gives each input pixel's share of each tap, and the shader adds them up in an rgba16f image."""
    inputs, outputs, height, width = 5, 8, 3, 5
    rng = seeded("deconvolution")
    x, bias = 3 * uniform(rng, (inputs, height, width)), uniform(rng, outputs)
    weights = uniform(rng, (outputs, inputs, 3, 4))
    params = {"kernel_w": 4, "kernel_h": 3, "stride_w": 2, "stride_h": 3, "dilation_w": 1, "dilation_h": 2}
    params |= {"pad_left": 1, "pad_top": 2, "num_output": outputs, "bias_term": True, "weight_data_size": weights.size}
    want = built_in(
        "Deconvolution", x, {"weight_data": weights.reshape(outputs, -1), "bias_data": bias}, **params, **activation
    )
    assert want.max() >= 6 and want.min() <= 0  # noqa: PT018 (both clamps have work to do)
    kernel = Kernel(FOLDER / "mnn_deconvolution_col2im.comp", defines=defines)

    def lower(x):
        # A texel has four output channels. A row of texels goes by pack of outputs, then tap, then four pixels.
        by_tap = weights.reshape(outputs // 4, 4, inputs, 12).transpose(1, 0, 3, 2).reshape(-1, inputs)
        shares = (Tensor.of(by_tap) @ x.reshape(inputs, -1)).pad([(0, -height * width % 4)])
        columns = shares.reshape(4, outputs // 4 * 12, -1, 4).transpose(0, 2, 1, 3).reshape(4, -1, outputs * 12)
        result = Out(want.shape, pack=4)
        uniforms = {
            "pad": (1, 2),
            "kernelSize": (4, 3),
            "stride": (2, 3),
            "dilate": (1, 2),
            "inputSize": (width, height, 2, 1),
            "outputSize": (result.w, result.h, result.c, 1),
            "batch": 1,
            "group": 1,
        }
        threads = [result.w * result.h * result.c]
        return kernel(result, In(columns, pack=4), In(Tensor.of(bias), pack=4), uniforms, threads=threads)

    assert_close(run(lower, x, precision=precision), want, "fp16")
