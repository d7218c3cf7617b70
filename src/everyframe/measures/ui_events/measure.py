"""The request for a user interface's events. Its meter is imported only on a cache miss."""

from dataclasses import dataclass

from everyframe.core import MediaInfo
from everyframe.measures.base import Measure, Meter
from everyframe.measures.ui_events.results import UiEventsResult


@dataclass(frozen=True)
class UiEvents(Measure[UiEventsResult]):
    result = UiEventsResult
    version = 6

    def meter(self, info: MediaInfo) -> Meter[UiEventsResult]:
        from everyframe.measures.ui_events.meter import UiEventMeter

        return UiEventMeter()
