"""Converting a model on Hugging Face to ncnn's files, without PyTorch."""

from __future__ import annotations

import safetensors

from ncnnpy.catalog import cached_folder
from ncnnpy.errors import ModelError
from ncnnpy.files import atomic_write
from ncnnpy.zoo.entries import Entry
from ncnnpy.zoo.llama import llama_files
from ncnnpy.zoo.repository import Repository
from ncnnpy.zoo.resnet import resnet18_files
from ncnnpy.zoo.whisper import whisper_files

CONVERTERS = {"resnet18": resnet18_files, "llama": llama_files, "whisper": whisper_files}
"""Each gives the contents of the model's files, by name."""


def convert(source: Entry) -> None:
    repository = Repository(source.repository)
    try:
        files = CONVERTERS[source.converter](source, repository)
    except (KeyError, ValueError, safetensors.SafetensorError) as error:
        raise ModelError(
            f"the files of {source.repository} in {repository.folder} are damaged or have changed: {error!r}"
        ) from error
    # Each .param comes last, since a model counts as pulled once one exists.
    for name in sorted(files, key=lambda name: name.endswith(".param")):
        with atomic_write(cached_folder(source.name) / name) as file:
            file.write(files[name])
