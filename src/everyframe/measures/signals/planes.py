"""Cheap operations on 8-bit planes: sampling, shrinking and local contrast."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import wraps
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakKeyDictionary

from everyframe.core.arrays import ImageArray, cv2, np

if TYPE_CHECKING:
    from everyframe.media import Frame

K = TypeVar("K", bound=Hashable)

# About 5,000 pixels, which is enough for a mean or a deviation.
_SAMPLE_SIZE = 96, 54
# Luma in video range spans 219 levels, from 16 to 235.
LUMA_TO_GREY = 255 / 219


def subsample(plane: ImageArray) -> ImageArray:
    """A sparse sample, which has the statistics of the whole plane at next to no cost."""
    return cv2.resize(plane, _SAMPLE_SIZE, interpolation=cv2.INTER_NEAREST_EXACT)


def halve(plane: ImageArray) -> ImageArray:
    """The mean of each 2 by 2 block. An odd last row or column is dropped, which keeps OpenCV on its fast path."""
    height, width = plane.shape[0] // 2, plane.shape[1] // 2
    if not height or not width:
        return plane
    return cv2.resize(plane[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def block_peaks(plane: ImageArray, side: int) -> ImageArray:
    """The highest level in each square of that side, of which the plane holds a whole number."""
    # Down the columns and then along the rows, which is many times quicker than block by block.
    rows = plane.reshape(-1, side, plane.shape[1]).max(axis=1)
    return cv2.dilate(rows, np.ones((1, side), np.uint8), anchor=(0, 0))[:, ::side]


def downscale(plane: ImageArray, size: tuple[int, int]) -> ImageArray:
    """The plane at a smaller width and height. Halving first is much quicker than averaging to an uneven size."""
    while plane.shape[1] >= 2 * size[0] and plane.shape[0] >= 2 * size[1]:
        plane = halve(plane)
    return cv2.resize(plane, size, interpolation=cv2.INTER_LINEAR_EXACT)


def once_per_frame(compute: Callable[[Frame, K], ImageArray]) -> Callable[[Frame, K], ImageArray]:
    """Keeps each result for as long as its frame lives, so that meters share it. They must not write to it."""
    results: WeakKeyDictionary[Frame, dict[K, ImageArray]] = WeakKeyDictionary()

    @wraps(compute)
    def shared(frame: Frame, key: K) -> ImageArray:
        known = results.setdefault(frame, {})
        if key not in known:
            known[key] = compute(frame, key)
        return known[key]

    return shared


@once_per_frame
def halved_luma(frame: Frame, times: int) -> ImageArray:
    """One level of the frame's luma pyramid."""
    return halve(frame.luma if times == 1 else halved_luma(frame, times - 1))


def level_at(fraction: float, pixels: ImageArray) -> int:
    """A quantile of the levels, many times quicker than NumPy's on a small patch."""
    return int(np.sort(pixels, axis=None, kind="stable")[int(fraction * pixels.size)])


def rim(pixels: ImageArray) -> ImageArray:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def local_range(plane: ImageArray, size: int) -> ImageArray:
    """Local contrast: the brightest less the darkest level in the square around each pixel."""
    return cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, np.ones((size, size), np.uint8))
