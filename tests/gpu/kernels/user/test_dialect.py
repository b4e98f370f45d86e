"""The types and macros of ncnn's dialect, in each variant, and the layout that a shader sees."""

import numpy as np
import pytest

from ncnnpy.custom import In, InOut, Kernel, Out, Tensor
from tests.gpu.kernels.user.models import net_of, run, sizes
from tests.gpu.kernels.user.shaders import from_a_to_b, shader

variants = pytest.mark.parametrize(
    "variant",
    [{"storage": s, "arithmetic": a} for s in ("fp32", "fp16-packed", "fp16") for a in ("fp32", "fp16")],
    ids=lambda variant: "-".join(variant.values()),
)

X = np.arange(32, dtype=np.float32) - 9.5  # every variant holds these exactly
FOUR = "ivec4(0, 1, 2, 3)"
STEPS = [
    ("sfp", "sfpvec2", 16, "buffer_st2(TO, i, afpvec2(buffer_ld1(FROM, 2 * i), buffer_ld1(FROM, 2 * i + 1)))"),
    ("sfpvec2", "sfpvec2", 16, "buffer_cp2(TO, i, FROM, i)"),
    ("sfpvec2", "sfpvec4", 8, "buffer_st4(TO, i, afpvec4(buffer_ld2(FROM, 2 * i), buffer_ld2(FROM, 2 * i + 1)))"),
    ("sfpvec4", "sfpvec8", 4, "buffer_st8(TO, i, afpvec8(buffer_ld4(FROM, 2 * i), buffer_ld4(FROM, 2 * i + 1)))"),
    ("sfpvec8", "sfp", 32, "buffer_st1(TO, i, buffer_ld8(FROM, i / 8)[i / 4 % 2][i % 4])"),
    ("sfp", "sfp", 32, "buffer_cp1(TO, i, FROM, i)"),
    ("sfp", "sfpvec4", 8, f"buffer_cp1to4(TO, i, FROM, 4 * i + {FOUR})"),
    ("sfpvec4", "sfpvec4", 8, "buffer_cp4(TO, i, FROM, i)"),
    ("sfpvec4", "sfpvec8", 4, "buffer_cp4to8(TO, i, FROM, 2 * i + ivec2(0, 1))"),
    ("sfpvec8", "sfpvec8", 4, "buffer_cp8(TO, i, FROM, i)"),
    ("sfpvec8", "sfpvec4", 4, "buffer_cp8to4(TO, 2 * i + ivec2(0, 1), FROM, i)"),
    ("sfpvec4", "sfp", 8, f"buffer_cp4to1(TO, 4 * i + {FOUR}, FROM, i)"),
    ("sfp", "sfpvec8", 4, f"buffer_cp1to8(TO, i, FROM, 8 * i + {FOUR}, 8 * i + 4 + {FOUR})"),
    ("sfpvec8", "sfp", 4, f"buffer_cp8to1(TO, 8 * i + {FOUR}, 8 * i + 4 + {FOUR}, FROM, i)"),
    ("sfpmat4", "sfp", 32, "buffer_st1(TO, i, afpmat4(FROM[i / 16])[i / 4 % 4][i % 4])"),
    ("sfp", "sfp", 32, "lfp v = afp2lfp(lfp2afp(buffer_sm1(FROM, i))); buffer_st1(TO, i, lfp2afp(v))"),
    ("sfpvec4", "sfpvec4", 8, "lfpvec4 v = afp2lfpvec4(buffer_sm4(FROM, i)); buffer_st4(TO, i, lfp2afpvec4(v))"),
    ("sfpvec4", "sfpvec4", 8, "buffer_st4(TO, i, lfp2afpvec4(sfp2lfpvec4(FROM[i])))"),
]


