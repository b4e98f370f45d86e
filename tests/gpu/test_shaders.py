"""The committed SPIR-V is what `make shaders` builds from the committed sources."""

import json
from dataclasses import replace

from tests.gpu import networks
from tests.gpu.scheduling import TARGETS, recorded, scheduled
from tests.gpu.spirv import shared_bytes
from tools.build_shaders import MANIFEST, OPCODES, SHADERS, SPIRV, manifest, opcodes


def test_the_spirv_is_not_stale():
    assert json.loads(MANIFEST.read_text()) == manifest(), "run `make shaders`"


def test_the_opcodes_are_those_of_the_graph():
    assert OPCODES.read_text() == opcodes(), "run `make shaders`"


def test_each_source_is_built():
    assert {file.name.partition(".")[0] for file in SPIRV.glob("*.spv")} == {x.stem for x in SHADERS.glob("*.comp")}


def test_no_portable_shader_sizes_an_array_by_its_workgroup():
    """Metal rejects that. The workgroup's size is the first constant."""
    target = TARGETS["laptop-fp16"]
    recipes = [step.recipe for step in recorded(scheduled(networks.every_shader(), target), target)]
    assert any(map(shared_bytes, recipes))
    for recipe in recipes:
        assert shared_bytes(replace(recipe, constants=(1, *recipe.constants[1:]))) == shared_bytes(recipe)
