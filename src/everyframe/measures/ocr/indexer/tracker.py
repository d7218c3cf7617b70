"""Follows lines that move, by template matching, so that scrolling costs no OCR.

A codec that is short of bits leaves ghosts of earlier frames in a scrolling pane, and a line there fails the strict
comparison of `line_match` on every frame. But the lines of a pane move together, so they can show how noisy it is:
most of their pixels differ only by noise, whatever characters may have changed. A line has only moved if its largest
difference is in proportion to that noise. It is compared with a running mean of itself, in which the ghosts cancel.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import ImageArray
from everyframe.measures.ocr.indexer.detect import may_be_icon
from everyframe.measures.ocr.indexer.frame_views import LUMA, FrameViews
from everyframe.measures.ocr.indexer.line_match import LineMatch, LineTemplate
from everyframe.measures.ocr.indexer.recognition_cache import CacheEntry
from everyframe.media import image_bounds

SCROLL_SETTLING_S = 0.5
"""For this long after a line last moved, the codec is still clearing ghosts from it."""
WHOLE_LINE_FRACTION = 0.75
"""A line at the frame's edge can be read if it is at least this fraction as high as the lines that move with it."""
MAX_DRIFT = 24
"""Pixels that a line may move between frames in any direction. Further than that, it must keep its row or column."""
# With less than this fraction of its box in the frame, the recogniser can no longer read a line.
_MIN_LEGIBLE_FRACTION = 0.6
# When this many lines in a row are nowhere to be found, the page has changed and not scrolled. After one that was
# found, the rest have most likely left their pane.
_MAX_FAILED_SEARCHES = 5
_MAX_FAILED_SEARCHES_AFTER_A_FIND = 2
# How many groups of lines, each with a shift of its own, are looked for in one frame.
_MAX_SHIFTS = 4
# A line of this many pixels is sought in its column with that many columns averaged into one.
_MIN_WIDTH_TO_NARROW = 128
_NARROWING = 4
# How many copies of a probe are tried in each direction, as a table repeats its cells.
_MAX_TWINS = 4
# A pane has scrolled if at least this many lines fit one shift, and this fraction of the lines among them.
_MIN_GROUP_LINES = 3
_MIN_PANE_FRACTION = 0.6

# Differences are taken after a blur of this size, which a stroke survives and a ghost's speckle does not.
_BLUR = 3, 3
# A pane's noise is measured in its widest lines, at most this many, by this quantile of the differences.
_MAX_NOISE_LINES = 7
_NOISE_QUANTILE = 0.75
# The largest difference that is noise: this floor in grey levels, plus this many times that quantile. Chosen on a log
# of 14 px text as VP8 at 1 Mbit/s.
_NOISE_FLOOR = 4
_PEAK_TO_QUANTILE = 10
# It is never over these fractions of a line's contrast: while it scrolls, on a keyframe, and once it is at rest. The
# two most similar digits of common fonts differ by 0.33 to 0.56 at 14 px, and by 0.22 to 0.34 at 10 px.
_MAX_NOISE_FRACTION = 0.45
_MAX_KEYFRAME_NOISE_FRACTION = 0.8
_MAX_NOISE_FRACTION_AT_REST = 0.2
# The weight of each new frame in a line's running mean.
_MEAN_WEIGHT = 0.3

Shift = tuple[int, int]
_NO_SHIFT = 0, 0


