"""Judges the comparison of two recordings, and perhaps their traces, and says which frames show the answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from everyframe.capture import Trace
from everyframe.checks.rundiff.description import DifferenceDescription, EvidenceFrames
from everyframe.checks.rundiff.differences import (
    COLOUR_THRESHOLD,
    ComparisonOptions,
    RunComparison,
    RunDifference,
    Transient,
)
from everyframe.checks.rundiff.results import Divergence, Glimpse, RundiffResult, StepPair
from everyframe.checks.rundiff.steps import StepPairing, step_label
from everyframe.core import Box, Outcome, Span, format_seconds
from everyframe.measures import DerivedCache, Measurements, Visibility

# Raise it whenever the same two files would give another `RunComparison` or `DifferenceDescription`.
_VERSION = 4
# Aspect ratios may differ by this fraction, which allows for sizes that were rounded to even numbers.
_ASPECT_TOLERANCE = 0.02
# A difference is not trusted if a blind spot begins this soon after it is shown, since it may be a part of the damage.
_BLIND_SPOT_MARGIN_S = 1.0
_QUOTED_CHARACTERS = 80
_ORDINALS = "first", "second"

_Fields = dict[str, Any]


@dataclass(frozen=True)
class RundiffEvidence:
    result: RundiffResult
    comparison: RunComparison
    differences: Sequence[RunDifference]
    """One for each of the result's divergences."""
    transients: Sequence[Transient]
    """One for each of its glimpses."""
    frames: EvidenceFrames | None
    """Those that show the first divergence or glimpse."""


def compare_runs(
    paths: tuple[Path, Path],
    traces: tuple[Trace, Trace] | None,
    *,
    clock: bool,
    step: float | None,
    threshold: int,
    ignored: Sequence[Box],
    cache: bool,
) -> RundiffEvidence:
    pairing = StepPairing(traces[0].steps, traces[1].steps) if traces else None
    pairs = pairing.pairs if pairing else []
    on_video_clock = all(trace.clock != "trace" for trace in traces or ())
    options = ComparisonOptions(
        by_clock=clock,
        step_s=step if clock else None,
        ignored=tuple(ignored),
        anchors=tuple((a.start_s, b.start_s) for a, b in pairs) if on_video_clock else (),
        probes=tuple((a.end_s, b.end_s) for a, b in pairs),
    )

    def measure() -> RunComparison:
        from everyframe.checks.rundiff.comparison import measure_comparison

        return measure_comparison(paths, options, cache=cache)

    store = DerivedCache(paths, f"rundiff {_VERSION}", enabled=cache)
    comparison = store.get(repr(options), RunComparison, measure)
    judge = _Judge(paths, comparison, pairing, threshold, store)
    fields, frames = judge.decide()
    mode = "clock" if clock else "steps" if traces else "content"
    result = RundiffResult(mode=mode, **judge.measured_fields(), **judge.step_fields(), **fields)
    return RundiffEvidence(result, comparison, judge.differences, judge.transients, frames)


def quote_text(text: str) -> str:
    """Text from the screen, as it stands in a sentence."""
    if not text:
        return "no text"
    return f'"{text}"' if len(text) <= _QUOTED_CHARACTERS else f'"{text[:_QUOTED_CHARACTERS]}..."'


