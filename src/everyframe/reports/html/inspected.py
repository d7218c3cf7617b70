"""The page of `defects`."""

from collections.abc import Sequence
from typing import get_args

from everyframe.core.findings import Finding, Severity
from everyframe.core.result import Outcome, Result
from everyframe.measures.defects import DefectKind
from everyframe.reports.html.model import Check, Page
from everyframe.reports.html.rendering import counted, in_words
from everyframe.reports.html.videos import video_of
from everyframe.scan.measured import Measured


def defects_page(measured: Measured, result: Result, findings: Sequence[Finding]) -> Page:
    """The findings come worst first."""
    video, damage = video_of(measured), measured.timeline.damage
    reason = f"No visual fault shows in {counted(len(measured.timeline.times), 'frame')}."
    if result.error or findings:
        reason = f"Cannot tell: {result.error}." if result.error else findings[0].message
    checks = [
        _check(kind, [finding for finding in findings if finding.kind == kind], is_whole=not damage)
        for kind in get_args(DefectKind)
    ]
    return Page("defects", video.label, result.outcome, reason, [video], checks=checks, findings=[*findings, *damage])


def _check(kind: str, found: list[Finding], *, is_whole: bool) -> Check:
    if not found:
        return Check(in_words(kind), Outcome.PASS if is_whole else Outcome.INCONCLUSIVE)
    is_severe = any(finding.severity is Severity.SEVERE for finding in found)
    return Check(in_words(kind), Outcome.FAIL if is_severe else Outcome.FLAGGED, findings=found)
