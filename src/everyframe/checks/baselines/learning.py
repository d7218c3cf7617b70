"""Adds a run to a baseline: the pictures that it is the first to show, and what it leaves of the checkpoints."""

from everyframe.checks.baselines.baseline import (
    HELD_STEP_S,
    MAX_HELD_STEPS,
    ApprovedRun,
    Baseline,
    Checkpoint,
    Still,
    pasted,
)
from everyframe.checks.baselines.checkpoints import nearest_screen
from everyframe.checks.baselines.differences import (
    Difference,
    Patch,
    compare,
    least_different,
    most_alike,
    split_into_patches,
)
from everyframe.checks.baselines.pictures import (
    Picture,
    differing_cells,
    grow,
    has_same_strokes,
    is_shown_by,
    shows,
    stray_cells,
)
from everyframe.checks.baselines.run import HELD_S, Run
from everyframe.checks.baselines.vocabulary import Vocabulary
from everyframe.checks.ui_faults import FaultIdentity
from everyframe.core import SAME_MOMENT_S
from everyframe.core.arrays import FloatArray, Mask, np
from everyframe.media import Planes, crop_planes, pack_pictures

# Empirical. A brief picture is kept only if this many of its cells are new.
_MIN_BRIEF_CELLS = 24
# A picture is no checkpoint if this fraction of its ink is on the move.
_MAX_MOVING_FRACTION = 0.3
# A patch varies from run to run if two runs held it for this long, and each has this fraction of it to itself.
_MIN_RIVAL_S, _RIVAL_FRACTION = 0.4, 0.1
# If the page then shows something else there, it may be a stalled step of a slide, and must last longer than one can.
_LONGEST_STALL_S = 1.0


def learn_run(baseline: Baseline, run: Run, sha256: str, faults: list[FaultIdentity]) -> None:
    words = Vocabulary([*(each.text for each in baseline.runs), run.text], baseline.masks.line_predicate())
    for checkpoint in baseline.checkpoints:
        _confirm(checkpoint, baseline, run, words)
    chosen = _choose_screens(run, baseline.pictures, words)
    if not baseline.runs:
        drafts = (_draft_checkpoint(run, screen, number) for number, screen in enumerate(chosen))
        baseline.checkpoints = list(filter(None, drafts))
    stills = [_plan_still(run.pictures[screen], run.screens.shown_s[screen], baseline.pictures) for screen in chosen]
    stored = (_stored_planes(run.pictures[screen].planes, still) for screen, still in zip(chosen, stills, strict=True))
    stream = pack_pictures(stored, *baseline.bounds[2:]) if chosen else b""
    # The pictures are read back, so that one command with two runs gives what two commands do.
    baseline.add_run(ApprovedRun(sha256=sha256, text=run.text, stills=stills, faults=faults), stream)


def _draft_checkpoint(run: Run, screen: int, number: int) -> Checkpoint | None:
    """None for a step of a scroll or a fade. What stands beside a spinner or another animation is not required."""
    held_s, ink = _held_s(run, screen), run.pictures[screen].ink
    is_moving = held_s < HELD_S
    if screen != run.last and np.count_nonzero(is_moving & ink) >= _MAX_MOVING_FRACTION * np.count_nonzero(ink):
        return None
    return Checkpoint(number, np.where(grow(is_moving), 0, held_s), np.zeros_like(ink), is_last=screen == run.last)


