"""ncnn's `Net`: a model that is loaded in two steps, first its graph and then its weights."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field

from ncnnpy.compat.builtin import type_name
from ncnnpy.compat.devices import VulkanDevice, get_gpu_device
from ncnnpy.compat.extractor import Extractor
from ncnnpy.compat.layer import Hosted, Layer
from ncnnpy.compat.loaded import LoadedModel
from ncnnpy.compat.mat import Mat
from ncnnpy.compat.options import Option, choose_device, choose_precision
from ncnnpy.compat.settings import DataReaderFromEmpty, Reader
from ncnnpy.compat.status import FAILED, OK, failure, note
from ncnnpy.errors import Error, ModelError
from ncnnpy.format.source import ModelFile
from ncnnpy.format.weights import BinReader
from ncnnpy.layers.base import REGISTRY
from ncnnpy.layers.model import File, Model, read_layers

_NO_MODEL = Model(())


@dataclass
class Blob:
    """`producer` and `consumer` are indices of layers, or -1."""

    name: str = ""
    producer: int = -1
    consumer: int = -1
    shape: Mat = field(default_factory=Mat)


class Net:
    def __init__(self) -> None:
        self.opt = Option()
        self._types = dict(REGISTRY)
        self._vkdev: VulkanDevice | None = None
        self._model = _NO_MODEL
        self._loaded: LoadedModel | None = None
        self._unready = "call load_param first"

    def __enter__(self) -> Net:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def __del__(self) -> None:
        self.clear()

    def clear(self) -> None:
        for layer in self._model.layers:
            if isinstance(layer, Hosted):
                layer.close()
        self._model, self._loaded, self._unready = _NO_MODEL, None, "call load_param first"

    def set_vulkan_device(self, device_index: int | VulkanDevice | None) -> None:
        self._vkdev = device_index if isinstance(device_index, VulkanDevice | None) else get_gpu_device(device_index)

    def vulkan_device(self) -> VulkanDevice | None:
        return self._vkdev

    def register_custom_layer(
        self,
        type: str | int,  # noqa: A002
        creator: Callable[[], Layer],
        destroyer: Callable[[Layer], object] | None = None,
    ) -> int:
        name = type_name(type)
        self._types[name] = Hosted.subclass(name, creator, destroyer)
        return OK

    def load_param(self, protopath: File) -> int:
        return self._load_param(os.fsdecode(protopath))

    load_param_bin = load_param

    def load_param_mem(self, mem: str | bytes) -> int:
        return self._load_param(mem.encode() if isinstance(mem, str) else mem)

    def _load_param(self, param: File) -> int:
        self.clear()
        try:
            self._model = Model(read_layers(param, self._types))
        except Error as error:
            self._unready = str(error)
            return failure(error)
        self._unready = "call load_model first"
        return OK

    def load_model(self, modelpath: File | DataReaderFromEmpty) -> int:
        """The options are read now."""
        return self._load_model(modelpath if isinstance(modelpath, DataReaderFromEmpty) else os.fsdecode(modelpath))

    def load_model_mem(self, mem: bytes) -> int:
        return self._load_model(bytes(mem))

    def _load_model(self, weights: File | DataReaderFromEmpty) -> int:
        self._loaded = None
        if self._model is _NO_MODEL:
            return failure(self._not_loaded())
        try:
            reader = weights if isinstance(weights, DataReaderFromEmpty) else BinReader(ModelFile.read(weights, ".bin"))
            self._read_weights(reader)
            device = choose_device(self.opt, self._vkdev)
            self._loaded = LoadedModel(self._model, device, choose_precision(self.opt, device))
        except Error as error:
            self._unready = str(error)
            note(error)
            return FAILED
        return OK

    def _read_weights(self, reader: Reader) -> None:
        for layer in self._model.layers:
            if isinstance(layer, Hosted):
                layer.prepare(reader, self.opt)
            layer.arrays = {weight.name: reader.read(weight, layer.name) for weight in layer.stored()}
        if isinstance(reader, BinReader):
            try:
                reader.finish()
            except ModelError as error:  # ncnn ignores bytes that are left over, and some programs rely on that
                note(f"warning: {error}")

    def create_extractor(self) -> Extractor:
        return Extractor(self._ready)

    def _ready(self) -> LoadedModel:
        if not self._loaded and self._model.layers and not any(list(x.stored()) for x in self._model.layers):
            self._load_model(b"")
        if not self._loaded:
            raise self._not_loaded()
        return self._loaded

    def _not_loaded(self) -> ModelError:
        return ModelError(f"the net is not loaded: {self._unready}")

    def input_names(self) -> list[str]:
        return list(self._model.inputs)

    def output_names(self) -> list[str]:
        return list(self._model.outputs)

    def input_indexes(self) -> list[int]:
        return [i for i, blob in enumerate(self._model.producers) if blob in self._model.inputs]

    def output_indexes(self) -> list[int]:
        return [i for i, blob in enumerate(self._model.producers) if blob in self._model.outputs]

    def blobs(self) -> list[Blob]:
        layers = list(enumerate(self._model.layers))
        consumers = {blob: i for i, layer in layers for blob in layer.bottoms}
        return [Blob(blob, i, consumers.get(blob, -1)) for i, layer in layers for blob in layer.tops]

    def layers(self) -> list[Layer]:
        """Each layer's type, name and the indices of its blobs. Those of the program are its own objects."""
        indices = {blob: i for i, blob in enumerate(self._model.producers)}
        layers = []
        for source in self._model.layers:
            layer = source.guest if isinstance(source, Hosted) else Layer()
            layer.type, layer.name = source.type, source.name
            layer.bottoms, layer.tops = [indices[x] for x in source.bottoms], [indices[x] for x in source.tops]
            layers.append(layer)
        return layers
