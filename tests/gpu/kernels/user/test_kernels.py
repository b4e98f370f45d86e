"""A user's kernel as a step of a plan: its bindings, its neighbours, and what is refused."""

import gc
import os
from dataclasses import replace

import numpy as np
import pytest

import ncnnpy
from ncnnpy.custom import In, InOut, Kernel, Out, Tensor
from ncnnpy.vk.api import create, struct
from tests.gpu.child import output_of
from tests.gpu.kernels.user.models import net_of, run
from tests.gpu.kernels.user.shaders import from_a_to_b, shader
from tests.wheel import assert_close, seeded, uniform

X = np.arange(8, dtype=np.float32)
DOUBLE = Kernel(shader("layout(binding = 0) buffer A { sfp a[]; };", "a[i] = sfp(2 * float(a[i]));", "a.length()"))
COPY = Kernel(from_a_to_b("buffer_cp1(b, i, a, i);"))
EVERY_BINDING = Kernel(
    shader(
        """
layout(binding = 0) uniform sampler1D sampled;
layout(binding = 1, rgba32f) uniform image1D stored;
layout(binding = 2) uniform Blob { vec4 uniforms[2]; };
layout(binding = 3) readonly buffer Table { int table[]; };
layout(binding = 4, std430) uniform Values { float gains[2]; };
layout(binding = 6) writeonly buffer Result { sfpvec4 result[]; };
layout(binding = 7, r32f) readonly uniform image2D unused;""",
        """vec4 old = imageLoad(stored, i);
    imageStore(stored, i, old + texture(sampled, (1.5 - i) / 2));
    buffer_st4(result, i, uniforms[table[i]] * gains[i]);""",
        count=2,
    )
)


def doubled(x):
    blob = InOut(x)
    return DOUBLE(blob, threads=[blob.c * blob.cstep])


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_every_kind_of_binding(precision):
    def lower(x):
        blobs = In(x + 1, pack=4), InOut(x, pack=4), In(x * 2, pack=4)
        return EVERY_BINDING(*blobs, np.int32([1, 0]).tobytes(), {"gains": (1, 10)}, None, Out([8], pack=4), None)

    net = net_of(lower, "stored result", precision=precision)
    for x in (X, -X):
        result, swapped = net.run({"x": x}), np.roll(x, 4)
        np.testing.assert_array_equal(result["stored"], x + swapped + 1)
        np.testing.assert_array_equal(result["result"], 2 * swapped * np.repeat([1, 10], 4))


def validated_run():
    for precision in ("fp32", "fp16"):
        test_every_kind_of_binding(precision)
    gc.collect()
    os.write(1, b"A mistake on purpose:")
    create(
        "Fence",
        net_of(doubled)._engine.planner.backend._context.device.handle,
        struct("FenceCreateInfo", flags=1 << 20),
    )


def test_the_validation_layer_is_silent():
    output = output_of(validated_run, VK_INSTANCE_LAYERS="VK_LAYER_KHRONOS_validation", VK_LAYER_VALIDATE_SYNC="1")
    assert output.startswith("A mistake on purpose:"), output
    assert "VUID-VkFenceCreateInfo-flags" in output


@pytest.mark.parametrize("precision", ["fp32", "fp16-storage"])
def test_kernels_between_convolutions_in_a_batch(precision):
    """In place, too: the tensor that goes into the kernel has a second reader."""
    rng = seeded("between")
    weights, feeds = uniform(rng, (6, 6, 3, 3)), [{"x": uniform(rng, (6, 7, 9))} for _ in range(3)]

    def around(twice):
        def lower(x):
            y = x.conv(Tensor.of(weights))
            return (twice(twice(y)) - y).conv(Tensor.of(weights))

        return lower

    net, plain = net_of(around(doubled), precision=precision), net_of(around(lambda y: y * 2), device="cpu")
    assert net.plan(feeds[0]).host_layers == ()
    for feed, result in zip(feeds, net.run_batch(feeds), strict=True):
        assert_close(result["out"], plain.run(feed)["out"], precision)


def test_a_kernel_waits_for_its_operand_and_is_waited_for():
    """lavapipe runs dispatches in order, so only the schedule can show a missing barrier."""
    levels = net_of(doubled)._engine.segment({"x": X}).program.linked.schedule.levels
    assert [[dispatch.shader for dispatch in level] for level in levels][-3:] == [["map"], ["kernel"], ["map"]]


def test_each_result_of_a_kernel_is_waited_for():
    kernel = Kernel(from_a_to_b("b[i] = 1; c[i] = 2;", more="layout(binding = 2) buffer C { float c[]; };"))
    net = net_of(lambda x: kernel(None, Out([8]), Out([8])), "b c")
    first, second, *_ = net._engine.segment({"x": X}).program.linked.schedule.levels
    assert ([x.shader for x in first], [x.shader for x in second]) == (["kernel"], ["map", "map"])
    assert [x.tolist() for x in net.run({"x": X}).values()] == [[1] * 8, [2] * 8]


def test_a_constant_that_is_changed_in_place_is_the_same_in_the_next_run():
    net = net_of(lambda x: x + doubled(Tensor.of(X)))
    assert [net.run({"x": X})["out"].tolist() for _ in range(2)] == [(3 * X).tolist()] * 2


