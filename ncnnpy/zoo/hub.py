"""Converting a model on Hugging Face to ncnn's files, without PyTorch."""

from __future__ import annotations

from contextlib import ExitStack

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
    # A model counts as pulled once a .param exists. So no file appears until all are written, and those appear last.
    with ExitStack() as drafts:
        for name in sorted(files, key=lambda name: not name.endswith(".param")):
            file = drafts.enter_context(atomic_write(cached_folder(source.name) / name))
            file.write(files[name])
            file.flush()
