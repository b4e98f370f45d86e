"""The kernels for one token and for stored weights, as a real GPU divides them, on memory full of NaN."""

from dataclasses import replace

import numpy as np
import pytest

import ncnnpy
from ncnnpy.gpu.ir.layout import Element, Place
from ncnnpy.gpu.run import caches, slot
from ncnnpy.vk.memory import Buffer, Memory
from tests.decoders import Decoder, Transcriber, linear
from tests.gpu import hazards
from tests.gpu.test_limits import checked, with_limits
from tests.wheel import Network, assert_close, line, seeded, uniform

DESKTOP = {"software": False, "cores": 132}
PI = {"software": False, "cores": 1, "invocations": 256, "shared_bytes": 16 << 10}


@pytest.fixture(autouse=True)
def poisoned(monkeypatch):
    def full_of_nan(device, size, memory):
        buffer = Buffer(device, size, Memory.HOST)
        buffer.bytes()[:] = 0xFF
        return buffer

    monkeypatch.setattr(slot, "Buffer", full_of_nan)
    monkeypatch.setattr(caches, "Buffer", full_of_nan)


def stepped(model, counts, precision, limits):
    """Each plan, once the steps are seen to be right and the plans to be sound."""
    net = with_limits(model.network(model.feed(0, 1)), precision, **limits)
    backend = net._engine.planner.backend
    if limits:  # A software driver takes minutes over the matrix kernels that a real one gets.
        backend.target = backend.target.doing_without(["matrix", "matrix-staged"])
    session = net.session()
    for feed, want in model.steps(*counts):
        assert_close(session.run(feed)["out"], want, precision)
    plans = [segment.program.linked for segment in net._engine.planner.segments.values()]
    for linked in plans:
        hazards.check_limits(linked.schedule, linked.steps, backend.target.limits)
        hazards.check_accesses(linked.schedule, linked.steps)
    return plans


@pytest.mark.parametrize(
    ("model", "counts", "precision", "limits"),
    [
        (Decoder(width=328, head_norm=True), (1, 1, 1), "fp16", DESKTOP),
        (Decoder(width=42, heads=3, shared=1, depth=6), (3, 2), "fp32", PI),
        (Transcriber(frames=1030), (1, 1), "fp16", DESKTOP),
    ],
    ids=["wide", "ragged", "speech"],
)
def test_steps_are_right_however_they_are_shared_out(model, counts, precision, limits):
    stepped(model, counts, precision, limits)


def test_many_keys_are_split_among_workgroups():
    *_, token = stepped(Decoder(width=16, heads=2, shared=1, depth=8), (1030, 1), "fp32", {"cores": 132})
    assert [x.note for x in token.schedule.dispatches if x.shader == "attention_rows"] == ["1 rows, 32 splits", "merge"]


def test_a_block_of_one_token_is_six_levels():
    one, two = (stepped(Decoder(n, tiled=True, head_norm=True), [1], "fp16", {})[0].schedule for n in (1, 2))
    assert len(two.levels) - len(one.levels) == 6


def test_repeated_heads_are_cached_once():
    model = Decoder(tiled=True)
    session = model.load("vulkan").session()
    session.run(model.feed(0, 1))
    assert session._memory.caches.shapes["k0"][0] == model.shared


@pytest.mark.parametrize("term", [0, 400, 412, 601], ids=str)
def test_a_prompt_and_a_token_share_one_copy_of_the_weights(term):
    model = Decoder(width=256, depth=64, quantize_term=term)
    plans = stepped(model, (9, 1), "fp16", {})
    resident = {place: size for linked in plans for place, size in linked.resident.items()}
    stored = len(model.network(model.feed(0, 1)).bin) // (1 if term else 2)  # The test's floats are fp32.
    assert sum(resident.values()) <= 1.15 * stored


def test_few_unpacked_matrices_are_alive_at_once():
    one, four = (stepped(Decoder(n, 256, quantize_term=400), [9], "fp32", {})[0].schedule for n in (1, 4))
    assert sum(four.pages[Place.ARENA]) < 1.5 * sum(one.pages[Place.ARENA])


@pytest.mark.parametrize("rows", [3, 9])
@pytest.mark.parametrize("term", [400, 611, 802])
def test_packed_weights_beyond_one_buffer(term, rows):
    network = Network([linear("x", "out", 70, 203, True, quantize_term=term)], {"x": uniform(seeded(), (rows, 203))})
    linked = checked(with_limits(network, binding_bytes=1 << 15), network)
    assert sum(x.shader in ("matvec", "unpack") for x in linked.schedule.dispatches) > 1


@pytest.mark.parametrize(
    ("dtype", "tag", "element"), [("f2", 0x01306B47, Element.FLOAT16), ("i1", 0xD4B38, Element.BYTE)]
)
@pytest.mark.parametrize("limit", [1 << 20, 1024])
def test_an_embedding_table_stays_in_its_stored_type(dtype, tag, element, limit):
    table, ids = (100 * uniform(seeded(), (150, 22))).astype(dtype), np.array([0, 149, 64, -3, 41, 500, 40])
    embed = line(
        "Embed", "ids", "out", num_output=22, input_dim=150, weight_data_size=3300, int8_scale_term=dtype == "i1"
    )
    scale = np.float32(4).tobytes() * (dtype == "i1")
    net = ncnnpy.load(
        Network([embed], {"ids": ids}).param, np.uint32(tag).tobytes() + table.tobytes() + scale, "vulkan", "fp32"
    )
    backend = net._engine.planner.backend
    backend.target = replace(backend.target, limits=replace(backend.target.limits, binding_bytes=limit))
    np.testing.assert_array_equal(net.run({"ids": ids})["out"], table.take(ids, 0, mode="clip") / (4 if scale else 1))
    tables = [x for x in net._engine.segment({"ids": ids}).program.linked.schedule.weights if x.width == 22]
    assert {x.element for x in tables} == {element}
    assert sum(x.count for x in tables) == 150 * 24
