"""The text index: each line that a video showed, as a track of its times and places."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from pydantic import Field

from everyframe.core import BlindSpot, Box, Model, Span
from everyframe.core.arrays import ImageArray


class TextTrack(Model):
    """One line of text, from when it appears until it goes or changes."""

    text: str
    confidence: float
    span: Span
    places: list[tuple[float, Box]]
    """Each place that it takes, and from when. The boxes fit its strokes closely."""

    def box_at(self, time_s: float) -> Box:
        return self.places[max(0, bisect_right(self.places, time_s, key=lambda place: place[0]) - 1)][1]

    def stays(self) -> Iterator[tuple[Span, Box]]:
        """Each place, with the time for which the line stays there."""
        ends = [*(time_s for time_s, _ in self.places[1:]), self.span.end_s]
        return ((Span(start_s, end_s), box) for (start_s, box), end_s in zip(self.places, ends, strict=True))


class TextIndex(Model):
    """All the text of a video."""

    tracks: list[TextTrack]
    """In order of appearance, then from the top of the screen down."""
    blind_spots: list[BlindSpot] = Field(default=[])
    """Where there may have been text that was not read."""

    def on_screen(self, time_s: float) -> list[TextTrack]:
        shown = [track for track in self.tracks if track.span.contains(time_s)]
        return sorted(shown, key=lambda track: ((box := track.box_at(time_s)).bottom, box.x))


class ReadPicture(NamedTuple):
    """A frame whose lines are known."""

    load_luma: Callable[[], ImageArray]
    lines: Sequence[tuple[str, Box, float]]
    """The text, box and confidence of each."""
