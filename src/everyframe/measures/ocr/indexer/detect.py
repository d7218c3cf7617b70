"""From patches to lines: runs the text detector, and tightens each of its boxes to the line's strokes.

The detector's box for the same line varies by a few pixels with the crop. A fitted box does not, so that the same line
can be known again by its pixels.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import IntArray
from everyframe.measures.ocr.engine.detection import find_lines
from everyframe.measures.ocr.engine.page import detection_scale
from everyframe.measures.ocr.indexer.frame_views import LUMA, FrameViews, to_full, to_half
from everyframe.measures.ocr.indexer.line_match import MIN_LINE_CONTRAST
from everyframe.measures.ocr.indexer.patches import MIN_CANDIDATE_PIXELS, Patch, split_by_detail
from everyframe.system import usable_cores

# A large patch is cut into level bands of this many pixels, which bounds the detector's memory and shares the work
# among the cores. Bands overlap by this many rows on each side, so that each line is whole in one.
_BAND_PIXELS = 1_000_000
_BAND_OVERLAP = 64
# Most patches are one line high, and padding them to the usual 32 pixels would be a third more work.
_SIDE_MULTIPLE = 8
# A line that runs off its crop is looked for up to this many times more, this many line heights further each time,
# with this many pixels of room on its other sides.
_MAX_WIDENINGS = 3
_WIDENING_HEIGHTS = 4
_WIDENING_MARGIN = 12

# Fitting. All values are empirical.
# Pixels around the strokes in a fitted box.
_PADDING = 2
# Grey levels. A new line needs a little more contrast than one that is kept, so that a faint one does not flicker.
_MIN_NEW_LINE_CONTRAST = MIN_LINE_CONTRAST + 4
# A step of this fraction of the line's contrast is the edge of a stroke.
_EDGE_FRACTION = 0.15
# Pixels: the smallest loose box, and the lowest strokes, that could be read.
_MIN_BOX_SIDE = 5
_MIN_STROKE_HEIGHT = 4
# With this many levels of luma, a line is read in luma whatever its colour.
_ENOUGH_LUMA_CONTRAST = 48
# An icon is at most this many times as wide as the line is high, and stands this many pixels from the text.
_MAX_ICON_ASPECT = 1.4
_MIN_ICON_GAP = 3
# Grey levels by which an animated icon changes between frames.
_ANIMATION_LEVEL = 24


class LineBounds(NamedTuple):
    """Where a line is in a frame, at full size."""

    plane: int
    """Luma, unless the line stands out mainly by its colour."""
    tight: Box
    """Around the strokes, for comparing pixels."""
    loose: Box
    """With the room that the recogniser needs."""


def may_be_icon(tight: Box) -> bool:
    return tight.width <= _MAX_ICON_ASPECT * tight.height


class TextDetector:
    """Runs the detector on several patches at once, on a pool of threads."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(usable_cores(), "detect")

    def detect(self, frame: FrameViews, patches: list[Patch]) -> list[list[Box]]:
        """For each patch, loose full-size boxes around the lines that hold some of its candidates."""
        jobs = [
            (patch, part, band)
            for patch in patches
            for part in split_by_detail(patch, frame)
            for band in _split_into_bands(to_full(part.area).intersection(frame.bounds))
        ]
        found: dict[Patch, list[Box]] = {patch: [] for patch in patches}
        run = self._pool.map if len(jobs) > 1 else map
        for (patch, _, _), boxes in zip(jobs, run(lambda job: _detect_in_band(frame, *job[1:]), jobs), strict=True):
            found[patch] += boxes
        return list(found.values())

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _split_into_bands(area: Box) -> list[Box]:
    count = math.ceil(area.area / _BAND_PIXELS)
    tops = [area.y + area.height * band // count for band in range(count + 1)]
    return [Box.from_edges(area.x, top, area.right, bottom) for top, bottom in pairwise(tops)]


def _detect_in_band(frame: FrameViews, patch: Patch, band: Box) -> list[Box]:
    crop = band.grown(0, _BAND_OVERLAP).intersection(to_full(patch.area)).intersection(frame.bounds)
    return [
        box if patch.holds_whole_lines else _widen_to_whole_line(frame, box, crop)
        for box in _detect_in_crop(frame, crop, patch.scale)
        if band.y <= box.y + box.height // 2 < band.bottom and _holds_candidates(box, patch)
    ]


def _detect_in_crop(frame: FrameViews, crop: Box, scale: float = 1.0) -> list[Box]:
    scale *= detection_scale(frame.bounds.width, frame.bounds.height)
    return [box.moved(crop.x, crop.y) for box in find_lines(frame.rgb(crop), scale, multiple=_SIDE_MULTIPLE)]


def _holds_candidates(box: Box, patch: Patch) -> bool:
    # A loose box's top and bottom may reach into the next line.
    core = to_half(box.grown(0, -box.height // 8)).intersection(patch.area).moved(-patch.area.x, -patch.area.y)
    return core.area > 0 and cv2.countNonZero(patch.candidates[core.slices]) >= MIN_CANDIDATE_PIXELS


def _widen_to_whole_line(frame: FrameViews, box: Box, crop: Box) -> Box:
    """Detects a line that runs off the side of its crop again, in a wider one."""
    for _ in range(_MAX_WIDENINGS):
        is_cut_left = crop.x > 0 and box.x <= crop.x + 1
        is_cut_right = crop.right < frame.bounds.width and box.right >= crop.right - 1
        if not (is_cut_left or is_cut_right):
            break
        reach, margin = _WIDENING_HEIGHTS * box.height, _WIDENING_MARGIN
        left, right = box.x - (reach if is_cut_left else margin), box.right + (reach if is_cut_right else margin)
        crop = Box.from_edges(left, box.y - margin, right, box.bottom + margin).intersection(frame.bounds)
        same_line = [other for other in _detect_in_crop(frame, crop) if other.intersection(box).area > box.area / 2]
        box = max([box, *same_line], key=lambda other: other.width)
    return box


def fit_line_bounds(frame: FrameViews, loose: Box, ahead: Sequence[FrameViews]) -> list[LineBounds]:
    """The bounds of the line in a loose box, or none if it is too faint.

    An icon at either end that moves in the frames `ahead`, such as a spinner, gets bounds of its own. Otherwise the
    whole line would be read again on every frame.
    """
    fitted = _fit_to_strokes(frame, loose)
    if fitted is None:
        return []
    whole, columns = fitted
    reach, gaps = _MAX_ICON_ASPECT * whole.tight.height, np.diff(columns) - 1
    frames = [frame, *ahead]
    for is_near_end in columns[:-1] - columns[0] <= reach, columns[-1] - columns[1:] <= reach:
        end_gaps = np.where(is_near_end, gaps, 0)
        if not end_gaps.size or end_gaps.max() < _MIN_ICON_GAP:
            continue
        widest = int(end_gaps.argmax())
        middle = loose.x + int(columns[widest] + columns[widest + 1] + 1) // 2
        sides = loose._replace(width=middle - loose.x), Box.from_edges(middle, loose.y, loose.right, loose.bottom)
        icon, text = sorted(sides, key=lambda side: side.width)
        # At the end of a line, one change may be the last letter being typed.
        min_changes = 1 if icon.x < text.x else 2
        if _count_changes(icon, frames) >= min_changes and _count_changes(text, frames) == 0:
            return [part[0] for side in sides if (part := _fit_to_strokes(frame, side))]
    return [whole]


def _count_changes(box: Box, frames: list[FrameViews]) -> int:
    crops = [frame.half_planes[LUMA][to_half(box).slices] for frame in frames]
    return sum(cv2.norm(before, after, cv2.NORM_INF) > _ANIMATION_LEVEL for before, after in pairwise(crops))


def _fit_to_strokes(frame: FrameViews, loose: Box) -> tuple[LineBounds, IntArray] | None:
    """The bounds, and the columns of the loose box that hold strokes. None if there is too little to read."""
    plane = choose_plane(frame, loose)
    pixels = frame.plane(plane)[loose.slices]
    contrast = int(pixels.max()) - int(pixels.min())
    if contrast < _MIN_NEW_LINE_CONTRAST or min(pixels.shape) < _MIN_BOX_SIDE:
        return None
    level = max(MIN_LINE_CONTRAST / 2, _EDGE_FRACTION * contrast)
    # Rows are found by upright edges and columns by level ones, which leaves out the rules of a table or a field.
    rows = np.flatnonzero((cv2.absdiff(pixels[:, 2:], pixels[:, :-2]) > level).sum(axis=1) >= 2)
    if not rows.size:
        return None
    top, bottom = _find_own_rows(rows, loose.height)
    band = pixels[max(0, top - _PADDING) : bottom + _PADDING]
    columns = np.flatnonzero(band.max(axis=0) - band.min(axis=0) > level)
    if not columns.size or bottom - top < _MIN_STROKE_HEIGHT:
        return None
    strokes = Box.from_edges(columns[0], top, columns[-1] + 1, bottom).moved(loose.x, loose.y)
    tight = strokes.grown(_PADDING, _PADDING).intersection(frame.bounds)
    return LineBounds(plane, tight, tight.union(loose)), columns


def choose_plane(frame: FrameViews, box: Box) -> int:
    luma_contrast = np.ptp(frame.plane(LUMA)[box.slices])
    if luma_contrast >= _ENOUGH_LUMA_CONTRAST:
        return LUMA
    return int(np.argmax([luma_contrast, *(np.ptp(chroma[to_half(box).slices]) for chroma in frame.half_planes[1:])]))


def _find_own_rows(rows: IntArray, height: int) -> tuple[int, int]:
    """The line's first row, and the one after its last, among the rows that hold strokes.

    Runs of rows that touch the box's top or bottom belong to the lines above and below. Dots and accents do not.
    """
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    longest = max(runs, key=len)
    kept = [run for run in runs if run is longest or (run[0] > 0 and run[-1] < height - 1)]
    return int(kept[0][0]), int(kept[-1][-1]) + 1
