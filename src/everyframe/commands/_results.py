"""Parts of results that several commands share."""

from typing import Self

from everyframe.core.findings import Finding, Severity
from everyframe.core.model import Model, about, optional
from everyframe.core.result import Outcome, Result
from everyframe.core.spans import Span
from everyframe.core.timeline import Timeline


class Stretch(Model):
    start_s: float = about("When it begins.")
    duration_s: float = about("How long it lasts.")

    @classmethod
    def of(cls, span: Span) -> Self:
        return cls(start_s=span.start_s, duration_s=span.duration_s)


class Measurement(Result):
    """An answer that says where the file was damaged."""

    damage: list[Finding] | None = optional("What could not be decoded. The answer says nothing about those times.")

    def noting(self, damage: list[Finding]) -> Self:
        if not damage:
            return self
        return self.model_copy(update={"damage": damage, "outcome": Outcome.worst([self.outcome, Outcome.FLAGGED])})

    def judged(self, faults: list[Finding], timeline: Timeline) -> Self:
        """Sets the outcome of a check for faults. A damaged file can show a severe one, but not that it has none."""
        if any(fault.severity is Severity.SEVERE for fault in faults):
            return self.model_copy(update={"outcome": Outcome.FAIL}).noting(timeline.damage)
        doubt = timeline.doubt()
        outcome = Outcome.INCONCLUSIVE if doubt else Outcome.FLAGGED if faults else Outcome.PASS
        return self.model_copy(update={"outcome": outcome, "error": doubt}).noting(timeline.damage)

    def sought(self, found: bool, timeline: Timeline) -> Self:
        """Sets the outcome of a search. A damaged file can show that something appeared, but not that it never did."""
        if found:
            return self.noting(timeline.damage)
        doubt = timeline.doubt()
        missed = self.model_copy(update={"outcome": Outcome.INCONCLUSIVE if doubt else Outcome.FAIL, "error": doubt})
        return missed.noting(timeline.damage)
