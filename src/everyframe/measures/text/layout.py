"""Which lines a reader would take in turn."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from everyframe.core.geometry import Box
from everyframe.measures.text.index import Track
from everyframe.measures.text.search import continues


def reading_blocks(tracks: Sequence[Track]) -> set[tuple[tuple[int, bool], ...]]:
    """Every run of lines that were ever placed to be read in turn, with whether each may end in mid-word."""
    changes: dict[float, list[tuple[int, Box | None]]] = defaultdict(list)
    for number, track in enumerate(tracks):
        for time_s, box in track.places:
            changes[time_s].append((number, box))
        changes[track.span.end_s].append((number, None))
    placed: dict[int, Box] = {}
    blocks = set()
    for time_s in sorted(changes):
        for number, place in changes[time_s]:
            if place:
                placed[number] = place
            else:
                placed.pop(number, None)
        along, down = _successors(placed)
        # A label is followed by the value beside it, and a cell of a table by its own next line.
        for following in (down | along, down):
            for first in following.keys() - following.values():
                run = [first]
                while run[-1] in following and following[run[-1]] not in run:
                    run.append(following[run[-1]])
                boxes = [placed[number] for number in run]
                blocks.add(tuple(zip(run, [*map(_may_split, boxes, boxes[1:]), False], strict=True)))
    return blocks


def _successors(placed: dict[int, Box]) -> tuple[dict[int, int], dict[int, int]]:
    """For each line, the nearest that continues it along its row, and the nearest below."""
    order = sorted(placed, key=lambda number: placed[number].y)
    tops = [placed[number].y for number in order]
    along, down = {}, {}
    for number, box in placed.items():
        near = order[bisect_left(tops, box.y - box.height) : bisect_left(tops, box.bottom + 4 * box.height)]
        after = [other for other in near if other != number and continues(box, placed[other])]
        below = [other for other in after if placed[other].y >= box.y + box.height / 2]
        if below:
            down[number] = min(below, key=lambda other: (placed[other].y // max(1, box.height), placed[other].x))
        if beside := [other for other in after if other not in below]:
            along[number] = min(beside, key=lambda other: placed[other].x)
    return along, down


def _may_split(line: Box, following: Box) -> bool:
    """A word is broken only at the end of a full line, and the next line cannot be much longer than a full one."""
    if following.y < line.y + line.height / 2:
        return following.x - line.right < line.height
    return following.right <= line.right + 2 * line.height
