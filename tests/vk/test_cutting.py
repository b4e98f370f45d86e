"""A shader that is cut down is valid SPIR-V, and computes what the whole one would."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

from ncnnpy.gpu.ir.tile import Tile
from ncnnpy.gpu.kernels.gemm import product
from ncnnpy.gpu.run.context import open_context
from ncnnpy.gpu.run.linking import recipes
from ncnnpy.runtime.choice import choose
from ncnnpy.vk.commands import Bindings, Commands, Launch
from ncnnpy.vk.cutting import grammar as op
from ncnnpy.vk.cutting import shader
from ncnnpy.vk.cutting.folding import MASK, compute
from ncnnpy.vk.cutting.module import Module
from ncnnpy.vk.cutting.shader import cut_down
from ncnnpy.vk.memory import Buffer, Memory
from ncnnpy.vk.pipelines import STORAGE_BINDINGS, Pipelines, PipelineSpec, for_driver
from ncnnpy.vk.profiles import DeviceProfile
from tests.gpu import networks
from tests.gpu.kernels.gemm.test_tiles import gated_convolution
from tests.gpu.scheduling import TARGETS, scheduled
from tests.gpu.test_limits import checked
from tools.build_shaders import SPIRV, TIDY

TANGLE = """#version 450
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int ROUNDS = 1;
layout(constant_id = 2) const int MODE = 1;
layout(constant_id = 9) const int NOT_GIVEN = 100;
layout(binding = 0) buffer Values { int values[]; };

int pick(int mode, int x) {
    switch (mode) {
        case 0: return x / -2;
        case 1: if (x > 2) break; x += 7;
        case 2: x *= 3; break;
    }
    return x + 1;
}
void grow(inout int x) { x += MODE; }

