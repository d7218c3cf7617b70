"""The rule that a user interface shows nothing that would be wrong in any application."""

from typing import Annotated, Any, get_args

from everyframe.checks.rules.base import Recording, RegionRule, Verdict
from everyframe.checks.rules.key_types import TextPatterns, kind_list_validator, line_predicate
from everyframe.checks.ui_faults import UiFault, UiFaultKind, distinct_faults
from everyframe.core import Severity, described_field
from everyframe.measures import Measure, UiEvents
from everyframe.measures.ocr import Text
from everyframe.system import validate_document

_KINDS = get_args(UiFaultKind)


class NoUiFaults(RegionRule):
    """Nothing may show that is wrong in any application. It is what `ci` checks when it is given no rules.

    Error text, a flash, flicker, and ending on a spinner or an empty panel fail. A layout shift, a broken image, and
    text that overlaps or is clipped flag the video.
    """

    title = "No UI faults"
    kinds: Annotated[list[UiFaultKind], kind_list_validator(UiFaultKind)] | None = described_field(
        f"Look only for these: {', '.join(f'`{kind}`' for kind in _KINDS)}.", default=None, min_length=1
    )
    allow: TextPatterns = described_field(
        "A line that holds one of these is no fault, such as an error that the test provokes.", default=[]
    )

    def needs(self) -> list[Measure[Any]]:
        return [Text(), UiEvents()]

    def check(self, recording: Recording) -> Verdict:
        return self.verdict(self.find_faults(recording))

    def find_faults(self, recording: Recording) -> list[UiFault]:
        """Each fault that the rule's keys leave, once. Severe ones come first."""
        # Its patterns take long to compile, and `ci` imports this rule even when it is given others.
        from everyframe.checks.ui_faults import find_ui_faults

        activity, of_test = recording.activity, _options_of_test(recording)
        allowed, region = [line_predicate(pattern) for pattern in (*self.allow, *of_test.allow)], self.region_box
        return distinct_faults(
            fault
            for fault in find_ui_faults(recording[Text()], recording[UiEvents()], activity)
            if fault.kind in (self.kinds or of_test.kinds or _KINDS) and self.clip_to_window(fault.finding.span)
            if not (region and fault.finding.box) or fault.finding.box.overlaps(region)
            if not any(holds(fault.text) for holds in allowed)
        )

    def verdict(self, faults: list[UiFault]) -> Verdict:
        if not faults:
            sought = " or ".join(self.kinds or ["UI fault"])
            return Verdict.passed(f"No {sought} was found{self.scope_phrase}.", {"count": 0})
        findings = [fault.finding for fault in faults]
        detail = {"count": len(faults), "first_s": findings[0].start_s, "kinds": sorted({each.kind for each in faults})}
        verdict = Verdict.failed(findings, detail)
        return verdict.despite_blind_spots() if findings[0].severity is Severity.SEVERE else verdict.as_warning()


def _options_of_test(recording: Recording) -> NoUiFaults:
    """The keys that a test set for itself, from its sidecar, so that a later `ci` agrees with the test's own run."""
    keys = recording.activity.model_dump(include={"kinds", "allow"}, exclude_none=True) if recording.activity else {}
    return validate_document({"type": "no_ui_faults"} | keys, NoUiFaults, f"the sidecar of {recording.measured.path}")
