"""The ways in which shaders written for ncnn and MNN declare things. test_dialect.py has the dialect's own macros."""

import numpy as np
import pytest

from ncnnpy.custom import In, InOut, Kernel, Out, Tensor
from tests.gpu.kernels.user.models import run, sizes
from tests.gpu.kernels.user.shaders import from_a_to_b, shader
from tests.gpu.kernels.user.test_dialect import variants

X = np.arange(32, dtype=np.float32) - 9.5  # every variant holds these exactly
FINE = 2048.5 + np.arange(32, dtype=np.float32)  # fp16 holds none of these


@variants
@pytest.mark.parametrize("halves", ["GL_EXT_shader_explicit_arithmetic_types_float16", "GL_AMD_gpu_shader_half_float"])
def test_a_shader_may_repeat_what_the_dialect_declares(variant, halves):
    declarations = f"""
#if NCNN_fp16_storage
#extension GL_EXT_shader_16bit_storage : require
struct sfpvec8 {{ f16vec4 abcd; f16vec4 efgh; }};
#endif
#if NCNN_fp16_arithmetic
#extension {halves} : require
#endif
layout(binding = 0) buffer A {{ sfpvec8 a[]; }};"""
    kernel = Kernel(shader(declarations, "afpvec8 v = buffer_ld8(a, i) * afp(2); buffer_st8(a, i, v);", 4), **variant)
    np.testing.assert_array_equal(run(lambda x: kernel(InOut(x, pack=8)), X), 2 * X)


@variants
def test_values_are_converted_by_their_types_without_macros(variant):
    body = "afp v = afp(a[i]); a[i] = sfp(v < afp(0.f) ? -v : v + v);"
    kernel = Kernel(shader("layout(binding = 0) buffer A { sfp a[]; };", body, 32), **variant)
    np.testing.assert_array_equal(run(lambda x: kernel(InOut(x)), X), np.where(X < 0, -X, 2 * X))


@pytest.mark.parametrize(
    ("defines", "want"), [({}, [0, 0]), ({"ON": False}, [0, 1]), ({"ON": True}, [1, 1]), ({"ON": 1}, [1, 1])], ids=str
)
def test_defines_steer_the_preprocessor(defines, want):
    body = "".join(f"\n#{test} ON\nb[{n}] = 1;\n#else\nb[{n}] = 0;\n#endif" for n, test in enumerate(["if", "ifdef"]))
    kernel = Kernel(from_a_to_b(body), defines=defines)
    assert run(lambda x: kernel(None, Out([2])), X).tolist() == want


@variants
@pytest.mark.parametrize(("images", "shifted"), [(False, False), (True, False), (True, True)])
def test_one_source_has_buffers_or_images_and_a_binding_that_a_constant_turns_off(variant, images, shifted):
    declarations = """
layout(constant_id = 0) const int shifted = 0;
#if NCNN_image_shader
layout(binding = 0) uniform unfp sampler3D a;
layout(binding = 1, imfmtc1) writeonly uniform unfp image3D b;
layout(binding = 2) uniform unfp sampler3D shifts;
#define LOAD(from) image3d_ld1(from, ivec3(i, 0, 0))
#define STORE(value) image3d_st1(b, ivec3(i, 0, 0), value)
#else
layout(binding = 0) readonly buffer A { sfp a[]; };
layout(binding = 1) writeonly buffer B { sfp b[]; };
layout(binding = 2) readonly buffer Shifts { sfp shifts[]; };
#define LOAD(from) buffer_ld1(from, i)
#define STORE(value) buffer_st1(b, i, value)
#endif"""
    source = shader(declarations, "afp v = LOAD(a); if (shifted == 1) v += LOAD(shifts); STORE(v);", 32)
    kernel = Kernel(source, defines={"NCNN_image_shader": images}, **variant)
    shifts = In(Tensor.of(X * 4)) if shifted else None
    result = run(lambda x: kernel(In(x), Out(x.shape), shifts, constants={"shifted": shifted}), X)
    np.testing.assert_array_equal(result, 5 * X if shifted else X)


@pytest.mark.parametrize("specialised", [False, True])
@pytest.mark.parametrize("shape", [(6,), (6, 7), (6, 5, 7)], ids=str)
def test_a_thread_for_each_place_of_a_blob_whose_sizes_are_pushed_or_specialised(shape, specialised):
    """The shader adds the index along the blob's outermost axis, times a step."""
    names = ["dims", "w", "h", "c", "cstep"]
    declarations = [
        "#define FIRST 2",
        "layout(constant_id = 0) const float step = 1.f;",
        *(f"layout(constant_id = FIRST + {n}) const int {name} = 0;" for n, name in enumerate(names)),
        *(f"layout(local_size_{axis}_id = {233 + n}) in;" for n, axis in enumerate("xyz")),
        "layout(binding = 0) buffer A { sfp a[]; };",
        f"layout(push_constant) uniform P {{ int {', '.join(names)}; float start; }} p;",
    ]
    body = """const ivec3 id = ivec3(gl_GlobalInvocationID);
    if (id.y >= psc(h) || id.z >= psc(c)) return;
    a[id.z * psc(cstep) + id.y * psc(w) + i] += p.start + step * id[psc(dims) - 1];"""
    kernel = Kernel(shader("\n".join(declarations), body, "psc(w)"))

    def lower(x):
        blob = InOut(x)
        fixed = {name: sizes(blob)[name] for name in names if specialised}
        push = sizes(blob) | dict.fromkeys(fixed, 0) | {"start": 100}  # with `d`, which the block lacks
        return kernel(blob, constants={"step": np.float32(0.5), **fixed}, push=push)

    x = np.arange(np.prod(shape)).reshape(shape)
    np.testing.assert_array_equal(run(lower, x), x + 100 + 0.5 * np.indices(shape)[0])


