"""`%` of negative numbers gives what SPIR-V defines, without the instructions that Vulkan leaves undefined for them."""

import struct
import subprocess

import numpy as np
import pytest

from ncnnpy.custom import In, Kernel, Out
from ncnnpy.vk.reflection import instructions
from tests.gpu.kernels.user.models import net_of
from tests.gpu.kernels.user.shaders import from_a_to_b

REM, MOD = 138, 139
PAIRS = np.array([(a, b) for a in (*range(-7, 8), -(2**31), 2**31 - 128) for b in (-3, 1, 2, 3, 2**31 - 128)])
SIZES = "#extension GL_EXT_shader_explicit_arithmetic_types : require"


def compiled(kind):
    body = f"b[i] = float(({kind}(a[2 * i]) % {kind}(a[2 * i + 1])).x);"
    text = from_a_to_b(body, "float", "float").replace("\n", f"\n{SIZES}\n", 1)
    command = ["glslc", "-fshader-stage=compute", "-o", "-", "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("kind", "opcode", "formula"),
    [("int", MOD, np.mod), ("ivec3", MOD, np.mod), ("i64vec2", MOD, np.mod), ("int", REM, np.fmod)],
)
def test_every_sign(kind, opcode, formula):
    # GLSL has no way to write OpSRem, which other compilers emit.
    kernel = Kernel(compiled(kind).replace(struct.pack("<2H", MOD, 5), struct.pack("<2H", opcode, 5)))
    net = net_of(lambda x: kernel(In(x), Out((len(PAIRS),)), threads=[len(PAIRS)]))
    feed = {"x": PAIRS.astype(np.float32).ravel()}
    np.testing.assert_array_equal(net.run(feed)["out"], formula(*PAIRS.T).astype(np.float32))

    steps = net._engine.segment(feed, ["out"]).program.linked.steps
    (spirv,) = (step.recipe.spirv for step in steps if step.dispatch.user)
    assert not {REM, MOD} & {opcode for opcode, _ in instructions(spirv)}
    subprocess.run(["spirv-val", "-"], input=spirv, check=True)
