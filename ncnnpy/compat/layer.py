"""The base of a program's own layers, and the adapter that makes one a step of a plan."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

from ncnnpy.arrays import Array
from ncnnpy.compat.mat import Mat, unwrap, wrap
from ncnnpy.compat.options import Option
from ncnnpy.compat.settings import ModelBin, ParamDict, Reader, to_param_dict
from ncnnpy.compat.status import FAILED, OK, LayerError
from ncnnpy.format.param import LayerLine
from ncnnpy.layers.base import HostLayer


class Layer:
    """Override `forward`, or set `support_inplace` and override `forward_inplace`.

    They take Mats if `one_blob_only` is set, and else lists of them. Every method returns 0 for success.
    """

    def __init__(self) -> None:
        self.one_blob_only = False
        self.support_inplace = False
        self.support_vulkan = False
        self.support_packing = False
        self.support_bf16_storage = False
        self.support_fp16_storage = False
        self.type = ""
        self.name = ""
        self.bottoms: list[int] = []
        self.tops: list[int] = []

    def load_param(self, pd: ParamDict) -> int:
        return OK

    def load_model(self, mb: ModelBin) -> int:
        return OK

    def create_pipeline(self, opt: Option) -> int:
        return OK

    def destroy_pipeline(self, opt: Option) -> int:
        return OK

    def forward(self, bottom: Any, top: Any, opt: Option) -> int:
        if not self.support_inplace:
            return FAILED
        for source, target in zip(listed(bottom), listed(top), strict=False):
            target.clone_from(source)
        return self.forward_inplace(top, opt)

    def forward_inplace(self, bottom_top: Any, opt: Option) -> int:
        return FAILED


def listed(blobs: Mat | list[Mat]) -> list[Mat]:
    return [blobs] if isinstance(blobs, Mat) else blobs


class Hosted(HostLayer):
    """A line of the .param whose work is done by an instance of the program's `Layer`."""

    create: ClassVar[Callable[[], Layer]]
    destroy: ClassVar[Callable[[Layer], object] | None]

    @staticmethod
    def subclass(name: str, creator: Callable[[], Layer], destroyer: Callable[[Layer], object] | None) -> type[Hosted]:
        return type(name, (Hosted,), {"type": name, "create": creator, "destroy": destroyer})

    def __init__(self, line: LayerLine) -> None:
        super().__init__(replace(line, values={}))
        self._opt: Option | None = None
        self.guest = type(self).create()
        if not isinstance(self.guest, Layer):
            raise self.error(f"its creator returned {self.guest!r}, which is not an ncnn.Layer")
        self.guest.type, self.guest.name = line.type, line.name
        self._expect_ok("load_param", self.guest.load_param(to_param_dict(line.values)))

    def prepare(self, reader: Reader, opt: Option) -> None:
        self._expect_ok("load_model", self.guest.load_model(ModelBin(reader, self.name)))
        self._expect_ok("create_pipeline", self.guest.create_pipeline(opt))
        self._opt = opt

    def close(self) -> None:
        if self._opt:
            self.guest.destroy_pipeline(self._opt)
        if destroy := type(self).destroy:
            destroy(self.guest)

    def compute(self, *inputs: Array) -> list[Array]:
        guest, opt = self.guest, self._opt or Option()
        bottoms = [wrap(x[None]) for x in inputs]
        if guest.support_inplace:
            tops = [mat.clone() for mat in bottoms]
            code = guest.forward_inplace(tops[0] if guest.one_blob_only else tops, opt)
        else:
            tops = [Mat() for _ in self.tops]
            code = guest.forward(bottoms[0], tops[0], opt) if guest.one_blob_only else guest.forward(bottoms, tops, opt)
        if code:
            raise LayerError(f"{self} returned {code}", code)
        return [unwrap(mat)[0] for mat in tops]

    def _expect_ok(self, method: str, code: int) -> None:
        if code:
            raise self.error(f"its {method} returned {code}")
