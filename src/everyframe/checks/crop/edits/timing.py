"""Finding where in the source an output begins. Sound only says where to look first: the picture decides."""

import math
from array import array
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from everyframe.checks.crop.audio import AudioTrack
from everyframe.checks.crop.edges import EdgeScene, EdgeTemplate
from everyframe.checks.crop.edits.alignment import RELATED, Sample, follow
from everyframe.checks.crop.geometry import Framing, Size
from everyframe.checks.crop.pyramid import ImagePyramid, resize
from everyframe.core import Timeline, report_progress
from everyframe.core.arrays import FloatArray
from everyframe.media import frames_at, open_media

# The values below are empirical. A cost is 1 less the likeness of two frames.
# An offset is settled within this of where it was thought to be.
_REACH_S = 0.6
# What a codec's noise adds to the cost of a still picture.
_COST_NOISE = 0.002
# The lowest cost is distinct under this fraction of the median, and of those at both ends.
_DISTINCT_COST = 0.75
# A likely offset is taken if it costs up to the first multiple of the lowest cost or, failing that, the second.
_TIED_COSTS = 1.05, 1.15
# Loudness is compared in steps of this length, less its mean over so many steps, and clipped at this percentile.
_ENVELOPE_STEP_S, _ENVELOPE_MEAN_STEPS, _ENVELOPE_PERCENTILE = 0.01, 11, 90
# The scan shrinks the source by halves while its shorter side keeps this many pixels, and gives so many offsets.
_SCAN_SIDE, _SCAN_PEAKS = 60, 3
# A scan of every zoom tries every second size, on frames this far apart.
_ZOOMED_SCAN_STEP_S = 0.08
# Sample frames are few, so even a short seek is worth making. Otherwise a short video would be decoded twice.
_MIN_SKIP_S = 0.5


class Video(NamedTuple):
    """A file with the timeline of its packets, from which single frames are fetched."""

    path: Path
    timeline: Timeline

    @property
    def size(self) -> Size:
        assert self.timeline.info.video
        return self.timeline.info.video.width, self.timeline.info.video.height

    def frames(self, times_s: Sequence[float]) -> Iterator[ImagePyramid]:
        """The frames on screen at those times, which are in order and within the video."""
        for frame in frames_at(self.path, times_s, min_skip_s=_MIN_SKIP_S):
            yield ImagePyramid(frame, self.timeline.frame_at(frame.time_s).end_s)


class Settled(NamedTuple):
    """The costs of the offsets near one, in steps of a source frame."""

    offsets_s: FloatArray
    costs: FloatArray

    @property
    def best_s(self) -> float:
        return float(self.offsets_s[self.costs.argmin()])

    @property
    def is_distinct(self) -> bool:
        """Whether the picture moves enough to show that the best offset is here, and not further on."""
        elsewhere = min(self.costs[0], np.median(self.costs), self.costs[-1])
        return bool(self.costs.min() + _COST_NOISE < _DISTINCT_COST * elsewhere)

    def ties_at(self, offset_s: float, cost: float) -> bool:
        gaps = np.abs(self.offsets_s - offset_s)
        return bool(gaps.min() < _REACH_S / 6 and self.costs[gaps.argmin()] <= cost + _COST_NOISE)


def settle(source: Video, samples: Sequence[Sample]) -> Settled:
    """Follows each sample through the source frames on either side of its own. The samples are in order of time."""
    frame_s = source.timeline.median_frame_s()
    reach = max(2, round(_REACH_S / frame_s))
    centre_s = float(np.median([sample.source.time_s - sample.picture.time_s for sample in samples]))
    offsets_s = centre_s + frame_s * np.arange(-reach, reach + 1)
    wanted = sorted(
        (min(max(sample.picture.time_s + offset_s + frame_s / 4, 0), source.timeline.times[-1]), step, number)
        for number, sample in enumerate(samples)
        for step, offset_s in enumerate(offsets_s.tolist())
    )
    costs = np.zeros(len(offsets_s))
    for (_, step, number), frame in zip(wanted, source.frames([time_s for time_s, *_ in wanted]), strict=True):
        costs[step] += 1 - follow(samples[number], [frame], levels=3)[0].likeness
    return Settled(offsets_s, costs / len(samples))


