"""Freezes that interrupt motion."""

from dataclasses import dataclass

from everyframe.core.geometry import Box
from everyframe.core.media_info import MediaInfo
from everyframe.core.model import Model
from everyframe.core.spans import Span
from everyframe.measures.base import Measure, Meter


class Interruptions(Model):
    hangs: list[tuple[Span, Box]]
    """Each with the place that was moving."""


@dataclass(frozen=True)
class Hangs(Measure[Interruptions]):
    result = Interruptions

    def meter(self, info: MediaInfo) -> Meter[Interruptions]:
        from everyframe.measures.meters.hangs import HangMeter

        return HangMeter()