@pytest.mark.parametrize("precision", ["fp32", "fp16-storage", "fp16"])
def test_plain_vectors_and_matrices_are_fp32_in_any_precision(precision):
    """The result is the small difference of two sums that fp16 would round."""
    more = """
layout(binding = 2) readonly buffer M { mat4 m[]; };
layout(binding = 3) readonly buffer C { mat2x4 c[]; };"""
    kernel = Kernel(from_a_to_b("b[i] = a[i] * m[i % 2] - c[i / 2][i % 2];", "vec4", "vec4", more))
    matrices = FINE.reshape(2, 4, 4)  # by columns
    x = np.arange(32, dtype=np.float32) % 5
    sums = np.einsum("nmr,mcr->nmc", x.reshape(4, 2, 4), matrices).ravel()

    def lower(x):
        return kernel(In(x, pack=4), Out(x.shape, pack=4), In(Tensor.of(FINE)), In(Tensor.of(sums - X), pack=8))

    np.testing.assert_array_equal(run(lower, x, precision=precision), X)


@variants
@pytest.mark.parametrize("images", [False, True])
def test_highp_images_and_plain_buffers_are_fp32_in_any_variant(variant, images):
    """A pack of eight is two texels, or a mat2x4. The shader swaps its halves."""
    declarations = """
layout(binding = 0) uniform highp sampler3D a;
layout(binding = 1, rgba32f) writeonly uniform highp image3D b;"""
    body = """for (int part = 0; part < 2; part++)
        imageStore(b, ivec3(2 * i + part, 0, 0), texelFetch(a, ivec3(1 - part, 0, i), 0));"""
    plain = from_a_to_b("b[i] = mat2x4(a[i][1], a[i][0]);", "mat2x4", "mat2x4")
    kernel = Kernel(shader(declarations, body, 4) if images else plain, **variant)
    result = run(lambda x: kernel(In(x, pack=8), Out([32], pack=8)), FINE.reshape(32, 1, 1))
    np.testing.assert_array_equal(result, FINE.reshape(4, 2, 4)[:, ::-1].ravel())


@pytest.mark.parametrize("precision", ["fp32", "fp16-storage", "fp16"])
def test_plain_glsl_with_mediump_images_and_a_block_of_uniforms(precision):
    """The shader cuts a flat picture into planes, and adds a bias to each."""
    source = """// A comment before the version.
#version 440 core
layout(std430) buffer;
layout(std430) uniform;
layout(set=0, binding=0, rgba16f) writeonly mediump uniform image3D planes;
layout(set=0, binding=1) uniform mediump sampler2D picture;
layout(set=0, binding=2) uniform mediump sampler2D biases;
layout(set=0, binding=3) readonly uniform Shape { ivec2 origin; ivec4 size; int gain; } shape;
layout(local_size_x = 256, local_size_y = 1, local_size_z = 1) in;
void main() {
    int i = int(gl_GlobalInvocationID.x);
    ivec3 at = ivec3(i % shape.size.x, i / shape.size.x % shape.size.y, i / shape.size.x / shape.size.y);
    if (at.z >= shape.size.z) return;
    vec4 value = texelFetch(picture, shape.origin + ivec2(at.x, at.z * shape.size.y + at.y), 0);
    imageStore(planes, at, shape.gain * value + texelFetch(biases, ivec2(at.z, 0), 0));
}"""
    x, biases = np.arange(4 * 7 * 7).reshape(4, 7, 7), np.arange(8) * 100
    uniforms = {"origin": (2, 1), "size": (5, 3, 2, 1), "gain": 2}

    def lower(x):
        blobs = Out((8, 3, 5), pack=4), In(x, pack=4), In(Tensor.of(biases), pack=4)
        return Kernel(source)(*blobs, uniforms, threads=[30])

    want = 2 * x[:, 1:, 2:].reshape(4, 2, 3, 5).swapaxes(0, 1).reshape(8, 3, 5) + biases[:, None, None]
    np.testing.assert_array_equal(run(lower, x, precision=precision), want)


def test_a_negative_multiple_leaves_no_remainder():
    """GLSL does not define the remainder of a negative number, but deconvolutions test their strides with it."""
    more = "layout(push_constant) uniform P { int stride; };"
    kernel = Kernel(from_a_to_b("b[i] = float((i - 6) % stride == 0);", more=more))
    assert run(lambda x: kernel(None, Out([9]), push=[3]), X).tolist() == [1, 0, 0] * 3