@dataclass(eq=False)
class TrackedLine:
    """A line that is on screen now."""

    entry: CacheEntry
    box: Box
    started_s: float
    unread_since_s: float | None
    """Set while this line may still give its entry a clearer crop to be read."""
    places: list[tuple[int, Box]] = field(default_factory=list)
    """Each place that it has taken, and from which frame."""
    is_cut: bool = False
    """Whether it came in at the top or bottom of the frame, where part of it may be missing, and is still there."""
    own_template: LineTemplate | None = None
    """Set if it came to rest with other noise in it than its entry's template has."""
    moved_at_s: float | None = None
    """Set while it is scrolling."""
    running_mean: ImageArray | None = None
    """Of its blurred pixels, while it is scrolling."""

    @property
    def template(self) -> LineTemplate:
        return self.own_template or self.entry.template

    @property
    def is_scrolling(self) -> bool:
        return self.moved_at_s is not None

    def pixels(self, frame: FrameViews, place: Box | None = None) -> ImageArray:
        return frame.plane(self.entry.plane)[(place or self.box).slices]

    def match(self, frame: FrameViews) -> LineMatch:
        return self.template.match(self.pixels(frame))

    def is_near_template(self, frame: FrameViews) -> bool:
        """Whether it differs from the pixels that were read by less than any other digit would."""
        now, then = cv2.blur(self.pixels(frame), _BLUR), cv2.blur(self.entry.template.pixels, _BLUR)
        return cv2.norm(now, then, cv2.NORM_INF) <= _MAX_NOISE_FRACTION_AT_REST * _contrast(then)

    def stop_scrolling(self) -> None:
        self.moved_at_s = self.running_mean = None


class Scroll(NamedTuple):
    """Several lines that moved together."""

    area: Box
    """Around their new places."""
    shift: Shift
    line_height: float
    noise_level: float
    """The largest difference, in grey levels, that may be a ghost."""

    @property
    def is_smooth(self) -> bool:
        """Whether it moved by less than a line, so that a line at the frame's edge is only passing through."""
        return abs(self.shift[1]) < WHOLE_LINE_FRACTION * self.line_height


def follow_scroll(line: TrackedLine, steps: Iterable[tuple[ImageArray, list[Shift]]]) -> Iterator[Box]:
    """Where a line is in each of these luma planes, while it stays or goes on by one of the shifts that lead there.

    The frame's edge may cut it, for as long as that leaves it legible.
    """
    if line.entry.plane != LUMA:
        return
    place, template = line.box, line.template.pixels
    cap = _MAX_NOISE_FRACTION * _contrast(cv2.blur(template, _BLUR))
    for luma, shifts in steps:
        bounds, fits = image_bounds(luma), []
        for tried in (place.moved(*shift) for shift in _with_near_shifts(shifts)):
            shown = tried.intersection(bounds)
            if shown.area >= _MIN_LEGIBLE_FRACTION * tried.area:
                now, then = luma[shown.slices], template[shown.moved(-tried.x, -tried.y).slices]
                fits.append((cv2.norm(cv2.blur(now, _BLUR), cv2.blur(then, _BLUR), cv2.NORM_INF), tried))
        if not fits or min(fits)[0] > cap:
            return
        place = min(fits)[1]
        yield place.intersection(bounds)


class _Fit(NamedTuple):
    """A line compared with one place in the frame."""

    line: TrackedLine
    place: Box
    blurred: ImageArray
    peak: float
    """The largest difference from the line's running mean, in grey levels."""
    cap: float
    """The most that noise of any strength could explain."""


class LineTracker:
    """Remembers the last shifts, since a pane usually goes on as it did."""

    def __init__(self) -> None:
        self._recent_shifts: list[Shift] = []

    def track(
        self, lines: list[TrackedLine], frame: FrameViews, taken: list[Box]
    ) -> tuple[set[TrackedLine], list[Scroll]]:
        """Finds lines that are scrolling or have left their place, outside the boxes that are taken, and moves them.

        A probe line is searched for, and its shift is tried on all the others. Returns the lines that were found.
        """
        search = _FrameSearch(frame, lines, taken)
        shifts: list[Shift] = []
        lone_shifts: list[Shift] = []
        failures = 0
        for probe in list(search.waiting):
            max_failures = _MAX_FAILED_SEARCHES_AFTER_A_FIND if shifts else _MAX_FAILED_SEARCHES
            if failures >= max_failures or len(shifts) >= _MAX_SHIFTS:
                break
            has_left_frame = any(not frame.bounds.contains(probe.box.moved(*shift)) for shift in shifts)
            if probe in search.found or has_left_frame:
                continue
            failures += 1
            for shift in search.propose_shifts(probe, self._recent_shifts):
                if shift in shifts or shift in lone_shifts:
                    continue
                fits = search.fit_all(shift)
                if len(fits) < _MIN_GROUP_LINES:
                    lone_shifts.append(shift)
                elif search.is_whole_pane(fits):
                    search.move_group(fits, shift)
                    shifts.append(shift)
                    failures = 0
                    break
        # These come last, since a cell of a table may only have found its twin in another row.
        for shift in lone_shifts:
            if search.move_group(search.fit_all(shift), shift):
                shifts.append(shift)
        self._recent_shifts = list(dict.fromkeys(shifts + self._recent_shifts))[:_MAX_SHIFTS]
        return search.found, search.scrolls


