"""The reports of a run against baselines, made up, for pages of many tests."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from everyframe.checks.rules import RuleFinding, RuleResult, RulesResult
from everyframe.core import Box, Finding, Outcome, Span
from everyframe.media import encode_jpeg
from everyframe.reports import RecordingReport
from everyframe.reports.changes import BaselineReport, ChangeReport, View
from support.media import flat

COMMAND = ["everyframe", "approve", "test results", "--baselines", "base", "--replace"]


@cache
def change(old, new):
    """The approved picture is dark, and the new one light."""
    box = Box(40, 40, 80, 20)
    approved, shown = (View(encode_jpeg(flat(level, (400, 200)), 50), Box(0, 0, 400, 200), box) for level in (40, 220))
    finding = Finding.during(Span(1, 2), "changed_text", f'"{old}" is now "{new}".', box=box)
    return ChangeReport(finding, f"{old} {new}", 1.5, old, new, shown, approved)


def run_of(test, *changes, retry=0, is_new=False, breaks=None, damaged=False):
    """`breaks` names a rule of the user's that it fails."""
    outcomes = {"matches_baseline": Outcome.FLAGGED if is_new else Outcome.of(not changes)}
    outcomes |= {"forbid_text": Outcome.FAIL} if breaks else {}
    rules = [
        RuleResult(
            rule={"type": kind, "name": breaks if kind == "forbid_text" else "Baseline"},
            passed=outcome is not Outcome.FAIL,
            outcome=outcome,
            message="Because.",
            detail={},
        )
        for kind, outcome in outcomes.items()
    ]
    damage = [RuleFinding(**dict(Finding.during(Span(0, 1), "damaged", "Frames are lost.")))] * damaged
    outcome = Outcome.worst(outcomes.values())
    checked = RulesResult(outcome=outcome, passed=False, rules=rules, failed_count=0, findings=damage, step_s=0.04)
    name = f"{test}-retry{retry}" if retry else test
    report = RecordingReport(name, Path("video.webm"), checked, baseline=BaselineReport(not is_new, changes))
    return replace(report, test=test)
