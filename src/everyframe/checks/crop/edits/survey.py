"""The survey: what a few frames tell of an output's edits, before every frame is compared.

It finds the offset in time, the bars and the change of colour. Overlays and fades are found frame by frame.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from everyframe.checks.crop.edits.alignment import ALIGNED, EXACT, MIN_ALIGNED_SIDE, Sample, align, typical_likeness
from everyframe.checks.crop.edits.grading import OutputColours, needs_conversion
from everyframe.checks.crop.edits.padding import Bars, choose_bars, find_candidates, is_unpadded
from everyframe.checks.crop.edits.timing import (
    Settled,
    Video,
    choose_offset,
    offset_by_sound,
    offsets_by_picture,
    settle,
)
from everyframe.checks.crop.geometry import CropRect
from everyframe.checks.crop.pyramid import ImagePyramid
from everyframe.checks.crop.records import EditKind, duration_tolerance_s
from everyframe.core import Span
from everyframe.media import ColourSpace, MediaReader, open_media

# The sample frames lie at these fractions of the output.
_SAMPLED_FRACTIONS = 0.12, 0.31, 0.5, 0.69, 0.88
# A sample is moved by up to this fraction to just after a keyframe of the source, which spares most of the decoding.
_KEYFRAME_REACH = 0.09
# The source frames that are tried on either side of the expected one.
_NEIGHBOURS = 2
# The samples by which an offset is settled, and the candidates for the bars that a scan tries.
_SETTLING_SAMPLES, _SCANNED_BARS = 3, 2
# Bars that leave a picture this much less like the source than the whole frame is are none.
_BARS_LOSS = 0.05
# A mirrored output is this much more like the source when it is turned back.
_MIRROR_GAIN = 0.05
# Where the picture cannot tell, sound this near to an offset that needs one cut fewer is out of sync, and not a cut.
_MAX_SLIP_S = 1.0


@dataclass(frozen=True)
class Survey:
    edits: frozenset[EditKind]
    """Those that were declared, less those that cannot be undone because the source was not found."""
    colours: OutputColours
    possible: Span
    """The times of the output for which the source has a frame."""
    certain: Span
    """The times for which the output is known to show the source."""
    offset_s: float = 0.0
    """What is added to a time of the output to get the source's."""
    bars: Bars | None = None
    window: CropRect | None = None

    @property
    def found_edits(self) -> set[EditKind]:
        found: dict[EditKind, object] = {
            "pad": self.bars,
            "grade": self.colours.found_grade(),
            "trim": self.offset_s > 0,
            "intro": self.offset_s < 0,
        }
        return {kind for kind, is_found in found.items() if is_found}


class _Placement(NamedTuple):
    offset_s: float
    bars: Bars | None
    samples: list[Sample]

    @property
    def likeness(self) -> float:
        return typical_likeness(self.samples)

    @property
    def aligned(self) -> list[Sample]:
        return [sample for sample in self.samples if sample.likeness >= ALIGNED]


def take_survey(source: MediaReader, output: MediaReader, allow: Iterable[EditKind]) -> Survey:
    """The files are opened again, if an edit is allowed or their colours are tagged differently."""
    spaces = source.colour_space(), output.colour_space()
    edits, always = frozenset(allow), Span(0, float("inf"))
    unplaced = Survey(edits & {"overlay"}, OutputColours([], spaces, may_grade=False), always, always)
    if not edits and not needs_conversion(*spaces):
        return unplaced
    videos = _read_packets(source.path), _read_packets(output.path)
    if not all(map(_can_be_sampled, videos)):
        return unplaced
    return _Surveyor(*videos, edits).run(spaces) or unplaced


def _can_be_sampled(video: Video) -> bool:
    timeline = video.timeline
    return (
        not (timeline.damage or timeline.info.is_image) and timeline.end_s > 0 and min(video.size) >= MIN_ALIGNED_SIDE
    )


