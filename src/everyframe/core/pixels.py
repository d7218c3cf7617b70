"""The type of picture arrays. It needs NumPy, so a cached answer never imports it."""

from typing import Any

from numpy.typing import NDArray

# OpenCV's type stubs do not keep the element type.
Pixels = NDArray[Any]
