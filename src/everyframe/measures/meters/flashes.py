"""Counts transitions of light in each part of the picture, with the thresholds of WCAG 2.

A frame's count is the one that a quarter of the picture reaches. The mean of the whole frame would miss two halves
that flash in turn.
"""

import math
from bisect import bisect_left, bisect_right
from collections import deque

import cv2
import numpy as np

from everyframe.core.findings import Finding, Severity
from everyframe.core.pixels import Pixels
from everyframe.core.spans import Span, merged, seconds
from everyframe.core.timeline import Timeline
from everyframe.measures.base import Meter
from everyframe.measures.flashes import Flashing
from everyframe.media.frames import Frame

_SAMPLES, _CELLS = (192, 108), (48, 27)
_AREA_SHARE = 0.25
_LUMINANCE_STEP, _DARKER_UNDER = 0.1, 0.8
_RED_STEP, _RED_SHARE = 20 / 320, 0.8
_MOST_TRANSITIONS = 6
_SUSTAINED_TRANSITIONS, _SUSTAINED_S, _SUSTAINED_WITHIN_S = 4, 4.0, 5.0
# Some containers round times to the millisecond.
_ROUNDING_S = 0.0011
_NOTICED_SHARE = 0.05
_TOGETHER_S = 0.09

_CODED = np.arange(256) / 255
_TO_LINEAR = np.where(_CODED <= 0.04045, _CODED / 12.92, ((_CODED + 0.055) / 1.055) ** 2.4).astype(np.float32)
_BT709_TAG = 1


def _to_rgb(red: float, blue: float) -> Pixels:
    """The matrix from video-range YUV, given the weights of red and blue in luma."""
    green = 1 - red - blue
    u, v = 2 * (1 - blue), 2 * (1 - red)
    matrix = np.array([[1, 0, v], [1, -u * blue / green, -v * red / green], [1, u, 0]]) * 255 / (219, 224, 224)
    return np.column_stack([matrix, -matrix @ (16, 128, 128)])


_FROM_BT709, _FROM_BT601 = _to_rgb(0.2126, 0.0722), _to_rgb(0.299, 0.114)


class _Transitions:
    """A transition is a change of at least `step` from the last extreme, against the direction of the last one."""

    def __init__(self, step: float, darker_under: float = math.inf) -> None:
        self.counts: list[int] = []
        """For each frame, the transitions in the second that ends with it."""
        self.turning: list[bool] = []
        self.in_step: list[bool] = []
        """For each frame, whether a quarter of the picture both rose together and fell together in that second."""
        self._step, self._darker_under = step, darker_under
        shape = _CELLS[::-1]
        self._low, self._high = np.full(shape, np.inf), np.full(shape, -np.inf)
        self._direction, self._in_second = np.zeros(shape, int), np.zeros(shape, int)
        self._turned_s = np.full((2, *shape), -np.inf)
        self._together_s = np.full(2, -np.inf)
        self._recent: deque[tuple[float, Pixels]] = deque()

    def see(self, time_s: float, light: Pixels) -> None:
        light = cv2.resize(light, _CELLS, interpolation=cv2.INTER_AREA)
        rises = (self._direction <= 0) & (light - self._low >= self._step) & (self._low < self._darker_under)
        falls = (self._direction >= 0) & (self._high - light >= self._step) & (light < self._darker_under)
        turns = rises | falls
        self._direction[rises], self._direction[falls] = 1, -1
        self._low = np.where(turns, light, np.minimum(self._low, light))
        self._high = np.where(turns, light, np.maximum(self._high, light))
        self._recent.append((time_s, turns))
        self._in_second += turns
        while time_s - self._recent[0][0] > 1 - _ROUNDING_S:
            self._in_second -= self._recent.popleft()[1]
        self.counts.append(int(np.sort(self._in_second, axis=None)[-math.ceil(_AREA_SHARE * turns.size)]))
        self.turning.append(bool(turns.mean() >= _NOTICED_SHARE))
        self._turned_s[np.stack([rises, falls])] = time_s
        self._together_s[(time_s - self._turned_s <= _TOGETHER_S).mean(axis=(1, 2)) >= _AREA_SHARE] = time_s
        self.in_step.append(bool(time_s - self._together_s.min() < 1))

    def findings(self, timeline: Timeline, kind: str, what: str) -> list[Finding]:
        counts = np.array(self.counts)
        # A pan across a scene of strong contrasts changes every cell this often, but each at its own time.
        busy = (counts >= _SUSTAINED_TRANSITIONS) & self.in_step
        edges = np.array([*timeline.times, timeline.end_s])
        busy_until = np.concatenate([[0], np.cumsum(busy * np.diff(edges))])
        busy_s = busy_until[1:] - np.interp(edges[1:] - _SUSTAINED_WITHIN_S, edges, busy_until)
        sustained = busy & (busy_s >= _SUSTAINED_S - _ROUNDING_S)
        tests = (
            (counts > _MOST_TRANSITIONS, 1.0, kind, Severity.SEVERE, "over three flashes in a second"),
            (sustained, _SUSTAINED_WITHIN_S + 1, f"extended_{kind}", Severity.SEVERE, "four or more for 4 s of 5"),
            (busy, 1.0, kind, Severity.WARNING, "near the limit of six"),
        )
        found: list[Finding] = []
        for holds, reach_s, name, severity, verdict in tests:
            reached = (Span(span.start_s - reach_s + _ROUNDING_S, span.end_s) for span in timeline.spans_where(holds))
            failures = merged(finding.span for finding in found)
            for window in merged(reached):
                first, stop = bisect_left(timeline.times, window.start_s), bisect_left(timeline.times, window.end_s)
                turns = [at for at in range(first, stop) if self.turning[at]] or [first, stop - 1]
                span = timeline.span(turns[0], turns[-1] + 1)
                before = bisect_right(failures, Span(span.end_s, span.end_s))
                if severity is Severity.WARNING and before and failures[before - 1].overlaps(span):
                    continue
                message = (
                    f"{what} flashes at {seconds(span.start_s)}, for {seconds(span.duration_s)}, "
                    f"with up to {counts[first:stop].max()} transitions a second: {verdict}."
                )
                found.append(Finding.during(span, name, message, severity=severity))
        return found


class FlashMeter(Meter[Flashing]):
    def __init__(self) -> None:
        self._luminance = _Transitions(_LUMINANCE_STEP, _DARKER_UNDER)
        self._red = _Transitions(_RED_STEP)

    def see(self, frame: Frame) -> None:
        # Pixels are picked, not averaged, since only linear light may be averaged.
        yuv = cv2.merge([cv2.resize(plane, _SAMPLES, interpolation=cv2.INTER_NEAREST_EXACT) for plane in frame.planes])
        rgb = cv2.transform(yuv, _FROM_BT709 if frame.decoded.colorspace == _BT709_TAG else _FROM_BT601)
        red, green, blue = cv2.split(cv2.LUT(rgb, _TO_LINEAR))
        self._luminance.see(frame.time_s, 0.2126 * red + 0.7152 * green + 0.0722 * blue)
        self._red.see(frame.time_s, (red - green - blue) * (red >= _RED_SHARE * (red + green + blue)))

    def finish(self, timeline: Timeline) -> Flashing:
        findings = self._luminance.findings(timeline, "flash", "The picture")
        findings += self._red.findings(timeline, "red_flash", "Saturated red")
        return Flashing(
            luminance_transitions=max(self._luminance.counts),
            red_transitions=max(self._red.counts),
            findings=sorted(findings, key=lambda finding: finding.start_s),
        )
