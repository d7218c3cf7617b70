"""Aligning a few sample frames with the source by their edges, which no grade, fade or overlay moves."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from everyframe.checks.crop.edges import edge_map
from everyframe.checks.crop.geometry import CropRect, Framing, Size
from everyframe.checks.crop.pyramid import ImagePyramid, image_size, sample_grid
from everyframe.checks.crop.recolouring import UNCHANGED, Fade, Recolouring
from everyframe.checks.crop.registration import CropEstimator
from everyframe.core.arrays import FloatArray, ImageArray

# The values below are empirical. A likeness is the correlation of two edge maps.
RELATED, ALIGNED, EXACT = 0.45, 0.6, 0.9
# In pixels. A narrower picture has too few edges to be aligned by.
MIN_ALIGNED_SIDE = 16
# Likeness is measured at about this many pixels.
_LIKENESS_PIXELS = 30_000
# Added to the variances of edge maps, so that two flat images are alike. It is about that of a codec's noise.
_EDGE_NOISE_VARIANCE = 0.004
# The best matches of the search that are refined.
_SHORTLIST = 3
# A window this near to one on whole pixels is that one.
_SNAP_PIXELS = 1.5


class Sample(NamedTuple):
    picture: ImagePyramid
    source: ImagePyramid
    window: CropRect
    likeness: float

    @property
    def framing(self) -> Framing:
        return Framing(self.source.size, self.picture.size)


def typical_likeness(samples: Sequence[Sample]) -> float:
    """That of the better half, since the rest may be of an intro or a fade."""
    ranked = sorted((sample.likeness for sample in samples), reverse=True)
    return median(ranked[: (len(ranked) + 1) // 2]) if ranked else 0.0


def align(picture: ImagePyramid, sources: Sequence[ImagePyramid]) -> Sample:
    """The source frame and the window that the picture is most like. The likeliest frame comes first."""
    framing = Framing(sources[0].size, picture.size)
    best = search(picture, sources[0], framing.usual_sizes)
    if best.likeness < EXACT:
        best = max(best, search(picture, sources[0], framing.zoomed_sizes), key=lambda sample: sample.likeness)
    return max([best, *follow(best, sources[1:])], key=lambda sample: sample.likeness)


def search(picture: ImagePyramid, source: ImagePyramid, sizes: Sequence[Size]) -> Sample:
    """The best window anywhere in the source frame, of about one of those sizes."""
    matches = CropEstimator(picture, Framing(source.size, picture.size), None).match_edges(source, sizes)
    starts = [Sample(picture, source, window, 0) for _, window in matches[:_SHORTLIST]]
    return max((follow(start, [source], levels=8)[0] for start in starts), key=lambda sample: sample.likeness)


def follow(sample: Sample, sources: Sequence[ImagePyramid], levels: int = 2) -> list[Sample]:
    """The sample in each of the source frames, with its window refined from that many levels up the pyramid."""
    picture, framing = sample.picture, sample.framing
    expected, actual = _thumbnails(sample)
    estimator = CropEstimator(picture, framing, None, _match_levels(expected, actual))
    size, edges, found = image_size(actual), edge_map(actual), []
    for source in sources:
        window = estimator.refine(source, sample.window, estimator.finest_level + levels)
        snapped = (framing.snap(window, usual) for usual in framing.usual_sizes)
        window = next((each for each in snapped if each.distance(window) < _SNAP_PIXELS), window)
        found.append(Sample(picture, source, window, likeness(edge_map(thumbnail(source, window, size)), edges)))
    return found


def measure_likeness(sample: Sample) -> float:
    return likeness(*map(edge_map, _thumbnails(sample)))


def _thumbnails(sample: Sample) -> tuple[ImageArray, ImageArray]:
    size, whole = thumbnail_size(sample.picture, sample.window), CropRect(0, 0, *sample.picture.size)
    return thumbnail(sample.source, sample.window, size), thumbnail(sample.picture, whole, size)


def thumbnail_size(picture: ImagePyramid, window: CropRect) -> Size:
    width, height = min(picture.size, window.size)
    scale = min(1.0, math.sqrt(_LIKENESS_PIXELS / (width * height)))
    return max(1, round(width * scale)), max(1, round(height * scale))


def thumbnail(frame: ImagePyramid, window: CropRect, size: Size) -> ImageArray:
    """The luma under the window, from the smallest level of the pyramid that has that many pixels."""
    level = max(0, int(math.log2(window.height / size[1])))
    x, y, width, height = (edge / 2**level for edge in window)
    step_x, step_y = width / size[0], height / size[1]
    return sample_grid(frame.level(level), x + step_x / 2 - 0.5, y + step_y / 2 - 0.5, step_x, step_y, size)


def likeness(one: FloatArray, other: FloatArray) -> float:
    """The correlation of two edge maps, or of the same pixels of each."""
    first, second, shared = (float(np.mean(a * b)) for a, b in ((one, one), (other, other), (one, other)))
    noise = _EDGE_NOISE_VARIANCE
    return (shared + noise) / math.sqrt((first + noise) * (second + noise))


def matching_share(sample: Sample, levels: int) -> FloatArray:
    """A thumbnail that is 1 where luma matches within that many levels, after a change of brightness and contrast."""
    expected, actual = _thumbnails(sample)
    matches: FloatArray = cv2.absdiff(_match_levels(expected, actual).apply_to_luma(expected), actual) <= levels
    return matches


def _match_levels(expected: ImageArray, actual: ImageArray) -> Recolouring:
    """The brightness and contrast that give the one image the spread of the other, whatever their extremes."""
    (low, middle, high), (to_low, to_middle, to_high) = (
        np.sort(image[::2, ::2], axis=None)[np.array([15, 50, 85]) * image[::2, ::2].size // 100].tolist()
        for image in (expected, actual)
    )
    if high == low:
        return UNCHANGED
    gain = (to_high - to_low + 1) / (high - low + 1)
    return Recolouring(fade=Fade(gain, (to_middle - gain * middle, 0, 0)))
