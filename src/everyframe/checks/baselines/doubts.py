"""Tells the departures that timing alone may explain. They flag a run, and do not fail it.

What a run shows depends on how long it waits, and on the moment at which its test ends. A test that ends right after
its last assertion stops the recording at any step of the last change, or before that is painted at all.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from everyframe.checks.baselines.baseline import Baseline
from everyframe.checks.baselines.departures import Departure
from everyframe.checks.baselines.pictures import CELL, is_same_page
from everyframe.checks.baselines.run import Run
from everyframe.checks.baselines.vocabulary import MIN_LASTING_S, resting_box
from everyframe.checks.baselines.waiting import find_progress_lines
from everyframe.checks.baselines.wording import numberless_key, text_key, timeless_key
from everyframe.core import SAME_MOMENT_S, Box, Span
from everyframe.measures.ocr import TextIndex, TextTrack

# Playwright repeats the last frame for a second, so what came this near the end may have come at the last moment.
_CUT_OFF_S = 1.25
# The step that such a recording lacks is no further off than that second. A run that has it ends this soon after,
# though it may have a trace to save first.
_NEXT_STEP_S, _LAST_STEP_S = 1.0, 2.0
_ADDITIONS = "new_text", "changed_text", "new_element", "changed_look"

_PROGRESS = "It takes the place of a running timer, so it may only report progress."
_LATE = "No approved run waited that long there, so it may be a tooltip or a timer."
_ADVICE = "To be sure, let the test wait there."
LEFT_TOO_SOON = f"The page is left so soon that it may not have finished loading. {_ADVICE}"
_WENT_ON = f"An approved run ended just before this, so it may be what came next. {_ADVICE}"
_CUT_OFF = f"The recording stops as soon as this page comes, so it may have been cut short. {_ADVICE}"


class TimingDoubts:
    """Each answer is a sentence that says why a healthy run may show it too, or is empty."""

    def __init__(self, run: Run, baseline: Baseline) -> None:
        self._run, self._baseline = run, baseline
        self._cues = [each for each in _arrivals(run.text) if baseline.words.has(each.text)]
        self._last_lines = _last_lines(run.text, _LAST_STEP_S)
        approved = ((each.text, _last_lines(each.text, _CUT_OFF_S)) for each in baseline.runs)
        self._cut_off_runs = [(text, lines) for text, lines in approved if lines]

    def about_novelty(self, novelty: Departure) -> str:
        is_added = novelty.kind in _ADDITIONS
        if is_added and any(span.contains(novelty.at_s) and box.contains(novelty.box) for span, box in self._progress):
            return _PROGRESS
        if is_added and self._has_outwaited(novelty.span.start_s):
            return _LATE
        if not self._lasts_to_end(novelty) or _is_reworded(novelty):
            return ""
        if self._has_passed_an_ending(novelty.span.start_s):
            return _WENT_ON
        return self.about_look(novelty)

    def about_look(self, change: Departure) -> str:
        """For what may be an animation, stopped by the end of the recording."""
        is_look = change.kind in ("new_element", "changed_look", "moved")
        is_last = self._lasts_to_end(change) and change.span.duration_s <= _LAST_STEP_S
        return _CUT_OFF if is_look and is_last and self._last_lines and self._cut_off_runs else ""

    def about_ending(self, ending: Departure, *, has_left_it: bool) -> str:
        """For a run that ends otherwise, though it shows nothing new in place of the approved ending."""
        if self._has_passed_an_ending(ending.span.start_s):
            return _WENT_ON
        return "" if has_left_it else self.about_last_step()

    def about_last_step(self) -> str:
        """For a run that does not come to the approved ending, but may end on the step before it."""
        for text, lines in self._cut_off_runs:
            since_s = max(line.span.start_s for line in lines) - _NEXT_STEP_S
            if _are_mostly_among(self._last_lines, (track for track in text.tracks if track.span.end_s > since_s)):
                return _CUT_OFF
        return ""

    def _lasts_to_end(self, departure: Departure) -> bool:
        return departure.span.end_s >= self._run.end_s - MIN_LASTING_S

    @cached_property
    def _progress(self) -> list[tuple[Span, Box]]:
        return [(track.span, resting_box(track).grown(CELL, CELL)) for track in find_progress_lines(self._run)]

    def _has_outwaited(self, time_s: float) -> bool:
        """Whether by that time the run had waited on its latest lines for longer than any approved run did."""
        cues = [cue for cue in self._cues if cue.span.start_s < time_s + MIN_LASTING_S]
        since_s = max((cue.span.start_s for cue in cues), default=time_s)
        waits_s = [self._longest_waits_s.get(text_key(cue.text)) for cue in cues if cue.span.start_s == since_s]
        return time_s - since_s > min(filter(None, waits_s), default=time_s)

    @cached_property
    def _longest_waits_s(self) -> dict[str, float]:
        """For each line, the most time that an approved run let pass from its arrival until the next, or the end."""
        waits_s: dict[str, float] = defaultdict(float)
        for text in (run.text for run in self._baseline.runs):
            arrivals, end_s = _arrivals(text), _end_s(text)
            times_s = [track.span.start_s for track in arrivals]
            for track, time_s in zip(arrivals, times_s, strict=True):
                later = bisect_left(times_s, time_s + MIN_LASTING_S)
                key, next_s = text_key(track.text), times_s[later] if later < len(times_s) else end_s
                waits_s[key] = max(waits_s[key], next_s - time_s)
        return waits_s

    def _has_passed_an_ending(self, time_s: float) -> bool:
        """Whether just before that time the run came to most of the lines on which an approved one was cut off."""
        before = Span(time_s - _NEXT_STEP_S + SAME_MOMENT_S, time_s - SAME_MOMENT_S)
        shown = [track for track in self._run.text.tracks if before.contains(track.span.start_s)]
        is_last_step = self._run.end_s - time_s <= _LAST_STEP_S
        return is_last_step and any(_are_mostly_among(lines, shown) for _, lines in self._cut_off_runs)


def _are_mostly_among(lines: list[TextTrack], others: Iterable[TextTrack]) -> bool:
    keys = {timeless_key(track.text) for track in others}
    return 2 * sum(timeless_key(line.text) in keys for line in lines) > len(lines)


def _is_reworded(novelty: Departure) -> bool:
    """Whether an approved run had other words in that place on that very page. No timing explains that."""
    new, old = novelty.new, novelty.approved
    return novelty.kind == "changed_text" and new is not None and old is not None and is_same_page(new, old)


def _last_lines(text: TextIndex, within_s: float) -> list[TextTrack]:
    """The lines that came last, if the recording ends within that time of them."""
    arrivals = _arrivals(text)
    last_s = max((track.span.start_s for track in arrivals), default=0)
    if _end_s(text) - last_s > within_s:
        return []
    return [track for track in arrivals if track.span.start_s >= last_s - MIN_LASTING_S]


def _arrivals(text: TextIndex) -> list[TextTrack]:
    """The lasting lines, less a clock's ticks and those that were only read afresh."""
    ends = {(numberless_key(track.text), track.span.end_s) for track in text.tracks}
    return [
        track
        for track in text.tracks
        if track.span.duration_s >= MIN_LASTING_S and (numberless_key(track.text), track.span.start_s) not in ends
    ]


def _end_s(text: TextIndex) -> float:
    return max((track.span.end_s for track in text.tracks), default=0)