@variants
@pytest.mark.parametrize("steps", [STEPS[:6], STEPS[6:12], STEPS[12:]], ids=["loads", "copies", "others"])
def test_each_buffer_macro_keeps_the_values_in_order(variant, steps):
    declarations, body = [], []
    for n, (source, result, count, statement) in enumerate(steps):
        declarations.append(f"layout(binding = {2 * n}) readonly buffer A{n} {{ {source} a{n}[]; }};")
        declarations.append(f"layout(binding = {2 * n + 1}) writeonly buffer B{n} {{ {result} b{n}[]; }};")
        body.append(f"if (i < {count}) {{ {statement.replace('FROM', f'a{n}').replace('TO', f'b{n}')}; }}")
    kernel = Kernel(shader("\n".join(declarations), "\n".join(body)), **variant)
    outputs = " ".join(f"out{n}" for n in range(len(steps)))
    net = net_of(lambda x: kernel(*[blob for _ in steps for blob in (In(x), Out(x.shape))]), outputs)
    for step, result in zip(steps, net.run({"x": X}).values(), strict=True):
        np.testing.assert_array_equal(result, X, err_msg=step[-1])


@pytest.mark.parametrize(
    ("precision", "options", "macros"),
    [
        ("fp32", {}, [0, 0, 0]),
        ("fp16-storage", {}, [1, 0, 0]),
        ("fp16", {}, [1, 0, 1]),
        ("fp16", {"storage": "fp32", "arithmetic": "fp32"}, [0, 0, 0]),
        ("fp32", {"storage": "fp16-packed"}, [0, 1, 0]),
    ],
)
def test_the_variant_follows_the_precision(precision, options, macros):
    """The last two results show whether storing and computing really round to 16 bits."""
    names = "NCNN_fp16_storage", "NCNN_fp16_packed", "NCNN_fp16_arithmetic"
    body = "".join(f"\n#if {name}\nb[{n}] = 1;\n#else\nb[{n}] = 0;\n#endif" for n, name in enumerate(names))
    body += "\nb[3] = dialect_read4(a[0]).x - 2048; afp y = buffer_ld4(a, 0).y;"
    # Its mantissa is read, because a driver may skip the rounding of a product that is only widened.
    body += "\n#if NCNN_fp16_arithmetic\nb[4] = 2048.0 + 2 * (packFloat2x16(afpvec2(y * y)) & 1023) - 63 * 63;"
    body += "\n#else\nb[4] = float(y * y) - 63 * 63;\n#endif\n"
    kernel = Kernel(from_a_to_b(body, "sfpvec4", "float"), **options)
    values = Tensor.of([2048.5, 63, 0, 0])
    result = run(lambda x: kernel(In(values, pack=4), Out([5])), X, precision=precision)
    assert result.tolist() == [*macros, 0 if any(macros[:2]) else 0.5, -1 if macros[2] else 0]


def test_a_layer_that_is_kept_in_fp32_has_its_kernel_so():
    kernel = Kernel(from_a_to_b("buffer_st1(b, i, buffer_ld1(a, i) * afp(1e5));"))
    net = net_of(lambda x: kernel(In(x), Out(x.shape)) / 1e5, precision="fp16", keep_fp32=["mine"])
    np.testing.assert_allclose(net.run({"x": X})["out"], X, rtol=1e-3)


