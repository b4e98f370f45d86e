"""Large inputs are copied by several threads."""

import numpy as np
import pytest

from ncnnpy.gpu.run import transfer

SHAPE = (3, 700, 900)


@pytest.fixture(autouse=True)
def four_threads(monkeypatch):
    monkeypatch.setattr(transfer, "_THREADS", 4)
    transfer.copy_all([])  # Helpers serve the thread that called last.


def test_every_value_arrives_whatever_the_dtype_and_strides():
    dense = np.random.default_rng(0).random(SHAPE)
    samples = [dense, (dense * 255).astype(np.uint8)[:, ::-1]]
    target = np.full((2, *SHAPE), np.nan, np.float32)
    transfer.copy_all(list(zip(target, samples, strict=True)))
    np.testing.assert_array_equal(target, np.array(samples, np.float32))


@pytest.mark.filterwarnings("error")
def test_the_caller_hears_of_a_copy_that_failed_in_another_thread():
    source = np.zeros(SHAPE)
    source[1, 2, 3] = 1e300
    with pytest.raises(RuntimeWarning, match="overflow"):
        transfer.copy_all([(np.empty(SHAPE, np.float32), source)])


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("takes_part", [True, False])
def test_parts_of_any_size_are_shared_out_whole(seed, takes_part):
    random = np.random.default_rng(seed)
    shapes = [(0,), (164,), (random.integers(1, 9), 700_001), (random.integers(1, 3_000_000),), (1,)]
    sources = [random.integers(1, 256, shape, np.uint8)[..., ::-1] for shape in shapes]
    targets = [np.zeros(shape, np.uint16) for shape in shapes]
    transfer.copy_all(list(zip(targets, sources, strict=True)), takes_part)
    assert all(map(np.array_equal, targets, sources))
