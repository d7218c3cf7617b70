"""Which pixels of an output differ from its window by more than a codec's noise, and by how much.

The limit depends on the range of the 3x3 source samples around a pixel, which is costly to find for all of them. So
cheaper tests first clear the pixels that are sure to match, and the range is looked up only for the few that remain.
Every pixel gets the answer of the formula in docs/reference/renditions.md.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from everyframe.checks.crop.foreign import MIN_CLUSTER_LEVELS, MIN_CLUSTER_PIXELS, areas_with_outliers
from everyframe.checks.crop.geometry import Size
from everyframe.checks.crop.pyramid import image_size, pixels_at
from everyframe.core import Box
from everyframe.core.arrays import ImageArray, IntArray, Mask
from everyframe.measures.signals import Noise, NoiseProfile
from everyframe.media import Planes

# The noise floor is this fraction of the luma's standard deviation, within these bounds in levels. With a fixed
# floor, all the pixels of a dark or dull frame would match one another. Empirical.
_FLOOR_PER_DEVIATION = 0.25
_LOWEST_FLOOR, _HIGHEST_FLOOR = 2, int(Noise.RENDITION.floor)
_CONTRAST_PER_LEVEL = round(1 / Noise.RENDITION.contrast_fraction)
# A plane is taken in strips of about this many pixels. They stay in the processor's cache from one step to the next,
# and the allocator reuses their memory, whereas for whole planes it takes fresh pages on every frame.
_STRIP_PIXELS = 128_000
# Up to this fraction of a strip, it is quicker to look up the neighbours of single pixels than to filter all of it.
_SPARSE_FRACTION = 0.008
# A codec rings this far around an overlay.
_RINGING_PIXELS = 8
# OpenCV looks up no more than so many pixels at once.
_MAX_POINTS = 32_000
_NEIGHBOURS_DOWN, _NEIGHBOURS_ACROSS = np.mgrid[-1:2, -1:2].reshape(2, 9, 1).astype(np.float32)
_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)
_CHROMA_BLOCK = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
_NO_POINTS, _NO_PIXELS = np.empty((0, 2), np.int32), np.empty(0, np.intp)


class Mismatch:
    """The pixels of a frame at which any plane does not match. Those of a good copy are few, and are only listed."""

    def __init__(self, size: Size, indices: IntArray) -> None:
        """`indices` are into the flattened frame, and may repeat."""
        self.size, self._indices = size, indices
        self._image: Mask | None = None

    @classmethod
    def of_image(cls, image: Mask) -> "Mismatch":
        mismatch = cls(image_size(image), _NO_PIXELS)
        mismatch._image = image
        return mismatch

    @property
    def image(self) -> Mask:
        """255 at those pixels."""
        if self._image is None:
            self._image = np.zeros(self.size[::-1], np.uint8)
            self._image.ravel()[self._indices] = 255
        return self._image

    def within(self, mask: Mask) -> "Mismatch":
        if self._image is None:
            return Mismatch(self.size, self._indices[mask.ravel()[self._indices] > 0])
        return Mismatch.of_image(cv2.bitwise_and(self._image, mask))

    def count(self) -> int:
        return len(set(self._indices.tolist())) if self._image is None else cv2.countNonZero(self._image)


class _Doubts(NamedTuple):
    """What the cheap tests leave of a plane."""

    points: IntArray
    """A row of x and y for each."""
    areas: list[Box]
    """Those that have too many to look up one by one."""


def find_mismatch(expected: Planes, actual: Planes, skipped: Sequence[Box]) -> tuple[Mismatch, ImageArray | None]:
    """Also gives each pixel's excess: how far it lies outside the range of the source around it, in its worst plane.

    An excess that is too small to be foreign may be given as less. If no pixels can be foreign, there may be no image.
    Neither says anything of the boxes that are `skipped`.
    """
    deviation = cv2.meanStdDev(expected.y[::4])[1].item()
    floor = min(max(round(deviation * _FLOOR_PER_DEVIATION), _LOWEST_FLOOR), _HIGHEST_FLOOR)
    noise, size = Noise.RENDITION.with_floor(floor), image_size(expected.y)
    halved = [Box.from_edges((box.x + 1) // 2, (box.y + 1) // 2, box.right // 2, box.bottom // 2) for box in skipped]
    doubts = [_screen(*each, floor) for each in zip(expected, actual, (skipped, halved, halved), strict=True)]
    wrong, stark, levels = _judge_points(expected, actual, [each.points for each in doubts], noise)
    mismatch = Mismatch(size, wrong)
    if len(stark) < MIN_CLUSTER_PIXELS and not any(each.areas for each in doubts):
        return mismatch, None
    excess, may_be_foreign = np.zeros(size[::-1], np.uint8), len(stark) > 0
    np.maximum.at(excess.ravel(), stark, levels)
    for one, other, (_, areas), scale in zip(expected, actual, doubts, (1, 2, 2), strict=True):
        for area in areas:
            is_wrong, outside = _judge_area(one, other, area, noise)
            _raise_area(mismatch.image, is_wrong, area, scale)
            if outside is not None:
                _raise_area(excess, outside, area, scale)
                may_be_foreign = True
    return mismatch, excess if may_be_foreign else None


def _screen(expected: ImageArray, actual: ImageArray, skipped: Sequence[Box], floor: int) -> _Doubts:
    step = math.ceil(len(expected) / max(1, round(expected.size / _STRIP_PIXELS)))
    found: list[IntArray] = [_NO_POINTS]
    areas: list[Box] = []
    for top in range(0, len(expected), step):
        strip = expected[top : top + step]
        doubtful = cv2.absdiff(strip, actual[top : top + step])
        cv2.threshold(doubtful, floor, 0, cv2.THRESH_TOZERO, doubtful)
        for box in skipped:
            doubtful[max(0, box.y - top) : max(0, box.bottom - top), box.x : box.right] = 0
        count, few = cv2.countNonZero(doubtful), _SPARSE_FRACTION * strip.size
        if count > few and doubtful.max() > MIN_CLUSTER_LEVELS:
            # An overlay is judged in its own box, which may leave few pixels elsewhere.
            for box in list(areas_with_outliers(doubtful)):
                area = box.grown(_RINGING_PIXELS, _RINGING_PIXELS).intersection(Box(0, 0, *image_size(strip)))
                areas.append(area.moved(0, top))
                doubtful[area.slices] = 0
            count = cv2.countNonZero(doubtful)
        if count > few and min(strip.shape) > 2:
            _clear_edges(doubtful, strip, floor)
            count = cv2.countNonZero(doubtful)
        if count > few:
            areas = [area for area in areas if area.y < top] + [Box(0, top, *image_size(strip))]
        elif count:
            found.append(cv2.findNonZero(doubtful).reshape(-1, 2))
            found[-1][:, 1] += top
    return _Doubts(np.concatenate(found), areas)


def _clear_edges(differences: ImageArray, expected: ImageArray, floor: int) -> None:
    """Sets to 0 the differences that the steps along two diagonals allow, since the range is no less than those.

    Any that may be foreign are kept, because another plane may fail to match there.
    """
    allowed: ImageArray = cv2.absdiff(expected[:-2, :-2], expected[2:, 2:])
    cv2.max(allowed, cv2.absdiff(expected[:-2, 2:], expected[2:, :-2]), allowed)
    allowed //= _CONTRAST_PER_LEVEL
    allowed += floor
    cv2.threshold(allowed, MIN_CLUSTER_LEVELS, 0, cv2.THRESH_TRUNC, allowed)
    inside = differences[1:-1, 1:-1]
    cv2.subtract(inside, allowed, inside)


def _judge_points(
    expected: Planes, actual: Planes, points: Sequence[IntArray], noise: NoiseProfile
) -> tuple[IntArray, IntArray, ImageArray]:
    """Indices into the flat luma: where any plane does not match, and where one may be foreign, with its excess."""
    samples = [
        _look_up(one, other, each[start : start + _MAX_POINTS])
        for one, other, each in zip(expected, actual, points, strict=True)
        for start in range(0, len(each), _MAX_POINTS)
    ]
    if not samples:
        return _NO_PIXELS, _NO_PIXELS, np.empty(0, np.uint8)
    around, found = (np.concatenate(each, axis=1) for each in zip(*samples, strict=True))
    low, high = around.min(axis=0, keepdims=True), around.max(axis=0, keepdims=True)
    is_wrong, excess = _judge(around[4:5], found, low, high, noise)
    places, size = np.concatenate(points), image_size(expected.y)
    wrong = _to_indices(places, is_wrong[0].nonzero()[0], len(points[0]), size)[0]
    if excess is None:
        return wrong, _NO_PIXELS, np.empty(0, np.uint8)
    stark, chosen = _to_indices(places, np.flatnonzero(excess > MIN_CLUSTER_LEVELS), len(points[0]), size)
    return wrong, stark, excess[0, chosen]


def _look_up(expected: ImageArray, actual: ImageArray, points: IntArray) -> tuple[ImageArray, ImageArray]:
    """With a column for each point: the nine samples of the source around it, and the output's."""
    x, y = points.T.astype(np.float32, "C")[:, None]
    return pixels_at(expected, x + _NEIGHBOURS_ACROSS, y + _NEIGHBOURS_DOWN), pixels_at(actual, x, y)


