"""Padding: where the picture lies between its bars, and whether those hold one colour or a blurred copy."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from everyframe.checks.crop.edits.alignment import ALIGNED, MIN_ALIGNED_SIDE, Sample, align, matching_share
from everyframe.checks.crop.foreign import find_foreign_boxes
from everyframe.checks.crop.geometry import Framing, Size
from everyframe.checks.crop.pyramid import ImagePyramid, image_size
from everyframe.core import Box
from everyframe.core.arrays import FloatArray, ImageArray
from everyframe.core.limits import MIN_PADDED_SHARE
from everyframe.measures.signals import downscale, halve

# The values below are empirical, and in levels of 255 unless named otherwise.
# Bars are examined at a size whose shorter side is under this many pixels, and from this many pixels off the picture.
_EXAMINED_SIDE, _MARGIN = 600, 4
# A pixel of a bar is within this of its colour or, if it is blurred, of the mean of a square of this side.
_PLAIN_LEVELS, _BLUR_SIDE = 5, 5
# The rest of the bars may be overlays.
_MIN_PLAIN_FRACTION = 0.7
# The edge of a picture is a step between two rows that is this many times those nearby. Steps count up to the cap.
_EDGE_RATIO, _EDGE_CAP, _EDGE_REACH = 1.5, 12, 5
_EDGES_PER_SIDE, _MAX_CANDIDATES = 2, 6
# A candidate is aligned without this fraction of each padded side, since its edges may be a little off.
_INSET = 0.02
# Of boxes that are about as like the source as the best, the largest is the picture.
_ABOUT_AS_LIKE = 0.04
# The outermost fraction of a picture that has no bars is mostly within this of the source.
_BORDER, _BORDER_LEVELS, _MIN_BORDER_MATCH = 0.01, 12, 0.5
# A blurred copy correlates this well with some window of the source, on thumbnails of this shorter side.
_COPY_CORRELATION, _COPY_SIDE, _COPY_ZOOMS, _FLAT_DEVIATION = 0.75, 24, (1, 1.15, 1.35, 1.6, 1.9, 2.3), 4


@dataclass(frozen=True)
class Bars:
    picture: Box
    colour: tuple[float, float, float] | None
    """Y, U and V, or None if they are blurred."""

    def find_foreign(self, output: ImagePyramid, ignore: Sequence[Box]) -> list[Box]:
        """What the bars of this frame hold besides their colour or their blur, in the output's pixels."""
        found = []
        for bar in _bar_boxes(self.picture, output.size):
            excess = self._excess(output, bar)
            across, down = excess.shape[1] / bar.width, excess.shape[0] / bar.height
            for box in ignore:
                left, top = math.floor((box.x - bar.x) * across) - 1, math.floor((box.y - bar.y) * down) - 1
                ignored = Box(left, top, math.ceil(box.width * across) + 3, math.ceil(box.height * down) + 3)
                excess[ignored.intersection(Box(0, 0, *image_size(excess))).slices] = 0
            found += [box.moved(bar.x, bar.y) for box in find_foreign_boxes(excess, (bar.width, bar.height))]
        return found

    def plain_fraction(self, output: ImagePyramid) -> float:
        excesses = [self._excess(output, bar).ravel() for bar in _bar_boxes(self.picture, output.size)]
        return float(np.mean(np.concatenate(excesses) <= _PLAIN_LEVELS)) if excesses else 1.0

    def _excess(self, output: ImagePyramid, bar: Box) -> ImageArray:
        """How far each pixel is from what the bar should hold, at a reduced size."""
        level = (min(output.size) // _EXAMINED_SIDE).bit_length()
        luma = output.level(level)[_scaled(bar, level).slices]
        u, v = (plane[_scaled(bar, 1).slices] for plane in output.frame.planes[1:])
        planes = luma, *((halve(u), halve(v)) if level > 1 else (u, v))
        if self.colour is None:
            y, u, v = (cv2.absdiff(plane, cv2.blur(plane, (_BLUR_SIDE, _BLUR_SIDE))) for plane in planes)
        else:
            pairs = zip(planes, self.colour, strict=True)
            y, u, v = (cv2.absdiff(plane, np.full_like(plane, round(value))) for plane, value in pairs)
        return cv2.max(y, cv2.resize(cv2.max(u, v), image_size(y), interpolation=cv2.INTER_NEAREST))


class _Trial(NamedTuple):
    box: Box
    inner: Box
    sample: Sample
    """Of the inner box."""


def find_candidates(outputs: Sequence[ImagePyramid], source: Size) -> list[Bars]:
    """The ways in which the frames may be padded, by their own look, and the likeliest first."""
    width, height = outputs[0].size
    fitted = Framing((width, height), source).largest_window.box
    rows, columns = (_edge_pairs(_steps(outputs, axis)) for axis in (0, 1))
    boxes = [
        Box.from_edges(left, top, right, bottom)
        for _, (top, bottom), (left, right) in sorted(
            ((down + across, row, column) for (down, row), (across, column) in product(rows, columns)), reverse=True
        )
    ]
    candidates = []
    for box in dict.fromkeys([fitted, *boxes]):
        is_large = box.area >= MIN_PADDED_SHARE * width * height and min(box.width, box.height) >= MIN_ALIGNED_SIDE
        if is_large and (bars := _classify(outputs, box)):
            candidates.append(bars)
        if len(candidates) == _MAX_CANDIDATES:
            break
    return candidates


def is_unpadded(samples: Sequence[Sample]) -> bool:
    """Whether whole frames are like the source, right up to each of their sides."""
    aligned = [matching_share(sample, _BORDER_LEVELS) for sample in samples if sample.likeness >= ALIGNED]
    return bool(aligned) and all(
        max(float(side[: math.ceil(_BORDER * len(side))].mean()) for side in sides) >= _MIN_BORDER_MATCH
        for sides in zip(*((each, each[::-1], each.T, each.T[::-1]) for each in aligned), strict=True)
    )


def choose_bars(
    candidates: Sequence[Bars], pairs: Sequence[tuple[ImagePyramid, Sequence[ImagePyramid]]]
) -> tuple[Bars, list[Sample]] | None:
    """The bars around what is most like the source, with the samples within them. Takes frames with their sources."""
    outputs, trials = [output for output, _ in pairs], []
    for candidate in candidates:
        inner = _inset(candidate.picture, outputs[0].size)
        samples = (align(output.crop(inner), sources[:1]) for output, sources in pairs[len(pairs) // 2 :][:2])
        trials.append(_Trial(candidate.picture, inner, max(samples, key=lambda each: each.likeness)))
    best = max((trial.sample.likeness for trial in trials), default=0.0)
    for trial in sorted(trials, key=lambda each: -each.box.area):
        if trial.sample.likeness < best - _ABOUT_AS_LIKE or not (
            bars := _classify(outputs, _exact_box(trial, outputs))
        ):
            continue
        samples_within = [align(output.crop(bars.picture), sources) for output, sources in pairs]
        copies = [
            _copy_correlation(output, bars, sample.source) if bars.colour is None else 1
            for output, sample in zip(outputs, samples_within, strict=True)
            if sample.likeness >= ALIGNED
        ]
        if copies and median(copies) >= _COPY_CORRELATION:
            return bars, samples_within
    return None


def _steps(outputs: Sequence[ImagePyramid], axis: int) -> FloatArray:
    """The mean step from each row, or column, to the next."""
    planes = (frame.frame.luma.T if axis else frame.frame.luma for frame in outputs)
    sampled = (plane[:, :: max(1, plane.shape[1] // 256)].astype(np.int16) for plane in planes)
    steps: FloatArray = np.mean([np.abs(np.diff(each, axis=0)).clip(0, _EDGE_CAP).mean(axis=1) for each in sampled], 0)
    return steps


def _edge_pairs(steps: FloatArray) -> list[tuple[float, tuple[int, int]]]:
    """Where the picture may begin and end, with the strength of those edges."""
    length = len(steps) + 1
    peaks: list[tuple[float, int]] = []
    for at, step in enumerate(steps.tolist()):
        before, after = steps[max(0, at - _EDGE_REACH) : at], steps[at + 1 : at + 1 + _EDGE_REACH]
        if len(before) and len(after) and step > before.max() and step >= after.max():
            calmer = min(before.mean(), after.mean())
            if step > _EDGE_RATIO * calmer + 0.5:
                peaks.append((step - calmer, at + 1))
    peaks.sort(reverse=True)
    starts = [(0.0, 0), *[peak for peak in peaks if peak[1] < length / 2][:_EDGES_PER_SIDE]]
    ends = [(0.0, length), *[peak for peak in peaks if peak[1] > length / 2][:_EDGES_PER_SIDE]]
    pairs = [(first + second, (start, end)) for (first, start), (second, end) in product(starts, ends)]
    # A picture that is dark along one edge shows only the other, and is nearly always centred.
    return pairs + [(strength, (min(at, length - at), max(at, length - at))) for strength, at in peaks[:1]]


def _classify(outputs: Sequence[ImagePyramid], picture: Box) -> Bars | None:
    """The bars around that box, if on most frames they are of one colour, or else blurred."""
    boxes = _bar_boxes(picture, outputs[0].size)
    if not boxes:
        return None
    points = [
        np.dstack(
            [
                cv2.resize(plane[_scaled(bar, level).slices], (8, 8), interpolation=cv2.INTER_NEAREST)
                for plane, level in zip(output.frame.planes, (0, 1, 1), strict=True)
            ]
        )
        for output, bar in product(outputs, boxes)
    ]
    y, u, v = np.median(np.reshape(points, (-1, 3)), axis=0).tolist()
    for bars in (Bars(picture, (y, u, v)), Bars(picture, None)):
        if median(bars.plain_fraction(output) for output in outputs) >= _MIN_PLAIN_FRACTION:
            return bars
    return None


def _bar_boxes(picture: Box, size: Size) -> list[Box]:
    """The bars above, below, left and right, without their margins. One that is too thin to examine is left out."""
    (width, height), near = size, picture.grown(_MARGIN, _MARGIN)
    bars = (
        Box.from_edges(0, 0, width, near.y),
        Box.from_edges(0, near.bottom, width, height),
        Box.from_edges(0, picture.y, near.x, picture.bottom),
        Box.from_edges(near.right, picture.y, width, picture.bottom),
    )
    return [bar for bar in bars if min(bar.width, bar.height) >= 2 << (min(size) // _EXAMINED_SIDE).bit_length()]


def _scaled(box: Box, level: int) -> Box:
    return Box(*(edge >> level for edge in box))


def _inset(box: Box, size: Size) -> Box:
    across, down = (math.ceil(_INSET * side) + 1 for side in (box.width, box.height))
    return box.grown(-across * (box.width < size[0]), -down * (box.height < size[1]))


def _exact_box(trial: _Trial, outputs: Sequence[ImagePyramid]) -> Box:
    """Moves each padded edge to that of the source's frame if it is near, and there to the strongest step."""
    (box, inner, sample), size = trial, outputs[0].size
    across, down = inner.width / sample.window.width, inner.height / sample.window.height
    left, top = inner.x - sample.window.x * across, inner.y - sample.window.y * down
    whole = left, top, left + sample.source.size[0] * across, top + sample.source.size[1] * down
    steps, edges = [_steps(outputs, axis) for axis in (1, 0)] * 2, [box.x, box.y, box.right, box.bottom]
    for side, (to, outermost) in enumerate(zip(whole, (0, 0, *size), strict=True)):
        if edges[side] != outermost and abs(to - edges[side]) <= _INSET * max(box.width, box.height) + 1:
            nearby = [at for at in (math.floor(to), math.ceil(to), edges[side]) if 0 < at <= len(steps[side])]
            edges[side] = max(((steps[side][at - 1] - abs(at - to), at) for at in nearby), default=(0, outermost))[1]
    return Box.from_edges(*edges)


def _copy_correlation(output: ImagePyramid, blurred: Bars, source: ImagePyramid) -> float:
    """How well the bars, less their overlays, correlate with the source, enlarged or stretched to fill the output."""
    scale = _COPY_SIDE / min(output.size)
    size = round(output.size[0] * scale), round(output.size[1] * scale)
    bars, mask = _colour_thumbnail(output, size), np.ones(size[::-1], np.uint8)
    for box in (blurred.picture, *blurred.find_foreign(output, ())):
        mask[Box(*(round(edge * scale) for edge in box)).grown(1, 1).intersection(Box(0, 0, *size)).slices] = 0
    if not mask.any() or np.linalg.norm(cv2.meanStdDev(bars, mask=mask)[1]) < _FLAT_DEVIATION:
        return 1.0
    return max(
        float(np.nan_to_num(cv2.matchTemplate(scene, bars, cv2.TM_CCOEFF_NORMED, mask=mask), posinf=0).max())
        for scene in _enlargements(source, size)
    )


def _enlargements(source: ImagePyramid, size: Size) -> Iterator[FloatArray]:
    cover = max(size[0] / source.size[0], size[1] / source.size[1])
    covering = (
        (math.ceil(source.size[0] * cover * zoom), math.ceil(source.size[1] * cover * zoom)) for zoom in _COPY_ZOOMS
    )
    for each in (size, *covering):
        yield cv2.GaussianBlur(_colour_thumbnail(source, each), (0, 0), 1)


def _colour_thumbnail(frame: ImagePyramid, size: Size) -> FloatArray:
    return cv2.merge([downscale(plane, size) for plane in frame.frame.planes]).astype(np.float32)
