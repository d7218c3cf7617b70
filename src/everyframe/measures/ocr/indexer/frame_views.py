"""One frame, in the sizes and planes in which the indexer looks at it.

Lines are compared and read at full size. Changes are found at half size, which is that of the chroma planes.
"""

from collections.abc import Callable

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import ImageArray, Mask
from everyframe.measures.ocr.indexer.lettering import LineCandidate, find_lettering
from everyframe.measures.signals import RINGING_WINDOW, Noise, NoiseProfile, halve, halved_luma, local_range, subsample
from everyframe.media import Frame

LUMA = 0
SAMPLE_INTERVAL_S = 0.09
"""The least time between sampled frames, which makes them every third at 25 or 30 a second."""
# Half-size pixels: a stroke is narrower than this square, which covers bold text of about 100 px.
_STROKE_KERNEL = np.ones((9, 9), np.uint8)
# Half-size pixels around an area that show whether its strokes are part of a line.
_LETTERING_MARGIN = 16
# Grey levels by which a stroke stands out from both of its sides. Empirical.
_MIN_STROKE_CONTRAST = 30
EDGE_LEVELS = 12, 18, 18
"""The range of levels in a 3 by 3 square that makes an edge, in luma and in each chroma plane. Empirical."""

_MaskFinder = Callable[[list[ImageArray]], Mask]


class FrameViews:
    def __init__(self, frame: Frame, *, has_keyframe_noise: bool, is_sampled: bool = False) -> None:
        self.has_keyframe_noise = has_keyframe_noise
        self.is_sampled = is_sampled
        """Whether it is one of the frames in which footage is searched in full."""
        self.index = frame.index
        self.time_s = frame.time_s
        self.bounds = Box(0, 0, frame.width, frame.height)
        self.thumbnail = subsample(frame.luma)
        self.half_planes = [_halve_luma(frame), frame.planes.u, frame.planes.v]
        self._planes = frame.planes
        self._full_planes = {LUMA: frame.luma}
        self._masks: dict[_MaskFinder, Mask] = {}
        self._needed_whole: set[_MaskFinder] = set()
        self._lettering: list[LineCandidate] | None = None

    def plane(self, number: int) -> ImageArray:
        """Luma (0) or a chroma plane (1 or 2), at full size."""
        if number not in self._full_planes:
            chroma = self._planes[number]
            self._full_planes[number] = cv2.resize(chroma, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)
        return self._full_planes[number]

    def strokes(self, area: Box) -> Mask:
        """The thin shapes in a half-size area of luma."""
        return self._find(_find_strokes, area)

    def edges(self, area: Box) -> Mask:
        """The edges in a half-size area of any plane."""
        return self._find(_find_edges, area)

    def lettering(self, area: Box) -> list[LineCandidate]:
        """What is shaped like a line of text around a half-size area, or anywhere if that is most of the frame."""
        whole = to_half(self.bounds)
        if 2 * area.area <= whole.area:
            around = area.grown(_LETTERING_MARGIN, _LETTERING_MARGIN).intersection(whole)
            found = find_lettering(self.plane(LUMA)[to_full(around).slices])
            return [each._replace(box=each.box.moved(around.x, around.y)) for each in found]
        if self._lettering is None:
            self._lettering = find_lettering(self.plane(LUMA))
        return self._lettering

    def prepare_like(self, other: "FrameViews") -> None:
        """Makes the masks that were needed for the whole of another frame. When they are made changes no result."""
        for find in other._needed_whole.copy():
            self._masks[find] = find(self.half_planes)
        if self.is_sampled and _find_strokes in self._masks:
            self.lettering(to_half(self.bounds))

    def _find(self, find: _MaskFinder, area: Box) -> Mask:
        """A mask of the area, which is shared. If that is most of the frame, the whole mask is made and kept."""
        whole = to_half(self.bounds)
        if 2 * area.area > whole.area:
            self._needed_whole.add(find)
            if find not in self._masks:
                self._masks[find] = find(self.half_planes)
        if find in self._masks:
            return self._masks[find][area.slices]
        source = area.grown(*_STROKE_KERNEL.shape).intersection(whole)
        return find([plane[source.slices] for plane in self.half_planes])[area.moved(-source.x, -source.y).slices]

    def rgb(self, box: Box) -> ImageArray:
        """A crop in colours that are near enough for the detector: the range and the matrix are not corrected."""
        luma, half = self._planes.y[box.slices], to_half(box).slices
        u, v = (cv2.resize(plane[half], (box.width, box.height)) for plane in self._planes[1:])
        return cv2.cvtColor(cv2.merge([luma, v, u]), cv2.COLOR_YCrCb2RGB)


def _halve_luma(frame: Frame) -> ImageArray:
    """Luma at the size of the chroma planes, which have a pixel for an odd last row or column too."""
    if frame.height % 2 or frame.width % 2:
        return halve(cv2.copyMakeBorder(frame.luma, 0, frame.height % 2, 0, frame.width % 2, cv2.BORDER_REPLICATE))
    return halved_luma(frame, 1)


def _find_edges(planes: list[ImageArray]) -> Mask:
    y, u, v = (mask_above(local_range(plane, 3), level) for plane, level in zip(planes, EDGE_LEVELS, strict=True))
    return cv2.bitwise_or(y, cv2.bitwise_or(u, v))


def _find_strokes(planes: list[ImageArray]) -> Mask:
    return mask_above(stroke_contrast(planes[LUMA]), _MIN_STROKE_CONTRAST)


def stroke_contrast(plane: ImageArray, kernel: Mask = _STROKE_KERNEL) -> ImageArray:
    """By how much each shape that is thinner than the kernel is lighter or darker than both its sides: a top-hat."""
    light = cv2.morphologyEx(plane, cv2.MORPH_TOPHAT, kernel)
    dark = cv2.morphologyEx(plane, cv2.MORPH_BLACKHAT, kernel)
    return cv2.max(light, dark)


def ringing(plane: ImageArray, noise: NoiseProfile = Noise.TEXT_CHANGE) -> ImageArray:
    """By how much each pixel may be off for codec noise."""
    return noise.limit_image(local_range(plane, RINGING_WINDOW))


def mask_above(values: ImageArray, level: float) -> Mask:
    """255 where the values are over the level, and 0 elsewhere, which is OpenCV's form of a mask."""
    return cv2.threshold(values, level, 255, cv2.THRESH_BINARY)[1]


def max_difference(now: list[ImageArray], then: list[ImageArray]) -> ImageArray:
    """For each pixel, the absolute difference in the plane that changed most."""
    y, u, v = (cv2.absdiff(*pair) for pair in zip(now, then, strict=True))
    return cv2.max(y, cv2.max(u, v))


def to_half(box: Box) -> Box:
    x, y, width, height = box
    return Box(x // 2, y // 2, (x + width + 1) // 2 - x // 2, (y + height + 1) // 2 - y // 2)


def to_full(box: Box) -> Box:
    return Box(*(2 * side for side in box))
