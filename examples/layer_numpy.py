"""A custom layer as a NumPy function. It runs on the host, so the shape of its result may depend on the data."""

import numpy as np
from numpy.typing import NDArray

import ncnnpy


def likely(scores: NDArray[np.float32]) -> NDArray[np.intp]:
    """The classes that score above a fifth, best first."""
    order = np.argsort(-scores)
    return order[scores[order] > 0.2]


PARAM = b"""7767517
3 3
Input   logits  0 1 logits
Softmax softmax 1 1 logits scores
Likely  likely  1 1 scores classes
"""

net = ncnnpy.load(PARAM, custom_layers={"Likely": likely})
classes = net.run({"logits": np.array([0.0, 2.5, -1.0, 3.0, 0.5])})["classes"]
print(classes)
