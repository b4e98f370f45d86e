"""A typical use of each layer type, from which layer_table.py learns the shaders that run it."""

from __future__ import annotations

from typing import Any, NamedTuple

Shape = tuple[int, ...]

VECTOR, MATRIX, PICTURE, VOLUME = (8,), (8, 8), (8, 8, 8), (8, 8, 8, 8)
REGION = (4,)


class Sample(NamedTuple):
    inputs: tuple[Shape, ...]
    params: dict[str, Any]


def on(*inputs: Shape, **params: Any) -> Sample:
    return Sample(inputs, params)


def _sliding(suffix: str, shape: Shape) -> dict[str, list[Sample]]:
    taps = 3 ** (len(shape) - 1)
    plain = on(shape, num_output=8, kernel_w=3, weight_data_size=64 * taps)
    grouped = [on(shape, num_output=8, kernel_w=3, group=n, weight_data_size=64 // n * taps) for n in (2, 8)]
    return {
        f"Convolution{suffix}": [plain],
        f"Deconvolution{suffix}": [plain],
        f"ConvolutionDepthWise{suffix}": grouped,
        f"DeconvolutionDepthWise{suffix}": grouped,
        f"Pooling{suffix}": [
            on(shape, kernel_w=2),
            on(shape, global_pooling=1),
            on(shape, adaptive_pooling=1, out_w=3),
        ],
    }


_POOLED = {"pooled_width": 2, "pooled_height": 2}

DEFAULT = [on(PICTURE)]
SAMPLES: dict[str, list[Sample]] = {
    **_sliding("1D", MATRIX),
    **_sliding("", PICTURE),
    **_sliding("3D", VOLUME),
    **{kind: [on(PICTURE, channels=8)] for kind in ("BatchNorm", "GroupNorm", "InstanceNorm")},
    **{kind: [on(MATRIX, affine_size=8)] for kind in ("LayerNorm", "RMSNorm")},
    **{kind: [on(MATRIX, MATRIX)] for kind in ("BinaryOp", "Concat", "Eltwise", "Gemm", "MatMul")},
    **{kind: [on(PICTURE, REGION, **_POOLED)] for kind in ("ROIAlign", "ROIPooling")},
    **{
        kind: [on(MATRIX, num_output=8, weight_data_size=64 * gates)]
        for kind, gates in {"RNN": 1, "GRU": 3, "LSTM": 4}.items()
    },
    "Bias": [on(PICTURE, bias_data_size=8)],
    "Cast": [on(PICTURE, type_from=1, type_to=2)],
    "CopyTo": [on(MATRIX, (2, 2))],
    "Crop": [on(PICTURE, starts=[1], ends=[4], axes=[0])],
    "DeformableConv2D": [on(PICTURE, (2, 8, 8), num_output=8, kernel_w=1, weight_data_size=64)],
    "Diag": [on(VECTOR), on(MATRIX)],
    "Dropout": [on(PICTURE, scale=0.5)],
    "Einsum": [on(MATRIX, MATRIX, equation=list(b"ik,kj->ij")), on(MATRIX, equation=list(b"ij->i"))],
    "Embed": [on(VECTOR, num_output=8, input_dim=8, weight_data_size=64)],
    "ExpandDims": [on(MATRIX, axes=[0])],
    "Fold": [on((4, 9), kernel_w=2, output_w=4)],
    "GridSample": [on(PICTURE, (8, 8, 2))],
    "InnerProduct": [on(VECTOR, num_output=8, weight_data_size=64)],
    "Input": [],
    "Interp": [on(PICTURE, resize_type=kind, height_scale=1.5, width_scale=1.5) for kind in (1, 2)],
    "InverseSpectrogram": [on((5, 8, 2), n_fft=8)],
    "MemoryData": [on(w=8)],
    "MultiHeadAttention": [on(MATRIX, embed_dim=8, weight_data_size=64)],
    "Normalize": [on(PICTURE, scale_data_size=8)],
    "PReLU": [on(PICTURE, num_slope=8)],
    "PSROIPooling": [on(PICTURE, REGION, output_dim=2, **_POOLED)],
    "Padding": [on(PICTURE, pad_type=1, left=1), on(PICTURE, pad_type=1, left=1, top=1)],
    "PixelShuffle": [on(PICTURE, upscale_factor=2)],
    "Power": [on(PICTURE, power=3)],
    "PriorBox": [on(PICTURE, min_sizes=[2.0], image_width=64, image_height=64)],
    "Reshape": [on(PICTURE, w=-1)],
    "RotaryEmbed": [on(PICTURE, (8, 4), (8, 4))],
    "SDPA": [on(PICTURE, PICTURE, PICTURE)],
    "SPP": [on(PICTURE, pyramid_height=2)],
    "Scale": [on(PICTURE, scale_data_size=8)],
    "Slice": [on(PICTURE, slices=[4])],
    "Spectrogram": [on((64,), n_fft=8)],
    "Unfold": [on(PICTURE, kernel_w=2)],
    "ifrnet.Warp": [on((2, 8, 8), PICTURE)],
    "rife.Warp": [on(PICTURE, (2, 8, 8))],
}
