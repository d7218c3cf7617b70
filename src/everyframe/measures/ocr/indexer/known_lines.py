"""The lines that are on screen: when each starts, moves and ends, and which of its crops is read."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import reduce
from itertools import takewhile
from statistics import median
from typing import NamedTuple

from everyframe.core import Box, Timeline
from everyframe.measures.ocr.engine.recognition import Reading
from everyframe.measures.ocr.indexer.backdating import Backdater
from everyframe.measures.ocr.indexer.detect import LineBounds, fit_line_bounds
from everyframe.measures.ocr.indexer.frame_views import LUMA, FrameViews
from everyframe.measures.ocr.indexer.line_match import LineMatch, LineTemplate
from everyframe.measures.ocr.indexer.recognition_cache import RecognitionCache
from everyframe.measures.ocr.indexer.smoothing import ReadLine
from everyframe.measures.ocr.indexer.tracker import (
    SCROLL_SETTLING_S,
    WHOLE_LINE_FRACTION,
    LineTracker,
    Scroll,
    Shift,
    TrackedLine,
    follow_scroll,
)

# All values are empirical.
# A codec sharpens a new line over its first frames, so it is read only after this long, or when it goes.
_SETTLING_S = 0.3
# A line that scrolls is read from the mean of its crops over this long.
_AVERAGING_S = 1.0
# A line that was read while it scrolled is read again at rest, if any character had less confidence than this.
_SURE_CONFIDENCE = 0.9
# Two boxes are of the same row if they share this fraction of the lower one's height.
_SAME_ROW_FRACTION = 0.6


class _EndedLine(NamedTuple):
    reading: "Future[Reading]"
    places: list[tuple[int, Box]]
    stop: int
    """The index of the first frame without it."""


class LineChanges(NamedTuple):
    """The lines that ended or moved in one frame."""

    ended: list[TrackedLine]
    dropped: list[TrackedLine]
    """Scraps of lines at the frame's edge, which are not worth reading."""
    moved: list[TrackedLine]
    scrolls: list[Scroll]


