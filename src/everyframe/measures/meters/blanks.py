"""A frame is blank when its grey levels deviate by less than 3 in 255."""

import cv2

from everyframe.core.pixels import Pixels
from everyframe.core.timeline import Timeline
from everyframe.measures.base import Meter
from everyframe.measures.blanks import BlankSpans
from everyframe.measures.meters.pixels import LUMA_TO_GREY, glance
from everyframe.media.frames import Frame

_BLANK_DEVIATION = 3
# A sample that deviates this much cannot come from a blank frame, which spares most frames the full count.
_PLAINLY_NOT_BLANK = 20


def _deviation(luma: Pixels) -> float:
    return float(cv2.meanStdDev(luma)[1][0, 0]) * LUMA_TO_GREY


def is_blank(luma: Pixels) -> bool:
    return _deviation(glance(luma)) < _PLAINLY_NOT_BLANK and _deviation(luma) < _BLANK_DEVIATION


class BlankMeter(Meter[BlankSpans]):
    def __init__(self) -> None:
        self._blank: list[bool] = []

    def see(self, frame: Frame) -> None:
        self._blank.append(is_blank(frame.luma))

    def finish(self, timeline: Timeline) -> BlankSpans:
        return BlankSpans(spans=timeline.spans_where(self._blank))
