"""What a long-lived program asks of a predictor: sources of any kind, batches, streams, threads, and one plan."""

import dataclasses
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

import ncnnpy
from ncnnpy import InputError
from ncnnpy.settings.keywords import SettingKeywords
from ncnnpy.settings.settings import Settings
from ncnnpy.tasks import model_runner
from tests.tasks.made_up import FP32, floats, noise, predictor, write_model

MODELS = Path(__file__).parents[2] / "models"
SHAPES = np.array(Image.open(MODELS / "shapes/input.png").convert("RGB"))
PIXELS = noise(4, 6)
DEVICES = pytest.mark.parametrize("device", ["cpu", "vulkan"])


@pytest.fixture
def means(tmp_path):
    """Makes a predictor whose vector is the mean level of each channel."""
    model = write_model(tmp_path, ["Input in 0 1 in", "Pooling means 1 1 in out 0=1 4=1"])
    return lambda **more: predictor(model, **{"task": "embed", "norm": 1, "precision": "fp32", **more})


def shapes(device, **more):
    return predictor(MODELS / "shapes", device=device, precision="fp32", **more)


def flat(level, size=(4, 6)):
    return np.full((*size, 3), level, np.uint8)


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file


def levels(results):
    return [round(float(result.vector[0])) for result in results]


def plans(predict):
    return list(predict.net._engine.planner.segments)


class Foreign:
    def __array__(self, dtype=None, copy=None):
        return PIXELS


@DEVICES
def test_bytes_files_and_foreign_arrays(means, device):
    predict, file = means(device=device), png(PIXELS)
    for source in (file, file.getvalue(), bytearray(file.getvalue()), file.getbuffer(), Foreign(), {"in": file}):
        np.testing.assert_allclose(predict(source).vector, PIXELS.mean(axis=(0, 1)), rtol=1e-6)


@DEVICES
def test_bgr_is_said_of_arrays_only(means, device):
    predict, bgra = means(device=device, arrays="bgr"), np.dstack([PIXELS[:, :, ::-1], flat(255)[:, :, :1]])
    for source in (PIXELS[:, :, ::-1].copy(), bgra, png(PIXELS), Image.fromarray(PIXELS)):
        np.testing.assert_allclose(predict(source).vector, PIXELS.mean(axis=(0, 1)), rtol=1e-6)
    np.testing.assert_array_equal(np.asarray(predict(bgra).outputs["out"]), predict(png(PIXELS)).outputs["out"])
    with pytest.raises(InputError, match="'rgb' or 'bgr'"):
        means(arrays="yuv")


def test_a_picture_comes_back_as_bgr(tmp_path):
    only_red = FP32 + floats(np.diag([1, 0, 0]))
    model = write_model(tmp_path, ["Input in 0 1 in", "Convolution c 1 1 in out 0=3 1=1 6=9"], only_red)
    result = predictor(model, arrays="bgr", range=(0, 1))(PIXELS)
    np.testing.assert_array_equal(result.array, PIXELS * (0, 0, 1))
    np.testing.assert_array_equal(result.draw(), PIXELS[:, :, ::-1] * (1, 0, 0))


@DEVICES
def test_a_list_is_one_batch(means, device):
    predict = means(device=device, size=8)
    assert levels(predict([flat(9), png(flat(5, (30, 2))), flat(7, (1, 1))])) == [9, 5, 7]
    assert [request.batch for request in plans(predict)] == [3]
    assert predict([]) == []


@DEVICES
def test_a_list_of_mixed_inputs_keeps_its_order(means, device, monkeypatch):
    monkeypatch.setattr(model_runner, "BATCH_PIXELS", 50)
    sources = [flat(1), flat(2, (3, 3)), {"in": np.full((3, 2, 2), 3.0)}, flat(4), flat(5), flat(6, (3, 3))]
    predict = means(device=device)
    assert levels(predict(sources)) == [1, 2, 3, 4, 5, 6]
    assert max(request.batch for request in plans(predict)) == 2


def test_a_picture_too_large_for_the_device_is_fitted_on_the_host(means):
    predict, large = means(device="vulkan", size=8), noise(200, 300)
    expected = predict(large).vector
    predict.net._engine.planner.backend.picture_bytes = 2000
    for result in predict([large] * 2):
        np.testing.assert_allclose(result.vector, expected, atol=0.1)


def test_map_takes_each_source_as_it_was_when_it_came(means):
    def camera():
        frame = flat(0)
        for level in range(20):
            frame[...] = level
            yield frame
        with png(flat(20)) as file:
            yield file
        first, second = (Image.fromarray(flat(level)) for level in (21, 22))
        first.save(pages := io.BytesIO(), "tiff", save_all=True, append_images=[second])
        yield from ImageSequence.Iterator(Image.open(pages))
        yield b"no picture"

    results = means().map(camera())
    assert levels(next(results) for _ in range(23)) == list(range(23))
    with pytest.raises(InputError, match="the input is"):
        next(results)
    with pytest.raises(InputError, match="not one str"):
        means().map("photo.png")


