"""Run a model from a program: an array in, an array out."""

from pathlib import Path

import numpy as np
from PIL import Image

import ncnnpy

DIGITS = Path(__file__).parent.parent / "models" / "digits"

picture = Image.open(DIGITS / "input.png").convert("L").resize((28, 28))
with ncnnpy.load(DIGITS / "digits.param") as net:
    scores = net.run({"input": np.asarray(picture)[None] / 255})["prob"]
print(f"The digit is {scores.argmax()}")
