"""Keeps account of the lines on screen from frame to frame."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce

import cv2

from everyframe.core.geometry import Box
from everyframe.core.timeline import Timeline
from everyframe.measures.base import Meter
from everyframe.measures.meters.keyframes import Requantisation
from everyframe.measures.meters.text.attention import Attention
from everyframe.measures.meters.text.examining import Examiner
from everyframe.measures.meters.text.following import Line, follow
from everyframe.measures.meters.text.library import Library, is_legible
from everyframe.measures.meters.text.likeness import Likeness, Pattern
from everyframe.measures.meters.text.mending import ReadLine, mended
from everyframe.measures.meters.text.outline import Outline, outlined
from everyframe.measures.meters.text.screen import Screen
from everyframe.measures.text.index import TextIndex, Track
from everyframe.media.frames import Frame
from everyframe.vision.recognition import Reading

# A codec sharpens a new line over its first frames, so it is read only after this long, or when it goes.
_SETTLING_S = 0.3
_FRAMES_AHEAD = 3
_MOST_QUEUED = 12
_WORDS_ASPECT = 4
_REPEAT_LEVEL = 12
_MOSTLY = 0.6
_TALL = 64


class TextMeter(Meter[TextIndex]):
    def __init__(self) -> None:
        self._requantisation = Requantisation()
        self._accountant = ThreadPoolExecutor(1, "text")
        self._queued: deque[Future[None]] = deque()
        self._library = Library()
        self._examiner = Examiner()
        self._attention: Attention | None = None
        self._ahead: deque[Screen] = deque()
        self._lines: list[Line] = []
        self._ended: list[tuple[Future[Reading], list[tuple[int, Box]], int]] = []

    def see(self, frame: Frame) -> None:
        """Hands the frame to a thread of the meter's own, so that decoding and the other meters go on meanwhile."""
        screen = Screen(frame, requantised=self._requantisation.affects(frame))
        self._queued.append(self._accountant.submit(self._take, screen))
        if len(self._queued) > _MOST_QUEUED:
            self._queued.popleft().result()

    def _take(self, screen: Screen) -> None:
        self._ahead.append(screen)
        if len(self._ahead) > _FRAMES_AHEAD:
            self._account(self._ahead.popleft())

    def finish(self, timeline: Timeline) -> TextIndex:
        for taken in self._queued:
            taken.result()
        while self._ahead:
            self._account(self._ahead.popleft())
        self._end(list(self._lines), len(timeline.times))
        lines = [
            ReadLine(reading.result(), span, [(timeline.times[first], box) for first, box in places if first < stop])
            for reading, places, stop in self._ended
            if (span := timeline.span(places[0][0], stop)).duration_s
        ]
        tracks = [
            Track(text=reading.text, confidence=reading.confidence, span=span, places=places)
            for reading, span, places in mended(lines)
            if reading.is_legible
        ]
        tracks.sort(key=lambda track: (track.span.start_s, track.places[0][1].bottom, track.places[0][1].x))
        return TextIndex(tracks=tracks)

    def close(self) -> None:
        self._accountant.shutdown(cancel_futures=True)
        self._examiner.close()
        self._library.close()

    def _account(self, screen: Screen) -> None:
        attention = self._attention = self._attention or Attention(screen)
        attention.begin(screen)
        lost = [
            line
            for line in self._lines
            if (line.unread_since_s is not None or attention.touches(line.box)) and not self._stays(line, screen)
        ]
        ended, scraps = self._follow(lost, screen, attention)
        # Over a restless background it is worth waiting to learn whether a short line was text at all.
        doubted = (line for line in ended if line.box.width < _WORDS_ASPECT * line.box.height)
        shapes = [line for line in doubted if attention.is_restless(line.box) and not self._was_legible(line)]
        ended = [line for line in ended if line not in shapes]
        vacated = [line.box for line in ended + scraps]

        patches = attention.patches([line.box for line in self._lines], vacated, self._next_picture(screen))
        for patch, boxes in zip(patches, self._examiner.lines(screen, patches), strict=True):
            outlines = [outline for box in boxes for outline in outlined(screen, box, self._ahead)]
            # The detector takes large shapes in footage for text. As lines, they would hide the area from attention.
            outlines = [line for line in outlines if line.ink.height <= _TALL or is_legible(screen, line)]
            attention.examined(patch, [outline.ink for outline in outlines if not outline.may_be_icon])
            for outline in outlines:
                self._admit(outline, screen)
        for line in ended:
            self._rescue(line, screen)

    def _follow(self, lost: list[Line], screen: Screen, attention: Attention) -> tuple[list[Line], list[Line]]:
        """Moves the lines that can be found elsewhere. Returns those that ended, and those dropped unread."""
        if not lost:
            return [], []
        moved = follow(lost, screen, [line.box for line in set(self._lines).difference(lost)])
        for line, place in moved.items():
            line.move(place, screen)
            self._improve(line, screen, Likeness.SAME)
            if place.width > 2 * place.height:
                attention.expect_text(place)
        ended = [line for line in lost if line not in moved]
        # A line that scrolls in or out is cut differently on each frame. Reading those costs much and tells little.
        scraps = [line for line in ended if moved and line.is_cut(screen) and line.stamp.reading is None]
        self._lines = [line for line in self._lines if line not in scraps]
        ended = [line for line in ended if line not in scraps]
        self._end(ended, screen.index)
        return ended, scraps

    def _rescue(self, ended: Line, screen: Screen) -> None:
        """The detector can miss a line on a busy background. If much of it remains, it is read in its old box."""
        row = ended.box.grown(0, -ended.box.height // 3)
        replaced = sum(line.box.intersection(row).width for line in self._lines if line.box.overlaps(row))
        if ended.box.width - replaced < ended.box.height / 2:
            return
        if ended.stamp.pattern.lingers(screen.plane(ended.stamp.plane)[ended.box.slices]) and self._was_legible(ended):
            for outline in outlined(screen, ended.stamp.surround_at(ended.box, screen), self._ahead):
                self._admit(outline, screen)

    def _was_legible(self, line: Line) -> bool:
        return self._library.read(line.stamp).result().is_legible

    def _stays(self, line: Line, screen: Screen) -> bool:
        likeness = line.likeness(screen)
        if screen.requantised and likeness is not Likeness.SAME and self._recovers(line, screen):
            return True
        # A line that was read while faint is read again when it is clear.
        if likeness is Likeness.DIFFERENT or (likeness is Likeness.CLEARER and line.unread_since_s is None):
            return False
        self._improve(line, screen, likeness)
        return True

    def _recovers(self, line: Line, screen: Screen) -> bool:
        """Whether a line is only smudged by a keyframe: roughly itself now, and itself again in a moment."""
        if not line.stamp.pattern.is_roughly(screen.plane(line.stamp.plane)[line.box.slices]):
            return False
        later = [line.likeness(later) for later in self._ahead]
        if any(likeness is not Likeness.DIFFERENT for likeness in later):
            return True
        # It may have gone or moved before the picture recovered; then nothing speaks against it.
        return not all(
            line.stamp.pattern.is_roughly(later.plane(line.stamp.plane)[line.box.slices]) for later in self._ahead
        )

    def _improve(self, line: Line, screen: Screen, likeness: Likeness) -> None:
        """Gives an unread line's stamp the latest good view, and has it read once it has settled."""
        stamp = line.stamp
        if line.unread_since_s is None:
            return
        if likeness is Likeness.CLEARER:
            line.unread_since_s = screen.time_s
        settled = stamp.reading is not None or screen.time_s - line.unread_since_s >= _SETTLING_S
        if stamp.reading is None and likeness is not Likeness.OBSCURED and not screen.requantised:
            stamp.best_view = screen.plane(stamp.plane)[stamp.surround_at(line.box, screen).slices].copy()
            if settled or likeness is Likeness.CLEARER:
                stamp.pattern = Pattern(screen.plane(stamp.plane)[line.box.slices].copy())
        if settled:
            self._library.read(stamp)
            line.unread_since_s = None

    def _admit(self, outline: Outline, screen: Screen) -> None:
        """Lines on screen are known to be unchanged, so a new one replaces them only by adding to their ends."""
        ink = outline.ink
        same_row = [line for line in self._lines if line.box.overlaps(ink) and _share_a_row(line.box, ink)]
        if any(line.box.grown(line.box.height // 5, ink.height).contains(ink) for line in same_row):
            return
        extended = [line for line in same_row if line.box.height >= _MOSTLY * ink.height]
        if any(not ink.grown(2, ink.height).contains(line.box) for line in extended):
            whole = reduce(Box.union, (line.stamp.surround_at(line.box, screen) for line in extended), outline.surround)
            outline = next(iter(outlined(screen, whole, ())), outline)
        self._end(extended, screen.index)
        if known := self._library.known(screen, outline):
            line = Line(*known, unread_since_s=None)
        else:
            line = Line(self._library.add(screen, outline), outline.ink, screen.time_s)
        self._lines.append(line)
        line.move(line.box, screen)

    def _end(self, lines: list[Line], stop: int) -> None:
        for line in lines:
            self._lines.remove(line)
            if line.places[0][0] < stop:
                self._ended.append((self._library.read(line.stamp), line.places, stop))

    def _next_picture(self, screen: Screen) -> Screen | None:
        """Skips repeated frames, in which everything would seem to hold still."""
        for later in self._ahead:
            if cv2.norm(later.glance, screen.glance, cv2.NORM_INF) > _REPEAT_LEVEL:
                return later
        return self._ahead[-1] if self._ahead else None


def _share_a_row(a: Box, b: Box) -> bool:
    """And overlap along it by more than their padding."""
    shared = a.intersection(b)
    return shared.height >= _MOSTLY * min(a.height, b.height) and shared.width >= min(a.width, b.width, a.height) / 2