def _held_s(run: Run, screen: int) -> FloatArray:
    return np.asarray(np.minimum((run.held_s(screen) + SAME_MOMENT_S) // HELD_STEP_S, MAX_HELD_STEPS) * HELD_STEP_S)


def _plan_still(picture: Picture, time_s: float, earlier: list[Picture]) -> Still:
    still = Still(time_s=time_s, ignored=list(picture.ignored))
    if not earlier:
        return still
    base = most_alike(picture, earlier)[0]
    retyped = (line.box for line in picture.lines if not has_same_strokes(picture, base, line.box))
    cells = grow(differing_cells(picture, base) | picture.cells_in(retyped))
    patches = [patch.box for patch in split_into_patches(cells)]
    return still.model_copy(update={"base": earlier.index(base), "patches": patches})


def _stored_planes(planes: Planes, still: Still) -> Planes:
    """Flat grey, which costs next to nothing, stands for what the base has."""
    if still.base is None:
        return planes
    grey = Planes(*(np.full_like(plane, 128) for plane in planes))
    return pasted({box: crop_planes(planes, box) for box in still.patches}, grey)


def _choose_screens(run: Run, known: list[Picture], words: Vocabulary) -> list[int]:
    """The notable screens that show something new. The held ones choose first, and the brief ones what is left."""
    chosen: dict[int, Picture] = {}
    for screen in sorted(run.notable, key=lambda each: (each != run.last, -run.screens.spans[each].duration_s)):
        picture, others = run.pictures[screen], [*known, *chosen.values()]
        if others:
            difference = least_different(compare(picture, each, words) for each in most_alike(picture, others))
            if not _is_worth_keeping(run, screen, difference):
                continue
        chosen[screen] = picture
    return sorted(chosen)


def _is_worth_keeping(run: Run, screen: int, difference: Difference) -> bool:
    if difference.excused_moves and run.screens.spans[screen].duration_s >= HELD_S:
        return True
    for patch in difference.parts:
        if run.span_of(screen, patch.cells).duration_s >= HELD_S:
            return True
        if patch.size >= _MIN_BRIEF_CELLS:
            stray = stray_cells(difference.new, [difference.old], patch.box) & patch.cells
            if np.count_nonzero(stray) >= _MIN_BRIEF_CELLS:
                return True
    return False


def _confirm(checkpoint: Checkpoint, baseline: Baseline, run: Run, words: Vocabulary) -> None:
    """Keeps the part of the checkpoint that this run holds too."""
    picture = baseline.pictures[checkpoint.picture]
    screen, difference = nearest_screen(run, picture, words, checkpoint.held_s > 0)
    for patch in difference.patches:
        if np.median(checkpoint.held_s[patch.cells]) >= _MIN_RIVAL_S:
            checkpoint.varying |= _rival_cells(patch, picture, baseline, run, screen)
    checkpoint.held_s = np.minimum(checkpoint.held_s, _held_s(run, screen))
    checkpoint.held_s[_fill_out(difference.patches, [picture, difference.new]) | checkpoint.varying] = 0
    checkpoint.may_move |= bool(difference.moves)
    if checkpoint.is_last:
        checkpoint.is_last = compare(run.pictures[run.last], picture, words).cost <= difference.cost + _MIN_BRIEF_CELLS


def _rival_cells(patch: Patch, picture: Picture, baseline: Baseline, run: Run, screen: int) -> Mask:
    """Where the run held strokes of its own in place of the patch. If it had none, it had only not got that far."""
    visit, area = run.visit_of(screen), picture.cells_in([patch.box])
    if not any(shows(run.pictures[other], picture, patch.cells) for other in visit):
        for other in sorted(set(visit) & set(run.notable)):
            rival = run.pictures[other]
            own, lost = (stray_cells(*pair, patch.box) for pair in ((rival, [picture]), (picture, [rival])))
            if min(map(np.count_nonzero, (own, lost))) < _RIVAL_FRACTION * patch.size:
                continue
            needed_s = _LONGEST_STALL_S if run.settled_beside(other, own, 1) in visit else _MIN_RIVAL_S
            if run.span_of(other, own).duration_s >= needed_s and not is_shown_by(baseline.pictures, rival, own):
                nearby = split_into_patches(differing_cells(rival, picture))
                return _fill_out([patch, *(each for each in nearby if (each.cells & area).any())], [picture, rival])
    return np.zeros_like(area)


def _fill_out(patches: list[Patch], pictures: list[Picture]) -> Mask:
    """The patches, filled out to their boxes and to whole lines, as another run may differ in other pixels."""
    boxes = [patch.box for patch in patches]
    lines = [line.box for box in boxes for picture in pictures for line in picture.lines_in(box)]
    return grow(pictures[0].cells_in([*boxes, *lines]), 2, 1)
