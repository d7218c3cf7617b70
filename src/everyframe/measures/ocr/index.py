"""The measure that builds the text index."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from everyframe.core import BlindSpot, MediaInfo
from everyframe.measures.base import Measure, Meter
from everyframe.measures.ocr.engine.languages import Recognisers
from everyframe.measures.ocr.tracks import ReadPicture, TextIndex


@dataclass(frozen=True)
class Text(Measure[TextIndex]):
    result = TextIndex
    version = 15
    libraries = ("rapidocr", "onnxruntime")

    recognisers: Recognisers = field(default_factory=Recognisers)
    """For other scripts. A text is looked for in the index that its own script needs, whatever else is asked."""

    def warm_up(self) -> None:
        from everyframe.measures.ocr.engine.networks import load_ahead

        load_ahead()

    def blind_spots(self, result: TextIndex) -> list[BlindSpot]:
        return result.blind_spots

    def meter(self, info: MediaInfo) -> Meter[TextIndex]:
        from everyframe.measures.ocr.indexer.meter import TextMeter

        return TextMeter(self.recognisers.read_line)


@dataclass(frozen=True, kw_only=True)
class FamiliarText(Text):
    """The same index for less work, given pictures that the video is likely to show, with their lines."""

    digest: str
    """Stands for the pictures in the cache key."""
    pictures: Sequence[ReadPicture] = field(repr=False, compare=False)
    """All of one size."""

    def meter(self, info: MediaInfo) -> Meter[TextIndex]:
        from everyframe.measures.ocr.indexer.meter import TextMeter

        size = info.video and (info.video.height, info.video.width)
        fits = self.pictures and self.pictures[0].load_luma().shape == size
        return TextMeter(self.recognisers.read_line, self.pictures if fits else ())
