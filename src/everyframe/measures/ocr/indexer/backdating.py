"""Dates a line that is found late, by looking for it in the last few frames.

A line that scrolls in is examined only once the frame's edge no longer cuts it, one that fades in once it is clear
enough, and one over footage when its turn comes.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import ImageArray
from everyframe.measures.ocr.indexer.frame_views import LUMA, FrameViews
from everyframe.measures.ocr.indexer.line_match import MIN_LINE_CONTRAST, LineMatch
from everyframe.measures.ocr.indexer.recognition_cache import RecognitionCache
from everyframe.measures.ocr.indexer.tracker import MAX_DRIFT, Shift, TrackedLine, follow_scroll
from everyframe.media import image_bounds

_HISTORY_FRAMES = 12


class _PastFrame(NamedTuple):
    number: int
    luma: ImageArray
    shifts: list[Shift]
    """By which panes scrolled as it came."""


class Backdater:
    def __init__(self, cache: RecognitionCache, was_taken: Callable[[int, Box], bool]) -> None:
        """`was_taken` tells whether a known line was in a place in an earlier frame. No other line can have been."""
        self._cache, self._was_taken = cache, was_taken
        # The latest comes first.
        self._history: deque[_PastFrame] = deque(maxlen=_HISTORY_FRAMES)

    def remember(self, frame: FrameViews, shifts: list[Shift]) -> None:
        self._history.appendleft(_PastFrame(frame.index, frame.plane(LUMA).copy(), shifts))

    def date_back(self, line: TrackedLine, frame: FrameViews, shifts: list[Shift], *, is_in_footage: bool) -> None:
        """Gives a line that was found in this frame, which scrolled by these shifts, its earlier places."""
        places = self._trace_scroll(line, shifts)
        if not places:
            places = self._trace_in_place(line)
            # A page is examined as it changes, so there a closer look would find nothing more.
            if is_in_footage:
                places += self._trace_over_footage(line, frame, list(self._history)[len(places) :])
        for past, place in zip(self._history, places, strict=False):
            if place == line.places[0][1]:
                del line.places[0]
            line.places.insert(0, (past.number, place))

    def _trace_scroll(self, line: TrackedLine, shifts: list[Shift]) -> list[Box]:
        """The places of a line that came with a scrolling pane, or none if it did not move."""
        arrivals = [shifts, *(past.shifts for past in self._history)]
        if not (latest := next(filter(None, arrivals), None)):
            return []
        # The tracker may have missed a step for its noise.
        undone = ([(-dx, -dy) for dx, dy in each or latest] for each in arrivals)
        followed = follow_scroll(line, zip((past.luma for past in self._history), undone, strict=False))
        places = []
        for past, place in zip(self._history, followed, strict=False):
            # What is known at the frame's edge may be a misread scrap of this line.
            if place.area == line.box.area and self._was_taken(past.number, place):
                break
            places.append(place)
        return places if any(place != line.box for place in places) else []

    def _trace_in_place(self, line: TrackedLine) -> list[Box]:
        def shows_line(past: _PastFrame) -> bool:
            is_alike = line.template.match(past.luma[line.box.slices]) is not LineMatch.DIFFERENT
            return is_alike and not self._was_taken(past.number, line.box)

        return [line.box for _ in takewhile(shows_line, self._history)]

    def _trace_over_footage(self, line: TrackedLine, frame: FrameViews, history: list[_PastFrame]) -> list[Box]:
        """The pixels leave a doubt, so the frame from which the line reads as it does now is found by bisection."""

        def reads_otherwise(sighting: tuple[ImageArray, Box]) -> bool:
            luma, place = sighting
            earlier = self._cache.read_crop(luma[line.entry.loose_box_at(place, frame).slices])
            return not earlier.is_legible or earlier.text != reading.text

        sightings = list(self._follow_edges(line, history))
        if not sightings or not (reading := self._cache.read(line.entry).result()).is_legible:
            return []
        # The earliest is the likeliest answer.
        if reads_otherwise(sightings[-1]):
            del sightings[bisect_left(sightings, True, hi=len(sightings) - 1, key=reads_otherwise) :]
        return [place for _, place in sightings]

    def _follow_edges(self, line: TrackedLine, history: Iterable[_PastFrame]) -> Iterator[tuple[ImageArray, Box]]:
        """Each frame's luma and where the line may be in it, for as long as something like it is near."""
        place = line.box
        for number, luma, _ in history:
            nearby = place.grown(MAX_DRIFT, MAX_DRIFT).intersection(image_bounds(luma))
            if not (found := line.template.find_by_upright_edges(luma[nearby.slices])):
                return
            place = found.moved(nearby.x, nearby.y)
            if np.ptp(luma[place.slices]) < MIN_LINE_CONTRAST or self._was_taken(number, place):
                return
            yield luma, place
