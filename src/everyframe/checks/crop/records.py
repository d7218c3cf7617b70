"""The records of what `verify` is asked to measure, and of what it measures. No threshold enters them."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import Field

from everyframe.checks.crop.geometry import CropRect, Size
from everyframe.checks.crop.plans import CropPlan
from everyframe.core import ANY_CASE, Box, Finding, Model, Placeholder, Span, StrPath, Timeline, require_overlap
from everyframe.core.arrays import Mask, np
from everyframe.measures import Measurements, Overview, OverviewResult, StoredArray
from everyframe.measures.vision import SubjectsResult

EditKind = Literal["overlay", "pad", "grade", "trim", "intro", "fade"]
EditWord = Annotated[EditKind, ANY_CASE, Placeholder("EDIT")]
ALL_EDITS: tuple[EditKind, ...] = get_args(EditKind)
DEFAULT_MAX_OVERLAY = 0.25
MAX_FOREIGN_SHARE = 0.5
"""Foreign boxes over more of a picture than this are the picture itself: no overlay, and part of its sharpness."""
OverlayShare = Annotated[float, Field(ge=0, le=MAX_FOREIGN_SHARE), Placeholder("0..0.5")]

# Lengths may differ by this many frames of the slower video, within these bounds, since a change of rate moves the end.
_DURATION_FRAMES, _MIN_DURATION_TOLERANCE_S, _MAX_DURATION_TOLERANCE_S = 2, 0.1, 1.0
# Containers round times to the millisecond.
_ROUNDING_S = 0.001


@dataclass(frozen=True)
class OutputSpec:
    """An output's path, with its `--ratio`, `--size` and `--crop-plan`."""

    output: StrPath
    ratio: str | None = None
    size: str | None = None
    crop_plan: StrPath | None = None


@dataclass(frozen=True)
class CompareOptions:
    """All that changes a measurement besides the two files. Its `repr` is part of the cache key."""

    ignore: tuple[Box, ...]
    plan: CropPlan | None
    is_size_requested: bool
    vmaf: bool
    allow: tuple[EditKind, ...] = ()
    """In the order of `ALL_EDITS`."""
    max_overlay: float = DEFAULT_MAX_OVERLAY


@dataclass
class FaultInterval:
    start_s: float
    end_s: float
    box: Box
    frames: int = 0
    area: int = 0
    """The sum of the areas of its boxes, over all its frames."""
    drawn_area: int = 0
    """The same for those that look like graphics."""

    def absorb(self, other: "FaultInterval") -> None:
        self.start_s, self.end_s = min(self.start_s, other.start_s), max(self.end_s, other.end_s)
        self.box, self.frames = self.box.union(other.box), self.frames + other.frames
        self.area, self.drawn_area = self.area + other.area, self.drawn_area + other.drawn_area


@dataclass(frozen=True)
class FrameMatch:
    """Where one output frame came from, and how well it matches."""

    time_s: float
    source_time_s: float
    window: CropRect
    """The part of the source frame that it shows."""
    rate: float
    """The fraction of its pixels that match the source."""
    foreign: list[Box]
    """Areas with content that the source does not have there."""

    @property
    def rank(self) -> tuple[bool, float]:
        """Orders frames from worst to best: first by foreign pixels, and then by match rate."""
        return not self.foreign, self.rate


class PackedMask(Model):
    """A mask at a bit for each pixel, which is stretched over a box of the output."""

    bits: StoredArray
    width: int
    box: Box

    @classmethod
    def of(cls, mask: Mask, box: Box) -> "PackedMask":
        return cls.model_construct(bits=np.packbits(mask, axis=1), width=mask.shape[1], box=box)

    def unpack(self) -> Mask:
        return np.unpackbits(self.bits, axis=1, count=self.width)


class FrameSeries(Model):
    """An output's measurements over time, as tables."""

    metrics: StoredArray
    """A row for each frame: its time, its source frame's time, its pixel match rate and its sharpness ratio."""
    compared_windows: StoredArray
    """A row for each change of the window that frames were compared with: the time, x, y, width and height."""
    found_windows: StoredArray
    """The same for the window that the frames show, which may lie between pixels, and off the plan."""

    @property
    def times(self) -> list[float]:
        return self._column(0)

    @property
    def source_times(self) -> list[float]:
        return self._column(1)

    @property
    def match_rates(self) -> list[float]:
        return self._column(2)

    @property
    def sharpness_ratios(self) -> list[float]:
        return self._column(3)

    def compared_boxes(self) -> list[tuple[float, Box]]:
        return [(time_s, Box(*map(int, box))) for time_s, *box in self.compared_windows.tolist()]

    def source_at(self, time_s: float) -> tuple[float, Box]:
        """The time of the source frame that the output shows then, and the window in it."""
        frame, window = (
            table[max(0, bisect_right(table[:, 0], time_s) - 1)] for table in (self.metrics, self.compared_windows)
        )
        return float(frame[1]), Box(*map(int, window[1:]))

    def _column(self, index: int) -> list[float]:
        values: list[float] = self.metrics[:, index].tolist()
        return values


