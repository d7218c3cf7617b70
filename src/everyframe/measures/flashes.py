"""Flashing that can cause seizures."""

from dataclasses import dataclass

from everyframe.core.findings import Finding, Severity
from everyframe.core.media_info import MediaInfo
from everyframe.core.model import Model
from everyframe.measures.base import Measure, Meter


class Flashing(Model):
    luminance_transitions: int
    """The most in any one second."""
    red_transitions: int
    findings: list[Finding]
    """In order of time. Failures are severe, and the rest are warnings."""

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is Severity.SEVERE]


@dataclass(frozen=True)
class Flashes(Measure[Flashing]):
    result = Flashing
    version = 2

    def meter(self, info: MediaInfo) -> Meter[Flashing]:
        from everyframe.measures.meters.flashes import FlashMeter

        return FlashMeter()
