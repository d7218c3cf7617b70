"""Cues against the voice: those that are early or late, speech that has none, and the retiming that mends them.

Only a pause shows where a cue should begin. A cue is late if speech runs uncovered into it, and early if it opens with
silence. It may stay after its words for as long as it likes.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from everyframe.checks.captions.cues import Cue, CueFinding, CueFindingKind
from everyframe.checks.captions.retiming import Retiming, fit_retiming
from everyframe.checks.captions.settings import CaptionSettings
from everyframe.checks.captions.voice import Speaking, overlapping
from everyframe.core import Severity, Span, merge_spans

# A cue that begins this near to a stretch of speech begins with it, and speech that ends this soon is the cue before's.
_EDGE_S = 0.25
# Speech with no cue is one finding across pauses of up to this.
_PHRASE_PAUSE_S = 0.5
# How far from a cue its speech is looked for.
_REACH_S = 3.0
# Speech with no cue counts from the first sureness, and fails the video from the second. An instrument that slides
# as a voice does may reach the first. Empirical.
_MIN_SURENESS, _FAILING_SURENESS = 0.7, 0.8
_MIN_CUES_IN_RUN = 3


@dataclass(frozen=True)
class Timing:
    findings: list[CueFinding]
    retiming: Retiming | None
    """What lays all the cues on the voice, if anything does."""
    cues: list[Cue]
    """At their mended times, if a finding names a retiming."""
    heard_count: int
    """How many of the spoken ones have a voice."""


def time_cues(cues: Sequence[Cue], speaking: Speaking, settings: CaptionSettings) -> Timing:
    """Blames one retiming, of all the cues or of those from the first fault on, if that explains what is wrong."""
    retiming = fit_retiming([cue.span for cue in cues if cue.is_spoken], speaking)
    as_given = Timing(list(_find_faults(cues, speaking, settings)), retiming, list(cues), _count_heard(cues, speaking))
    mended = [_mend_from(0, retiming, as_given, speaking, settings)]
    first_fault_s = min((finding.start_s for finding in as_given.findings), default=None)
    first = (
        0 if first_fault_s is None else next((at for at, cue in enumerate(cues) if cue.span.end_s > first_fault_s), 0)
    )
    run = [cue.span for cue in cues[first:] if cue.is_spoken]
    if first and len(run) >= _MIN_CUES_IN_RUN:
        timing = _mend_from(first, fit_retiming(run, speaking), as_given, speaking, settings)
        mended.append(timing and replace(timing, retiming=None))
    # A retiming is one finding itself.
    better = [timing for timing in mended if timing and len(timing.findings) <= max(1, len(as_given.findings))]
    return min(better, key=lambda timing: len(timing.findings), default=as_given)


def _mend_from(
    first: int, retiming: Retiming | None, given: Timing, speaking: Speaking, settings: CaptionSettings
) -> Timing | None:
    """The timing once the cues from `first` on are retimed. None if that would move none by more than is allowed."""
    run = given.cues[first:]
    if retiming is None:
        return None
    shifts_s = retiming.shift_at(run[0].span.start_s), retiming.shift_at(run[-1].span.start_s)
    if max(map(abs, shifts_s)) <= settings.max_offset_s:
        return None
    moved = [replace(cue, span=retiming.apply(cue.span)) for cue in run]
    cues = sorted([*given.cues[:first], *moved], key=lambda cue: cue.span.start_s)
    subject = f"From cue {run[0].number} on, the cues" if first else "The cues"
    kind: CueFindingKind
    if retiming.rate == 1:
        kind, message = "offset", f"{subject} are {_early_or_late(shifts_s[0])}; {_advise_shift(retiming.offset_s)}."
    else:
        kind, message = (
            "drift",
            f"{subject} drift from {_early_or_late(shifts_s[0])} to {_early_or_late(shifts_s[1])}; multiply their "
            f"times by {retiming.rate:.5f}, then {_advise_shift(retiming.offset_s)}.",
        )
    start_s, end_s = (round(max(0.0, time_s), 3) for time_s in (moved[0].span.start_s, moved[-1].span.end_s))
    finding = CueFinding(kind=kind, start_s=start_s, end_s=end_s, severity=Severity.SEVERE, message=message)
    return Timing([finding, *_find_faults(cues, speaking, settings)], retiming, cues, _count_heard(cues, speaking))


def _early_or_late(shift_s: float) -> str:
    """The shift is what would mend it."""
    return f"{abs(shift_s):.1f} s {'early' if shift_s > 0 else 'late'}"


def _advise_shift(offset_s: float) -> str:
    return f"move them {abs(offset_s):.2f} s {'later' if offset_s > 0 else 'earlier'}"


def _count_heard(cues: Sequence[Cue], speaking: Speaking) -> int:
    return sum(bool(overlapping(speaking.spans, cue.span)) for cue in cues if cue.is_spoken)


def _find_faults(cues: Sequence[Cue], speaking: Speaking, settings: CaptionSettings) -> Iterator[CueFinding]:
    uncovered = _find_uncovered_speech(cues, speaking)
    explained: set[Span] = set()
    for cue in cues:
        if not cue.is_spoken:
            continue
        start_s, end_s = cue.span.start_s, cue.span.end_s
        at = bisect_left(uncovered, start_s, key=lambda span: span.start_s)
        before = uncovered[at - 1] if at and uncovered[at - 1] not in explained else None
        after = uncovered[at] if at < len(uncovered) else None
        inner = Span(min(start_s + _EDGE_S, (start_s + end_s) / 2), end_s)
        heard = overlapping(speaking.possible_spans, inner)
        if before and _is_late_for(cue, before, speaking, is_silent=not heard):
            if start_s - before.start_s > settings.max_offset_s:
                explained.add(before)
                problem = f"is {_early_or_late(before.start_s - start_s)}"
                yield cue.finding("late", problem, span=Span(before.start_s, start_s))
        elif heard or (after and after.start_s - end_s < _REACH_S):
            voice_s = heard[0].start_s if heard else after.start_s if after else start_s
            if voice_s - start_s > settings.max_offset_s and not cue.opens_with_sound:
                if after and after.start_s - max(end_s, voice_s) < _EDGE_S:
                    explained.add(after)
                yield cue.finding("early", f"is {_early_or_late(voice_s - start_s)}", span=Span(start_s, voice_s))
        else:
            yield cue.finding("no_speech", "shows while no speech is heard", severity=Severity.WARNING)
    for span in uncovered:
        if span not in explained and span.duration_s >= settings.min_uncaptioned_s:
            is_sure = speaking.sureness(span) >= _FAILING_SURENESS
            message = f"Somebody {'speaks' if is_sure else 'may speak'} for {span.duration_s:.1f} s with no cue."
            yield CueFinding.during(
                span, "uncaptioned", message, severity=Severity.SEVERE if is_sure else Severity.WARNING
            )


def _is_late_for(cue: Cue, speech: Span, speaking: Speaking, *, is_silent: bool) -> bool:
    """Whether uncovered speech before a cue is its own. If the cue begins with a phrase, another cue is missing."""
    start_s = cue.span.start_s
    if start_s - speech.start_s > _REACH_S:
        return False
    if is_silent:
        return True
    near = overlapping(speaking.spans, Span(speech.start_s - _EDGE_S, start_s + _EDGE_S))
    begins_with_speech = speech.start_s - near[0].start_s < _EDGE_S
    begins_with_phrase = len(near) > 1 and abs(near[-1].start_s - start_s) < _EDGE_S
    return begins_with_speech and not begins_with_phrase and start_s - speech.end_s < _PHRASE_PAUSE_S


def _find_uncovered_speech(cues: Sequence[Cue], speaking: Speaking) -> list[Span]:
    shown = merge_spans(cue.span for cue in cues)
    edges = [0.0, *(time_s for span in shown for time_s in (span.start_s, span.end_s)), float("inf")]
    uncovered: list[Span] = []
    for gap in map(Span, edges[::2], edges[1::2]):
        phrases: list[Span] = []
        for part in filter(None, (span.intersection(gap) for span in overlapping(speaking.spans, gap))):
            is_joined = phrases and part.start_s - phrases[-1].end_s < _PHRASE_PAUSE_S
            phrases.append(Span(phrases.pop().start_s if is_joined else round(part.start_s, 3), round(part.end_s, 3)))
        uncovered += [
            span for span in phrases if speaking.sureness(span) >= _MIN_SURENESS and not speaking.is_background(span)
        ]
    return uncovered
