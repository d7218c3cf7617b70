"""NumPy and OpenCV, imported on first use, and names for arrays by what they hold.

A module that takes `np` and `cv2` from here can define a measure beside its meter, and still cost a cached answer
neither import. OpenCV's type stubs drop the element type, so every array is an `NDArray[Any]`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

__all__ = ["FloatArray", "ImageArray", "IntArray", "Mask", "Samples", "cv2", "np", "true_runs"]


class _LazyModule:
    """Stands in for a module. Unlike `importlib.util.LazyLoader` in Python 3.11, it is safe to use on threads."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(import_module(self.__name__), attribute)
        setattr(self, attribute, value)
        return value


if TYPE_CHECKING:
    import cv2
    import numpy as np
    from numpy.typing import NDArray

    _Array: TypeAlias = NDArray[Any]
else:
    cv2, np = _LazyModule("cv2"), _LazyModule("numpy")
    _Array = Any

ImageArray: TypeAlias = _Array
"""Pixels: rows, columns and perhaps channels."""
Mask: TypeAlias = _Array
"""One value for each pixel or cell, which is not zero where something holds."""
Samples: TypeAlias = _Array
"""Audio samples from -1 to 1."""
FloatArray: TypeAlias = _Array
"""Real numbers that are neither pixels nor audio, such as times or a metric for each frame."""
IntArray: TypeAlias = _Array
"""Indices or counts."""


def true_runs(flags: Mask) -> list[tuple[int, int]]:
    """The first index of each run of true values, and the index after its last."""
    padded = np.concatenate([[False], flags, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1]).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
