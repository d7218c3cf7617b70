"""Finds what may be lines of text in a single frame of footage, for a three-hundredth of the detector's work.

Letters are a row of upright strokes that all stop at one height. That holds however faint the text is and however it
moves, and seldom holds for a natural texture. All lengths are half-size pixels, unless they are said to be otherwise.
"""

from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import ImageArray

# All values are empirical, chosen on text of 13 to 90 px at 12% to 100% opacity, over real footage.
# Strokes, and the gaps between them, are no wider than this many groups of this many full-size pixels.
_STROKE_GROUPS, _GROUP = 4, 4
# Contrast is measured in cells that are this wide and one row high.
_CELL = 4
# Above a baseline, at least this many cells and rows all hold strokes.
_MIN_CELLS, _MIN_ROWS = 4, 3
# They have this many levels, and this many times the contrast of what is this many rows below.
_MIN_CONTRAST, _MIN_RATIO, _ROWS_BELOW = 5, 2.5, 2
# A line that has these, over this width, is seldom anything but text.
_PLAIN_CONTRAST, _PLAIN_RATIO, _PLAIN_WIDTH = 8, 3, 32
_MAX_HEIGHT = 48
# At least this many strokes stand on it. A stroke's side has this many levels, and this fraction of the steepest's.
_MIN_STROKES, _MIN_SLOPE, _SLOPE_FRACTION = 3, 3, 0.15
# Cells and rows across which the pieces of a baseline are joined.
_GAP = np.ones((3, 5), np.uint8)


class LineCandidate(NamedTuple):
    """Strokes on a baseline."""

    box: Box
    strength: float
    """How far it stands out from what is below it, over its whole length."""
    is_plain: bool
    """Whether it is so likely to be text that it may not be passed over in silence."""


def find_lettering(luma: ImageArray) -> list[LineCandidate]:
    """What may be lines in a full-size plane, the likeliest first."""
    if luma.shape[1] < 2 * _CELL * _MIN_CELLS or len(luma) <= 2 * (_MIN_ROWS + _ROWS_BELOW):
        return []
    contrast = _upright_stroke_contrast(luma[::2])
    along = cv2.blur(contrast, (_MIN_CELLS + 2, 1))
    in_each_cell = cv2.erode(cv2.blur(contrast, (1, _MIN_ROWS), anchor=(0, _MIN_ROWS - 1)), _kernel(_MIN_CELLS, 1))
    in_each_row = cv2.erode(along, _kernel(1, _MIN_ROWS), anchor=(0, _MIN_ROWS - 1))
    above, below = cv2.min(in_each_cell, in_each_row)[:-_ROWS_BELOW], along[_ROWS_BELOW:]
    baselines = cv2.compare(above, cv2.convertScaleAbs(below, alpha=_MIN_RATIO, beta=_MIN_CONTRAST), cv2.CMP_GT)
    bounds = Box(0, 0, (luma.shape[1] + 1) // 2, len(contrast))
    found = []
    for outline in cv2.findContours(cv2.dilate(baselines, _GAP), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cells = Box(*cv2.boundingRect(outline))
        baseline = cells.y + int(baselines[cells.slices].sum(axis=1).argmax())
        has_strokes = _count_strokes(luma, baseline, cells) >= _MIN_STROKES
        if has_strokes and (line := _measure_line(contrast, baseline, cells, bounds)):
            found.append(line)
    return sorted(found, key=lambda each: (-each.strength, each.box))


def _upright_stroke_contrast(rows: ImageArray) -> ImageArray:
    """For each cell, a closing less an opening along the row, which are quick on the extremes of groups of pixels."""
    cells = rows.shape[1] // (2 * _CELL)
    columns = cv2.split(rows[:, : 2 * _CELL * cells].reshape(len(rows), -1, _GROUP))
    spread, shrink = _kernel(_STROKE_GROUPS, 1), _kernel(_STROKE_GROUPS + 1, 1)
    closed = cv2.erode(cv2.dilate(reduce(cv2.max, columns), spread), shrink)
    opened = cv2.dilate(cv2.erode(reduce(cv2.min, columns), spread), shrink)
    return cv2.resize(cv2.subtract(closed, opened), (cells, len(rows)), interpolation=cv2.INTER_LINEAR_EXACT)


def _count_strokes(luma: ImageArray, baseline: int, cells: Box) -> int:
    """How many upright strokes stand on a piece of baseline. The gap between two round shapes has one."""
    top = max(0, 2 * (baseline - _MIN_ROWS + 1))
    rows = luma[top : 2 * baseline + 1, 2 * _CELL * cells.x : 2 * _CELL * cells.right]
    profile = cv2.reduce(rows, 0, cv2.REDUCE_AVG, dtype=cv2.CV_32F)[0]
    slopes = profile[2:] - profile[:-2]
    steep = slopes[np.abs(slopes) > max(_MIN_SLOPE, _SLOPE_FRACTION * np.abs(slopes).max())]
    return (int(np.count_nonzero(np.diff(steep > 0))) + 1) // 2


def _measure_line(contrast: ImageArray, baseline: int, cells: Box, bounds: Box) -> LineCandidate | None:
    """Climbs from a piece of baseline for as long as the rows hold strokes, and allows for tall letters and tails."""
    columns = cells.slices[1]
    profile = contrast[max(0, baseline - _MAX_HEIGHT) : baseline + _ROWS_BELOW + 1, columns].mean(axis=1)[::-1]
    below, upwards = float(profile[0]), profile[_ROWS_BELOW:]
    level = float(upwards[:_MIN_ROWS].mean())
    weak = np.flatnonzero(upwards[_MIN_ROWS:] < below + (level - below) / 3)
    height = _MIN_ROWS + int(weak[0]) if weak.size else len(upwards)
    if height > _MAX_HEIGHT:
        # It has no top, so it is the lower edge of a texture.
        return None
    strokes = Box(_CELL * cells.x, baseline + 1 - height, _CELL * cells.width, height)
    is_plain = strokes.width >= _PLAIN_WIDTH and level > _PLAIN_CONTRAST + _PLAIN_RATIO * below
    strength = strokes.width * level / (below + _MIN_CONTRAST)
    return LineCandidate(strokes.grown(height, height // 3).intersection(bounds), strength, is_plain)


def _kernel(width: int, height: int) -> ImageArray:
    return np.ones((height, width), np.uint8)
