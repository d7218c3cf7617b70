"""Fades: how far each frame near an end is blended with a plain colour, and whether those frames make a ramp."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from everyframe.checks.crop.geometry import CropRect
from everyframe.checks.crop.matching import align_thumbnails
from everyframe.checks.crop.recolouring import Fade, Recolouring
from everyframe.checks.crop.tally import FrameOutcome
from everyframe.core import Span
from everyframe.core.arrays import FloatArray
from everyframe.core.limits import MAX_FADE_S
from everyframe.media import Frame

# The values below are empirical. A level is 1 for a frame that is not faded, and 0 for the plain colour.
_UNFADED_LEVEL = 0.975
# Under this correlation the window is wrong, so only the spreads of the two images can be compared.
_MIN_CORRELATION = 0.8
# In levels of 255: an image that deviates less than this is flat; and a point this far off has half the weight.
_FLAT_DEVIATION, _HALF_WEIGHT = 2, 3
_ROUNDS, _THUMBNAIL_PIXELS = 4, 2000
_BLACK, _WHITE = (16.0, 128.0, 128.0), (235.0, 128.0, 128.0)
# A ramp begins under this level, and from frame to frame falls or rises by no more than these.
_MAX_FIRST_LEVEL, _MAX_FALL, _MAX_RISE = 0.5, 0.1, 0.45
# It gains this much in any stretch of this length, so a black end is no fade.
_MIN_GAIN, _MAX_HOLD_S = 0.02, 1.0


def estimate_fade(source: Frame, window: CropRect, output: Frame, colours: Recolouring) -> Fade | None:
    """The blend that gives the output from the source, by robust regression on their thumbnails."""
    in_source, in_output = align_thumbnails(source, window, output, _THUMBNAIL_PIXELS)
    expected, actual = (
        np.stack([plane.ravel() for plane in each]).astype(np.float32) for each in (colours.apply(in_source), in_output)
    )
    level = _estimate_level(expected[0], actual[0])
    if level >= _UNFADED_LEVEL:
        return None
    y, u, v = np.median(actual - level * expected, axis=1).tolist()
    return Fade(level, (y, u, v))


def _estimate_level(expected: FloatArray, actual: FloatArray) -> float:
    if expected.std() < _FLAT_DEVIATION:
        before, after = float(np.median(expected)), float(np.median(actual))
        towards = (_BLACK if after < before else _WHITE)[0]
        return max(0.0, (after - towards) / (before - towards)) if abs(after - before) > _FLAT_DEVIATION else 1.0
    weights, level, correlation = np.ones_like(expected), 1.0, 1.0
    for _ in range(_ROUNDS):
        x, y = (values - np.average(values, weights=weights) for values in (expected, actual))
        xx, xy, yy = (float(weights @ product) + 1e-6 for product in (x * x, x * y, y * y))
        level, correlation = xy / xx, xy / (xx * yy) ** 0.5
        weights = 1 / (_HALF_WEIGHT**2 + (y - level * x) ** 2)
    return max(0.0, level if correlation >= _MIN_CORRELATION else (yy / xx) ** 0.5)


class _HeldFrame(NamedTuple):
    plain: FrameOutcome
    faded: FrameOutcome
    fade: Fade | None


class FadeRuns:
    """Holds the outcomes of faded frames until it is known whether they ramp up from the start or down to the end."""

    def __init__(self) -> None:
        self.found: list[tuple[Span, bool, tuple[float, float, float]]] = []
        """Each fade's span, whether it is at the start, and its plain colour in Y, U and V."""
        self._run: list[_HeldFrame] = []
        self._start_s: float | None = None
        self._is_opening = True

    def may_fade(self, time_s: float, end_s: float) -> bool:
        if self._start_s is None:
            self._start_s = time_s
        return (self._is_opening and time_s <= self._start_s + MAX_FADE_S) or time_s >= end_s - MAX_FADE_S

    def add(
        self, plain: FrameOutcome, faded: FrameOutcome, fade: Fade | None, *, is_flat: bool
    ) -> Iterator[FrameOutcome]:
        """Yields the outcomes that are settled. A flat frame may be faded without showing it, and ends no run."""
        is_within_run = self._run and is_flat and plain.span.start_s < self._run[0].plain.span.start_s + MAX_FADE_S
        if fade or is_within_run:
            for outcome in plain, faded:
                outcome.mismatch.pack()
            self._run.append(_HeldFrame(plain, faded, fade))
            return
        yield from self._settle(is_in=True, is_at_end=self._is_opening)
        self._is_opening = self._is_opening and is_flat
        yield plain

    def finish(self) -> Iterator[FrameOutcome]:
        return self._settle(is_in=False, is_at_end=True)

    def _settle(self, *, is_in: bool, is_at_end: bool) -> Iterator[FrameOutcome]:
        run, self._run = self._run, []
        fades = [(frame.plain.span.start_s, frame.fade) for frame in (run if is_in else run[::-1]) if frame.fade]
        if not (is_at_end and fades and _is_ramp([(time_s, fade.level) for time_s, fade in fades])):
            return (frame.plain for frame in run)
        deepest = min((fade for _, fade in fades), key=lambda fade: fade.level)
        y, u, v = (offset / (1 - deepest.level) for offset in deepest.offsets)
        self.found.append((Span(run[0].plain.span.start_s, run[-1].plain.span.end_s), is_in, (y, u, v)))
        return (frame.faded for frame in run)


def _is_ramp(points: Sequence[tuple[float, float]]) -> bool:
    """Takes times and levels, from the end of the video inwards."""
    levels = [*(level for _, level in points), 1.0]
    if levels[0] > _MAX_FIRST_LEVEL or not all(-_MAX_FALL <= b - a <= _MAX_RISE for a, b in pairwise(levels)):
        return False
    held_since_s, held_level = points[0]
    for time_s, level in points:
        if level >= held_level + _MIN_GAIN:
            held_since_s, held_level = time_s, level
        elif abs(time_s - held_since_s) > _MAX_HOLD_S:
            return False
    return True
