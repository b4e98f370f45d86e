"""Vulkan's validation layer has nothing to say about any shader, nor about how it is launched."""

import gc

from ncnnpy.vk.api import create, struct
from tests.gpu import networks
from tests.gpu.child import output_of
from tools.build_shaders import SHADERS

MISTAKE = "A mistake on purpose:"


def run_every_shader():
    shaders = set()
    for network, precision in [(networks.every_shader(), "fp16-storage"), (networks.dense_layer(32, 16), "fp16")]:
        net = network.load("vulkan", precision)
        net.run(network.feed, network.outputs)
        shaders |= {x.shader for x in net.plan(network.feed, network.outputs)._program.linked.schedule.dispatches}
    if net._backend.target.fragments:
        shaders.add("probe")
    device = net._backend._context.device
    del net
    gc.collect()
    print(*sorted(shaders), MISTAKE, flush=True)
    create("Fence", device.handle, struct("FenceCreateInfo", flags=1 << 20))


def test_the_layer_is_silent_until_it_is_given_cause():
    settings = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation", "VK_LAYER_VALIDATE_SYNC": "1"}
    before, _, after = output_of(run_every_shader, **settings).partition(MISTAKE)
    assert before.split() == sorted(file.stem for file in SHADERS.glob("*.comp")), before
    assert "VUID-VkFenceCreateInfo-flags" in after