def test_values_are_laid_out_as_the_shader_declares():
    more = """
layout(constant_id = 0) const bool on = false;
layout(constant_id = 9) const float gain = 2.5;
struct Pair { int first; vec2 second; };
layout(binding = 2) uniform U { float one; vec3 three; float spaced[2]; layout(row_major) mat2 turn; Pair pair; };
layout(push_constant) uniform P { uint big; layout(offset = 16) ivec2 two; };"""
    numbers = ["on", "gain", "one", "three.z", "spaced[1]", "turn[0][1]", "pair.first", "pair.second.y", "big", "two.y"]
    kernel = Kernel(from_a_to_b("".join(f"b[{n}] = float({x});" for n, x in enumerate(numbers)), more=more))
    values = {"one": 1, "three": (0, 0, 3), "spaced": np.array([0, 4]), "turn": [[0, 5], [0, 0]], "pair": (6, 0, 7)}
    result = run(lambda x: kernel(None, Out([10]), values, constants={"on": True}, push=(2**31, (0, -8))), X)
    assert result.tolist() == [1, 2.5, 1, 3, 4, 5, 6, 7, 2**31, -8]


def test_the_cpu_refuses_a_kernel():
    with pytest.raises(ncnnpy.DeviceError, match="layer 'mine' has a GLSL kernel, which cannot run on the CPU"):
        run(doubled, X, device="cpu")


def declaring(more, *bindings, **options):
    return lambda x: Kernel(from_a_to_b("", more=more))(In(x), Out([8]), *bindings, **options)


PUSH = "layout(push_constant) uniform P { int w; vec2 scale; };"


@pytest.mark.parametrize(
    ("lower", "message"),
    [
        (lambda x: COPY(x, Out([8])), "binding 0 must be In, Out, InOut.* not Tensor"),
        (lambda x: COPY(In(X), Out([8])), "In takes a Tensor, not ndarray"),
        (lambda x: COPY(In(x), In(x)), "without an Out or InOut"),
        (lambda x: COPY(InOut(x)), r"layer 'mine', kernel: binding 1 \(B\) is not given"),
        (lambda x: COPY(InOut(x), Out([8])), "binding 0 is to be a result, but the shader cannot write"),
        (lambda x: COPY(In(x, pack=3), Out([8])), "1, 4 or 8 values, not 3"),
        (lambda x: COPY(In(x), Out([6], pack=4)), r"\(6,\) does not divide into packs of 4"),
        (lambda x: COPY(In(x), Out([0])), "positive lengths"),
        (lambda x: COPY(In(x), Out([8]), threads=8), "`threads` must be one to three"),
        (lambda x: COPY(In(x), Out([8]), threads=[1, 2**30]), "number of workgroups"),
        (lambda x: COPY(In(x), Out([8]), local_size=[64, 64]), "threads in a workgroup is 4096"),
        (lambda x: COPY(In(x), Out([8]), constants={"gain": 1}), "no specialisation constant 'gain'"),
        (lambda x: Kernel(from_a_to_b("", "int"))(In(x), Out([8])), r"binding 0 \(A\): it is declared as int32"),
        (lambda x: Kernel(from_a_to_b("", "vec3"))(In(x), Out([8])), "without gaps"),
        (lambda x: Kernel("median.comp"), "give a file as a pathlib.Path"),
        (lambda x: Kernel(from_a_to_b(""), storage="half"), "storage must be one of"),
        (declaring(PUSH, push={"w": 1}), "lacks a value for 'scale'"),
        (declaring(PUSH, push=[1]), r"has 2 members \(w, scale\), not 1"),
        (declaring(PUSH, push=[1, 2]), "'scale' .* takes 2 numbers, not 1"),
        (declaring(PUSH, push=[1.5, (1, 2)]), "'w' .* is int32, which cannot hold 1.5"),
        (declaring(PUSH, push=b"1234"), "at least 16 bytes, not 4"),
        (declaring("layout(local_size_x = 8) in;", local_size=[4]), "fixes local_size_x at 8"),
        (declaring("layout(set = 1, binding = 0) buffer C { int c; };"), "descriptor set 1"),
        (declaring("layout(binding = 2) buffer C { int c; };", [1]), "must declare it `readonly`"),
        (declaring("layout(binding = 2) uniform sampler2D c;", [1]), "it is an image"),
        (declaring("layout(binding = 2) uniform samplerCube c;", None), "'c' is neither one buffer nor one 1D"),
        (declaring("layout(binding = 2, rgba8) uniform image2D c;", Out([8], 4)), "format of an image must be"),
        (declaring("layout(binding = 2, rgba32f) uniform image2D c;", Out([8])), "does not suit packs of 1"),
        (declaring("layout(binding = 2, r32f) uniform image3D c;", Out([1 << 17])), r"image of \(131072, 1, 1\)"),
    ],
)
def test_bad_calls_are_refused(lower, message):
    with pytest.raises(ncnnpy.Error, match=message):
        run(lower, X)


@pytest.mark.parametrize(
    ("options", "lacking", "message"),
    [
        ({"arithmetic": "fp16"}, {"features": ()}, "it needs shaderFloat16"),
        ({"storage": "fp16"}, {"fp16_storage": False}, "fp16 values, which this device cannot store"),
    ],
)
def test_a_missing_feature_is_named(options, lacking, message):
    kernel = Kernel(from_a_to_b("buffer_st1(b, i, buffer_ld1(a, i) * afp(2));"), **options)
    net = net_of(lambda x: kernel(In(x), Out(x.shape)))
    target = net._engine.planner.backend.target
    net._engine.planner.backend.target = replace(target, limits=replace(target.limits, **lacking))
    with pytest.raises(ncnnpy.DeviceError, match=message):
        net.run({"x": X})
