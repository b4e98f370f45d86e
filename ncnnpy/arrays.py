"""The type of a NumPy array of any shape and dtype, and the range of the narrowest float."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

FP16_MAX = 65504.0
