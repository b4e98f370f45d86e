"""A file of another kind is named as what it is, whether it is given as a .param, a .bin or a picture."""

import gzip
import io
import pickle
import tarfile
import zipfile

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

import ncnnpy
from ncnnpy.format.source import MAX_BYTES
from ncnnpy.pictures.reading import read_picture
from tests.gpu.networks import dense_layer

NETWORK = dense_layer(4, 3)
# A ModelProto: ir_version 8, producer_name "pytorch", producer_version "2.1", and the start of a graph.
ONNX = b"\x08\x08\x12\x07pytorch\x1a\x032.1\x3a\x10"


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(file, name):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, "contents")


def tarred(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.param"))


def picture(form):
    return written(lambda file: Image.new("RGB", (9, 9)).save(file, form))


NEITHER = [
    (b"", "empty"),
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "Git LFS.*git lfs pull"),
    (b"/annex/objects/SHA256E-s12--4d7a.bin\n", "git-annex"),
    (b"\n\n<!DOCTYPE html>\n<html>", "HTML page"),
    (b'\xef\xbb\xbf<?xml version="1.0"?>\n<!-- saved -->\n<HTML lang="en">', "HTML page"),
    (b"404: Not Found", "server's error"),
    (b"Entry not found", "server's error"),
    (b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>', "server's error"),
    (ONNX, "ONNX"),
    (written(lambda file: zipped(file, "best/data.pkl")), "PyTorch checkpoint"),
    (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch checkpoint"),  # as torch.save began before 1.6
    (pickle.dumps({"weights": [1.0]}), "pickle"),
    (safetensors.numpy.save({f"layer{i}.weight": np.ones(30, "f4") for i in range(4)}), "safetensors"),
    (b"\x1c\0\0\0TFL3\x14\0", "TensorFlow Lite"),
    (b"GGUF\x03\0\0\0", "GGUF"),
    (b'name: "AlexNet"\nlayer {\n', "Caffe"),
    (b"[net]\nbatch=1\n", "Darknet"),
    (written(lambda file: zipped(file, "model.param")), "zip archive"),
    (gzip.compress(NETWORK.param), "archive"),
    (written(tarred), "archive"),
    (written(lambda file: np.save(file, np.ones(3))), "NumPy array"),
    (b"\0\0\0\x20ftypisom\0\0\x02\0", "video"),
    (b"\0\x05\x16\x07\0\x02\0\0Mac OS X", "macOS"),
]
PICTURES = [(picture(form), "a picture") for form in ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF")]
NO_PICTURES = [
    (NETWORK.param, r"\.param"),
    (picture("PDF"), "PDF"),
    (b'<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"/>', "SVG"),
    (bytes(5000), "zeros"),
]


def cases(table):
    return pytest.mark.parametrize(("data", "words"), table, ids=[words for _, words in table])


@cases(NEITHER + PICTURES)
def test_as_a_model(data, words):
    for files in [(data, NETWORK.bin), (NETWORK.param, data)]:
        with pytest.raises(ncnnpy.ModelError, match=f"bytes is .*{words}"):
            ncnnpy.load(*files, device="cpu")


@cases(NEITHER + NO_PICTURES)
def test_as_a_picture(data, words, tmp_path):
    (path := tmp_path / "a.png").write_bytes(data)
    for source in (path, data):
        with pytest.raises(ncnnpy.InputError, match=f"is not an image: it is .*{words}"):
            read_picture(source)


def test_a_param_of_zeros():
    with pytest.raises(ncnnpy.ModelError, match="filled with zeros"):
        ncnnpy.load(bytes(len(NETWORK.param)), NETWORK.bin, device="cpu")


def test_a_model_too_large_for_a_param(tmp_path):
    with (path := tmp_path / "large").open("wb") as file:
        file.write(ONNX)
        file.truncate(MAX_BYTES[".param"] + 1)
    with pytest.raises(ncnnpy.ModelError, match="large is an ONNX model; convert"):
        ncnnpy.load(path, device="cpu")


def test_a_checkpoint_named_bin_and_its_folder(tmp_path):
    zipped(tmp_path / "pytorch_model.bin", "archive/data.pkl")
    for model in (tmp_path, tmp_path / "pytorch_model.bin"):
        with pytest.raises(ncnnpy.ModelError, match=r"pytorch_model\.bin is a PyTorch checkpoint"):
            ncnnpy.load(model, device="cpu")


def test_weights_that_start_like_another_kind_still_load():
    param = b"7767517\n2 2\nInput in 0 1 in\nBias bias 1 1 in out 0=1\n"
    result = ncnnpy.load(param, b"GGUF", device="cpu").run({"in": np.zeros((1, 1, 1))})
    assert result["out"].tobytes() == b"GGUF"