def _read_packets(path: Path) -> Video:
    with open_media(path) as reader:
        for _ in reader.play(video=False, audio=False):
            pass
        return Video(path, reader.timeline())


class _Surveyor:
    def __init__(self, source: Video, output: Video, edits: frozenset[EditKind]) -> None:
        self._source, self._output, self._edits = source, output, edits
        self._shorter_s = source.timeline.end_s - output.timeline.end_s
        self._tolerance_s = duration_tolerance_s(source.timeline, output.timeline)
        self._is_as_long = abs(self._shorter_s) <= self._tolerance_s
        self._frames = list(output.frames(sorted(set(self._sample_times()))))
        self._candidates: list[Bars] | None = None
        self._placed: dict[int, _Placement] = {}

    def run(self, spaces: tuple[ColourSpace, ColourSpace]) -> Survey | None:
        placement = self._find_placement()
        samples, output = placement.aligned, Span(0, self._output.timeline.end_s)
        if _is_mirrored(placement.samples):
            return Survey(frozenset(), OutputColours([], spaces, may_grade=False), output, output)
        if not samples:
            return None
        offset_s, edits = placement.offset_s, self._edits
        if self._is_as_long and not offset_s:
            # A foreign frame that merely replaces one of the source's takes both an intro and a trim.
            edits = edits if {"trim", "intro"} <= edits else edits - {"trim", "intro"}
        possible = Span(max(0, -offset_s), min(output.end_s, self._source.timeline.end_s - offset_s))
        certain = Span(samples[0].picture.time_s, samples[-1].picture.end_s) if "trim" in edits else possible
        colours = OutputColours(samples, spaces, may_grade="grade" in edits)
        return Survey(edits, colours, possible, certain, offset_s, placement.bars, samples[0].window)

    def _sample_times(self) -> Iterator[float]:
        timeline = self._output.timeline
        with open_media(self._source.path) as source:
            for fraction in _SAMPLED_FRACTIONS:
                time_s, reach_s = fraction * timeline.end_s, _KEYFRAME_REACH * timeline.end_s
                if self._is_as_long and (key_s := source.find_keyframe_s(time_s + reach_s)) >= time_s - reach_s:
                    time_s = key_s + _NEIGHBOURS * self._source.timeline.median_frame_s()
                yield timeline.frame_at(time_s).start_s

    def _find_placement(self) -> _Placement:
        bounds = self._offset_bounds()
        if bounds is None:
            return self._place(0.0)
        if self._is_as_long:
            unmoved = self._place(0.0)
            lags_s = (abs(sample.source.time_s - sample.picture.time_s) for sample in unmoved.aligned)
            if (unmoved.likeness >= EXACT and min(lags_s) <= self._tolerance_s / 2) or _is_mirrored(unmoved.samples):
                return unmoved
        by_sound = offset_by_sound(self._source.path, self._output.path, *bounds)
        one_cut = [offset_s for offset_s in (0.0, self._shorter_s) if bounds[0] <= offset_s <= bounds[1]]
        if by_sound is not None:
            one_cut.sort(key=lambda offset_s: abs(offset_s - by_sound))
            near = sum(abs(offset_s - by_sound) <= _MAX_SLIP_S for offset_s in one_cut)
            one_cut.insert(near, by_sound)
        tried: list[Settled] = []
        for offset_s in self._guess_offsets(one_cut, bounds):
            if any(each.offsets_s[1] < offset_s < each.offsets_s[-2] for each in tried):
                continue
            if samples := sorted(self._place(offset_s).aligned, key=lambda each: -each.likeness)[:_SETTLING_SAMPLES]:
                tried.append(settled := settle(self._source, samples))
                is_close = settled.is_distinct and settled.costs.min() <= 1 - (ALIGNED + EXACT) / 2
                if is_close and 2 * self._count_aligned(settled) > len(self._frames):
                    break
        if not tried:
            return _Placement(0.0, None, [])
        # In a loop or a repeated shot, one frame fits at several offsets.
        most = max(map(self._count_aligned, tried))
        tried = [each for each in tried if self._count_aligned(each) >= most - 1]
        offset_s = choose_offset(tried, one_cut)
        return self._place(round(offset_s, 6) if abs(offset_s) > self._tolerance_s / 2 else 0.0)

    def _count_aligned(self, settled: Settled) -> int:
        return len(self._place(settled.best_s).aligned)

    def _offset_bounds(self) -> tuple[float, float] | None:
        """The offsets that the declared edits allow, or None if they allow only 0."""
        if {"trim", "intro"} <= self._edits:
            source_s, output_s = self._source.timeline.end_s, self._output.timeline.end_s
            overlap_s = min(source_s, output_s / 2)
            return overlap_s - output_s, source_s - overlap_s
        if self._is_as_long or ("trim" if self._shorter_s > 0 else "intro") not in self._edits:
            return None
        return min(0.0, self._shorter_s), max(0.0, self._shorter_s)

    def _guess_offsets(self, likely: Sequence[float], bounds: tuple[float, float]) -> Iterator[float]:
        """From the cheapest guess to the costliest."""
        yield from likely
        parts = [bars.picture for bars in self._bars_candidates()[:_SCANNED_BARS]]
        views = [[frame, *map(frame.crop, parts)] for frame in self._frames]
        yield from offsets_by_picture(self._source, views, *bounds, every_zoom=False)
        if all(not each.aligned for each in self._placed.values()):
            yield from offsets_by_picture(self._source, views, *bounds, every_zoom=True)

    def _bars_candidates(self) -> list[Bars]:
        if self._candidates is None:
            self._candidates = find_candidates(self._frames, self._source.size) if "pad" in self._edits else []
        return self._candidates

    def _place(self, offset_s: float) -> _Placement:
        """Several guesses often give the same offset, to within a frame."""
        frames = round(offset_s / self._source.timeline.median_frame_s())
        if frames not in self._placed:
            self._placed[frames] = self._align_at(offset_s)
        return self._placed[frames]._replace(offset_s=offset_s)

    def _align_at(self, offset_s: float) -> _Placement:
        """Aligns the frames with the source at that offset: whole if they fit so, and otherwise between bars."""
        pairs = list(self._with_sources(offset_s))
        whole = _Placement(offset_s, None, [align(frame, sources) for frame, sources in pairs])
        if "pad" not in self._edits or not pairs or is_unpadded(whole.samples):
            return whole
        padded = choose_bars(self._bars_candidates(), pairs)
        return (
            _Placement(offset_s, *padded)
            if padded and typical_likeness(padded[1]) > whole.likeness - _BARS_LOSS
            else whole
        )

    def _with_sources(self, offset_s: float) -> Iterator[tuple[ImagePyramid, list[ImagePyramid]]]:
        """Each frame for which the source has one, with the source frames around that, the nearest first."""
        timeline = self._source.timeline
        frames = [frame for frame in self._frames if 0 <= frame.time_s + offset_s < timeline.end_s]
        middles = [timeline.index_at(frame.time_s + offset_s + timeline.median_frame_s() / 4) for frame in frames]
        around = [range(max(0, at - _NEIGHBOURS), min(len(timeline.times), at + _NEIGHBOURS + 1)) for at in middles]
        indices = sorted({index for each in around for index in each})
        fetched = dict(zip(indices, self._source.frames([timeline.times[index] for index in indices]), strict=True))
        for frame, middle, each in zip(frames, middles, around, strict=True):
            yield frame, [fetched[index] for index in sorted(each, key=lambda index: abs(index - middle))]


def _is_mirrored(samples: Sequence[Sample]) -> bool:
    """A subject in the middle of a plain wall is much like its own mirror image, and the rest may pass for overlays."""
    if typical_likeness(samples) >= 1 - _MIRROR_GAIN:
        return False
    turned = [align(sample.picture.mirror(), [sample.source]) for sample in samples]
    return typical_likeness(turned) > max(ALIGNED, typical_likeness(samples) + _MIRROR_GAIN)
