"""How a page or an app fills in."""

from dataclasses import dataclass

from everyframe.core.geometry import Box
from everyframe.core.media_info import MediaInfo
from everyframe.core.model import Model
from everyframe.core.spans import Span
from everyframe.measures.base import Measure, Meter


class LoadProgress(Model):
    area: Box
    """The part of the picture that was watched."""
    marker_end_s: float | None
    """When the orange screen with which the recording opens goes, if it has one."""
    content: list[Span]
    """When the area is not blank."""
    changes: list[float]
    """The frames in which it changes."""


@dataclass(frozen=True)
class Loading(Measure[LoadProgress]):
    result = LoadProgress
    version = 2

    region: Box | None = None
    ignored: tuple[Box, ...] = ()

    def meter(self, info: MediaInfo) -> Meter[LoadProgress]:
        from everyframe.measures.meters.loading import LoadMeter

        return LoadMeter(self.region, self.ignored)
