"""The text index as a sequence of screens: which lines show at a time, and which come, go or move then."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from typing import NamedTuple

from everyframe.core import SAME_MOMENT_S, Box
from everyframe.measures.ocr import TextIndex, TextTrack

# Tracks are filed under each period of this length that they touch, so that a question costs the same in a long video.
_BUCKET_S = 2
# A typed line was a shorter one this long before.
_KEYSTROKE_S = 0.5


class Line(NamedTuple):
    """A track at one moment."""

    text: str
    box: Box
    track: TextTrack

    def is_left_of(self, other: "Line") -> bool:
        return self.box.x < other.box.x and share_row(self.box, other.box)

    def rests_since(self, time_s: float) -> float:
        """When it came to the place that it has just before that time."""
        return max(since_s for since_s, _ in self.track.places if since_s < time_s)


class ScreenText:
    def __init__(self, index: TextIndex) -> None:
        self.tracks = index.tracks
        self._by_bucket: dict[int, list[TextTrack]] = defaultdict(list)
        for track in index.tracks:
            for bucket in range(int(track.span.start_s // _BUCKET_S), int(track.span.end_s // _BUCKET_S) + 1):
                self._by_bucket[bucket].append(track)
        self._first_seen_s = {track.text: track.span.start_s for track in reversed(index.tracks)}
        self._shown_for_s: dict[str, float] = defaultdict(float)
        for track in index.tracks:
            self._shown_for_s[track.text] += track.span.duration_s
        self._starts = sorted(track.span.start_s for track in index.tracks)
        self._ends = sorted(track.span.end_s for track in index.tracks)
        self._moves = sorted(time_s for track in index.tracks for time_s, _ in track.places[1:])

    def lines_at(self, time_s: float) -> list[Line]:
        tracks = self._by_bucket.get(int(time_s // _BUCKET_S), ())
        return [Line(track.text, track.box_at(time_s), track) for track in tracks if track.span.contains(time_s)]

    def lines_before(self, time_s: float) -> list[Line]:
        """Those of the last moment of something that ends then."""
        return self.lines_at(time_s - 100 * SAME_MOMENT_S)

    def first_seen_s(self, text: str) -> float:
        return self._first_seen_s[text]

    def shown_for_s(self, text: str) -> float:
        return self._shown_for_s[text]

    def shorter_form(self, track: TextTrack) -> TextTrack | None:
        """The line that it grew from in its place, as at a keystroke."""
        start_s, box = track.places[0]
        earlier = (
            line.track
            for time_s in (start_s - 0.001, start_s - _KEYSTROKE_S / 2, start_s - _KEYSTROKE_S)
            for line in self.lines_at(time_s)
            if line.box.overlaps(box) and line.track.span.start_s < start_s and _is_start_of(line.text, track.text)
        )
        return next(earlier, None)

    def arrivals(self, from_s: float, until_s: float) -> list[TextTrack]:
        return self.tracks[bisect_left(self._starts, from_s) : bisect_right(self._starts, until_s)]

    def count_arrivals(self, from_s: float, until_s: float) -> int:
        return _count_between(self._starts, from_s, until_s)

    def count_departures(self, from_s: float, until_s: float) -> int:
        return _count_between(self._ends, from_s, until_s)

    def count_moves(self, from_s: float, until_s: float) -> int:
        return _count_between(self._moves, from_s, until_s)


def _count_between(times: list[float], from_s: float, until_s: float) -> int:
    return bisect_right(times, until_s) - bisect_left(times, from_s)


def pair_lines(one: list[Line], other: list[Line]) -> list[tuple[Line, Line]]:
    """The lines of two screens that have the same letters, where no other line of either has them."""

    def unique(lines: list[Line]) -> dict[str, Line]:
        keys = ["".join(filter(str.isalnum, line.text)).casefold() for line in lines]
        counts = Counter(keys)
        return {key: line for key, line in zip(keys, lines, strict=True) if counts[key] == 1 and len(key) > 1}

    others = unique(other)
    return [(line, others[key]) for key, line in unique(one).items() if key in others]


def share_row(one: Box, other: Box) -> bool:
    return min(one.bottom, other.bottom) - max(one.y, other.y) > min(one.height, other.height) / 2


def share_column(one: Box, other: Box) -> bool:
    return one.x < other.right and other.x < one.right


def vertical_gap(one: Box, other: Box) -> int:
    return max(one.y, other.y) - min(one.bottom, other.bottom)


def _is_start_of(shorter: str, line: str) -> bool:
    # The caret may be read as one more letter.
    return len(shorter) < len(line) and line.startswith(shorter[: max(1, len(shorter) - 1)])