void main() {
    int x = int(gl_LocalInvocationID.x), total = NOT_GIVEN, a = 1, b = 2;
    grow(total);
    [[unroll]] for (int i = 0; i < ROUNDS; i++) {
        int swapped = a; a = b; b = swapped;
        if (i == MODE || i == x) continue;
        [[unroll]] for (int j = 0; j < i; j++) total += pick(j, x) * a;
    }
    [[unroll]] for (int i = 0; i < 4; i++) { if (i > x) break; total += b; }
    for (int i = 0; i < x; i++) { total += 5; if (MODE == 0) break; }
    do total++; while (MODE == 2 && total % 4 != 0);
    values[x] = total + pick(MODE, x);
}
"""


def tangle(x, rounds, mode):
    def pick(case):
        return -(x // 2) if case == 0 else 3 * x + 1 if case == 2 else 3 * x + 22 if case == 1 and x <= 2 else x + 1

    total = 100 + mode + sum(pick(j) * (2 - i % 2) for i in range(rounds) if i not in (mode, x) for j in range(i))
    total += min(4, x + 1) * (2 - rounds % 2) + 5 * (x if mode else min(x, 1)) + 1
    return total + (-total % 4 if mode == 2 else 0) + pick(mode)


def tool(*command, given):
    done = subprocess.run(command, input=given, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def validated(spirv):
    tool("spirv-val", "--target-env", "vulkan1.2", "-", given=spirv)
    return spirv


def opcodes(spirv):
    module = Module(spirv)
    blocks = [block for function in module.functions.values() for block in function.blocks]
    return {x.opcode for x in (*module.declarations, *(x for b in blocks for x in (*b.body, b.merge, b.end) if x))}


@pytest.fixture(scope="module")
def tangle_spirv():
    compiled = tool("glslc", "-fshader-stage=compute", "-", "-o", "-", given=TANGLE.encode())
    return tool("spirv-opt", "--strip-debug", *TIDY, "-", "-o", "-", given=compiled)


@pytest.mark.parametrize("unrolls", [False, True])
@pytest.mark.parametrize(("rounds", "mode"), [(0, 0), (4, 0), (5, 1), (3, 2), (4, 3)])
def test_branches_calls_and_loops_keep_their_meaning(rounds, mode, unrolls, tangle_spirv):
    context = open_context(choose("vulkan"))
    recipe = PipelineSpec(validated(cut_down(tangle_spirv, (6, rounds, mode), unrolls)), ())
    buffer = Buffer(context.device, 256, Memory.HOST)
    bindings = Bindings((buffer,) * STORAGE_BINDINGS, buffer)
    commands = Commands(context.device)
    commands.launch(context.pipelines, [Launch(context.pipelines.create(recipe), bindings, bytes(4), (1, 1, 1), False)])
    commands.finish().run()
    assert buffer.bytes().view(np.int32)[:6].tolist() == [tangle(x, rounds, mode) for x in range(6)]


def test_what_was_cut_before_leaves_no_trace():
    """Functions are kept from one pipeline to the next, but only those for the same constants may be used again."""
    target = TARGETS["desktop-matrices"]
    wanted = {
        recipe
        for make in (networks.every_shader, networks.branches)
        for _, recipe in recipes(scheduled(make(), target), target)
    }
    together = {recipe: cut_down(recipe.spirv, recipe.constants) for recipe in wanted}
    assert len({recipe.spirv for recipe in wanted}) < len(wanted)
    for recipe in wanted:
        shader._cutter.cache_clear()
        assert cut_down(recipe.spirv, recipe.constants) == together[recipe]


@pytest.mark.parametrize("file", sorted(SPIRV.glob("*.spv")), ids=lambda file: file.name)
def test_every_shipped_shader_is_understood(file):
    """One that is not would still run, but would compile slowly. Add its new instructions to grammar.py."""
    assert Module(file.read_bytes()).functions


@pytest.mark.parametrize("unrolls", [False, True])
@pytest.mark.parametrize("target", ["pi-fp32", "desktop-matrices"])
def test_the_pipelines_of_plans_are_valid_and_smaller(target, unrolls):
    plans = [scheduled(make(), TARGETS[target]) for make in (networks.every_shader, networks.heads, gated_convolution)]
    for recipe in {recipe for plan in plans for _, recipe in recipes(plan, TARGETS[target])}:
        cut = validated(cut_down(recipe.spirv, recipe.constants, unrolls))
        assert opcodes(cut).isdisjoint(range(op.SPEC_TRUE, op.SPEC_OP + 1))
        assert unrolls or len(cut) < len(recipe.spirv)


def test_an_unrolled_product_gives_the_wheels_answer(monkeypatch, tmp_path):
    monkeypatch.setattr(product, "choose_tile", lambda problem, target: Tile("staged", 4, 1, 8, 4, 4, 2))
    network = gated_convolution()
    net = network.load("vulkan", "fp32")
    context = open_context(choose("vulkan"))
    monkeypatch.setattr(context.device, "adapter", replace(context.device.adapter, profile=DeviceProfile(unrolls=True)))
    monkeypatch.setattr(context, "pipelines", Pipelines(context.device, tmp_path))
    checked(net, network)


def test_a_shader_with_an_unknown_instruction_stays_whole(tangle_spirv):
    recipe = PipelineSpec(tangle_spirv + (1 << 16 | 9999).to_bytes(4, "little"), (1, 1, 1))
    assert for_driver(recipe, DeviceProfile()) is recipe
    assert for_driver(PipelineSpec(tangle_spirv, (1, 1, 1)), DeviceProfile()).constants == ()


@pytest.mark.parametrize(
    ("opcode", "a", "b", "result"),
    [(135, -7, 2, -3), (139, -7, 2, 1), (134, -2, 2, 0x7FFFFFFF), (195, -8, 1, -4), (194, -8, 28, 15), (177, -1, 0, 1)],
    ids=["OpSDiv", "OpSMod", "OpUDiv", "OpShiftRightArithmetic", "OpShiftRightLogical", "OpSLessThan"],
)
def test_signs_are_those_of_the_specification(opcode, a, b, result):
    assert compute(opcode, [a & MASK, b & MASK]) == result & MASK