class VideoMatch(Model):
    """How an output's frames compare with the source's."""

    frames: int
    span: Span
    """The times of the output that were compared, which leaves out an intro and an outro."""
    pixel_match_rate: float
    sharpness_ratio: float | None
    edge_correlation: float | None
    """Both are None if the source has no detail."""
    vmaf_scores: dict[str, float]
    """The means of `vmaf`, `psnr_y` and `ssim`, if they were asked for and the window is large enough."""
    foreign_frames: int
    foreign: list[FaultInterval]
    """When and where the output has content that the source does not."""
    off_plan: list[FaultInterval]
    """When the output does not follow the crop plan."""
    overlays: list[FaultInterval]
    overlay_share: float
    """The most of a frame that overlays cover."""
    worst: FrameMatch
    worst_mismatch: PackedMask
    series: FrameSeries


class AudioMatch(Model):
    """How an output's audio compares with the source's."""

    is_source_audible: bool
    has_stream: bool
    is_audible: bool
    differs_at_s: float | None
    """The start of the first block of the source that the output does not have."""
    mixed_at_s: float | None
    """The start of the first block that the output has only under other sound, such as music."""
    offset_s: float | None
    """How much later the audio is, against the video, in the block that is furthest towards a limit or past it."""
    is_in_sync: bool
    longer_s: float
    """How much longer the output's audio is than the source's."""
    damage: list[Finding]
    """Where the output's audio cannot be decoded."""


@dataclass(frozen=True)
class FoundBars:
    picture: Box
    colour: str | None
    """As `#rrggbb`, or None for a blurred copy."""


@dataclass(frozen=True)
class FoundGrade:
    curve: list[tuple[float, float]]
    """Greys of the source from 0 to 1, each with what it becomes."""
    saturation: float
    conversion: str | None


@dataclass(frozen=True)
class FoundFade:
    span: Span
    is_in: bool
    colour: str


@dataclass(frozen=True)
class WrongTags:
    """The colour space that an output's pixels are in, and the one that its tags name."""

    pixels: str
    tags: str


class FoundEdits(Model):
    """What was estimated and undone, besides the overlays."""

    offset_s: float | None
    """What is added to a time of the output to get the source's. None unless a trim or an intro may be undone."""
    bars: FoundBars | None
    grade: FoundGrade | None
    fades: list[FoundFade]
    wrong_tags: WrongTags | None


class Comparison(Model):
    """An output against its source, with the edits undone that `allow` names."""

    allow: tuple[EditKind, ...]
    video: VideoMatch
    audio: AudioMatch
    edits: FoundEdits


class FileSummary(Model):
    """A file's timeline and overview. The overview shares the decode, so that a later report needs none.

    That of an output has no plots of its picture, since a report shows those of the source.
    """

    timeline: Timeline
    overview: OverviewResult

    @property
    def size(self) -> Size:
        assert self.timeline.info.video
        return self.timeline.info.video.width, self.timeline.info.video.height

    def as_measurements(self, path: StrPath) -> Measurements:
        """In the form that a scan for `Overview` would give."""
        return Measurements(Path(path), self.timeline, {Overview(): self.overview})


class OutputMeasurement(FileSummary, Comparison):
    with_more_edits: Comparison | None = None
    """The comparison with edits that were not declared, if there is a fault that one may explain."""


@dataclass(frozen=True)
class UnreadableOutput:
    """An output that cannot be opened. It is never cached, since the reason names the file."""

    reason: str


@dataclass(frozen=True)
class CropMeasurements:
    source_path: Path
    source: FileSummary
    outputs: list[OutputMeasurement | UnreadableOutput]
    """In the order given."""
    subjects: SubjectsResult | None = None
    """The source's, for `--framing`."""


def duration_tolerance_s(source: Timeline, output: Timeline) -> float:
    frames_s = _DURATION_FRAMES * max(source.median_frame_s(), output.median_frame_s())
    return min(max(frames_s, _MIN_DURATION_TOLERANCE_S), _MAX_DURATION_TOLERANCE_S) + _ROUNDING_S


def require_ignored_in_view(ignore: Sequence[Box], output_sizes: Sequence[Size]) -> None:
    frames = (Box(0, 0, *size) for size in output_sizes)
    require_overlap(ignore, *frames, frames_name="every output; give it in the output's own pixels")
