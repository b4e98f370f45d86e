"""What the families for matrix units share: they load fp16 channels eight at a time (shaders/gemm_vectors.glsl)."""

from __future__ import annotations

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.dispatch import Late, ceil_div
from ncnnpy.gpu.ir.layout import ALIGNMENT, Element, Layout, as_element, round_up
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem
from ncnnpy.gpu.kernels.emitter import Emitter
from ncnnpy.gpu.kernels.gemm.family import KernelFamily, Settings
from ncnnpy.gpu.kernels.gemm.operands import Filters, Product


class LoadsVectors(KernelFamily):
    exclusive = True
    uses_matrices = True
    software_units = 2

    def accepts(self, problem: Problem, target: Target) -> bool:
        groups_are_aligned = problem.products == 1 or problem.channels % ALIGNMENT == 0
        return (problem.constant or problem.in_rows) and not problem.wide and groups_are_aligned

    def readable(self, source: Layout, gated: bool, emitter: Emitter) -> Layout:
        """Without a gate, the kernel can skip some channels of a vector to reach the first."""
        aligned = source.has_vectors(-1, ALIGNMENT) if gated else source.has_runs(-1, ALIGNMENT)
        if aligned and source.storage.element is Element.FLOAT16:
            return source
        return emitter.rearranged(source, -1, Element.FLOAT16)


def loaded_channels(product: Product) -> tuple[int, int]:
    """How many of a pixel's channels are loaded before the first that is wanted, and how many are loaded in all."""
    skipped = product.source.offset % ALIGNMENT
    return skipped, round_up(skipped + product.problem.channels, ALIGNMENT)


def padded_weights(filters: Filters, product: Product) -> Array:
    """As (products, columns, depth), with zeros for the channels that are loaded but not wanted."""
    skipped, loaded = loaded_channels(product)
    weights, channels = as_element(filters.value(), Element.FLOAT16), filters.shape[3]
    if loaded != channels:
        weights = np.pad(weights, [(0, 0), (0, 0), (0, 0), (skipped, loaded - skipped - channels)])
    return weights.reshape(*weights.shape[:2], -1)


def depth_settings(product: Product, masked: bool) -> Settings:
    """Those of gemm_vectors.glsl."""
    skipped, loaded = loaded_channels(product)
    reciprocal = ceil_div(1 << 31, loaded // ALIGNMENT)
    signed = (reciprocal + (1 << 31)) % (1 << 32) - (1 << 31)
    return Late(skipped), masked, Late(signed)
