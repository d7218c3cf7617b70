"""How much of its window's detail an output frame keeps, by gradient energy. The formula is in the reference."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from everyframe.checks.crop.geometry import CropRect, Size
from everyframe.checks.crop.masks import MARGIN_PIXELS, FrameMask
from everyframe.checks.crop.matching import AlignedPlanes
from everyframe.checks.crop.pyramid import image_size, resize, resize_output
from everyframe.checks.crop.recolouring import Recolouring
from everyframe.core.arrays import ImageArray, IntArray, Mask
from everyframe.media import Frame

# About the energy of steps of one level, which nobody sees and no encoder keeps. Both sides of a ratio get it.
_INVISIBLE_ENERGY = 0.5
# The sharpness of a large frame is measured on bands of this many rows, which hold about this many pixels in all.
# A frame is large if that leaves the bands this many times their height apart.
_BAND_ROWS, _BANDED_PIXELS, _MIN_BAND_SPACING = 32, 48_000, 5


class Energies(NamedTuple):
    """The mean gradient energy of a window, of the output, and of the difference between the two."""

    source: float
    output: float
    difference: float

    @property
    def sharpness_ratio(self) -> float:
        return (self.output + _INVISIBLE_ENERGY) / (self.source + _INVISIBLE_ENERGY)

    @property
    def edge_correlation(self) -> float:
        """The edges of a starved encoder's blocks count as sharpness, but they are not where the source has edges."""
        source, output = self.source + _INVISIBLE_ENERGY, self.output + _INVISIBLE_ENERGY
        return min(1.0, (source + output - self.difference) / 2 / math.sqrt(source * output))


def gradient_energies(
    source: Frame,
    window: CropRect,
    aligned: AlignedPlanes,
    colours: Recolouring,
    masks: Sequence[FrameMask | None],
    *,
    is_size_requested: bool,
    is_padded: bool,
) -> list[Energies]:
    """Within each of the masks, at the source's scale.

    An output that was requested smaller than that is measured at its own, since it is not at fault for its size.
    So is one between bars, less its rim, into which they bleed.
    """
    expected, actual = source.luma[window.box.slices], aligned.actual.y
    if (is_size_requested or is_padded) and expected.size > actual.size:
        expected = aligned.expected.y if window.is_on_pixels else resize(expected, image_size(actual))
    if expected.shape != actual.shape:
        actual = resize_output(aligned.output.luma, image_size(expected))
    inside = (slice(MARGIN_PIXELS, -MARGIN_PIXELS) if is_padded else slice(None),) * 2
    kept = [mask.with_margin(image_size(expected)).image[inside] if mask else None for mask in masks]
    expected, actual = expected[inside], actual[inside]
    if min(expected.shape) < 2:
        return [Energies(0.0, 0.0, 0.0)] * len(masks)
    rows, counted = _bands(image_size(expected), aligned.output.index)
    # Without this, grain would outweigh the image, and every encoder removes grain.
    expected = cv2.GaussianBlur(colours.apply_to_luma(expected[rows]), (3, 3), 0)
    actual = cv2.GaussianBlur(actual[rows], (3, 3), 0)
    planes = expected, actual, cv2.addWeighted(expected, 1, actual, -1, 128)
    return [_mean_energies(planes, counted if mask is None else counted & mask[rows, :-1][:-1]) for mask in kept]


def _bands(size: Size, frame_index: int) -> tuple[IntArray, Mask]:
    """All the rows of a small frame. The bands of a large one move on with each frame, so every row has its turn."""
    every = min(size[0] * size[1] // _BANDED_PIXELS, size[1] // _BAND_ROWS)
    if every < _MIN_BAND_SPACING:
        return _stack_bands(size, range(1), size[1])
    return _stack_bands(size, range(frame_index % every * _BAND_ROWS, size[1], every * _BAND_ROWS), _BAND_ROWS)


@lru_cache(maxsize=64)
def _stack_bands(size: Size, tops: range, height: int) -> tuple[IntArray, Mask]:
    """The rows that make one image of the bands, and a mask of its pixels whose steps right and down are counted.

    Each band has a row more for the steps down, and a mirrored row on either side for the smoothing.
    """
    bands = [np.arange(top, min(top + height + 1, size[1])) for top in tops]
    rows = np.concatenate([np.pad(band, 1, "reflect") for band in bands])
    is_counted = np.concatenate([np.pad(np.ones(len(band) - 1, np.uint8), (1, 2)) for band in bands])
    return rows, np.repeat(is_counted[:-1, None], size[0] - 1, axis=1)


def _mean_energies(planes: Sequence[ImageArray], mask: Mask) -> Energies:
    """For each plane, the mean of the squared steps to the next pixel right and down."""
    pixels, energies = max(1, cv2.countNonZero(mask)), []
    for plane in planes:
        here, right, below = plane[:-1, :-1], plane[:-1, 1:], plane[1:, :-1]
        steps = cv2.norm(here, right, cv2.NORM_L2SQR, mask) + cv2.norm(here, below, cv2.NORM_L2SQR, mask)
        energies.append(steps / pixels)
    return Energies(*energies)
