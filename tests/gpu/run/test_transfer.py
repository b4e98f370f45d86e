"""Large inputs are copied by several threads."""

import numpy as np
import pytest

from ncnnpy.gpu.run import transfer

SHAPE = (3, 700, 900)


@pytest.fixture(autouse=True)
def four_threads(monkeypatch):
    monkeypatch.setattr(transfer, "_THREADS", 4)


def test_every_value_arrives_whatever_the_dtype_and_strides():
    dense = np.random.default_rng(0).random(SHAPE)
    samples = [dense, (dense * 255).astype(np.uint8)[:, ::-1]]
    target = np.full((2, *SHAPE), np.nan, np.float32)
    transfer.copy_all(list(zip(target, samples, strict=True)))
    np.testing.assert_array_equal(target, np.array(samples, np.float32))


@pytest.mark.filterwarnings("error")
def test_the_caller_hears_of_a_copy_that_failed_in_another_thread(monkeypatch):
    work = transfer._Job.work
    caller = transfer.threading.current_thread()
    monkeypatch.setattr(transfer._Job, "work", lambda job: transfer.threading.current_thread() is caller or work(job))
    source = np.zeros(SHAPE)
    source[1, 2, 3] = 1e300
    with pytest.raises(RuntimeWarning, match="overflow"):
        transfer.copy_all([(np.empty(SHAPE, np.float32), source)])