def _to_indices(places: IntArray, chosen: IntArray, luma_count: int, size: Size) -> tuple[IntArray, IntArray]:
    """The pixels that the chosen places cover, each with its place's number. All after the luma's are of chroma."""
    points = places[chosen]
    if len(chosen) and chosen[-1] >= luma_count:
        is_chroma = chosen >= luma_count
        covered = np.minimum(2 * points[is_chroma, None] + _CHROMA_BLOCK, (size[0] - 1, size[1] - 1))
        points = np.concatenate([points[~is_chroma], covered.reshape(-1, 2)])
        chosen = np.concatenate([chosen[~is_chroma], chosen[is_chroma].repeat(len(_CHROMA_BLOCK))])
    return points[:, 1] * size[0] + points[:, 0], chosen


def _judge_area(
    expected: ImageArray, actual: ImageArray, area: Box, noise: NoiseProfile
) -> tuple[Mask, ImageArray | None]:
    left, top = max(0, area.x - 1), max(0, area.y - 1)
    around, inside = expected[top : area.bottom + 1, left : area.right + 1], area.moved(-left, -top).slices
    low, high = cv2.erode(around, _NEIGHBOURHOOD)[inside], cv2.dilate(around, _NEIGHBOURHOOD)[inside]
    return _judge(expected[area.slices], actual[area.slices], low, high, noise)


def _judge(
    expected: ImageArray, actual: ImageArray, low: ImageArray, high: ImageArray, noise: NoiseProfile
) -> tuple[Mask, ImageArray | None]:
    """The mismatch of pixels whose neighbours in the source have that range, and their excess if any may be foreign."""
    difference = cv2.absdiff(expected, actual)
    mismatch = cv2.compare(difference, noise.limit_image(high - low), cv2.CMP_GT)
    if difference.max() <= MIN_CLUSTER_LEVELS:
        return mismatch, None
    excess = cv2.max(cv2.subtract(actual, high), cv2.subtract(low, actual))
    return mismatch, excess if excess.max() > MIN_CLUSTER_LEVELS else None


def _raise_area(image: ImageArray, values: ImageArray, area: Box, scale: int) -> None:
    """Raises the image to the values of a plane's area, each of which covers a square of side `scale`."""
    part = image[area.scaled(scale).slices]
    if scale > 1:
        values = cv2.merge([values] * scale).reshape(len(values), -1).repeat(scale, axis=0)
    cv2.max(part, values[: len(part), : part.shape[1]], part)