@pytest.mark.parametrize("pack", [1, 4, 8])
@pytest.mark.parametrize("shape", [(16,), (16, 3), (16, 3, 5), (16, 2, 3, 5)], ids=str)
def test_blobs_have_ncnns_layout(shape, pack):
    """The shader adds to each value its own place in the buffer."""
    kernel = Kernel(shader("layout(binding = 0) buffer A { float a[]; };", "a[i] += i;", "a.length()"))
    seen = {}

    def lower(x):
        seen.update(sizes(blob := InOut(x, pack)))
        return kernel(blob, threads=[blob.c * blob.cstep * pack])

    x = 1000 * np.arange(np.prod(shape)).reshape(shape)
    places = run(lower, x) - x
    area = int(np.prod(shape[1:]))
    step = {1: -(-area // 8) * 8, 4: -(-area // 2) * 2, 8: area}[pack] if len(shape) > 2 else area
    first, rest = np.indices((16, area))
    np.testing.assert_array_equal(places.reshape(16, -1), (first // pack * step + rest) * pack + first % pack)
    packs = 16 // pack
    w, h, d, c = {1: (packs, 1, 1, 1), 2: (3, packs, 1, 1), 3: (5, 3, 1, packs), 4: (5, 3, 2, packs)}[len(shape)]
    assert seen == {"dims": len(shape), "w": w, "h": h, "d": d, "c": c, "cstep": step if len(shape) > 2 else w * h}


@pytest.mark.parametrize("storage", ["fp32", "fp16"])
@pytest.mark.parametrize(("axes", "pack"), [(1, 8), (2, 1), (2, 4), (3, 1), (3, 4), (3, 8)])
def test_images(storage, axes, pack):
    """One result is the source mirrored along the image's width, and the other a copy."""
    form = f"imfmtc{min(pack, 4)}"
    at, mirrored = (["{}", "ivec2({}, id.y)", "ivec3({}, id.yz)"][axes - 1].format(x) for x in ("i", "p.x - 1 - i"))
    declarations = f"""
layout(binding = 0) uniform unfp sampler{axes}D a;
layout(binding = 1, {form}) writeonly uniform unfp image{axes}D b;
layout(binding = 2, {form}) writeonly uniform unfp image{axes}D c;
layout(push_constant) uniform Extent {{ int x, y, z; }} p;"""
    body = f"""ivec3 id = ivec3(gl_GlobalInvocationID);
    if (id.y >= p.y || id.z >= p.z) return;
    image{axes}d_st{pack}(b, {at}, image{axes}d_ld{pack}(a, {mirrored}));
    image{axes}d_cp{pack}(c, {at}, a, {at});"""
    kernel = Kernel(shader(declarations, body, "p.x"), storage=storage)
    x, packs = np.arange(16 * 3 * 5).reshape(16, 3, 5), 16 // pack
    extent = [(15 * packs, 1, 1), (5, 3 * packs, 1), (5, 3, packs)][axes - 1]

    def lower(x):
        return kernel(In(x, pack), Out(x.shape, pack), Out(x.shape, pack), push=extent, threads=extent)

    result = net_of(lower, "mirrored copied").run({"x": x})
    flipped = np.flip(x.reshape(packs, pack, 3, 5), 3 if axes > 1 else (0, 2, 3))
    np.testing.assert_array_equal(result["mirrored"], flipped.reshape(x.shape))
    np.testing.assert_array_equal(result["copied"], x)


@pytest.mark.parametrize(("constants", "want"), [({}, 7), ({"w": 3}, 3), ({5: 4}, 4)])
def test_psc_prefers_the_specialisation_constant(constants, want):
    more = "layout(constant_id = 5) const int w = 0; layout(push_constant) uniform P { int w; } p;"
    kernel = Kernel(from_a_to_b("b[i] = psc(w);", more=more))
    assert run(lambda x: kernel(None, Out([1]), constants=constants, push=[7]), X).tolist() == [want]


@pytest.mark.parametrize(
    ("declared", "options", "want"),
    [
        ("", {"threads": (100, 2, 1)}, [64, 2, 1]),
        ("", {"local_size": (3, 2)}, [3, 2, 1]),
        ("layout(local_size_x = 5, local_size_y = 2) in;", {}, [5, 2, 1]),
        ("layout(local_size_x_id = 7, local_size_y = 4) in;", {"threads": [1000]}, [32, 4, 1]),
        ("layout(local_size_x_id = 7) in;", {"constants": {7: 6}}, [6, 1, 1]),
    ],
)
def test_local_size(declared, options, want):
    kernel = Kernel(from_a_to_b("b[i] = gl_WorkGroupSize[i];", more=declared))
    assert run(lambda x: kernel(None, Out([3]), **options), X).tolist() == want
