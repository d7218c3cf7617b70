"""Finds what a run shows that no approved run showed.

Healthy runs show much that is new: every step of a fade or a scroll, half-painted pages, and spinners at every angle.
All of that is on its way from one approved look to another. What is reported belongs to neither side: a line of new
text, a whole screen that looks wrong, something that comes and goes again, or something that comes and stays.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from rapidfuzz.distance import Postfix, Prefix

from everyframe.checks.baselines.baseline import Baseline
from everyframe.checks.baselines.departures import LEGIBLE_CONFIDENCE, Departure, name_patch
from everyframe.checks.baselines.differences import Difference, Move, Patch, most_alike
from everyframe.checks.baselines.doubts import TimingDoubts
from everyframe.checks.baselines.misspellings import find_misspelling
from everyframe.checks.baselines.pictures import (
    Picture,
    has_same_strokes,
    is_part_of,
    is_same_page,
    is_tint,
    is_under,
    lines_at,
    shows,
    stray_cells,
)
from everyframe.checks.baselines.run import HELD_S, Run
from everyframe.checks.baselines.vocabulary import resting_box, share_place
from everyframe.checks.baselines.waiting import is_preloader
from everyframe.checks.baselines.wording import is_waiting_message, text_key, without_icons
from everyframe.core import SAME_MOMENT_S, Box, Span
from everyframe.core.arrays import Mask, np
from everyframe.measures.ocr import TextTrack
from everyframe.measures.signals import ScrollSearches, is_blank, is_scrolled

# All empirical. A screen is new as a whole if this fraction of its ink, and of the frame, belongs nowhere. If it does
# not hold, it may be a step of a zoom, and must be further off.
_SCREEN_INK_FRACTION, _BRIEF_SCREEN_INK_FRACTION, _SCREEN_FRACTION = 0.4, 0.6, 0.01
# What comes and goes with no text to tell it by is larger than a spinner, and fills half its box, unlike a focus ring.
_MIN_PASSING_CELLS, _SOLID_FRACTION = 60, 0.5
# Levels of Y, U and V by which a flat colour must stand out to be more than a highlight or a skeleton.
_BOLD_LEVELS = 64, 24, 24
# What stays has this many new cells, and lasts this long. A block that moved has to last the second.
_MIN_STAYING_CELLS, _STAYING_S, _MOVED_S = 12, 1.0, 0.5
# Letters. A shorter reading may be of an icon, and a brief line that is shorter than the second of a half-parsed page.
_MIN_LETTERS, _MIN_PASSING_LETTERS = 3, 12
# Such a line counts only if it is read with the first confidence, unlike small text that is half typed. Unless it
# comes and goes on a page that stays, it needs the second.
_CLEAR_CONFIDENCE, _SURE_CONFIDENCE = 0.95, 0.98
# A line is misread for no longer than this while something passes over it, such as the ring of a spinner.
_MISREAD_S = 0.5


def find_novelties(run: Run, baseline: Baseline) -> Iterator[Departure]:
    doubts = TimingDoubts(run, baseline)
    return (replace(each, doubt=doubts.about_novelty(each)) for each in _find_all(run, baseline))


def _find_all(run: Run, baseline: Baseline) -> Iterator[Departure]:
    for track in run.text.tracks:
        departure = _judge_text(track, run, baseline) if _is_new_text(track, run, baseline) else None
        if departure := departure or find_misspelling(track, run, baseline):
            yield departure
    for screen in run.notable:
        difference = baseline.nearest(run.pictures[screen])
        if departure := _judge_screen(run, baseline, screen, difference):
            yield departure
            continue
        for part in difference.parts:
            if part.size >= _MIN_STAYING_CELLS and (departure := _judge_part(run, baseline, screen, part, difference)):
                yield departure


def _is_new_text(track: TextTrack, run: Run, baseline: Baseline) -> bool:
    words, key, box = baseline.words, text_key(track.text), resting_box(track)
    if words.has(track.text) or track.confidence < LEGIBLE_CONFIDENCE or len(key) < _MIN_LETTERS:
        return False
    if any(is_under(box, run.ignored_at(time_s)) for time_s, box in track.places):
        return False
    is_passing = track.span.end_s < run.end_s
    if is_passing and (id(track) in run.counting or is_waiting_message(track.text)):
        return False
    if track.span.duration_s < baseline.passing_s and _is_half_updated(track, run):
        return False
    if track.span.duration_s < HELD_S and len(key) < _MIN_PASSING_LETTERS and track.confidence < _CLEAR_CONFIDENCE:
        return False
    if track.span.duration_s < _MISREAD_S and words.has_misread(track.text, box):
        return False
    return not (
        words.varies(track.text, box) or words.has_nearly(track.text) or words.has_nearly(without_icons(track.text))
    )


def _judge_text(track: TextTrack, run: Run, baseline: Baseline) -> Departure | None:
    """Has the pixels confirm that a line is new, and not misread or brought into view by a scroll."""
    screen = run.screen_showing(track.span)
    if screen is None:
        if len(track.places) > 1 or run.is_typing(track.span) or len(text_key(track.text)) < _MIN_PASSING_LETTERS:
            return None
        if _is_between_lines(track, run):
            return None
        return Departure("new_text", track.span, track.places[0][1], track.span.start_s, None, None, "", track.text)
    difference = baseline.nearest(run.pictures[screen])
    new, at_s = difference.new, run.screens.shown_s[screen]
    box = track.box_at(at_s)
    cells = new.cells_in([box])
    patches = [patch for patch in difference.patches if (patch.cells & cells).any()]
    if not patches and difference.pushes and _is_laid_over(track, run, new, cells):
        patches = [Patch(cells)]
    if not patches or any(has_same_strokes(new, other, box) for other in baseline.pictures):
        return None
    is_brief, is_typing = track.span.duration_s < HELD_S, run.is_typing(track.span)
    if is_brief or is_typing:
        before, after = _sides(run, screen, cells)
        returns = before and after and is_same_page(new, before) and shows(before, after, patches[0].cells)
        # On the way from one look to another, these are the results of half a query, and a half-painted line.
        if not returns and (is_typing or _may_be_half_painted(track, difference, box, before, after)):
            return None
    named = name_patch(Patch(cells), difference, track.span, at_s)
    kind = named.kind if named.kind == "changed_text" else "new_text"
    return replace(named, kind=kind, box=box, new_text=track.text, reach=patches[0].box.union(named.reach or box))


def _is_laid_over(track: TextTrack, run: Run, picture: Picture, cells: Mask) -> bool:
    """Whether the line came and went while the page stood still. Then no scroll brought it into view."""
    screens = run.screens.at(track.span.start_s) - 1, run.screens.at(track.span.end_s)
    before, after = map(run.pictures.get, screens)
    if not before or not after or shows(before, picture, cells):
        return False
    return is_same_page(before, picture) and shows(before, after, cells)


def _is_half_updated(track: TextTrack, run: Run) -> bool:
    """Whether the line starts as the one before it and ends as the one after it, or the other way round."""
    key, box = text_key(track.text), track.places[0][1]
    before, after = (
        [line.key for line in lines_at(run.text, at_s) if share_place(line.box, box) and line.key != key]
        for at_s in (track.span.start_s - SAME_MOMENT_S, track.span.end_s)
    )
    return any(
        one != other and Prefix.similarity(key, one) + Postfix.similarity(key, other) >= len(key)
        for one, other in [*product(before, after), *product(after, before)]
    )


def _is_between_lines(track: TextTrack, run: Run) -> bool:
    """Whether one line is giving way to another in that place. In a cross-fade the two are read as one."""
    box = track.places[0][1]
    moments = track.span.start_s - _MISREAD_S, track.span.end_s + _MISREAD_S
    before, after = ({line.key for line in lines_at(run.text, at_s) if line.box.overlaps(box)} for at_s in moments)
    return bool(before and after) and before != after


def _may_be_half_painted(
    track: TextTrack, difference: Difference, box: Box, before: Picture | None, after: Picture | None
) -> bool:
    """Whether a brief line is a blend of what came before and after, or a scrap of a page that is not yet in place."""
    new = difference.new
    if after and not stray_cells(new, [before or after, after], box).any():
        return True
    is_in_place = after and is_same_page(new, after) and not difference.has_shifted and len(track.places) == 1
    return len(text_key(track.text)) < _MIN_PASSING_LETTERS and not (
        is_in_place and track.confidence >= _SURE_CONFIDENCE
    )


def _judge_screen(run: Run, baseline: Baseline, screen: int, difference: Difference) -> Departure | None:
    """A whole screen that is new, as when a page paints with no styles, or in the wrong theme."""
    new = difference.new
    needed = max(_SCREEN_INK_FRACTION * np.count_nonzero(new.ink), _SCREEN_FRACTION * new.ink.size)
    if not difference.patches:
        return None
    differing = np.logical_or.reduce([patch.cells for patch in difference.patches])
    whole = Patch(differing & new.ink & ~baseline.varying_cells(new))
    if whole.size < needed or is_blank(new.planes.y, is_screen=True):
        return None
    span, sides = run.span_of(screen, whole.cells), _sides(run, screen, whole.cells)
    others = [side for side in sides if side]
    if span.duration_s < HELD_S:
        needed = max(needed, _BRIEF_SCREEN_INK_FRACTION * np.count_nonzero(new.ink))
    # A half-painted page may be nearer to an empty one than to itself.
    fullest = most_alike(new, baseline.pictures, whole.cells)[0]
    if np.count_nonzero(stray_cells(new, [difference.old, fullest, *others], whole.box) & whole.cells) < needed:
        return None
    area, lumas = whole.box.intersection(new.bounds), [side.planes.y for side in others]
    is_waiting = any(is_waiting_message(line.text) for line in new.lines_in(area))
    is_waiting = is_waiting or is_preloader(run, screen, whole, span)
    if sides[1] and (
        is_waiting or run.is_typing(span) or is_scrolled(new.planes.y, area, lumas, ScrollSearches.PASSING)
    ):
        return None
    # What it should have been is most likely what it became.
    approved = most_alike(sides[1], baseline.pictures)[0] if sides[1] else difference.old
    return Departure("new_screen", span, new.bounds, run.screens.shown_s[screen], approved, new)


def _judge_part(run: Run, baseline: Baseline, screen: int, part: Patch, difference: Difference) -> Departure | None:
    new, span = difference.new, run.span_of(screen, part.cells)
    if span.duration_s < _MOVED_S and (isinstance(part, Move) or part.size < _MIN_PASSING_CELLS):
        return None
    if _is_seen_better_later(run, screen, span) or not baseline.is_new(part, difference):
        return None
    span = run.confirmed_span_of(screen, part.cells)
    before, after = _sides(run, screen, part.cells)
    # A part of a page that is still loading is judged by where it ends up.
    if before is None or not is_same_page(before, new, ignoring=_disturbed(difference)):
        return None
    returns = after is not None and shows(before, after, part.cells)
    if after and ((run.is_typing(span) and not returns) or _is_waiting(new, difference)):
        return None
    if after and is_preloader(run, screen, part, span):
        return None
    stays = after is None or not is_same_page(new, after, ignoring=_disturbed(difference))
    if isinstance(part, Move):
        is_new = (returns or stays) and shows(before, difference.old, part.cells)
    else:
        is_new = _is_new_thing(part, span, difference, [before, after], returns=returns, stays=stays)
    return name_patch(part, difference, span, run.screens.shown_s[screen]) if is_new else None


def _is_seen_better_later(run: Run, screen: int, span: Span) -> bool:
    """Whether the screen is brief, and perhaps half painted, while that page then holds with the same part."""
    spans, picture = run.screens.spans, run.pictures[screen]
    return spans[screen].duration_s < HELD_S and any(
        spans[other].duration_s >= HELD_S and is_part_of(picture, run.pictures[other])
        for other in run.notable
        if other > screen and span.contains(spans[other].start_s)
    )


def _is_new_thing(
    part: Patch, span: Span, difference: Difference, sides: list[Picture | None], *, returns: bool, stays: bool
) -> bool:
    new, others = difference.new, [difference.old, *filter(None, sides)]
    if is_tint(new, difference.old, part.cells):
        return False
    stray = stray_cells(new, others, part.box) & part.cells
    levels = [np.abs(new.means.astype(int) - other.means) for other in others]
    bold = part.cells & ~new.ink & np.logical_and.reduce([(each > _BOLD_LEVELS).any(axis=2) for each in levels])
    size = np.count_nonzero(stray | bold)
    if stays and span.duration_s >= _STAYING_S:
        return bool(size >= _MIN_STAYING_CELLS)
    is_solid = size >= _SOLID_FRACTION * np.count_nonzero(new.cells_in([part.box]))
    return bool(returns and is_solid and size >= _MIN_PASSING_CELLS)


def _sides(run: Run, screen: int, cells: Mask) -> list[Picture | None]:
    """What those cells held before, and what they came to hold next."""
    beside = (run.settled_beside(screen, cells, step) for step in (-1, 1))
    return [None if other is None else run.pictures[other] for other in beside]


def _disturbed(difference: Difference) -> Mask:
    return difference.new.cells_in(move.swept for move in difference.moves)


def _is_waiting(picture: Picture, difference: Difference) -> bool:
    """Whether what is new says that the page is busy."""
    return any(is_waiting_message(line.text) for patch in difference.patches for line in picture.lines_in(patch.box))
