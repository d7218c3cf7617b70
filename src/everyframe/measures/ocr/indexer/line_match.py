"""Tells whether two images of a line show the same characters, without reading them.

The comparison has to pass codec noise, a fade and a moving background, and still fail a 6 that became an 8.
"""

from enum import Enum
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import FloatArray, ImageArray
from everyframe.measures.signals import RINGING_WINDOW, Noise, level_at, local_range, rim
from everyframe.media import image_bounds

# All thresholds here are empirical.
MIN_LINE_CONTRAST = 20
"""Grey levels. With less between its darkest and brightest pixel, a line has gone."""
BOX_SLACK = 2
"""Pixels by which the fitted box of the same line may vary in size and place."""
# Even flat parts may differ by this fraction of the whole line's contrast.
_RINGING_FRACTION = 0.12
# A line's contrast has changed once it is this many times greater or smaller.
_MIN_GAIN = 1.15
# The least normalised correlation of a line with a faded or smudged copy of itself.
_MIN_CORRELATION = 0.8
# That of its upright edges with its own over another background.
_MIN_EDGE_CORRELATION = 0.5
# Pixels: a line no higher than this has no detail to spare, and is not blurred.
_TINY_HEIGHT = 12
# Grey levels by which the background has moved: at the rim of the box, and under a stroke.
_RIM_MOVED_LEVEL = 20
_BACKGROUND_MOVED_LEVEL = 12
# A pixel is part of a stroke above this alpha, and has stopped being one when its alpha changes by this much.
_STROKE_ALPHA = 0.7
_ALPHA_CHANGE = 0.5
# The fraction of its strokes that is "most" of a line.
_MOST_STROKES = 0.6
# The quantile of a line's pixels that has the text's own level. A few above it are a codec's overshoot.
_TEXT_LEVEL_QUANTILE = 0.98


class LineMatch(Enum):
    DIFFERENT = 0
    SAME = 1
    CLEARER = 2
    """The same characters with more contrast."""
    OBSCURED = 3
    """The same characters with less contrast, or over another background."""


class _Matte(NamedTuple):
    """A line parted from its background. Dark text is first inverted, so that it is always the lighter of the two."""

    background: ImageArray
    alpha: FloatArray
    """How much of each pixel the text covers, from 0 to 1."""


