"""Users' shaders. Operands are copied into ncnn's layout and results out of it, all within the recorded plan."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ncnnpy.errors import DeviceError, ModelError
from ncnnpy.gpu.ir.dispatch import Dispatch, ceil_div
from ncnnpy.gpu.ir.layout import Element, Layout, Place, Storage
from ncnnpy.gpu.ir.user_call import Bound, UserCall
from ncnnpy.gpu.kernels.emitter import Emitter, Job, kernel
from ncnnpy.gpu.kernels.user.arguments import pack, specialise
from ncnnpy.gpu.kernels.user.blobs import arrange, unused_blob
from ncnnpy.gpu.kernels.user.compiler import Variant, to_spirv
from ncnnpy.graph import ops
from ncnnpy.graph.kernel import Blob, In, InOut, Out, Triple, UserKernel, Values
from ncnnpy.graph.node import DType, Node
from ncnnpy.vk import features
from ncnnpy.vk.adapters import Limits
from ncnnpy.vk.pipelines import PipelineSpec
from ncnnpy.vk.reflection import Binding, Interface, reflect
from ncnnpy.vk.remainders import with_defined_remainders
from ncnnpy.vk.signature import Descriptor, Signature


@kernel.register
def _user_kernel(op: UserKernel, job: Job, emitter: Emitter) -> None:
    with _naming(f"layer {', '.join(map(repr, emitter.layers))}, {op.shader.name}"):
        variant = Variant.of(op.shader, emitter.target, any(x.dtype is DType.WIDE for x in job.inputs))
        spirv = to_spirv(op.shader, variant)
        interface = reflect(spirv)
        _check_bindings(op, interface)
        constants, local_size = specialise(op, interface)
        pushed = pack(op.push, interface.push, "the push constant block")
        x, y, z = map(ceil_div, op.threads, local_size)
        _check_limits(interface, local_size, (x, y, z), len(pushed), emitter.target.limits)
        signature = Signature(tuple((i, b.descriptor) for i, b in interface.bindings.items()), len(pushed))
        recipe = PipelineSpec(
            with_defined_remainders(spirv), tuple(constants.values()), ids=tuple(constants), signature=signature
        )

        for sample in range(job.result.shape[0]):
            bound = _bind_all(op, interface, variant, job, sample, emitter)
            results = [b.layout for b in bound if b.written]
            emitter.add(
                Dispatch(
                    op.shader.name,
                    math.prod(local_size),
                    (x, y, z),
                    op.threads,
                    results[0],
                    tuple(b.layout for b in bound if b.read),
                    note=f"{variant.storage} storage, {variant.arithmetic} arithmetic",
                    user=UserCall(recipe, bound, pushed),
                )
            )
            _copy_out(results, job.result.narrow(0, sample, 1), emitter)


@contextmanager
def _naming(subject: str) -> Iterator[None]:
    try:
        yield
    except (ModelError, DeviceError) as error:
        raise type(error)(f"{subject}: {error}") from error


def _bind_all(
    op: UserKernel, interface: Interface, variant: Variant, job: Job, sample: int, emitter: Emitter
) -> tuple[Bound, ...]:
    operands = dict(zip([i for i, x in enumerate(op.bindings) if isinstance(x, In)], job.inputs, strict=False))
    bound = []
    for number, binding in interface.bindings.items():
        with _naming(f"binding {number} ({binding.name})"):
            given = op.bindings[number]
            if isinstance(given, Blob):
                one = _bind_blob(given, binding, variant, operands.get(number), sample, emitter)
            else:
                one = _bind_unused(binding) if given is None else _bind_values(given, binding, emitter)
            most = emitter.target.limits.uniform_bytes
            if binding.descriptor is Descriptor.UNIFORM_BUFFER and one.size > most:
                raise DeviceError(f"{one.size:,} bytes are more than the {most:,} of a uniform buffer")
            bound.append(one)
    return tuple(bound)


def _bind_blob(
    blob: Blob, binding: Binding, variant: Variant, operand: Node | None, sample: int, emitter: Emitter
) -> Bound:
    form = arrange(blob, binding, variant.storage)
    if form.element is Element.FLOAT16 and not emitter.target.limits.fp16_storage:
        raise DeviceError("it holds fp16 values, which this device cannot store")
    if operand and isinstance(constant := operand.op, ops.Constant) and operand.shape[0] == 1 and not binding.writable:
        # Weights are arranged once, on the host.
        storage = emitter.packed(
            (constant.key, form), lambda: form.arranged(constant.value()), (form.count,), form.element
        ).storage
        return Bound(form.within(storage, blob.shape), form.texels, read=True, written=False)
    layout = form.within(Storage(Place.ARENA, form.element, form.count), blob.shape)
    if operand:
        source = emitter.layouts[operand]
        emitter.copy(source.narrow(0, min(sample, source.shape[0] - 1), 1).split(layout.shape), layout)
    return Bound(layout, form.texels, read=operand is not None, written=isinstance(blob, (Out, InOut)))


def _bind_values(values: Values, binding: Binding, emitter: Emitter) -> Bound:
    if binding.block is None:
        raise ModelError("it is an image, so it takes In, Out or InOut")
    if binding.writable:
        raise ModelError("it is given fixed values, so the shader must declare it `readonly`")
    data = pack(values, binding.block, "the block")
    words = np.frombuffer(data, np.float32)  # only moved, so any bits will do
    return Bound(emitter.packed(data, lambda: words, words.shape, Element.FLOAT32), None, read=True, written=False)


def _bind_unused(binding: Binding) -> Bound:
    """Memory that nothing fills: Vulkan wants every binding bound, whether or not the shader reaches it."""
    if binding.block:
        count, texels = ceil_div(binding.block.size, 4), None
    else:
        form = arrange(unused_blob(binding), binding, "fp32")
        count, texels = form.count, form.texels
    return Bound(Layout.fresh(Place.ARENA, Element.FLOAT32, (count,)), texels, read=True, written=False)


def _copy_out(results: list[Layout], row: Layout, emitter: Emitter) -> None:
    start = 0
    for layout in results:
        part = row if len(results) == 1 else row.narrow(1, start, layout.size)
        emitter.copy(layout, part.split(layout.shape))
        start += layout.size


def _check_bindings(op: UserKernel, interface: Interface) -> None:
    for number, binding in interface.bindings.items():
        if number >= len(op.bindings):
            raise ModelError(f"binding {number} ({binding.name}) is not given; pass None if the shader never uses it")
    for number, given in enumerate(op.bindings):
        declared = interface.bindings.get(number)
        if isinstance(given, (Out, InOut)) and not (declared and declared.writable):
            raise ModelError(f"binding {number} is to be a result, but the shader cannot write to it")


def _check_limits(interface: Interface, local_size: Triple, groups: Triple, push_bytes: int, limits: Limits) -> None:
    if missing := features.needed(interface.capabilities) - set(limits.features):
        raise DeviceError(f"it needs {', '.join(sorted(missing))}, which this device lacks")
    for what, wanted, most in (
        ("local size", local_size, limits.local_size),
        ("number of threads in a workgroup", (math.prod(local_size),), (limits.invocations,)),
        ("number of workgroups", groups, limits.grid),
        ("size of its push constants in bytes", (push_bytes,), (limits.push_bytes,)),
    ):
        if any(n > limit for n, limit in zip(wanted, most, strict=True)):
            raise DeviceError(
                f"the {what} is {' x '.join(map(str, wanted))}, and this device allows {' x '.join(map(str, most))}"
            )
