import pytest

from tests.layers.builtin.matrices import CPU, check_batch, check_refused, network
from tests.wheel import draw, line, seeded


def transform(kind, seed):
    rng = seeded(kind, seed)
    n_fft = int(rng.integers(4, 24))
    optional = {"hoplen": rng.integers(1, n_fft + 4), "winlen": rng.integers(2, n_fft + 1)}
    params = draw(kind, rng, n_fft=n_fft, **{name: value for name, value in optional.items() if rng.integers(3)})
    if kind == "Spectrogram":
        shape = (rng.integers(n_fft, 100),)
    else:
        shape = (rng.choice([n_fft, n_fft // 2 + 1]), rng.integers(2, 9), 2)
    return network([line(kind, "x", "out", **params)], rng, x=shape)


@pytest.mark.parametrize("kind", ["Spectrogram", "InverseSpectrogram"])
@pytest.mark.parametrize("seed", range(5))
def test_transforms(target, kind, seed):
    transform(kind, seed).check(target)


@pytest.mark.parametrize("kind", ["Spectrogram", "InverseSpectrogram"])
def test_sweep(kind):
    for seed in range(5, 80):
        net = transform(kind, seed)
        net.check(CPU)
        check_batch(net)


def test_the_inverse_restores_the_signal(target):
    params = {"n_fft": 400, "hoplen": 160, "window_type": 1}
    lines = [
        line("Spectrogram", "x", "spectra", **params),
        line("InverseSpectrogram", "spectra", "out", returns=1, **params),
    ]
    net = network(lines, seeded("there and back"), x=(1600,))
    net.check(target, {"out": net.feed["x"]})


@pytest.mark.parametrize(
    ("message", "kind", "params", "shape"),
    [
        ("from 1 to 8192", "Spectrogram", {"n_fft": 1 << 30}, (9,)),
        ("from 1 to 8192", "Spectrogram", {"n_fft": 3}, (9,)),
        ("from 1 to 8192", "InverseSpectrogram", {"n_fft": 8, "hoplen": 1 << 30}, (5, 3, 2)),
        ("longer than n_fft", "Spectrogram", {"n_fft": 8, "winlen": 9}, (9,)),
        ("all zeros", "Spectrogram", {"n_fft": 8, "winlen": 1, "window_type": 1, "normalized": 2}, (9,)),
        ("one row of samples", "Spectrogram", {"n_fft": 8}, (2, 9)),
        ("too short to reflect", "Spectrogram", {"n_fft": 8}, (4,)),
        ("shorter than a frame", "Spectrogram", {"n_fft": 8, "center": False}, (7,)),
        ("5 or 8 frequencies", "InverseSpectrogram", {"n_fft": 8}, (6, 3, 2)),
    ],
)
def test_refusals(message, kind, params, shape):
    check_refused(message, [line(kind, "x", "out", **params)], x=shape)
