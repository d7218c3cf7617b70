"""Spares the networks their work where a frame looks like a picture whose lines are known, as an approved run's.

Finding and reading are spared apart, as they need different proof. A rough likeness tells where the lines are, and
holds even in the blurred first frame of a page. A line takes a known reading only if it passes the comparison that
tells one character from another, and is read like any other if not.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import FloatArray, ImageArray, Mask
from everyframe.measures.ocr.engine.recognition import Reading
from everyframe.measures.ocr.indexer.detect import LineBounds, choose_plane
from everyframe.measures.ocr.indexer.frame_views import EDGE_LEVELS, LUMA, FrameViews, mask_above, to_half
from everyframe.measures.ocr.indexer.line_match import BOX_SLACK, LineMatch, LineTemplate
from everyframe.measures.ocr.tracks import ReadPicture
from everyframe.measures.signals import RINGING_WINDOW, Noise, halve, local_range
from everyframe.media import image_bounds

# All empirical. Pictures are ranked at this many of the candidate pixels, and this many are tried on one frame.
_SAMPLES, _MAX_PICTURES = 400, 3
# A picture is tried if this fraction of the samples is within this many levels of it.
_MIN_ALIKE_FRACTION, _ALIKE_LEVEL = 0.3, 16
# A line is where a picture has it if their pixels correlate this well.
_MIN_CORRELATION = 0.8
# Half-size pixels around a line or an edge in which a codec rings.
_RINGING = np.ones((7, 7), np.uint8)
# Digits in a box no higher than this may differ by less than codec noise, so they are always read.
_TINY_DIGITS_HEIGHT = 12
# Larger ones differ by more than this fraction of their contrast, which is less than letters are allowed.
_SAME_DIGITS_FRACTION = 0.18
# How many looks of one text and width are kept. Those of about a line's size are ranked by their mean level in this
# many columns, and this many are compared with it.
_MAX_LOOKS, _PROFILE_COLUMNS, _MAX_COMPARISONS = 4, 16, 4


@dataclass(eq=False)
class _Look:
    pixels: ImageArray
    reading: Reading

    @cached_property
    def template(self) -> LineTemplate:
        return LineTemplate(self.pixels)

    @cached_property
    def profile(self) -> FloatArray:
        return _profile(self.pixels)

    def matches(self, pixels: ImageArray) -> bool:
        """Words may have been dimmed, as behind a dialog. A dim look is too noisy to vouch for a clear line."""
        if not any(map(str.isdigit, self.reading.text)):
            return self.template.match(pixels) in (LineMatch.SAME, LineMatch.OBSCURED)
        ours, theirs = (cv2.GaussianBlur(each, (3, 3), 0) for each in (self.pixels, pixels))
        is_close = cv2.norm(ours, theirs, cv2.NORM_INF) <= _SAME_DIGITS_FRACTION * np.ptp(ours)
        return bool(is_close) and self.template.is_same(pixels)


class FamiliarPictures:
    def __init__(self, pictures: Sequence[ReadPicture]) -> None:
        self._pictures = pictures
        self._halves = np.empty((len(pictures), *halve(pictures[0].load_luma()).shape), np.uint8)
        self._looks_by_width: dict[int, list[_Look]] = defaultdict(list)
        looks_by_text: dict[tuple[str, int], list[ImageArray]] = defaultdict(list)
        for (load_luma, lines), half in zip(pictures, self._halves, strict=True):
            luma = load_luma()
            half[:] = halve(luma)
            for text, box, confidence in lines:
                pixels, looks = luma[box.slices], looks_by_text[text, box.width]
                if box.height <= _TINY_DIGITS_HEIGHT and any(map(str.isdigit, text)):
                    continue
                if len(looks) < _MAX_LOOKS and not any(_are_alike(pixels, other) for other in looks):
                    looks.append(pixels.copy())
                    self._looks_by_width[box.width].append(_Look(looks[-1], Reading(text, confidence, confidence)))

    def find_lines(self, frame: FrameViews, candidates: Mask) -> list[LineBounds]:
        """The known lines that hold candidates. Clears the candidates on those, and on known shapes with no text."""
        found: list[LineBounds] = []
        height, width = self._halves.shape[1:]
        now, left = frame.half_planes[LUMA][:height, :width], candidates[:height, :width]
        tried: list[int] = []
        while len(tried) < _MAX_PICTURES and (number := self._most_alike(now, left, tried)) is not None:
            tried.append(number)
            area = Box(*cv2.boundingRect(left)).grown(*_RINGING.shape).intersection(image_bounds(now))
            then = self._halves[number]
            alike = np.zeros_like(left)
            alike[area.slices] = _alike_near_edges(now[area.slices], then[area.slices])
            for _, box, _ in self._pictures[number].lines:
                half = to_half(box)
                if not half.overlaps(area) or not cv2.countNonZero(left[half.slices]):
                    continue
                if _correlation(now[half.slices], then[half.slices]) >= _MIN_CORRELATION:
                    loose = box.grown(box.height // 4, box.height // 8).intersection(frame.bounds)
                    found.append(LineBounds(choose_plane(frame, box), box, loose))
                    left[half.slices] = 0
                else:
                    alike[half.grown(*_RINGING.shape).intersection(area).slices] = 0
            left &= ~alike
        return found

    def known_reading(self, crop: ImageArray, tight: Box) -> Reading | None:
        """The reading of the line in that box of the crop, if it is a known one."""
        near = tight.grown(BOX_SLACK, BOX_SLACK).intersection(image_bounds(crop))
        profile = _profile(crop[tight.intersection(near).slices])
        looks = [
            look
            for width in range(tight.width - BOX_SLACK, near.width + 1)
            for look in self._looks_by_width.get(width, ())
            if tight.height - 2 * BOX_SLACK <= len(look.pixels) <= near.height
        ]
        placed = []
        for look in nlargest(_MAX_COMPARISONS, looks, key=lambda look: look.profile @ profile):
            _, score, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(crop[near.slices], look.pixels, cv2.TM_CCOEFF_NORMED))
            placed.append((score, look, crop[Box(near.x + x, near.y + y, *look.pixels.shape[::-1]).slices]))
        placed.sort(key=lambda each: -each[0])
        # Of two texts that both pass, only the more alike can be right.
        alike = ((look, pixels) for _, look, pixels in placed if look.reading.text == placed[0][1].reading.text)
        return next((look.reading for look, pixels in alike if look.matches(pixels)), None)

    def _most_alike(self, now: ImageArray, candidates: Mask, tried: list[int]) -> int | None:
        points = cv2.findNonZero(candidates)
        if points is None:
            return None
        columns, rows = points.reshape(-1, 2)[:: 1 + len(points) // _SAMPLES].T
        differences = np.abs(self._halves[:, rows, columns].astype(np.int16) - now[rows, columns])
        alike = np.count_nonzero(differences <= _ALIKE_LEVEL, axis=1)
        alike[tried] = -1
        return int(alike.argmax()) if alike.max() >= _MIN_ALIKE_FRACTION * len(rows) else None


def _alike_near_edges(now: ImageArray, then: ImageArray) -> Mask:
    """The pixels at and around a picture's edges at which the frame has them too, give or take a first frame's blur."""
    contrast = local_range(then, RINGING_WINDOW)
    differing = cv2.compare(cv2.absdiff(now, then), Noise.TEXT_CHANGE_AT_KEYFRAME.limit_image(contrast), cv2.CMP_GT)
    return cv2.subtract(cv2.dilate(mask_above(contrast, EDGE_LEVELS[LUMA]), _RINGING), cv2.dilate(differing, _RINGING))


def _correlation(one: ImageArray, other: ImageArray) -> float:
    return float(cv2.matchTemplate(one, other, cv2.TM_CCOEFF_NORMED)[0, 0])


def _profile(pixels: ImageArray) -> FloatArray:
    """Of length 1 around a mean of 0, so that the product of two is their correlation."""
    levels = cv2.resize(pixels.astype(np.float32), (_PROFILE_COLUMNS, 1), interpolation=cv2.INTER_AREA)[0]
    profile: FloatArray = cv2.normalize(levels - levels.mean(), levels)
    return profile


def _are_alike(one: ImageArray, other: ImageArray) -> bool:
    return one.shape == other.shape and cv2.norm(one, other, cv2.NORM_INF) <= 2 * _ALIKE_LEVEL
