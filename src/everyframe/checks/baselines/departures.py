"""A departure: one place and time in which a run differs from its baseline, named by what stands there."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

from everyframe.checks.baselines.differences import Difference, Move, Patch
from everyframe.checks.baselines.pictures import CELL, Line, Picture, Shift, stray_cells
from everyframe.core import Box, Span
from everyframe.core.arrays import np

DepartureKind = Literal[
    "new_screen",
    "new_text",
    "changed_text",
    "missing_text",
    "missing_element",
    "new_element",
    "changed_look",
    "moved",
    "wrong_ending",
]
"""In the order in which they are reported."""

# Empirical. A reading of less confidence is of an icon, or of text that is drawn wrong, and is not worth quoting.
LEGIBLE_CONFIDENCE = 0.9
# A patch has lost or gained its content if one side has under this fraction of the other's ink.
_EMPTY_FRACTION = 0.25


@dataclass(frozen=True)
class Departure:
    kind: DepartureKind
    span: Span
    box: Box
    at_s: float
    """The frame that shows it best."""
    approved: Picture | None
    new: Picture | None
    old_text: str = ""
    new_text: str = ""
    shift: Shift | None = None
    """How far the block moved or, for another kind, what the change pushed."""
    reach: Box | None = None
    """All that it affects, if that is more than its box."""
    is_pushed: bool = False
    """Whether it lies at the far end of a block that moved, which may have pushed it out of view or pulled it in."""
    doubt: str = ""
    """Why a healthy run may show it too, if one may."""


def name_patch(patch: Patch, difference: Difference, span: Span, at_s: float) -> Departure:
    new = difference.new
    departure = _name_content(patch, difference, span, at_s)
    # All that lies below a block that moved down or up is pushed or pulled with it.
    pushes = [move for move in difference.pushes if move.swept.y < patch.box.bottom]
    if not pushes:
        return departure
    top = min(patch.box.y, *(move.swept.y for move in pushes))
    return replace(
        departure,
        reach=Box.from_edges(0, top, new.bounds.right, new.bounds.bottom),
        is_pushed=any(patch.box.y >= move.box.bottom - 2 * CELL - abs(move.shift[1]) > move.box.y for move in pushes),
    )


def is_legible(line: Line) -> bool:
    """An icon is often read as one letter, and with confidence."""
    return line.confidence >= LEGIBLE_CONFIDENCE and (len(line.key) > 1 or line.text.isdigit())


def _name_content(patch: Patch, difference: Difference, span: Span, at_s: float) -> Departure:
    new, old = difference.new, difference.old
    box = patch.box.intersection(new.bounds)
    if isinstance(patch, Move):
        text = max(patch.lines, key=lambda line: (line.box.height, -line.box.y)).text
        return Departure("moved", span, box, at_s, old, new, text, text, patch.shift, patch.swept)
    came, went = _own_lines(new, old, box), _own_lines(old, new, box)
    new_ink, old_ink = (np.count_nonzero(picture.ink & patch.cells) for picture in (new, old))
    is_emptied = new_ink < _EMPTY_FRACTION * old_ink
    is_filled = old_ink < _EMPTY_FRACTION * new_ink
    is_taken = any(move.box.overlaps(box) for move in difference.pushes)
    kind: DepartureKind = "changed_look"
    if came:
        kind = "changed_text" if went else "new_text"
    elif is_emptied or (went and (is_taken or not (stray_cells(new, [old], box) & patch.cells).any())):
        kind = "missing_text" if went else "missing_element"
    elif is_filled:
        kind = "new_element"
    if came:
        return Departure(
            kind,
            span,
            reduce(Box.union, (line.box for line in came)),
            at_s,
            old,
            new,
            _quote(went),
            _quote(came),
            reach=box,
        )
    if kind == "changed_look":
        went = went or list(filter(is_legible, old.lines_in(box)))
    return Departure(kind, span, box, at_s, old, new, _quote(went))


def _own_lines(picture: Picture, other: Picture, box: Box) -> list[Line]:
    """The lines in the box that the other picture has neither there, nor just as often elsewhere."""
    theirs = {line.key for line in other.lines_in(box.grown(0, CELL))}
    counts, other_counts = (Counter(line.key for line in each.lines) for each in (picture, other))
    return [
        line
        for line in filter(is_legible, picture.lines_in(box))
        if line.key not in theirs and counts[line.key] > other_counts[line.key]
    ]


def _quote(lines: list[Line]) -> str:
    """The first line that is more than a scrap."""
    longest = max((len(line.key) for line in lines), default=0)
    return next((line.text for line in lines if 3 * len(line.key) >= longest), "")