class _FrameSearch:
    """The search for moved lines in one frame."""

    def __init__(self, frame: FrameViews, lines: list[TrackedLine], taken: list[Box]) -> None:
        # The widest lines come first, as the least likely to have a twin.
        self.waiting = sorted(lines, key=lambda line: -line.box.width)
        self.found: set[TrackedLine] = set()
        self.scrolls: list[Scroll] = []
        self._frame = frame
        self._taken = np.zeros((frame.bounds.height, frame.bounds.width), np.uint8)
        for box in taken:
            self._taken[box.slices] = 1

    def propose_shifts(self, line: TrackedLine, likely: list[Shift]) -> Iterator[Shift]:
        """Shifts at which the line may be: a likely one, then nearby, then in its column, then in its row."""
        box, bounds = line.box, self._frame.bounds
        places = [box.moved(*shift) for shift in _with_near_shifts(likely)] if line.is_scrolling else []
        if fits := [fit for place in places if (fit := self._fit(line, place))]:
            place = min(fits, key=lambda fit: fit.peak).place
            yield place.x - box.x, place.y - box.y
        nearby = box.grown(MAX_DRIFT, MAX_DRIFT).intersection(bounds)
        column, row = Box(box.x, 0, box.width, bounds.height), Box(0, box.y, bounds.width, box.height)
        # Far away, one character or a shape in footage would only find a twin. If it has jumped, it is detected anew.
        for area in [nearby] if may_be_icon(box) else [nearby, column, row]:
            pixels, template = line.pixels(self._frame, area), line.template.pixels
            if area is column and box.width >= _MIN_WIDTH_TO_NARROW:
                pixels, template = _narrow(pixels), _narrow(template)
            errors = cv2.matchTemplate(pixels, template, cv2.TM_SQDIFF)
            for _ in range(_MAX_TWINS):
                x, y = cv2.minMaxLoc(errors)[2]
                place = Box(area.x + x, area.y + y, box.width, box.height)
                if errors[y, x] == np.inf or not self._fit(line, place):
                    break
                if place != box:
                    yield place.x - box.x, place.y - box.y
                errors[max(0, y - box.height) : y + box.height, max(0, x - box.height) : x + box.height] = np.inf

    def fit_all(self, shift: Shift) -> list[_Fit]:
        """The waiting lines that may be at this shift, if the noise is strong enough."""
        lines = [line for line in self.waiting if line.is_scrolling or shift != _NO_SHIFT]
        fits = []
        for line in lines:
            place = line.box.moved(*shift)
            # A scaled video scrolls by fractions of a pixel, which round differently for each line.
            steps = (0, -1, 1) if line.is_scrolling else (0,)
            if fit := next(filter(None, (self._fit(line, place.moved(0, step)) for step in steps)), None):
                fits.append(fit)
        return fits

    def is_whole_pane(self, fits: list[_Fit]) -> bool:
        """Whether most of the lines among these fit too. In a table, a wrong shift fits only cells that repeat."""
        if not fits:
            return False
        area = reduce(Box.union, (fit.line.box for fit in fits))
        return len(fits) >= _MIN_PANE_FRACTION * sum(line.box.overlaps(area) for line in self.waiting)

    def move_group(self, fits: list[_Fit], shift: Shift) -> bool:
        """Moves the lines that differ by no more than the group's noise, and says whether there were any."""
        noise_level = _measure_noise(fits) if self.is_whole_pane(fits) else 0.0
        moved = [fit for fit in fits if (fit.peak <= noise_level or self._is_same(fit)) and self._is_free(fit)]
        for line, place, blurred, _, _ in moved:
            line.running_mean = cv2.addWeighted(blurred, _MEAN_WEIGHT, _reference(line), 1 - _MEAN_WEIGHT, 0)
            if place != line.box:
                line.box, line.moved_at_s = place, self._frame.time_s
                line.places.append((self._frame.index, place))
            self._taken[place.slices] = 1
            self.found.add(line)
        self.waiting = [line for line in self.waiting if line not in self.found]
        if shift != _NO_SHIFT and len(moved) >= _MIN_GROUP_LINES:
            area = reduce(Box.union, (fit.place for fit in moved))
            line_height = median(fit.place.height for fit in moved)
            self.scrolls.append(Scroll(area, shift, line_height, min(noise_level, median(fit.cap for fit in moved))))
        return bool(moved)

    def _fit(self, line: TrackedLine, place: Box) -> _Fit | None:
        if not self._frame.bounds.contains(place):
            return None
        blurred, reference = cv2.blur(line.pixels(self._frame, place), _BLUR), _reference(line)
        fraction = _MAX_KEYFRAME_NOISE_FRACTION if self._frame.has_keyframe_noise else _MAX_NOISE_FRACTION
        peak, cap = cv2.norm(blurred, reference, cv2.NORM_INF), fraction * _contrast(reference)
        return _Fit(line, place, blurred, peak, cap) if peak <= cap else None

    def _is_same(self, fit: _Fit) -> bool:
        template, pixels = fit.line.template, fit.line.pixels(self._frame, fit.place)
        if template.is_same(pixels):
            return True
        return self._frame.has_keyframe_noise and fit.place != fit.line.box and template.is_same_at_keyframe(pixels)

    def _is_free(self, fit: _Fit) -> bool:
        # The padding of neighbouring lines may overlap.
        return fit.place == fit.line.box or not self._taken[fit.place.grown(-3, -3).slices].any()


