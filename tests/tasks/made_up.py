"""Tiny models whose answers are known."""

import numpy as np

import ncnnpy

FP32 = bytes(4)


def write_model(folder, lines, weights=b"", name="model"):
    blobs = sum(int(line.split()[3]) for line in lines)
    (folder / f"{name}.param").write_text("\n".join(["7767517", f"{len(lines)} {blobs}", *lines, ""]))
    (folder / f"{name}.bin").write_bytes(weights)
    return folder / f"{name}.param"


def floats(array):
    return np.asarray(array, "<f4").tobytes()


def constant_model(folder, outputs, sigmoid=()):
    """Gives these arrays for any picture. Those named in `sigmoid` come from one, so they must be probabilities."""
    lines, weights = (
        ["Input in 0 1 in", "Reduction mean 1 1 in mean 0=3", "BinaryOp zero 1 1 mean zero 0=2 1=1 2=0"],
        b"",
    )
    lines.append(f"Split split 1 {len(outputs)} zero " + " ".join(f"zero_{name}" for name in outputs))
    for name, array in outputs.items():
        sides = " ".join(f"{key}={n}" for key, n in enumerate(array.shape[::-1]))
        lines.append(f"MemoryData data_{name} 0 1 data_{name} {sides}")
        lines.append(f"Eltwise sum_{name} 2 1 data_{name} wide_{name} sum_{name} 0=1")
        lines.insert(-1, f"BinaryOp wide_{name} 2 1 data_{name} zero_{name} wide_{name} 0=2")
        lines.append(f"{'Sigmoid' if name in sigmoid else 'Noop'} {name} 1 1 sum_{name} {name}")
        weights += floats(logit(array) if name in sigmoid else array)
    return write_model(folder, lines, weights)


def logit(p):
    p = np.clip(p, 1e-6, 1 - 1e-6)
    return np.log(p / (1 - p))


def predictor(model, **settings):
    """A predictor on the CPU, whose notes are gathered in its `notes`."""
    notes = []
    made = ncnnpy.Predictor(model, **{"device": "cpu", "note": notes.append, **settings})
    made.notes = notes
    return made


def noise(height, width, channels=3, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max + 1, (height, width, channels), dtype)
