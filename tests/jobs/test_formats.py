"""What the command keeps of a picture, and what it refuses before the work."""

import io
from pathlib import Path

import pytest
from PIL import Image
from PIL.ExifTags import Base

from ncnnpy.runtime.engine import Engine
from ncnnpy.tasks.task_runner import TaskRunner
from tests.jobs.running import DIGITS, SHAPES, UPSCALER, assert_same_pictures, names, pictures, pixels, run
from tests.pictures.made_up import SMOOTH, camera_exif, heic_of


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(Engine, "run_batch", lambda *_, **__: pytest.fail("the model ran"))


@pytest.mark.parametrize("model", [[UPSCALER], [UPSCALER, "--size", "16"], [SHAPES], [DIGITS]])
def test_a_made_or_drawn_picture_keeps_exif_and_resolution(model):
    Image.fromarray(SMOOTH).save("a.jpg", exif=camera_exif(), dpi=(300, 300))
    run(*model, "a.jpg", "-o", "b.jpg")
    with Image.open("b.jpg") as saved:
        assert (saved.getexif()[Base.Make], saved.info["dpi"]) == ("Maker", (300, 300))


def test_a_folders_heic_is_done(tmp_path):
    pictures("in/a.png")
    (tmp_path / "in/b.HEIC").write_bytes(heic_of(SMOOTH))
    run(UPSCALER, "in", "-o", "out")
    assert names("out") == ["a.png", "b.png"]


def test_another_quality_makes_a_folder_again():
    pictures("in/a.png")
    for quality in (90, 30):
        run(UPSCALER, "in", "-o", "out", "--format", "jpg", "--quality", str(quality))
        Image.new("RGB", (8, 8)).save(expected := io.BytesIO(), "JPEG", quality=quality)
        with Image.open("out/a.jpg") as saved:
            assert saved.quantization == Image.open(expected).quantization


@pytest.mark.parametrize("output", [["-o", "b.png"], ["-o", "b.npz"], ["-o", "out/"], []])
@pytest.mark.usefixtures("no_work")
def test_a_quality_without_a_lossy_format_is_refused(output):
    pictures("a.png")
    assert "a quality is for" in run(UPSCALER, "a.png", *output, "--quality", "50", status=1).output


@pytest.mark.parametrize(
    ("model", "width"), [([UPSCALER], 8200), ([UPSCALER, "--scale", "8"], 2050), ([SHAPES], 16400)]
)
@pytest.mark.usefixtures("no_work")
def test_a_result_that_is_too_wide_is_refused_before_the_model_runs(model, width):
    pictures("a.png", size=(width, 1))
    assert "WEBP holds 16383" in run(*model, "a.png", "-o", "b.webp", status=1).output


@pytest.mark.usefixtures("no_work")
def test_a_loss_is_named_before_the_model_runs():
    Image.new("RGBA", (8, 8)).save("a.png")
    with pytest.warns(UserWarning, match="loses the transparency"), pytest.raises(pytest.fail.Exception):
        TaskRunner(UPSCALER, device="cpu", note=print).predict_for("a.png", Path("b.jpg"))


@pytest.mark.parametrize("tile", ["0", "8"])
def test_the_short_flags_of_other_upscalers(tile):
    pictures("in/a.png", size=(20, 12))
    run(UPSCALER, "in", "-o", "out", "-s", "3", "-t", tile, "-f", "webp")
    run(UPSCALER, "in", "-o", "long", "--scale", "3", "--format", "webp")
    assert pixels("out/a.webp").shape == (36, 60, 3)
    assert_same_pictures("out", "long")
