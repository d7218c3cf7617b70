"""Aligning an output frame with its window, and comparing the two pixel by pixel: match rate and foreign pixels."""

import math
from typing import NamedTuple

import cv2

from everyframe.checks.crop.foreign import MIN_CLUSTER_PIXELS, find_foreign_boxes
from everyframe.checks.crop.geometry import CropRect
from everyframe.checks.crop.masks import FrameMask
from everyframe.checks.crop.mismatch import Mismatch, find_mismatch
from everyframe.checks.crop.pyramid import extract_window, image_size, resize_output
from everyframe.checks.crop.recolouring import Recolouring
from everyframe.core import Box
from everyframe.measures.signals import downscale
from everyframe.media import Frame, Planes

# An honest copy of a frame nearly always matches better than this. Empirical.
_DOUBTFUL_RATE = 0.97


class AlignedPlanes(NamedTuple):
    """A window and an output frame, at the smaller of their sizes, beyond which one has no detail."""

    expected: Planes
    actual: Planes
    output: Frame


class PixelMatch(NamedTuple):
    rate: float
    mismatch: Mismatch
    """At the size at which the frames were compared."""
    foreign: list[Box]
    """In the output's pixels."""
    expected: Planes
    """What the output was held to: its window, in its colours."""
    is_carried: bool = False
    """Whether the foreign boxes are overlays that an earlier frame had. The rest is then of the pixels outside them."""

    @property
    def is_doubtful(self) -> bool:
        return bool(self.foreign) or self.rate < _DOUBTFUL_RATE


def align_planes(source: Frame, window: CropRect, output: Frame) -> AlignedPlanes:
    size = min(window.size, (output.width, output.height))
    sizes = size, *[((size[0] + 1) // 2, (size[1] + 1) // 2)] * 2
    windows = window, *[_chroma_window(window)] * 2
    expected = Planes(*map(extract_window, source.planes, windows, sizes))
    return AlignedPlanes(expected, Planes(*map(resize_output, output.planes, sizes)), output)


def align_thumbnails(source: Frame, window: CropRect, output: Frame, pixels: int) -> tuple[Planes, Planes]:
    """The window and the output, with about that many pixels in each of their planes, chroma too."""
    width, height = min(window.size, (output.width, output.height))
    scale = min(0.5, math.sqrt(pixels / (width * height)))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    in_source = source.crop(window.box.intersection(Box(0, 0, source.width, source.height)))
    expected, actual = (Planes(*(downscale(plane, size) for plane in each.planes)) for each in (in_source, output))
    return expected, actual


def match_pixels(expected: Planes, aligned: AlignedPlanes, mask: FrameMask | None) -> PixelMatch:
    """`expected` is the aligned window in the output's colours."""
    size = image_size(expected.y)
    kept = mask.with_margin(size) if mask else None
    mismatch, excess = find_mismatch(expected, aligned.actual, kept.boxes if kept else ())
    mismatch = mismatch.within(kept.image) if kept else mismatch
    wrong, foreign = mismatch.count(), []
    if excess is not None and wrong >= MIN_CLUSTER_PIXELS:
        output = aligned.output.width, aligned.output.height
        foreign = find_foreign_boxes(cv2.bitwise_and(excess, mismatch.image, dst=excess), output)
    return PixelMatch(1 - wrong / max(1, kept.pixels if kept else math.prod(size)), mismatch, foreign, expected)


def rate_within(match: PixelMatch, mask: FrameMask | None) -> float:
    if mask is None:
        return 1 - match.mismatch.count() / math.prod(match.mismatch.size)
    kept = mask.with_margin(match.mismatch.size)
    return 1 - match.mismatch.within(kept.image).count() / max(1, kept.pixels)


def box_difference(box: Box, source: Frame, window: CropRect, output: Frame, colours: Recolouring) -> float:
    """The sum of absolute differences in Y, U and V over a box of the output."""
    across, down = window.width / output.width, window.height / output.height
    in_source = CropRect(window.x + box.x * across, window.y + box.y * down, box.width * across, box.height * down)
    in_output = CropRect(*box), *[_chroma_window(CropRect(*box))] * 2
    sizes = [each.size for each in in_output]
    expected = Planes(*map(extract_window, source.planes, (in_source, *[_chroma_window(in_source)] * 2), sizes))
    pairs = zip(colours.apply(expected), map(extract_window, output.planes, in_output, sizes), strict=True)
    return sum(cv2.norm(*pair, cv2.NORM_L1) for pair in pairs)


def _chroma_window(window: CropRect) -> CropRect:
    return CropRect(*(edge / 2 for edge in window))