class LineTemplate:
    """The pixels of a line in one plane, against which crops of the same size are compared."""

    def __init__(self, pixels: ImageArray) -> None:
        self.pixels = pixels
        self._blurred = _blur(pixels)
        self._local_contrast = local_range(self._blurred, RINGING_WINDOW)
        ringing = np.uint8(_RINGING_FRACTION * self._local_contrast.max())
        self._noise_limit = np.maximum(Noise.TEXT_LINE.limit_image(self._local_contrast), ringing)

    def is_same(self, pixels: ImageArray) -> bool:
        """Whether no pixel differs by more than codec noise."""
        return not cv2.countNonZero(self._excess_over_noise(_blur(pixels)))

    def is_same_at_keyframe(self, pixels: ImageArray) -> bool:
        """Allows for the smudging of a coarse keyframe, and so may not tell one digit from another."""
        blurred = _blur(pixels)
        excess = cv2.subtract(self._excess_over_noise(blurred), self._keyframe_noise_limit)
        return not cv2.countNonZero(excess) and self._correlates(blurred)

    def has_most_strokes(self, pixels: ImageArray) -> bool:
        """Whether most of the line's strokes are still there, whatever else is."""
        alphas = self._extract_matte(_blur(pixels)).alpha[self._matte.alpha > _STROKE_ALPHA]
        return alphas.size > 0 and float((alphas > _ALPHA_CHANGE).mean()) > _MOST_STROKES

    def find_by_upright_edges(self, pixels: ImageArray) -> Box | None:
        """Where the line may be in an image, over any background. Letters have far more upright edges than footage."""
        likeness = cv2.matchTemplate(_upright_edges(pixels), self._upright_edges, cv2.TM_CCORR_NORMED)
        _, best, _, corner = cv2.minMaxLoc(likeness)
        return image_bounds(self.pixels).moved(*corner) if best >= _MIN_EDGE_CORRELATION else None

    def match(self, pixels: ImageArray) -> LineMatch:
        """Tries the explanations of a difference in order of cost: noise, a fade, and a moving background."""
        darkest, brightest, _, _ = cv2.minMaxLoc(pixels)
        if brightest - darkest < MIN_LINE_CONTRAST:
            return LineMatch.DIFFERENT
        blurred = _blur(pixels)
        excess = self._excess_over_noise(blurred)
        mean, deviation = _mean_and_deviation(blurred)
        gain = deviation / max(1.0, self._mean_and_deviation[1])
        if not cv2.countNonZero(excess):
            return LineMatch.SAME if gain > 1 / _MIN_GAIN else LineMatch.OBSCURED
        if self._is_faded_copy(blurred, mean, gain):
            return LineMatch.CLEARER if gain > _MIN_GAIN else LineMatch.OBSCURED
        # A faint line has no pixel that is surely a stroke, so its edges must show that it is still there.
        is_kept = self._differs_only_in_background(blurred, excess) and self._has_same_upright_edges(pixels)
        return LineMatch.OBSCURED if is_kept else LineMatch.DIFFERENT

    def _excess_over_noise(self, blurred: ImageArray) -> ImageArray:
        return cv2.subtract(cv2.absdiff(blurred, self._blurred), self._noise_limit)

    def _correlates(self, blurred: ImageArray) -> bool:
        """Pearson's correlation. The covariance follows from the variance of the difference."""
        (mean, deviation), (own_mean, own_deviation) = _mean_and_deviation(blurred), self._mean_and_deviation
        difference_variance = cv2.norm(blurred, self._blurred, cv2.NORM_L2SQR) / blurred.size - (mean - own_mean) ** 2
        covariance = (deviation**2 + own_deviation**2 - difference_variance) / 2
        return covariance >= _MIN_CORRELATION * deviation * own_deviation > 0

    def _is_faded_copy(self, blurred: ImageArray, mean: float, gain: float) -> bool:
        """Compares the two without their means, and scaled to the lower of their contrasts."""
        if not self._correlates(blurred):
            return False
        scale = min(1.0, gain)
        now = (blurred.astype(np.float32) - mean) * (scale / gain)
        then = scale * (self._blurred.astype(np.float32) - self._mean_and_deviation[0])
        return bool((np.abs(now - then) <= Noise.TEXT_LINE.limit(scale * self._local_contrast)).all())

    def _differs_only_in_background(self, blurred: ImageArray, excess: ImageArray) -> bool:
        """Whether the strokes have the same alpha, and differ in level only where the background has moved."""
        # Whatever moves behind a line comes in across the rim of its box.
        if cv2.norm(rim(blurred), rim(self._blurred), cv2.NORM_INF) <= _RIM_MOVED_LEVEL:
            return False
        now, then = self._extract_matte(blurred), self._matte
        background_change = cv2.dilate(cv2.absdiff(now.background, then.background), np.ones((5, 5), np.uint8))
        is_stroke = np.maximum(now.alpha, then.alpha) > _STROKE_ALPHA
        has_other_alpha = np.abs(now.alpha - then.alpha) > _ALPHA_CHANGE
        is_unexplained = (excess > 0) & (background_change <= _BACKGROUND_MOVED_LEVEL)
        return not (is_stroke & (has_other_alpha | is_unexplained)).any()

    def _has_same_upright_edges(self, pixels: ImageArray) -> bool:
        now, then = _upright_edges(pixels), self._upright_edges
        return float((now * then).sum()) > _MIN_EDGE_CORRELATION * cv2.norm(now) * cv2.norm(then)

    def _extract_matte(self, blurred: ImageArray) -> _Matte:
        """Estimates the background by a morphological opening, which removes whatever is as thin as a stroke."""
        light = self._to_light_text(blurred)
        size = max(5, light.shape[0] // 3) | 1
        background = cv2.morphologyEx(light, cv2.MORPH_OPEN, np.ones((size, size), np.uint8))
        floor = background.astype(np.float32)
        alpha = (light - floor) / np.maximum(self._text_level - floor, 2 * MIN_LINE_CONTRAST)
        return _Matte(background, np.minimum(alpha, 1))

    def _to_light_text(self, blurred: ImageArray) -> ImageArray:
        return blurred if self._is_text_light else cv2.bitwise_not(blurred)

    @cached_property
    def _keyframe_noise_limit(self) -> ImageArray:
        return Noise.TEXT_LINE_KEYFRAME_EXTRA.limit_image(self._local_contrast)

    @cached_property
    def _mean_and_deviation(self) -> tuple[float, float]:
        return _mean_and_deviation(self._blurred)

    @cached_property
    def _is_text_light(self) -> bool:
        return self._mean_and_deviation[0] > level_at(0.5, rim(self._blurred))

    @cached_property
    def _text_level(self) -> float:
        return level_at(_TEXT_LEVEL_QUANTILE, self._to_light_text(self._blurred))

    @cached_property
    def _upright_edges(self) -> ImageArray:
        return _upright_edges(self.pixels)

    @cached_property
    def _matte(self) -> _Matte:
        return self._extract_matte(self._blurred)


def find_closest_place(plane: ImageArray, area: Box, pixels: ImageArray) -> Box:
    """The place in the area at which the plane has the least squared difference from those pixels."""
    x, y = cv2.minMaxLoc(cv2.matchTemplate(plane[area.slices], pixels, cv2.TM_SQDIFF))[2]
    return Box(area.x + x, area.y + y, pixels.shape[1], pixels.shape[0])


def _blur(pixels: ImageArray) -> ImageArray:
    """A stroke survives this, but most of a codec's speckle does not."""
    return pixels if len(pixels) <= _TINY_HEIGHT else cv2.blur(pixels, (2, 2))


def _upright_edges(pixels: ImageArray) -> ImageArray:
    return cv2.Sobel(pixels, cv2.CV_32F, 1, 0)


def _mean_and_deviation(pixels: ImageArray) -> tuple[float, float]:
    mean, deviation = cv2.meanStdDev(pixels)
    return float(mean[0, 0]), float(deviation[0, 0])