@DEVICES
def test_outputs_outlive_later_calls_and_close(device):
    with shapes(device) as predict:
        first = predict(SHAPES)
        copies = {blob: array.copy() for blob, array in first.outputs.items()}
        predict(SHAPES[::-1])
    assert list(copies) == predict.net.outputs
    np.testing.assert_equal(dict(first.outputs), copies)
    for use in (lambda: predict(SHAPES), lambda: predict.net.run({"input": np.zeros((3, 128, 128))})):
        with pytest.raises(InputError, match="closed"):
            use()


def test_a_net_that_was_passed_in_stays_open():
    net = ncnnpy.load(MODELS / "digits")
    ncnnpy.Predictor(net).close()
    assert net.run({"input": np.zeros((1, 28, 28))})["prob"].sum() == pytest.approx(1)


@DEVICES
def test_conf_and_classes_hold_for_one_call_and_need_no_new_plan(device):
    predict = shapes(device)
    boxes = predict(SHAPES).boxes
    assert len({box.index for box in boxes}) > 1
    assert predict(SHAPES, conf=(boxes[0].score + boxes[1].score) / 2).boxes == boxes[:1]
    assert predict(SHAPES, conf=0).boxes == shapes(device, conf=0)(SHAPES).boxes != boxes
    for classes in (boxes[-1].label, [boxes[-1].label], {np.int64(boxes[-1].index)}):
        assert predict(SHAPES, classes=classes).boxes == tuple(box for box in boxes if box.index == boxes[-1].index)
    assert predict(SHAPES, classes=[]).boxes == ()
    assert predict(SHAPES).boxes == boxes
    assert len(plans(predict)) == 1


def test_classes_narrow_a_classifiers_choice(means):
    result = means(task="classify", labels=["red", "green", "blue"])(flat((9, 1, 5)), classes=["green", 2])
    assert [entry.label for entry in result.classes] == ["blue", "green"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ({"classes": ["cirle"]}, "nearest: .*circle"),
        ({"classes": [99]}, "99 is none"),
        ({"classes": [0.5]}, "by index"),
        ({"conf": 25}, "0 and 1"),
    ],
)
def test_a_bad_argument_of_a_call_is_named(call, words):
    with pytest.raises(InputError, match=words):
        shapes("cpu")(SHAPES, **call)


def test_a_task_without_classes_says_so(means):
    with pytest.raises(InputError, match="embed has no classes"):
        means()(PIXELS, classes=[0])


def test_photos_of_any_size_share_a_plan_and_its_pipelines(monkeypatch):
    predict, reference = shapes("vulkan"), shapes("cpu")
    predict(SHAPES)
    monkeypatch.setattr(predict.net._engine.planner.backend, "compile", lambda *_: pytest.fail("it planned again"))
    for size in [(90, 131), (128, 128), (1500, 1100), (257, 64)]:
        photo = Image.fromarray(SHAPES).resize(size)
        found, expected = ([(box.index, *box.xyxy) for box in p(photo).boxes] for p in (predict, reference))
        np.testing.assert_allclose(found, expected, atol=0.5)


def test_threads_run_side_by_side(monkeypatch):
    predict, count = shapes("vulkan"), model_runner.SMALL_IN_FLIGHT
    photos = [np.roll(SHAPES, 5 * i, 1) for i in range(2 * count)]
    expected = [predict(photo).boxes for photo in photos]
    [segment], together = predict.net._engine.planner.segments.values(), threading.Barrier(count, timeout=30)
    run = segment.program.run
    monkeypatch.setattr(segment.program, "run", lambda *inputs: (together.wait(), run(*inputs))[1])
    with ThreadPoolExecutor(len(photos)) as pool:
        assert [result.boxes for result in pool.map(predict, photos)] == expected


def test_each_picture_input_gets_its_own_channels(tmp_path):
    lines = ["Input a 0 1 a 0=2 1=2 2=3", "Input b 0 1 b 0=2 1=2 2=1", "Concat both 2 1 a b out"]
    for order in ("ab", "ba"):
        sources = dict.fromkeys(order, Image.fromarray(flat((255, 0, 0))))
        result = predictor(write_model(tmp_path, lines), task="raw", norm=1)(sources)
        assert result.outputs["out"][:, 0, 0].tolist() == [255, 0, 0, 76]


def test_every_setting_is_a_keyword():
    assert list(SettingKeywords.__annotations__) == [field.name for field in dataclasses.fields(Settings)]
