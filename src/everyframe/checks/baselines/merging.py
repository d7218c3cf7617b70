"""Joins the departures that are one change, and puts the changes in the order in which they matter."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from typing import get_args

from everyframe.checks.baselines.departures import Departure, DepartureKind
from everyframe.checks.baselines.pictures import CELL
from everyframe.checks.baselines.wording import text_key
from everyframe.core import Box, Span, merge_spans

# Empirical. Departures are one if they are no further apart than this many seconds and pixels.
_GAP_S, _GAP = 0.25, 16


def merge_departures(departures: Iterable[Departure]) -> list[Departure]:
    """Each change once, from when it first shows. Of the departures that it is made of, the most telling names it."""
    groups: list[list[Departure]] = []
    for departure in sorted(departures, key=_precedence):
        group = next((group for group in groups if any(_are_one(member, departure) for member in group)), None)
        if group is None:
            groups.append([departure])
        else:
            group.append(departure)
    return sorted(map(_combine, groups), key=_precedence)


def goes_with(departure: Departure, span: Span, box: Box) -> bool:
    """Whether something at that time and place is the same change. Whatever lasts to the end explains a wrong one."""
    if departure.kind == "wrong_ending" and span.end_s >= departure.span.end_s - _GAP_S:
        return True
    return _are_near(departure.span, departure.box.union(departure.reach or departure.box), span, box)


def _are_near(one: Span, one_box: Box, other: Span, other_box: Box) -> bool:
    return _touch(one, other) and one_box.grown(_GAP, _GAP).overlaps(other_box)


def _precedence(departure: Departure) -> tuple[int, float, int, int]:
    return get_args(DepartureKind).index(departure.kind), departure.span.start_s, departure.box.y, departure.box.x


def _are_one(one: Departure, other: Departure) -> bool:
    if goes_with(other, one.span, one.reach or one.box):
        return True
    # The same change, on another page or at another visit to this one.
    texts = [(text_key(each.old_text), text_key(each.new_text)) for each in (one, other)]
    is_same_place = 2 * one.box.intersection(other.box).area > one.box.union(other.box).area
    return one.kind == other.kind and texts[0] == texts[1] and (is_same_place or any(texts[0]))


def _combine(group: list[Departure]) -> Departure:
    """What moved is a consequence, and so is what a move pushed out of view or pulled into it, and the ending."""
    moves = [each for each in group if each.kind == "moved"]
    causes = [each for each in group if each.kind not in ("moved", "wrong_ending") and not each.is_pushed]
    causes = [each for each in causes if not any(_was_left_by(move, each) for move in moves)]
    lead = (causes or moves or group)[0]
    span, box = lead.span, lead.box
    if lead.kind != "new_screen":
        box = reduce(Box.union, (each.box for each in causes if _adjoins(lead, each)), box)
    alike = [each for each in causes or moves or group if each.kind == lead.kind or lead.kind != "new_screen"]
    span = next(
        joined
        for joined in merge_spans(each.span for each in alike if each.box.overlaps(lead.box))
        if joined.overlaps(span)
    )
    shift = max(moves, key=lambda move: move.box.area).shift if moves and lead.kind != "new_screen" else None
    # What a run ends with is as doubtful as its ending, unless no approved run had anything like it.
    endings = [each for each in group if each.kind == "wrong_ending" and each.span.start_s <= span.start_s + _GAP_S]
    novel = [each for each in group if each.kind in ("new_screen", "new_text")]
    doubts = [each.doubt for each in ([*endings, *novel] if endings else [lead, *group])]
    doubt = doubts[0] if all(doubts) else ""
    return replace(lead, span=span, box=box, shift=shift, doubt=doubt)


def _was_left_by(move: Departure, gap: Departure) -> bool:
    """Whether it is only the empty place from which a block moved onto something else."""
    dx, dy = move.shift or (0, 0)
    return gap.kind == "missing_element" and move.box.moved(-dx, -dy).grown(CELL, CELL).contains(gap.box)


def _adjoins(lead: Departure, other: Departure) -> bool:
    return other.kind == lead.kind and _are_near(lead.span, lead.box, other.span, other.box)


def _touch(one: Span, other: Span) -> bool:
    return Span(one.start_s - _GAP_S, one.end_s + _GAP_S).overlaps(other)
