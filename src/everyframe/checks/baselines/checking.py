"""Checking one recording against its baseline, together with its rules."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import PrivateAttr

from everyframe.capture import Trace
from everyframe.checks.baselines.approving import ALWAYS_SECRET, EVERY_FAULT, approval_words
from everyframe.checks.baselines.baseline import Baseline, Masks
from everyframe.checks.baselines.changes import Change, describe, fault_of
from everyframe.checks.baselines.checkpoints import find_unmet_checkpoints
from everyframe.checks.baselines.departures import Departure
from everyframe.checks.baselines.merging import merge_departures
from everyframe.checks.baselines.novelties import find_novelties
from everyframe.checks.baselines.pictures import Picture
from everyframe.checks.baselines.run import Run
from everyframe.checks.baselines.storage import baseline_path, load_baseline
from everyframe.checks.rules import Evaluation, NoUiFaults, Recording, Rule, Verdict, evaluate_recording, find_secrets
from everyframe.checks.ui_faults import UiFault
from everyframe.core import Outcome, Sampling, Severity, StrPath, first_reason, require_overlap
from everyframe.core.arrays import ImageArray
from everyframe.measures import Measure, Screens, scan
from everyframe.measures.ocr import FamiliarText, ReadPicture, Text
from everyframe.system import blame_plugins, hash_file


@dataclass(frozen=True, kw_only=True)
class BaselineEvaluation(Evaluation):
    """The comparison is the last of its rules."""

    test: str
    baseline_path: Path
    has_baseline: bool
    changes: list[Change] = field(default_factory=list)
    """One for each finding of the comparison, in the same order."""


class _Comparison(Rule):
    """The comparison in the form of a rule, so that every result and report has a place for it."""

    _verdict: Verdict = PrivateAttr()

    def needs(self) -> list[Measure[Any]]:
        return [Screens(), Text()]

    def check(self, recording: Recording) -> Verdict:
        return self._verdict


class _OtherFaults(NoUiFaults):
    """`no_ui_faults`, less what the approved runs had too and what the comparison reports."""

    _faults: list[UiFault] = PrivateAttr()
    _has_left_out: bool = PrivateAttr()

    def check(self, recording: Recording) -> Verdict:
        verdict = self.verdict(self._faults)
        if self._has_left_out and not self._faults:
            return Verdict.passed("No UI fault was found but those approved or reported as changes.", verdict.detail)
        return verdict


def check_against_baseline(
    video: StrPath,
    rules: Sequence[Rule],
    baselines: StrPath,
    test: str,
    *,
    trace: Trace | None = None,
    also: Iterable[Measure[Any]] = (),
    masks: Masks | None = None,
    approve_with: Sequence[str] = (),
    step: float | None = None,
    cache: bool = True,
) -> BaselineEvaluation:
    """Adds `no_ui_faults` unless the rules have it. `approve_with` is the command to name if there is no baseline."""
    path = baseline_path(baselines, test)
    baseline = load_baseline(path) if path.exists() else None
    rules = [*rules] if any(isinstance(rule, NoUiFaults) for rule in rules) else [*rules, EVERY_FAULT]
    with blame_plugins():
        needed = [*(measure for rule in rules for measure in rule.needs()), *also, *([Screens()] if baseline else [])]
        # The user's own rules about text get the same index as without baselines, and so the same verdicts.
        has_text_rule = any(Text() in rule.needs() for rule in rules if not isinstance(rule, NoUiFaults))
        text = _familiar_text(baseline, path) if baseline and not has_text_rule else Text()
        measured = scan(video, [text if measure == Text() else measure for measure in needed], cache=cache)
    index = measured.results.pop(text)
    measured.results[Text()] = index
    recording = Recording(measured, Sampling(measured.timeline, step), trace)
    comparison = _Comparison(type="matches_baseline", name="Baseline")
    changes: list[Change] = []
    if baseline is None:
        command = shlex.join(approve_with or approval_words([video], baselines, name=test, replace=False))
        message = f"This test has no baseline. If the run is good, approve it: {command}"
        verdict = Verdict(Outcome.FLAGGED, message, {"count": 0}).despite_blind_spots()
    else:
        require_overlap(masks.regions if masks else (), recording[Screens()].bounds)
        baseline.add_masks(masks or Masks())
        rules, changes, verdict = _compare(recording, baseline, rules)
    comparison._verdict = verdict.with_detail(test=test, approved_runs=len(baseline.runs) if baseline else 0)
    # A change quotes whatever is on screen, so its reports hide secrets even if no rule asks for that.
    evaluation = evaluate_recording(recording, [*rules, comparison], earlier_rules=[ALWAYS_SECRET] if changes else [])
    return BaselineEvaluation(
        **vars(evaluation), test=test, baseline_path=path, has_baseline=baseline is not None, changes=changes
    )


def _familiar_text(baseline: Baseline, path: Path) -> Text:
    pictures = [ReadPicture(partial(_luma, picture), picture.readable_lines) for picture in baseline.pictures]
    return FamiliarText(digest=hash_file(path), pictures=pictures)


def _luma(picture: Picture) -> ImageArray:
    return picture.planes.y


def _compare(recording: Recording, baseline: Baseline, rules: list[Rule]) -> tuple[list[Rule], list[Change], Verdict]:
    """The rules with their faults sorted out, the changes, and the verdict on those."""
    ours, theirs = recording[Screens()].bounds, baseline.bounds
    departures = _find_departures(recording, baseline) if ours == theirs else []
    is_new = _new_fault_test(baseline)
    found = {number: rule.find_faults(recording) for number, rule in enumerate(rules) if isinstance(rule, NoUiFaults)}
    new_faults = [fault for faults in found.values() for fault in faults if is_new(fault)]
    secrets = find_secrets([*rules, ALWAYS_SECRET] if departures else [], [recording])
    changes = []
    for departure in departures:
        same = fault_of(departure, new_faults, ours)
        new_faults = [fault for fault in new_faults if fault not in same]
        changes.append((not same, describe(departure, same, secrets)))
    rules = list(rules)
    for number, faults in found.items():
        others = _OtherFaults.model_construct(rules[number].model_fields_set, **dict(rules[number]))
        others._faults = [fault for fault in faults if fault in new_faults]
        others._has_left_out = len(others._faults) < len(faults)
        rules[number] = others
    ordered = [change for _, change in sorted(changes, key=lambda pair: (_is_warning(pair[1]), pair[0]))]
    if ours != theirs:
        reason = (
            f"the recording is {ours.width}x{ours.height} and its baseline {theirs.width}x{theirs.height}; "
            "record at that size, or approve with --replace"
        )
        return rules, [], Verdict.inconclusive(reason, {"count": 0})
    return rules, ordered, _verdict(ordered, len(baseline.runs))


def _find_departures(recording: Recording, baseline: Baseline) -> list[Departure]:
    screens = recording[Screens()]
    run = Run(screens, recording[Text()], baseline.masks.regions, recording.activity)
    unseen = [*recording.timeline.blind_spots(), *Screens().blind_spots(screens)]
    # What seems to be missing may have been shown in a blind spot, and what a damaged frame shows was never there.
    departures = [*([] if unseen else find_unmet_checkpoints(run, baseline)), *find_novelties(run, baseline)]
    return merge_departures(each for each in departures if not first_reason(unseen, each.span.start_s, each.span.end_s))


def _new_fault_test(baseline: Baseline) -> Callable[[UiFault], bool]:
    approved = [identity for run in baseline.runs for identity in run.faults]

    def is_new(fault: UiFault) -> bool:
        box = fault.finding.box
        if box and any(2 * region.intersection(box).area > box.area for region in baseline.masks.regions):
            return False
        return not (fault.text and baseline.words.is_masked(fault.text)) and not any(
            map(fault.identity.matches, approved)
        )

    return is_new


def _verdict(changes: list[Change], run_count: int) -> Verdict:
    if not changes:
        runs = "the approved run" if run_count == 1 else f"the {run_count} approved runs"
        return Verdict.passed(f"It shows what {runs} showed.", {"count": 0})
    findings = [change.finding for change in changes]
    verdict = Verdict.failed(findings, {"count": len(findings), "first_s": findings[0].start_s})
    return verdict.as_warning() if _is_warning(changes[0]) else verdict.despite_blind_spots()


def _is_warning(change: Change) -> bool:
    return change.finding.severity is Severity.WARNING