def _with_near_shifts(shifts: list[Shift]) -> Iterable[Shift]:
    """These shifts and none. One that is a pixel out can pass for noise, so its neighbours are tried too."""
    return dict.fromkeys([_NO_SHIFT, *((dx, dy + step) for dx, dy in shifts for step in (0, -1, 1))])


def _narrow(pixels: ImageArray) -> ImageArray:
    width = pixels.shape[1] // _NARROWING
    return cv2.resize(pixels[:, : width * _NARROWING], (width, len(pixels)), interpolation=cv2.INTER_AREA)


def _measure_noise(fits: list[_Fit]) -> float:
    """The largest difference that is noise among these lines, or 0 if they are too few to tell."""
    if len(fits) < _MIN_GROUP_LINES:
        return 0.0
    differences = (cv2.absdiff(fit.blurred, _reference(fit.line)) for fit in fits[:_MAX_NOISE_LINES])
    return _NOISE_FLOOR + _PEAK_TO_QUANTILE * median(_quantile_level(each, _NOISE_QUANTILE) for each in differences)


def _reference(line: TrackedLine) -> ImageArray:
    return cv2.blur(line.template.pixels, _BLUR) if line.running_mean is None else line.running_mean


def _contrast(image: ImageArray) -> float:
    darkest, brightest, _, _ = cv2.minMaxLoc(image)
    return brightest - darkest


def _quantile_level(image: ImageArray, fraction: float) -> int:
    return int(np.searchsorted(np.cumsum(np.bincount(image.ravel())), fraction * image.size))