def choose_offset(tried: Sequence[Settled], likely_s: Sequence[float]) -> float:
    """The first of the likely offsets that fits about as well as any, or else the one that fits best."""
    best = min(tried, key=lambda each: each.costs.min())
    tied = (
        offset_s
        for factor, offset_s in product(_TIED_COSTS, likely_s)
        if any(each.ties_at(offset_s, factor * best.costs.min()) for each in tried)
    )
    return next(tied, best.best_s)


def offset_by_sound(source: Path, output: Path, lowest_s: float, highest_s: float) -> float | None:
    """The offset within those bounds at which the loudness of the two agrees best, if both have sound."""
    theirs, ours = _envelope(source), _envelope(output)
    if not theirs.any() or not ours.any():
        return None
    length = len(theirs) + len(ours)
    products = np.fft.irfft(np.fft.rfft(theirs, length) * np.fft.rfft(ours, length).conj(), length)
    steps = np.arange(math.floor(lowest_s / _ENVELOPE_STEP_S), math.ceil(highest_s / _ENVELOPE_STEP_S) + 1)
    return float(steps[products[steps % length].argmax()] * _ENVELOPE_STEP_S)


def _envelope(path: Path) -> FloatArray:
    levels = array("d", [0.0])
    with open_media(path) as reader:
        for block in AudioTrack(reader, lambda _: None).blocks():
            steps = block.reshape(len(block), round(AudioTrack.BLOCK_S / _ENVELOPE_STEP_S), -1)
            levels.extend(np.sqrt(steps.std(axis=2).max(axis=0)))
    loudness = np.frombuffer(levels).reshape(1, -1)
    changes = (loudness - cv2.blur(loudness, (_ENVELOPE_MEAN_STEPS, 1))).ravel()
    # Otherwise the one largest change would decide, and that is often the silence after the end.
    limit = np.percentile(np.abs(changes), _ENVELOPE_PERCENTILE)
    clipped: FloatArray = changes.clip(-limit, limit) if limit else changes
    return clipped


def offsets_by_picture(
    source: Video, views: Sequence[Sequence[ImagePyramid]], lowest_s: float, highest_s: float, *, every_zoom: bool
) -> list[float]:
    """The likeliest offsets within those bounds, by matching thumbnails against the whole source.

    `views` has a list for each frame of the output: the parts of it that may be the picture.
    """
    times, scores = array("d"), [array("f") for _ in views]
    templates: list[list[EdgeTemplate]] = []
    with open_media(source.path) as reader:
        for frame in reader.frames():
            if every_zoom and times and frame.time_s < times[-1] + _ZOOMED_SCAN_STEP_S:
                continue
            level = max(0, int(math.log2(min(frame.width, frame.height) / _SCAN_SIDE)))
            scene = EdgeScene(ImagePyramid(frame, frame.time_s).level(level))
            templates = templates or [list(_templates(parts, scene.size, source.size, every_zoom)) for parts in views]
            times.append(frame.time_s)
            for row, alike in zip(scores, templates, strict=True):
                row.append(max(scene.find(each)[0] for each in alike))
            report_progress(f"Searching {source.path.name}", reader.done)
    offsets_s = np.arange(lowest_s, highest_s + 1e-6, source.timeline.median_frame_s())
    # A frame that is found nowhere, as one of an intro is, has no vote.
    votes = np.sum(
        [
            np.interp(parts[0].time_s + offsets_s, times, row, 0, 0).clip(RELATED / 2)
            for parts, row in zip(views, scores, strict=True)
        ],
        axis=0,
    )
    peaks: list[float] = []
    while len(peaks) < _SCAN_PEAKS and votes.max() > len(views) * RELATED / 2 + 1e-3:
        peaks.append(float(offsets_s[votes.argmax()]))
        votes[np.abs(offsets_s - peaks[-1]) < _REACH_S] = 0
    return peaks


def _templates(parts: Sequence[ImagePyramid], scene: Size, source: Size, every_zoom: bool) -> Iterator[EdgeTemplate]:
    for part in parts:
        framing = Framing(source, part.size)
        for width, height in framing.zoomed_sizes[::2] if every_zoom else framing.usual_sizes:
            size = max(1, round(width * scene[0] / source[0])), max(1, round(height * scene[1] / source[1]))
            yield EdgeTemplate(resize(part.level(max(0, int(math.log2(part.size[1] / size[1])))), size), scene)
