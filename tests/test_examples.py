"""Each example runs as a script, from any folder, and gives the right answer."""

import io
import json
import runpy
import threading
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

import ncnnpy

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Runs one, and gives its variables."""
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def test_every_example_has_a_test():
    assert [file.name for file in EXAMPLES.glob("*.py") if f"test_{file.stem}" not in globals()] == []


def test_embed(example, capsys):
    example("embed")
    assert capsys.readouterr().out == "The digit is 7\n"


def test_stream(example, capsys):
    frames = list(example("stream")["camera"]())
    lines = capsys.readouterr().out.splitlines()
    assert [line.partition(",")[0] for line in lines] == [f"Frame {i}: 64x48" for i in range(len(frames))]
    np.testing.assert_allclose([float(line.split()[-1]) for line in lines], [x.mean() for x in frames], atol=0.005)


def test_layer_lowered(example):
    x, alpha = np.arange(3), np.array([[1], [2]])
    np.testing.assert_allclose(example("layer_lowered")["shaped"], x + np.sin(alpha * x) ** 2 / alpha, rtol=1e-3)


def test_layer_numpy(example):
    assert example("layer_numpy")["classes"].tolist() == [3, 1]


def test_layer_glsl(example):
    found = example("layer_glsl")
    windows = sliding_window_view(np.pad(found["noisy"][0], 1, "edge"), (3, 3))
    np.testing.assert_array_equal(found["clean"][0], np.median(windows, (2, 3)))


def test_service():
    service = runpy.run_path(str(EXAMPLES / "service.py"))
    predict, photo = ncnnpy.Predictor(service["MODEL"]), service["MODEL"] / "input.png"
    with service["server"](predict, 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def post(path, body):
            with closing(HTTPConnection(*server.server_address, timeout=60)) as connection:
                connection.request("POST", path, body)
                return (response := connection.getresponse()).status, response.read()

        found, drawn, refused = (
            post("/?conf=0.6", photo.read_bytes()),
            post("/draw", photo.read_bytes()),
            post("/", b"?"),
        )
        server.shutdown()
    assert json.loads(found[1]) == predict(photo, conf=0.6).to_json()
    np.testing.assert_array_equal(Image.open(io.BytesIO(drawn[1])), predict(photo).draw())
    assert (found[0], drawn[0], refused[0]) == (200, 200, 400)
