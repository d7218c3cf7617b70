"""Telling an overlay from a part of the picture that is wrong.

A frozen, mirrored, stretched or starved picture also differs from its source in patches, but there the output is as
much a photograph as the source is. What is drawn over a picture is one-sided: it has crisper edges than what it hides,
or it is a flat panel, or it only lightens or darkens what still shows through.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from everyframe.checks.crop.masks import FrameMask
from everyframe.checks.crop.matching import AlignedPlanes, PixelMatch, match_pixels
from everyframe.checks.crop.pyramid import image_size
from everyframe.checks.crop.recolouring import Recolouring
from everyframe.core import Box
from everyframe.core.arrays import ImageArray, Mask
from everyframe.measures.signals import local_range
from everyframe.media import Planes

# The values below are empirical, and in levels of 255 unless named otherwise.
# In pixels: a box is grown by this, to take in its own outline, and is judged on at most so many rows.
_OUTLINE, _MAX_ROWS = 3, 96
# Lettering has this many times the edge energy of the source under it.
_CRISPER = 1.5
# Where the rest of the frame matches less than this, only stark lettering is told from the same damage.
_MIN_RATE_OUTSIDE, _STARK_EDGE = 0.95, 100
# A panel is flat within this range on this fraction of its pixels, and differs from the source by this much.
_FLAT_RANGE, _FLAT_FRACTION, _PANEL_CONTRAST = 3, 0.5, 20
# A watermark moves this fraction of its pixels the same way, and hides no more than this fraction of the energy.
_ONE_WAY_FRACTION, _MAX_HIDDEN = 0.95, 0.75
# Overlays that looked drawn on this many examined frames in a row are examined again only after this long, or when
# their difference from the source has grown or shrunk by this factor.
_STEADY_FRAMES, _EXAMINED_EVERY_S, _CHANGED_FACTOR = 4, 0.2, 1.3


class KnownOverlays:
    """The overlays of the last frame. While they are steady, a frame is compared only around them."""

    def __init__(self) -> None:
        self.mask: FrameMask | None = None
        """The part of the picture that they leave, if there are any."""
        self._boxes: list[Box] = []
        self._differences: list[float] = []
        self._steady_frames, self._examined_s = 0, 0.0

    def note(self, mask: FrameMask | None, planes: AlignedPlanes, match: PixelMatch, *, are_all_drawn: bool) -> None:
        """Takes each frame, with a mask if its foreign boxes are taken for overlays."""
        if match.is_carried and mask:
            return
        is_same = all(any(box.overlaps(old) for old in self._boxes) for box in match.foreign)
        self.mask, self._boxes, self._examined_s = mask, match.foreign, planes.output.time_s
        self._steady_frames = self._steady_frames + 1 if mask and are_all_drawn and is_same else 0
        if self._steady_frames >= _STEADY_FRAMES:
            self._differences = [_difference(box, match.expected, planes) for box in self._boxes]

    def match_around(self, expected: Planes, planes: AlignedPlanes) -> PixelMatch | None:
        """The match of a frame that still has them and is clean elsewhere. Any other must be examined in full."""
        if self._steady_frames < _STEADY_FRAMES or planes.output.time_s >= self._examined_s + _EXAMINED_EVERY_S:
            return None
        for box, before in zip(self._boxes, self._differences, strict=True):
            if not before / _CHANGED_FACTOR < _difference(box, expected, planes) < before * _CHANGED_FACTOR:
                return None
        match = match_pixels(expected, planes, self.mask)
        return None if match.is_doubtful else match._replace(foreign=self._boxes, is_carried=True)


def find_drawn(planes: AlignedPlanes, colours: Recolouring, match: PixelMatch, rate_outside: float) -> list[bool]:
    """For each foreign box, whether it looks drawn over the source."""
    if match.is_carried:
        return [True] * len(match.foreign)
    drawn = []
    for box in match.foreign:
        area, chroma = _areas(box, planes)
        step = 1 + area.height // _MAX_ROWS
        expected, actual, wrong = (
            np.ascontiguousarray(plane[area.slices][::step, ::step])
            for plane in (planes.expected.y, planes.actual.y, match.mismatch.image)
        )
        tint = sum(
            abs(cv2.mean(one[chroma.slices])[0] - cv2.mean(other[chroma.slices])[0])
            for one, other in zip(planes.expected[1:], planes.actual[1:], strict=True)
        )
        drawn.append(_is_drawn(colours.apply_to_luma(expected), actual, wrong, tint, rate_outside))
    return drawn


def is_mostly_drawn(boxes: Sequence[Box], is_drawn: Sequence[bool]) -> bool:
    return sum(box.area if drawn else -box.area for box, drawn in zip(boxes, is_drawn, strict=True)) > 0


def _areas(box: Box, planes: AlignedPlanes) -> tuple[Box, Box]:
    """A box of the output with its outline, in the aligned luma and in the aligned chroma."""
    width, height = image_size(planes.actual.y)
    across, down = width / planes.output.width, height / planes.output.height
    scaled = Box.from_edges(*map(round, (box.x * across, box.y * down, box.right * across, box.bottom * down)))
    area = scaled.grown(_OUTLINE, _OUTLINE).intersection(Box(0, 0, width, height))
    return area, Box(area.x // 2, area.y // 2, (area.width + 1) // 2, (area.height + 1) // 2)


def _difference(box: Box, expected: Planes, planes: AlignedPlanes) -> float:
    """The norm of the differences in Y, U and V, to which a codec's noise adds little."""
    area, chroma = (each.slices for each in _areas(box, planes))
    parts = zip(expected, planes.actual, (area, chroma, chroma), strict=True)
    return math.sqrt(sum(cv2.norm(one[part], other[part], cv2.NORM_L2SQR) for one, other, part in parts))


def _is_drawn(expected: ImageArray, actual: ImageArray, wrong: Mask, tint: float, rate_outside: float) -> bool:
    source_edges, output_edges = local_range(expected, 3), local_range(actual, 3)
    source_energy, output_energy = (cv2.norm(edges, cv2.NORM_L2SQR) for edges in (source_edges, output_edges))
    if rate_outside < _MIN_RATE_OUTSIDE:
        return bool(output_energy >= _CRISPER * source_energy and output_edges.max() >= _STARK_EDGE)
    if output_energy >= _CRISPER * source_energy:
        return True
    inside = wrong > 0
    change = actual[inside].astype(np.int16) - expected[inside]
    if not change.size:
        return False
    if np.mean(output_edges[inside] <= _FLAT_RANGE) >= _FLAT_FRACTION:
        return bool(np.abs(change).mean() + tint >= _PANEL_CONTRAST)
    is_one_way = max(np.mean(change >= 0), np.mean(change <= 0)) >= _ONE_WAY_FRACTION
    return bool(is_one_way and output_energy >= (1 - _MAX_HIDDEN) * source_energy)
