"""The colours of every line in the text index, through its time on screen."""

import hashlib
from dataclasses import dataclass, field
from typing import Self

from everyframe.core.geometry import Box
from everyframe.core.media_info import MediaInfo
from everyframe.core.model import Model
from everyframe.core.spans import Span
from everyframe.measures.base import Measure, Meter
from everyframe.measures.text.index import TextIndex

INTERVAL_S = 0.25


class Ink(Model):
    span: Span
    box: Box
    ratio: float
    color: str
    background: str


class LineInks(Model):
    lines: list[list[Ink]]
    """For each track, its readings in order."""


@dataclass(frozen=True)
class Inks(Measure[LineInks]):
    result = LineInks

    content: str
    index: TextIndex = field(repr=False, compare=False)

    @classmethod
    def of(cls, index: TextIndex) -> Self:
        return cls(hashlib.sha256(index.model_dump_json().encode()).hexdigest(), index)

    def meter(self, info: MediaInfo) -> Meter[LineInks]:
        from everyframe.rules.ink_meter import InkMeter

        return InkMeter(self.index.tracks)
