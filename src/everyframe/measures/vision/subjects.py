"""The `Subjects` measure: what a crop of a video should keep, which is its faces, main subject and large text."""

from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from everyframe.core import Box, MediaInfo, Model, Span, Timeline
from everyframe.core.arrays import FloatArray, ImageArray
from everyframe.measures.base import Measure, Meter
from everyframe.measures.cache import StoredArray
from everyframe.measures.vision.dinov2 import DINOV2
from everyframe.measures.vision.faces import Faces, FacesResult
from everyframe.measures.vision.runtime import chosen_device, load_network
from everyframe.measures.vision.salience import MainSubject, find_main_subject, measure_salience
from everyframe.measures.vision.sightings import SightingMeter
from everyframe.measures.vision.store import Network

if TYPE_CHECKING:
    from everyframe.media import Frame

# The two models of a scene cost six times as much as the face detector, so they see fewer frames.
_SCENE_GAP_S = 0.75
# The longer side in pixels, of the picture that the models share and of the text detector's input.
_SCENE_SIDE, _TEXT_SIDE = 640, 512
# Of the picture's shorter side. A subtitle's line has about 0.06; a smaller one is a credit, or part of the scenery.
_MIN_LINE_HEIGHT = 0.04
# Widths over heights. A box under the first is no line. One under the second may be a pair of eyes, so it must be
# legible. Longer ones may be in any script.
_MIN_LINE_ASPECT, _LONG_LINE_ASPECT = 2, 4
# A row of badges or windows can pass for such a line at one scale. Real text is found again at the scene's own, in a
# box that shares this much of the two's extent.
_SAME_LINE = 0.5
_MAX_LINES = 30


class Scene(NamedTuple):
    salience: FloatArray
    subject: MainSubject | None
    lines: list[Box]


class SceneSample(Model):
    span: Span
    """From the frame that was examined, for as long as the picture stayed the same."""
    salience: StoredArray
    """Shares that add up to 1, on a grid over the frame."""
    subject: MainSubject | None
    lines: list[Box]
    """Of text, each with a margin of about a fifth of its height."""


class SubjectsResult(Model):
    faces: FacesResult
    scenes: list[SceneSample]


@dataclass(frozen=True)
class Subjects(Measure[SubjectsResult]):
    faces: Faces = field(default_factory=Faces)
    device: str = field(default_factory=chosen_device)
    network: Network = DINOV2

    result = SubjectsResult
    version = 2
    libraries = ("onnxruntime", "opencv-python-headless", "rapidocr")

    def meter(self, info: MediaInfo) -> Meter[SubjectsResult]:
        load_network(self.network, self.device)
        return SubjectMeter(self.faces.meter(info), self.device)


class SubjectMeter(SightingMeter[SubjectsResult, Scene]):
    def __init__(self, faces: Meter[FacesResult], device: str) -> None:
        super().__init__(_SCENE_GAP_S)
        self._faces, self._device = faces, device

    def process_frame(self, frame: "Frame") -> None:
        self._faces.process_frame(frame)
        super().process_frame(frame)

    def look(self, frame: "Frame") -> Scene:
        from everyframe.media import shrink_image

        rgb = shrink_image(frame.rgb(), _SCENE_SIDE)
        salience, scale = measure_salience(rgb, self._device), frame.width / rgb.shape[1]
        lines = [line.scaled(scale) for line in _find_large_lines(rgb)]
        return Scene(salience, find_main_subject(salience, frame.width, frame.height), lines)

    def finish(self, timeline: Timeline) -> SubjectsResult:
        scenes = [SceneSample(span=span, **scene._asdict()) for span, scene in self.sightings(timeline)]
        return SubjectsResult(faces=self._faces.finish(timeline), scenes=scenes)

    def close(self) -> None:
        self._faces.close()
        super().close()


def _find_large_lines(rgb: ImageArray) -> list[Box]:
    from everyframe.measures.ocr import find_lines, read_line

    shorter, longer = sorted(rgb.shape[:2])
    found = find_lines(rgb, _TEXT_SIDE / longer)
    large = [box for box in found if _MIN_LINE_HEIGHT * shorter <= box.height <= box.width / _MIN_LINE_ASPECT]
    find_again = cache(lambda: find_lines(rgb, _SCENE_SIDE / longer))

    def is_line(box: Box) -> bool:
        if read_line(rgb[box.slices]).is_legible:
            return True
        return box.width >= _LONG_LINE_ASPECT * box.height and any(
            box.intersection(other).area >= _SAME_LINE * box.union(other).area for other in find_again()
        )

    return list(filter(is_line, sorted(large, key=lambda box: -box.area)[:_MAX_LINES]))
