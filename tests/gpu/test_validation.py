"""Vulkan's validation layer has nothing to say about any shader, nor about how it is launched."""

import gc
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

import ncnnpy
from ncnnpy.gpu.ir.tile import Tile
from ncnnpy.vk.api import create, struct
from tests.decoders import Decoder
from tests.gpu import networks
from tests.gpu.child import output_of
from tests.gpu.compile.test_relay import relaying
from tests.gpu.kernels.test_squeeze import block
from tests.gpu.scheduling import with_tile
from tests.gpu.test_limits import checked
from tests.wheel import assert_close
from tools.build_shaders import SHADERS

SHAPES = Path(__file__).parents[2] / "models/shapes"
MISTAKE = "A mistake on purpose:"
DIRECT, STAGED = Tile("tiled", 2, 1, 4, 4, 4, 0), Tile("staged", 4, 1, 16, 8, 1, 2)
WINOGRAD = Tile("winograd", 4, 1, 2, 2, 16, 1)


def run_every_shader():
    dense, shaders = networks.dense_layer(32, 16), set()
    for network, precision, tile in [
        (networks.every_shader(), "fp16-storage", DIRECT),
        (dense, "fp32", STAGED),
        (networks.filters(), "fp32", WINOGRAD),
        (networks.filters(), "fp16", Tile("winograd-fp16", 4, 1, 2, 2, 16, 2)),
        (networks.filters(), "fp16", Tile("matrix-staged", 1, 1, 2, 1, 2, 2)),
        (dense, "fp16", None),
        (block(), "fp16", None),
        (networks.heads(), "fp16", None),
    ]:
        net = network.load("vulkan", precision)
        if tile:
            net._engine.planner.backend.target = replace(net._engine.planner.backend.target, fragments=None)
            net._engine.planner.backend.target = with_tile(network, net._engine.planner.backend.target, tile)
        for blob, want in network.expected().items():
            assert_close(net.run(network.feed, network.outputs)[blob], want, precision)
        shaders |= {
            x.shader for x in net._engine.segment(network.feed, network.outputs).program.linked.schedule.dispatches
        }
    checked(relaying(networks.branches(), "fp16"), networks.branches())
    decoder = Decoder(quantize_term=400)
    with decoder.load("vulkan", "fp16") as stateful:
        session = stateful.session()
        for feed, want in decoder.steps(5, 1):
            assert_close(session.fork().run(feed)["out"], want, "fp16")
            session.run(feed)
        segments = stateful._engine.planner.segments.values()
        shaders |= {x.shader for segment in segments for x in segment.program.linked.schedule.dispatches}
    with ncnnpy.Predictor(SHAPES, device="vulkan") as predict:
        assert predict(SHAPES / "input.png").boxes
        segments = predict.net._engine.planner.segments.values()
        shaders |= {x.shader for segment in segments for x in segment.program.linked.schedule.dispatches}
    out = net.run(network.feed, network.outputs, on_device=True)
    assert all(np.isfinite(x).all() for x in map(np.asarray, out.values()))
    if net._engine.planner.backend.target.fragments:
        shaders.add("probe")
    device = net._engine.planner.backend._context.device
    del net
    gc.collect()
    os.write(1, " ".join([*sorted(shaders), MISTAKE]).encode())
    create("Fence", device.handle, struct("FenceCreateInfo", flags=1 << 20))


def test_the_layer_is_silent_until_it_is_given_cause():
    settings = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation", "VK_LAYER_VALIDATE_SYNC": "1"}
    before, _, after = output_of(run_every_shader, **settings).partition(MISTAKE)
    assert before.split() == sorted(file.stem for file in SHADERS.glob("*.comp")), before
    assert "VUID-VkFenceCreateInfo-flags" in after
