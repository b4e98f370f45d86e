"""Models of one custom layer, for tests that only care about its lowering."""

import ncnnpy
from ncnnpy.custom import Layer


def param(*lines):
    blobs = sum(int(line.split()[3]) for line in lines)
    return "\n".join(["7767517", f"{len(lines)} {blobs}", *lines, ""]).encode()


def net_of(lower, outputs="out", device="vulkan", precision="fp32", **options):
    """The input `x`, then a layer named "mine" whose lowering is the function `lower`."""

    class Mine(Layer):
        def lower(self, x):
            return lower(x)

    text = param("Input x 0 1 x", f"Mine mine 1 {len(outputs.split())} x {outputs}")
    return ncnnpy.load(text, device=device, precision=precision, custom_layers={"Mine": Mine}, **options)


def run(lower, x, **options):
    return net_of(lower, **options).run({"x": x})["out"]


def sizes(blob):
    """By the names that ncnn's shaders give their push constants."""
    return {name: getattr(blob, name) for name in ("dims", "w", "h", "d", "c", "cstep")}