@dataclass(frozen=True)
class _Judge:
    """Gives the fields of the result."""

    paths: tuple[Path, Path]
    comparison: RunComparison
    pairing: StepPairing | None
    threshold: int
    store: DerivedCache

    @cached_property
    def visibilities(self) -> list[Visibility]:
        runs = zip(self.paths, self.comparison.timelines, strict=True)
        return [Visibility.of(Measurements(path, timeline, {})) for path, timeline in runs]

    @cached_property
    def differences(self) -> list[RunDifference]:
        return list(filter(self._is_trusted, self.comparison.find_differences(self.threshold)))

    @cached_property
    def transients(self) -> list[Transient]:
        if self._shape_failure():
            return []
        return [
            each
            for each in self.comparison.transients
            if not self._follows_damage(each.run, each.shown_s) and not self._follows_damage(1 - each.run, each.other_s)
        ]

    def measured_fields(self) -> _Fields:
        comparison = self.comparison
        return {
            "divergence_count": len(self.differences),
            "divergences": [_to_divergence(difference) for difference in self.differences],
            "glimpses": [_to_glimpse(transient) for transient in self.transients] or None,
            "duration_a_s": comparison.timelines[0].end_s,
            "duration_b_s": comparison.timelines[1].end_s,
            "sampled": comparison.sample_count,
            "step_s": comparison.sample_step_s,
            "mean_distance": comparison.mean_distance,
            "threshold": self.threshold,
            "color_threshold": COLOUR_THRESHOLD,
            "damage": [finding for visibility in self.visibilities for finding in visibility.damage] or None,
        }

    def step_fields(self) -> _Fields:
        if (pairing := self.pairing) is None:
            return {}
        # A difference of no length still lies in a step.
        spans = [Span(found.from_s[0], max(found.until_s, found.from_s[0] + 1e-3)) for found in self.differences]
        steps = [
            StepPair(
                title=a.title,
                a_s=a.end_s,
                b_s=b.end_s,
                diverged=any(pairing.span(index).overlaps(span) for span in spans),
                distance=distance.hash_bits,
                color_gap=distance.colour,
            )
            for index, ((a, b), distance) in enumerate(zip(pairing.pairs, self.comparison.probed, strict=True))
        ]
        return {
            "steps": steps,
            "step_count_a": len(pairing.a),
            "step_count_b": len(pairing.b),
            "first_divergent_step": next((step.title for step in steps if step.diverged), None),
            "step_mismatch": pairing.mismatch,
        }

    def decide(self) -> tuple[_Fields, EvidenceFrames | None]:
        """The outcome with its reason, and the frames that show it."""
        if failure := self._shape_failure() or self._step_failure() or self._content_failure():
            return failure
        for path, visibility in zip(self.paths, self.visibilities, strict=True):
            if doubt := visibility.blind_spot_reason():
                fields = {"error": f"{path}: {doubt}", "summary": "The runs agree as far as they can be read."}
                return {"outcome": Outcome.INCONCLUSIVE, "diverged": False} | fields, None
        if self.transients:
            return self._transient_warning()
        return {"diverged": False, "summary": "The runs show the same things."}, None

    def _is_trusted(self, difference: RunDifference) -> bool:
        """A frame that follows damage can show anything, and a file that is cut short is not a run that stopped."""
        ends_s = [timeline.end_s for timeline in self.comparison.timelines]
        return not any(map(self._follows_damage, (0, 1), difference.shown_s if difference.stopped is None else ends_s))

    def _follows_damage(self, run: int, time_s: float) -> bool:
        return bool(self.visibilities[run].blind_spot_reason(time_s + _BLIND_SPOT_MARGIN_S))

    def _shape_failure(self) -> tuple[_Fields, EvidenceFrames] | None:
        a, b = self.comparison.frames
        if math.isclose(a.width / a.height, b.width / b.height, rel_tol=_ASPECT_TOLERANCE):
            return None
        summary = f"The runs have different shapes: {a.width}x{a.height} and {b.width}x{b.height}."
        return _failure((0.0, 0.0), None) | {"kind": "size", "summary": summary}, self._frames_at((0.0, 0.0))

    def _step_failure(self) -> tuple[_Fields, EvidenceFrames] | None:
        """A mismatch of steps is the answer unless the videos differ before it."""
        if not self.pairing or not self.pairing.mismatch:
            return None
        from_s = self.pairing.mismatch_times([timeline.end_s for timeline in self.comparison.timelines])
        first = self.differences[0] if self.differences else None
        if first and first.from_s[0] < from_s[0]:
            return None
        a, b = map(step_label, self.pairing.mismatched_steps)
        summary = f"At {format_seconds(from_s[0])} the first run has {a}, where the second has {b}."
        shown_s, box = (first.shown_s, first.box) if first else (from_s, None)
        return _failure(from_s, box) | {"kind": "steps", "summary": summary}, self._frames_at(shown_s)

    def _content_failure(self) -> tuple[_Fields, EvidenceFrames] | None:
        if not self.differences:
            return None
        first = self.differences[0]
        frames = self._frames_at(first.shown_s)
        if first.stopped is None:
            fields = _description_fields(frames.describe(first.box, self.store), format_seconds(first.from_s[0]))
        else:
            short, long = _ORDINALS[first.stopped], _ORDINALS[1 - first.stopped]
            end = format_seconds(self.comparison.timelines[first.stopped].end_s)
            fields = {"kind": "stopped-early", "summary": f"The {short} run stops at {end}, while the {long} goes on."}
        return _failure(first.from_s, first.box) | fields, frames

    def _transient_warning(self) -> tuple[_Fields, EvidenceFrames]:
        """A transient only warns, since a healthy run can be caught half painted."""
        first = self.transients[0]
        frames = self._frames_at((first.other_s, first.shown_s) if first.run else (first.shown_s, first.other_s))
        texts = frames.describe(first.box, self.store).texts
        what = quote_text(texts[first.run]) if texts and texts[first.run] else "something else"
        summary = (
            f"The runs agree, except that at {format_seconds(first.start_s)} the {_ORDINALS[first.run]} "
            f"shows {what} for {format_seconds(first.end_s - first.start_s)}."
        )
        return {"outcome": Outcome.FLAGGED, "diverged": False, "summary": summary}, frames

    def _frames_at(self, shown_s: tuple[float, float]) -> EvidenceFrames:
        a, b = self.comparison.timelines
        return EvidenceFrames(self.paths, (a.frame_at(shown_s[0]).start_s, b.frame_at(shown_s[1]).start_s))


def _failure(from_s: tuple[float, float], box: Box | None) -> _Fields:
    times = {"first_divergence_s": round(from_s[0], 6), "first_divergence_b_s": round(from_s[1], 6)}
    return {"outcome": Outcome.FAIL, "diverged": True, "box": box} | times


def _description_fields(description: DifferenceDescription, when: str) -> _Fields:
    box = description.box
    if description.texts:
        old, new = description.texts
        summary = f"At {when} the first run shows {quote_text(old)}, where the second shows {quote_text(new)}."
        return {"kind": "text", "summary": summary, "box": box, "old_text": old, "new_text": new}
    if description.colours:
        old, new = description.colours
        summary = f"At {when} the first run shows the colour {old}, where the second shows {new}."
        return {"kind": "color", "summary": summary, "old_color": old, "new_color": new}
    return {"kind": "picture", "summary": f"At {when} the pictures differ in an area of {box.width}x{box.height}."}


def _to_glimpse(transient: Transient) -> Glimpse:
    at_s, duration_s = round(transient.start_s, 6), round(transient.end_s - transient.start_s, 6)
    return Glimpse(run="b" if transient.run else "a", at_s=at_s, duration_s=duration_s, box=transient.box)


def _to_divergence(difference: RunDifference) -> Divergence:
    a_s, b_s = difference.from_s
    return Divergence(
        at_s=round(a_s, 6),
        until_s=round(max(a_s, difference.until_s), 6),
        b_s=round(b_s, 6),
        box=difference.box,
        distance=difference.distance.hash_bits,
        color_gap=difference.distance.colour,
    )
