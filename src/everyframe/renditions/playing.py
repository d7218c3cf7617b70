"""Playing a source once, with all of its outputs beside it."""

import heapq
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import repeat

from everyframe.core.progress import announce
from everyframe.media.reader import Reader
from everyframe.renditions.comparison import Comparison
from everyframe.renditions.pictures import Picture

# An output frame may come from this many of its own frames earlier or later, within these bounds.
_REACH_FRAMES = 2.5
_REACH_S = 0.11, 0.55
_HELD_EACH_SIDE = 8


class _Reel:
    """The source frames around the present."""

    def __init__(self, reader: Reader) -> None:
        self.pictures = _pictures(reader)
        self._held: deque[Picture] = deque(maxlen=2 * _HELD_EACH_SIDE + 1)

    def around(self, time_s: float, reach_s: float) -> list[Picture]:
        """Those on screen within the reach of the time, which must never go back."""
        held = self._held
        while not held or (held[-1].time_s <= time_s + reach_s and len(held) - self._begun(time_s) < _HELD_EACH_SIDE):
            picture = next(self.pictures, None)
            if picture is None:
                break
            held.append(picture)
        first = max(0, self._begun(time_s - reach_s) - 1)
        return list(held)[first : max(first + 1, self._begun(time_s + reach_s))]

    def _begun(self, time_s: float) -> int:
        return bisect_right(self._held, time_s, key=lambda picture: picture.time_s)


def play(source: Reader, outputs: Sequence[tuple[Reader, Comparison]]) -> None:
    reel, task = _Reel(source), f"Verifying against {source.path.name}"
    streams = (zip(_pictures(reader), repeat(comparison)) for reader, comparison in outputs)
    for picture, comparison in heapq.merge(*streams, key=lambda item: item[0].time_s):
        reach_s = min(max(_REACH_FRAMES * (picture.end_s - picture.time_s), _REACH_S[0]), _REACH_S[1])
        comparison.see(picture, reel.around(picture.time_s, reach_s))
        announce(task, source.done)
    # The source's length is known only at its end.
    for _ in reel.pictures:
        announce(task, source.done)
    announce(task, 1.0)


def _pictures(reader: Reader) -> Iterator[Picture]:
    frames = reader.frames()
    frame = next(frames)
    for following in frames:
        yield Picture(frame, following.time_s)
        frame = following
    yield Picture(frame, reader.timeline().end_s)
