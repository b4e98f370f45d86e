"""The committed SPIR-V is what `make shaders` builds from the committed sources."""

import json

from tools.build_shaders import MANIFEST, OPCODES, SHADERS, SPIRV, manifest, opcodes


def test_the_spirv_is_not_stale():
    assert json.loads(MANIFEST.read_text()) == manifest(), "run `make shaders`"


def test_the_opcodes_are_those_of_the_graph():
    assert OPCODES.read_text() == opcodes(), "run `make shaders`"


def test_each_source_is_built():
    assert {file.name.partition(".")[0] for file in SPIRV.glob("*.spv")} == {x.stem for x in SHADERS.glob("*.comp")}
