"""The list of families: who is offered what, and that a record is all that a new one needs."""

import pytest

from ncnnpy.gpu.ir.layout import Layout, Place
from ncnnpy.gpu.ir.tile import Problem
from ncnnpy.gpu.kernels.gemm import families
from ncnnpy.gpu.kernels.gemm.families import FAMILIES, families_for
from ncnnpy.gpu.kernels.gemm.families.tiled import Tiled
from ncnnpy.gpu.kernels.gemm.tile_choice.ranking import candidates, choose_tile
from ncnnpy.graph import ops
from ncnnpy.graph.expr import Call, Fn, Scalar
from tests.gpu.kernels.gemm.test_tiles import gated_convolution
from tests.gpu.scheduling import TARGETS
from tests.gpu.test_limits import checked

DENSE = Problem(products=1, rows=784, columns=64, taps=9, channels=64, constant=True, stride=1, height=28, width=28)


@pytest.mark.parametrize(
    ("target", "change", "names"),
    [
        ("desktop-fp32", {}, "tiled staged winograd winograd-4x4"),
        ("desktop-fp32", {"stride": 2}, "tiled staged"),
        ("desktop-fp32", {"floats": False}, "tiled staged"),
        ("desktop-fp32", {"channels": 3}, "tiled staged"),
        ("desktop-fp32", {"channels": 3, "taps": 1, "stride": 0}, "tiled"),
        ("desktop-fp32", {"taps": 1, "depthwise_taps": 9}, "separable-staged"),
        ("desktop-matrices", {}, "matrix-tall matrix"),
        ("desktop-matrices", {"stride": 0}, "matrix"),
        ("desktop-matrices", {"channels": 3, "stem": True, "stride": 0}, "stem"),
        ("desktop-matrices", {"taps": 1, "depthwise_taps": 9}, "separable"),
        ("desktop-matrices", {"constant": False}, "tiled"),
        ("desktop-matrices", {"constant": False, "taps": 1, "stride": 0}, "tiled staged"),
        ("desktop-matrices", {"wide": True, "floats": False}, "tiled staged"),
        ("desktop-matrices", {"products": 2, "channels": 12}, "tiled staged winograd"),
        ("rdna", {}, "matrix-staged"),
        ("arc", {}, "matrix-staged"),
        ("arc", {"rows": 1, "stride": 0}, "tiled staged"),
        ("laptop-fp16", {}, "tiled staged winograd staged-fp16 winograd-fp16"),
        ("laptop-fp16", {"floats": False}, "tiled staged"),
        ("laptop-fp16", {"constant": False, "taps": 1, "stride": 0}, "tiled staged"),
        ("laptop-fp16", {"rows": 1, "stride": 0}, "tiled staged"),
        ("pi-fp16", {}, "tiled staged winograd"),
    ],
    ids=str,
)
def test_who_competes(target, change, names):
    assert [family.name for family in families_for(DENSE._replace(**change), TARGETS[target])] == names.split()


def test_the_tallest_tiles_are_not_offered_for_a_stride_of_two():
    def tallest(stride):
        tiles = candidates(DENSE._replace(stride=stride), TARGETS["desktop-matrices"])
        return max(tile.m for tile in tiles if tile.family == "matrix-tall")

    assert (tallest(1), tallest(2)) == (8, 4)


class Negated(Tiled):
    """It negates the left factor and the weights, so the answer is right only if both are its own."""

    name = "negated"
    tiles = ((2, 1, 4, 4, 1, 0),)
    exclusive = True

    def readable(self, source, gated, emitter):
        if source.shape[1:3] == (1, 1):  # the gate
            return source
        negated = Layout.fresh(Place.ARENA, source.storage.element, source.shape, padded=True)
        emitter.map(Call(Fn.MUL, (0, Scalar(-1.0))), [source], negated)
        return negated

    def pack(self, filters, product, emitter):
        negated = ops.Constant((self.name, filters.source), lambda: -filters.source.value())
        return super().pack(filters._replace(source=negated), product, emitter)


def test_a_new_family_is_one_class_in_the_list(monkeypatch, request):
    network = gated_convolution()
    net = network.load("vulkan", "fp32")
    monkeypatch.setattr(families, "FAMILIES", {Negated.name: Negated(), **FAMILIES})
    monkeypatch.setitem(FAMILIES, Negated.name, Negated())
    choose_tile.cache_clear()
    request.addfinalizer(choose_tile.cache_clear)
    (dispatch,) = (d for d in checked(net, network).schedule.dispatches if d.problem)
    assert dispatch.note.endswith("2x1/4x4x1/0")