class KnownLines:
    """For each frame: `update`, and then `add` for each line that the detector finds."""

    def __init__(self, cache: RecognitionCache, first: FrameViews, ahead: Sequence[FrameViews]) -> None:
        """`ahead` always holds the few frames after the present one."""
        self._cache = cache
        self._tracker = LineTracker()
        self._previous = self._frame = first
        self._ahead = ahead
        self._backdater = Backdater(cache, self._was_taken)
        self._lines: list[TrackedLine] = []
        self._ended: list[_EndedLine] = []
        self._shifts: list[Shift] = []

    @property
    def boxes(self) -> list[Box]:
        return [line.box for line in self._lines]

    def update(self, frame: FrameViews, is_touched: Callable[[Box], bool]) -> LineChanges:
        """Keeps, moves or ends each line. `is_touched` tells whether anything in a box may have changed."""
        self._previous, self._frame, self._shifts = self._frame, frame, []
        kept: list[TrackedLine] = []
        sought: list[TrackedLine] = []
        for line in self._lines:
            if line.moved_at_s is not None and frame.time_s - line.moved_at_s > SCROLL_SETTLING_S:
                self._bring_to_rest(line)
            if line.is_scrolling:
                is_kept = not is_touched(line.box)
            else:
                is_kept = (line.unread_since_s is None and not is_touched(line.box)) or self._keep_in_place(line)
            (kept if is_kept else sought).append(line)
        return self._move_or_end(sought, kept) if sought else LineChanges([], [], [], [])

    def add(self, bounds: LineBounds, *, is_in_footage: bool = False) -> None:
        """Adds a detected line, unless it is part of a known one. If it extends known lines, it replaces them."""
        frame, box = self._frame, bounds.tight
        same_row = [line for line in self._lines if _are_in_one_row(line.box, box)]
        if any(line.box.grown(line.box.height // 5, box.height).contains(box) for line in same_row):
            return
        extended = [line for line in same_row if line.box.height >= _SAME_ROW_FRACTION * box.height]
        if any(not box.grown(2, box.height).contains(line.box) for line in extended):
            whole = reduce(Box.union, (line.entry.loose_box_at(line.box, frame) for line in extended), bounds.loose)
            bounds = next(iter(fit_line_bounds(frame, whole, ())), bounds)
        for line in extended:
            self._restore_last_crop(line)
        self._end_lines(extended, frame.index)
        if known := self._cache.look_up(frame, bounds):
            line = TrackedLine(*known, frame.time_s, unread_since_s=None)
        else:
            line = TrackedLine(self._cache.add(frame, bounds), bounds.tight, frame.time_s, unread_since_s=frame.time_s)
        line.is_cut = _is_at_edge(line.box.union(bounds.tight), frame)
        self._lines.append(line)
        line.places.append((frame.index, line.box))
        if not same_row and line.entry.plane == LUMA:
            self._backdater.date_back(line, frame, self._shifts, is_in_footage=is_in_footage)

    def restart_if_remaining(self, ended: TrackedLine) -> None:
        """Starts a line again in its old box if most of it remains, since the detector can miss it over footage."""
        frame, entry = self._frame, ended.entry
        middle_rows = ended.box.grown(0, -ended.box.height // 3)
        successors = [line.box for line in self._lines if line.box.overlaps(middle_rows)]
        uncovered_width = ended.box.width - sum(box.intersection(middle_rows).width for box in successors)
        if uncovered_width < ended.box.height / 2:
            return
        if ended.template.has_most_strokes(ended.pixels(frame)) and self.is_legible(ended):
            for bounds in fit_line_bounds(frame, entry.loose_box_at(ended.box, frame), self._ahead):
                self.add(bounds)

    def is_legible(self, line: TrackedLine) -> bool:
        """Waits for the line's reading."""
        return self._cache.read(line.entry).result().is_legible

    def remember_frame(self) -> None:
        """Keeps the present frame, in which lines that are found later will be looked for."""
        self._backdater.remember(self._frame, self._shifts)

    def finish(self, timeline: Timeline) -> list[ReadLine]:
        """Ends the lines that remain, and waits for every reading."""
        self._end_lines(list(self._lines), len(timeline.times))
        return [
            ReadLine(reading.result(), span, [(timeline.times[first], box) for first, box in places if first < stop])
            for reading, places, stop in self._ended
            if (span := timeline.span(places[0][0], stop)).duration_s
        ]

    def _move_or_end(self, sought: list[TrackedLine], kept: list[TrackedLine]) -> LineChanges:
        frame = self._frame
        # A line that scrolls in or out is cut differently on each frame. Reading those costs much and tells little.
        usual_height = median([line.box.height for line in sought if not line.is_cut] or [0])
        scraps = {line for line in sought if line.is_cut and line.box.height < WHOLE_LINE_FRACTION * usual_height}
        followed = [line for line in sought if line not in scraps]
        found, scrolls = self._tracker.track(followed, frame, [line.box for line in kept])
        self._shifts = [scroll.shift for scroll in scrolls]
        changes = LineChanges([], [], [line for line in found if line.moved_at_s == frame.time_s], scrolls)
        for line in sought:
            if line in found:
                if line.is_cut and not _is_at_edge(line.box, frame):
                    self._refit_whole_line(line)
                self._average_unread(line)
            elif line.is_scrolling and not scrolls and self._keep_in_place(line):
                line.stop_scrolling()
            elif changes.moved and line.entry.reading is None and (line in scraps or _will_be_whole(line, scrolls)):
                self._lines.remove(line)
                changes.dropped.append(line)
            else:
                changes.ended.append(line)
        for line in changes.ended:
            leaving = self._follow_out_of_frame(line)
            line.places += enumerate(leaving, frame.index)
            self._end_lines([line], frame.index + len(leaving))
        return changes

    def _follow_out_of_frame(self, line: TrackedLine) -> list[Box]:
        """The places at which the frame's edge cuts a line that scrolls out, from the present frame on."""
        if not self._shifts:
            return []
        steps = ((each.plane(LUMA), self._shifts) for each in (self._frame, *self._ahead))
        return list(takewhile(lambda place: place.area < line.box.area, follow_scroll(line, steps)))

    def _keep_in_place(self, line: TrackedLine) -> bool:
        """Whether the line is still where it was. If so, and it is unread, it takes this frame's view of itself."""
        match = line.match(self._frame)
        if self._frame.has_keyframe_noise and match is not LineMatch.SAME and self._is_smudged_by_keyframe(line):
            return True
        # A line that was read while faint is read again when it is clear.
        if match is LineMatch.DIFFERENT or (match is LineMatch.CLEARER and line.unread_since_s is None):
            return False
        self._update_unread(line, match)
        return True

    def _is_smudged_by_keyframe(self, line: TrackedLine) -> bool:
        """Whether the line is roughly itself now, and itself again in the next few frames."""

        def is_roughly_same(frame: FrameViews) -> bool:
            return line.template.is_same_at_keyframe(line.pixels(frame))

        if not is_roughly_same(self._frame):
            return False
        if any(line.match(later) is not LineMatch.DIFFERENT for later in self._ahead):
            return True
        # It may have gone or moved before the picture recovered; then nothing speaks against it.
        return not all(map(is_roughly_same, self._ahead))

    def _update_unread(self, line: TrackedLine, match: LineMatch) -> None:
        """Gives an unread line's cache entry the latest good crop, and has it read once it has settled."""
        if line.unread_since_s is None:
            return
        entry, frame = line.entry, self._frame
        if match is LineMatch.CLEARER:
            line.unread_since_s = frame.time_s
        is_settled = entry.reading is not None or frame.time_s - line.unread_since_s >= _SETTLING_S
        if entry.reading is None and match is not LineMatch.OBSCURED and not frame.has_keyframe_noise:
            plane = frame.plane(entry.plane)
            entry.replace_crop(plane[entry.loose_box_at(line.box, frame).slices])
            if is_settled or match is LineMatch.CLEARER:
                entry.template, line.own_template = LineTemplate(line.pixels(frame).copy()), None
        if is_settled:
            self._cache.read(entry)
            line.unread_since_s = None

    def _restore_last_crop(self, line: TrackedLine) -> None:
        """Has an unread line that has just grown read as it was, without part of the new letter in its margin."""
        entry, before = line.entry, self._previous
        was_there = line.places[-1][0] <= before.index and line.match(before) is LineMatch.SAME
        if entry.reading is None and was_there and not line.is_scrolling and not before.has_keyframe_noise:
            entry.replace_crop(before.plane(entry.plane)[entry.loose_box_at(line.box, before).slices])

    def _average_unread(self, line: TrackedLine) -> None:
        """Adds this frame to the crop of a scrolling line that is unread, and has it read once there are enough."""
        entry, frame = line.entry, self._frame
        if line.unread_since_s is None:
            return
        if entry.averaged_crops == 1 and line.template.is_same(line.pixels(frame)):
            # There are no ghosts to cancel.
            self._update_unread(line, LineMatch.SAME)
            return
        if entry.reading is None and not frame.has_keyframe_noise:
            entry.average_crop(frame.plane(entry.plane)[entry.loose_box_at(line.box, frame).slices])
        if entry.reading is not None or frame.time_s - line.unread_since_s >= _AVERAGING_S:
            self._cache.read(entry)
            line.unread_since_s = None

    def _bring_to_rest(self, line: TrackedLine) -> None:
        """Holds a line that has stopped scrolling to the strict comparison again, from how it looked a frame ago."""
        line.stop_scrolling()
        frame, reading = self._previous, line.entry.reading
        if line.template.is_same(line.pixels(frame)):
            return
        is_sure = reading is not None and reading.result().weakest >= _SURE_CONFIDENCE
        if is_sure and line.is_near_template(frame):
            line.own_template = LineTemplate(line.pixels(frame).copy())
            return
        if reading is not None and is_sure:
            # A character may have changed under the noise, so each reading holds only for its own time.
            self._ended.append(_EndedLine(reading, line.places, frame.index))
            line.places = [(frame.index, line.box)]
        bounds = LineBounds(line.entry.plane, line.box, line.entry.loose_box_at(line.box, frame))
        line.entry, line.own_template = self._cache.add(frame, bounds), None
        line.unread_since_s = frame.time_s

    def _refit_whole_line(self, line: TrackedLine) -> None:
        """Gives a line that has moved in from the frame's edge a new box, with the tails that were cut off."""
        frame, line.is_cut = self._frame, False
        loose = line.entry.loose_box_at(line.box, frame).union(line.box.grown(0, line.box.height // 4))
        for bounds in fit_line_bounds(frame, loose.intersection(frame.bounds), ()):
            line.entry, line.own_template = self._cache.add(frame, bounds), None
            line.box, line.running_mean, line.unread_since_s = bounds.tight, None, frame.time_s
            line.places[-1], line.is_cut = (frame.index, line.box), _is_at_edge(line.box, frame)

    def _was_taken(self, index: int, place: Box) -> bool:
        """Whether a known line was in this place in an earlier frame."""
        ended = takewhile(lambda line: line.stop > index, reversed(self._ended))
        for places in [line.places for line in ended] + [line.places for line in self._lines]:
            taken = bisect_right(places, index, key=lambda each: each[0])
            if taken and _are_in_one_row(places[taken - 1][1], place):
                return True
        return False

    def _end_lines(self, lines: list[TrackedLine], stop: int) -> None:
        for line in lines:
            self._lines.remove(line)
            if line.places[0][0] < stop:
                self._ended.append(_EndedLine(self._cache.read(line.entry), line.places, stop))


def _will_be_whole(line: TrackedLine, scrolls: list[Scroll]) -> bool:
    """Whether a cut line is gliding into view, where it will be found again and dated back."""
    inwards = 1 if line.box.y < line.box.height else -1
    return line.is_cut and all(scroll.is_smooth and inwards * scroll.shift[1] >= 0 for scroll in scrolls)


def _is_at_edge(box: Box, frame: FrameViews) -> bool:
    return box.y == 0 or box.bottom == frame.bounds.height


def _are_in_one_row(a: Box, b: Box) -> bool:
    """Whether two boxes are of one row, and overlap along it by more than their padding."""
    if not a.overlaps(b):
        return False
    shared = a.intersection(b)
    is_same_row = shared.height >= _SAME_ROW_FRACTION * min(a.height, b.height)
    return is_same_row and shared.width >= min(a.width, b.width, a.height) / 2
