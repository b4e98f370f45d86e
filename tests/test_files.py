import contextlib
import os
import resource
from pathlib import Path

import numpy as np
import pytest
import tifffile

import ncnnpy
from ncnnpy.files import atomic_write
from ncnnpy.tasks.saving import SUFFIXES
from tests.jobs.running import UPSCALER


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextlib.contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.filterwarnings("ignore:.*loses")
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_full_disk_leaves_the_old_file_in_every_format(suffix, dtype):
    values = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (90, 90, 3), dtype)
    tifffile.imwrite("in.tif", values, photometric="rgb")
    result = ncnnpy.Predictor(UPSCALER, device="cpu", task="raw" if suffix == ".npz" else "image")("in.tif")
    result.save(path := Path(f"out/a{suffix}"))
    size = path.stat().st_size
    path.write_bytes(b"old")
    for room in (0, size // 2, size - 1):
        with pytest.raises(ncnnpy.InputError, match=f"cannot write {path}: File too large"), room_for(room):
            result.save(path)
        assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_link_is_written_through_and_the_mode_kept(mode):
    Path("far").mkdir()
    Path("far/target").touch()
    Path("far/target").chmod(mode)
    Path("near").symlink_to("far/target")
    Path("link").symlink_to("near")
    with atomic_write(Path("link")) as file:
        file.write(b"new")
    assert Path("link").is_symlink()
    assert Path("near").is_symlink()
    assert (Path("far/target").read_bytes(), Path("far/target").stat().st_mode & 0o777) == (b"new", mode)


def test_a_link_to_nothing_gets_its_file():
    Path("link").symlink_to("target")
    with atomic_write(Path("link")) as file:
        file.write(b"new")
    assert Path("target").read_bytes() == b"new"


def test_a_pipe_stays_a_pipe_and_the_writer_can_seek():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        with atomic_write(Path("pipe")) as file:
            file.write(b"dew")
            file.seek(0)
            file.write(b"n")
        assert pipe.read() == b"new"
    assert Path("pipe").is_fifo()
