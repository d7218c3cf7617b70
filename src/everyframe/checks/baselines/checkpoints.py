"""Finds what a run lacks of the pictures that every approved run held.

A part that looks as no approved run ever had it is a change. A part that looks as they had it a moment earlier or later
may only have been skipped, since a busy machine drops frames and a quick one does not wait. That takes more evidence:
a text that the run shows nowhere, a long hold, or the end of the run.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile

from rapidfuzz.distance import Prefix

from everyframe.checks.baselines.baseline import Baseline, Checkpoint
from everyframe.checks.baselines.departures import Departure, is_legible, name_patch
from everyframe.checks.baselines.differences import (
    Difference,
    Patch,
    compare,
    least_different,
    most_alike,
    varying_boxes,
)
from everyframe.checks.baselines.doubts import LEFT_TOO_SOON, TimingDoubts
from everyframe.checks.baselines.pictures import (
    Line,
    Picture,
    is_only_resampled,
    is_part_of,
    is_same_page,
    is_tint,
    plainly_differing,
    shows,
    stray_cells,
)
from everyframe.checks.baselines.run import HELD_S, Run
from everyframe.checks.baselines.vocabulary import Vocabulary
from everyframe.checks.baselines.wording import is_waiting_message, letters_key
from everyframe.core import SAME_MOMENT_S, Span
from everyframe.core.arrays import Mask, np

# All empirical. A smaller patch may be codec noise.
_MIN_CELLS = 4
# How long a weaker sign must hold: a tint, as under the pointer, or a look that the approved runs had at another time.
_LONG_HELD_S = 1.5
_SMALL_CELLS = 12
# Fewer may be a caret or an icon.
_MIN_OTHER_LETTERS = 3
# Things came and went together if they were held as long, to within this.
_TOGETHER_S = 0.15
_MAX_SPLASH_LINES = 5
# The last picture must be the run's last too, unless they differ in less than this fraction of its ink.
_END_FRACTION = 0.25
# A part is unpainted if it has less than this fraction of its ink. Its surroundings reach this many pixels.
_UNPAINTED_FRACTION, _SURROUNDINGS = 0.75, 48


def find_unmet_checkpoints(run: Run, baseline: Baseline) -> list[Departure]:
    changes: list[Departure] = []
    skipped: list[Departure] = []
    ending, doubts = None, TimingDoubts(run, baseline)
    for checkpoint in baseline.checkpoints:
        picture, required = baseline.pictures[checkpoint.picture], checkpoint.held_s >= HELD_S
        screen, difference = nearest_screen(run, picture, baseline.words, required, may_move=checkpoint.may_move)
        parts = [part for part in difference.parts if _is_more_than_noise(part, difference)]
        new, known = _sort_out(run, baseline, checkpoint, screen, difference, parts)
        judged = (_judge_change(run, baseline, checkpoint, screen, difference, part, doubts) for part in new)
        changes += filter(None, judged)
        if known:
            is_whole_step = len(known) == len(parts)
            lacking = _judge_skipped(run, baseline, checkpoint, screen, difference, known, is_whole_step=is_whole_step)
            doubt = doubts.about_last_step() if checkpoint is baseline.checkpoints[-1] else ""
            skipped += (replace(each, doubt=doubt) for each in lacking)
        if checkpoint.is_last and (ending := _judge_ending(run, baseline, checkpoint, known)) and not new:
            has_left_it = not known and run.last not in run.visit_of(screen)
            ending = replace(ending, doubt=doubts.about_ending(ending, has_left_it=has_left_it))
    if ending:
        # A run that goes astray skips all that would have followed. But a line is gone if a block moved into its place.
        moves = [change.box for change in changes if change.kind == "moved"]
        skipped = [ending, *(each for each in skipped if any(map(each.box.overlaps, moves)))]
    named = {change.old_text for change in changes} - {""}
    return changes + [each for each in skipped if each is ending or each.old_text not in named]


def nearest_screen(
    run: Run, picture: Picture, words: Vocabulary, within: Mask, *, may_move: bool = False
) -> tuple[int, Difference]:
    """The screen that is most like the picture in those cells, and how it differs."""
    screens = {each: screen for screen, each in run.pictures.items()}
    alike = most_alike(picture, list(screens), within)
    difference = least_different(compare(each, picture, words, within, may_move=may_move) for each in alike)
    return screens[difference.new], difference


def _is_more_than_noise(part: Patch, difference: Difference) -> bool:
    """A codec smears strokes, but hardly makes or unmakes them, so a small icon counts if it is there or not."""
    one_sided = part.cells & (difference.new.ink != difference.old.ink)
    is_large = part.size >= _MIN_CELLS or 2 * np.count_nonzero(one_sided) >= _MIN_CELLS
    return bool(is_large) and not is_only_resampled(difference.new, difference.old, part.cells)


def _sort_out(
    run: Run, baseline: Baseline, checkpoint: Checkpoint, screen: int, difference: Difference, parts: list[Patch]
) -> tuple[list[Patch], list[Patch]]:
    """The parts in which the run shows something new, and those that it only does not come to.

    The parts of a page load independently, so they need not all be right at the same moment. But one that is right
    only for an instant, and then new for good, is new.
    """
    unmet, new = [], {}
    for part in parts:
        has_company = _company_test(checkpoint, difference, part)
        later = [other for other in run.around(screen, has_company) if other > screen]
        is_right = partial(_has_part, run, difference.old, part, baseline.words)
        if any(map(is_right, later)):
            continue
        right = [other for other in run.visit_of(screen) if other < screen and is_right(other)]
        unmet += [] if right else [part]
        is_lost = all(run.span_of(other, part.cells).duration_s < HELD_S for other in right)
        if is_lost and baseline.is_new(part, difference, has_company):
            new[part] = later
    elsewhen = [part for part in parts if part not in new]
    changed = [part for part, later in new.items() if not _is_unpainted(run, screen, later, difference, part, elsewhen)]
    return changed, [part for part in unmet if part not in changed]


def _company_test(checkpoint: Checkpoint, difference: Difference, part: Patch) -> Callable[[Picture], bool]:
    """Whether a picture has the page, and what came and went together with the part, such as the rest of its dialog."""
    new, old = difference.new, difference.old
    company = old.ink & (np.abs(checkpoint.held_s - _required_s(checkpoint, part.cells)) <= _TOGETHER_S)
    company &= ~plainly_differing(new, old)
    allowed = max(_SMALL_CELLS, int(np.count_nonzero(company)) // 2)
    return lambda other: (
        is_part_of(new, other) and bool(np.count_nonzero(company & plainly_differing(other, old)) <= allowed)
    )


def _has_part(run: Run, approved: Picture, part: Patch, words: Vocabulary, screen: int) -> bool:
    picture = run.pictures[screen]
    cells = part.cells & ~picture.cells_in(varying_boxes(picture, approved, words))
    return not cells.any() or shows(picture, approved, cells)


def _judge_change(
    run: Run,
    baseline: Baseline,
    checkpoint: Checkpoint,
    screen: int,
    difference: Difference,
    part: Patch,
    doubts: TimingDoubts,
) -> Departure | None:
    change = _name_part(run, checkpoint, screen, difference, part)
    if _is_waiting(baseline, checkpoint, change.old_text, part):
        return None
    is_faint = change.kind == "changed_look" and is_tint(difference.new, difference.old, part.cells)
    is_small = part.size < _SMALL_CELLS and not change.old_text
    held_s = min(_required_s(checkpoint, part.cells), change.span.duration_s)
    if held_s >= (_LONG_HELD_S if is_faint else baseline.passing_s) - SAME_MOMENT_S:
        return replace(change, doubt=doubts.about_look(change)) if is_small else change
    if is_faint or is_small or held_s < HELD_S or not _lasts_whole_stay(run, screen, change):
        return None
    return change if _ends_otherwise(change) else replace(change, doubt=LEFT_TOO_SOON)


def _ends_otherwise(change: Departure) -> bool:
    """Whether a sentence starts as the approved one and goes on in other words, which no step of loading does."""
    old, new = letters_key(change.old_text), letters_key(change.new_text)
    shared, shorter = Prefix.similarity(old, new), min(len(old), len(new))
    return shorter <= 2 * shared <= 2 * (shorter - _MIN_OTHER_LETTERS) and not is_waiting_message(change.new_text)


def _lasts_whole_stay(run: Run, screen: int, change: Departure) -> bool:
    """A test that never pauses leaves each page within moments. A look that lasts until then is no passing one."""
    # The page may only have scrolled, so the stay lasts while its lines in that place are anywhere on screen.
    keys = {line.key for line in run.pictures[screen].lines_in(change.box)}
    stay = {*run.visit_of(screen), *run.around(screen, lambda other: bool(keys & other.keys))}
    first, last = run.screens.spans[min(stay)], run.screens.spans[max(stay)]
    return change.span.start_s <= first.start_s + _TOGETHER_S and last.end_s <= change.span.end_s + _TOGETHER_S


def _is_waiting(baseline: Baseline, checkpoint: Checkpoint, text: str, part: Patch) -> bool:
    """Whether the approved runs said there that they were busy. "Opening hours" stays, on a page with more to read."""
    if checkpoint.is_last or not is_waiting_message(text):
        return False
    is_splash = len(baseline.pictures[checkpoint.picture].lines) <= _MAX_SPLASH_LINES
    return is_splash or not _is_kept(baseline, checkpoint, part)


def _is_unpainted(
    run: Run, screen: int, later: list[int], difference: Difference, part: Patch, elsewhen: list[Patch]
) -> bool:
    """Whether the part lacks ink only because the run is not at this step.

    Then more of the step is lacking, which the run shows at other times, or all around it is part of what follows.
    """
    new, old = difference.new, difference.old
    if not _lacks_ink(new, old, part):
        return False
    old_ink = np.count_nonzero(old.ink & part.cells)
    if sum(np.count_nonzero(old.ink & other.cells) for other in elsewhen) >= max(_SMALL_CELLS, int(old_ink)):
        return True
    after = run.settled_beside(screen, part.cells, 1)
    if after is None or after not in later:
        return False
    stray = stray_cells(new, [run.pictures[after]], part.box.grown(_SURROUNDINGS, _SURROUNDINGS))
    return bool(np.count_nonzero(stray) < _MIN_CELLS)


def _judge_skipped(
    run: Run,
    baseline: Baseline,
    checkpoint: Checkpoint,
    screen: int,
    difference: Difference,
    parts: list[Patch],
    *,
    is_whole_step: bool,
) -> Iterator[Departure]:
    """Judges the parts in which the run stayed as the approved runs were at another moment."""
    new, old = difference.new, difference.old
    if lost := _never_shown(run, baseline, checkpoint, parts):
        span = run.screens.spans[screen]
        yield Departure("missing_text", span, lost.box, run.screens.shown_s[screen], old, new, lost.text)
    elif is_whole_step and is_same_page(new, old) and not difference.has_shifted:
        plain = [part for part in parts if not is_tint(new, old, part.cells) and not baseline.varies(new, part)]
        departures = [_name_part(run, checkpoint, screen, difference, part) for part in plain]
        if all(
            min(_required_s(checkpoint, part.cells), departure.span.duration_s) >= _LONG_HELD_S
            and not is_waiting_message(departure.old_text)
            and _is_kept(baseline, checkpoint, part)
            for part, departure in zip(plain, departures, strict=True)
        ):
            yield from departures


def _is_kept(baseline: Baseline, checkpoint: Checkpoint, part: Patch) -> bool:
    """Whether the approved runs stayed so until they left the page. If not, it was a step on their way."""
    picture = baseline.pictures[checkpoint.picture]
    later = [baseline.pictures[each.picture] for each in baseline.checkpoints if each.picture > checkpoint.picture]
    visit = list(takewhile(partial(is_part_of, picture), later))
    if visit:
        return shows(visit[-1], picture, part.cells)
    # What is part of the next page was that page fading in.
    return not later or bool((stray_cells(picture, later[:1], part.box) & part.cells).any())


def _judge_ending(run: Run, baseline: Baseline, checkpoint: Checkpoint, skipped: list[Patch]) -> Departure | None:
    """A run may stop short of the last picture, or come to it and then lose it."""
    last, picture = run.pictures[run.last], baseline.pictures[checkpoint.picture]
    required = checkpoint.held_s >= HELD_S
    difference = compare(last, picture, baseline.words, required, may_move=checkpoint.may_move)
    is_short = any(
        part.size >= _SMALL_CELLS
        and _required_s(checkpoint, part.cells) >= baseline.passing_s
        and _is_overdue(
            run, baseline, part, difference, is_skipped=any(part.box.overlaps(each.box) for each in skipped)
        )
        for part in difference.parts
    )
    size = sum(patch.size for patch in difference.patches)
    if not difference.parts or not (is_short or size >= _END_FRACTION * np.count_nonzero(picture.ink & required)):
        return None
    whole = Patch(np.logical_or.reduce([part.cells for part in difference.parts]))
    lines = [line for line in picture.lines_in(whole.box) if is_legible(line) and line.key not in last.keys]
    line = _never_shown(run, baseline, checkpoint, [whole]) or max(lines, key=_prominence, default=None)
    # Since the last thing that came to stay, which leaves out a spinner and a clock.
    held_s = run.held_s(run.last)[~last.cells_in(varying_boxes(last, picture, baseline.words))]
    since_s = run.end_s - float(
        min(held_s[held_s >= baseline.passing_s], default=run.screens.spans[run.last].duration_s)
    )
    box, at_s = whole.box.intersection(last.bounds), run.screens.shown_s[run.last]
    return Departure("wrong_ending", Span(since_s, run.end_s), box, at_s, picture, last, line.text if line else "")


def _is_overdue(run: Run, baseline: Baseline, part: Patch, difference: Difference, *, is_skipped: bool) -> bool:
    """Whether what the run ends without never came, or what it ends with has stayed for longer than it should.

    A test may end before a toast is due to go, or after.
    """
    if _lacks_ink(difference.old, difference.new, part):
        alike = (
            each for each in baseline.checkpoints if shows(baseline.pictures[each.picture], difference.new, part.cells)
        )
        if due_s := max((_required_s(each, part.cells) for each in alike), default=0):
            return run.span_of(run.last, part.cells).duration_s >= due_s + baseline.passing_s
    return is_skipped


def _lacks_ink(picture: Picture, other: Picture, part: Patch) -> bool:
    own, theirs = (np.count_nonzero(each.ink & part.cells) for each in (picture, other))
    return bool(own <= _UNPAINTED_FRACTION * theirs)


def _never_shown(run: Run, baseline: Baseline, checkpoint: Checkpoint, parts: list[Patch]) -> Line | None:
    """The most prominent line of those parts that every approved run held, and that this one shows nowhere."""
    picture = baseline.pictures[checkpoint.picture]
    cells = np.logical_or.reduce([part.cells for part in parts]) & picture.ink
    for line in sorted(filter(is_legible, picture.lines), key=_prominence, reverse=True):
        own = picture.cells_in([line.box]) & cells
        if not own.any() or min(_required_s(checkpoint, own), baseline.words.longest_s(line.text)) < baseline.passing_s:
            continue
        is_excused = baseline.words.varies(line.text, line.box) or _is_waiting(
            baseline, checkpoint, line.text, Patch(own)
        )
        if not is_excused and not run.has_shown(line):
            return line
    return None


def _name_part(run: Run, checkpoint: Checkpoint, screen: int, difference: Difference, part: Patch) -> Departure:
    """An empty place may have been empty on earlier pages too, where nothing was missing, and before its line came."""
    span, spans = run.confirmed_span_of(screen, part.cells), run.screens.spans
    if not (difference.new.ink & part.cells).any():
        stay = run.around(screen, _company_test(checkpoint, difference, part))
        span = Span(max(span.start_s, spans[stay[0]].start_s), min(span.end_s, spans[stay[-1]].end_s))
    departure = name_patch(part, difference, span, run.screens.shown_s[screen])
    if departure.kind == "changed_text":
        line_span = run.span_of(screen, difference.new.cells_in([departure.box]) & difference.new.ink | part.cells)
        return replace(departure, span=Span(max(span.start_s, line_span.start_s), span.end_s))
    return departure


def _required_s(checkpoint: Checkpoint, cells: Mask) -> float:
    return float(np.median(checkpoint.held_s[cells]))


def _prominence(line: Line) -> tuple[int, int]:
    return line.box.height, line.box.width
