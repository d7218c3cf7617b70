"""Where and when a given picture shows in the video."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from everyframe.core.geometry import Box
from everyframe.core.media_info import MediaInfo
from everyframe.core.model import Model
from everyframe.core.spans import Span
from everyframe.core.timeline import Timeline
from everyframe.core.values import StrPath
from everyframe.files.access import readable
from everyframe.files.fingerprint import fingerprint
from everyframe.measures.base import Measure, Meter

DEFAULT_MATCH_THRESHOLD = 0.8


class Matches(Model):
    best: list[tuple[float, Box]]
    """For each frame, the best score and its place."""

    def spans(self, timeline: Timeline, threshold: float) -> list[Span]:
        return timeline.spans_where(score >= threshold for score, _ in self.best)


@dataclass(frozen=True)
class Template(Measure[Matches]):
    result = Matches

    content: str
    path: Path = field(repr=False, compare=False)

    @classmethod
    def of(cls, name: StrPath) -> Self:
        path = readable(name)
        return cls(fingerprint(path), path)

    def meter(self, info: MediaInfo) -> Meter[Matches]:
        from everyframe.measures.meters.template import TemplateMeter
        from everyframe.media.stills import picture_at

        return TemplateMeter(picture_at(self.path))
