"""Finds what may be lines of text by their upright strokes, at a fraction of the cost of OCR."""

from collections.abc import Iterator

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import ImageArray, Mask

MARGIN = 3
"""In pixels: the room that every line has above and below it."""
# All empirical. In levels of 255, across a stroke.
_STROKE_CONTRAST = 44
# In pixels: the widest gap within a line, the heights of a line, and its least width.
_WORD_GAP, _HEIGHTS, _MIN_WIDTH = 11, (4, 64), 32
_MIN_ASPECT, _MIN_FILL = 2.2, 0.35
# A row between two lines is filled for less than this fraction of their length.
_GAP_FILL = 0.25
# How far a letter reaches above or below the well-filled rows, as a fraction of those.
_ASCENDER = 0.45
# In pixels: the least height of a button's side, and how far it reaches above or below its label, as no letter does.
_SIDE_HEIGHT, _OVERTOP = 17, 7


def find_lines(luma: ImageArray) -> Iterator[Box]:
    """Runs of upright strokes. Those that touch the area's top or bottom may go on beyond it."""
    strokes = cv2.threshold(_morph(luma, cv2.MORPH_GRADIENT, 3, 1), _STROKE_CONTRAST, 255, cv2.THRESH_BINARY)[1]
    lines = _morph(_without_sides(strokes), cv2.MORPH_CLOSE, _WORD_GAP, 1)
    for box in _wide_parts(lines):
        _part_rows(lines[box.slices])
    for part in _wide_parts(lines):
        box = _without_slivers(lines[part.slices]).moved(part.x, part.y)
        is_line = _HEIGHTS[0] <= box.height <= _HEIGHTS[1] and box.width >= _MIN_ASPECT * box.height
        is_inside = box.y >= MARGIN and box.bottom + MARGIN <= len(luma)
        if is_line and is_inside and cv2.countNonZero(lines[box.slices]) > _MIN_FILL * box.area:
            yield box


def _wide_parts(mask: Mask) -> list[Box]:
    outlines = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [Box(*bounds) for bounds in map(cv2.boundingRect, outlines) if bounds[2] >= _MIN_WIDTH]


def _part_rows(block: Mask) -> None:
    """Erases the columns by which something, such as an avatar beside both, joins one line to the next."""
    if not _SIDE_HEIGHT <= len(block) <= _HEIGHTS[1]:
        return
    fill = np.count_nonzero(block, axis=1)
    full = np.flatnonzero(2 * fill > fill.max())
    emptiest = full[0] + fill[full[0] : full[-1] + 1].argmin()
    if fill[emptiest] < _GAP_FILL * fill.max():
        block[:, block[emptiest] > 0] = 0


def _without_slivers(part: Mask) -> Box:
    """The rows that letters can reach. The edge of a round button or an avatar may go on above and below them."""
    fill = cv2.reduce(part, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)
    body = np.flatnonzero(fill >= _GAP_FILL * fill.max()).tolist()
    reach = round(_ASCENDER * (body[-1] + 1 - body[0]))
    return Box.from_edges(0, max(0, body[0] - reach), part.shape[1], min(len(part), body[-1] + 1 + reach))


def _without_sides(strokes: Mask) -> Mask:
    """Leaves out the sides of buttons and boxes, which would join the lines beside them. They overtop those lines."""
    tall = _morph(strokes, cv2.MORPH_OPEN, 1, _SIDE_HEIGHT)
    near_letters = _morph(cv2.subtract(strokes, tall), cv2.MORPH_DILATE, 2 * _WORD_GAP + 1, 1)
    overtopping = _morph(cv2.subtract(tall, near_letters), cv2.MORPH_ERODE, 1, _OVERTOP)
    if not cv2.countNonZero(overtopping):
        return strokes
    return cv2.subtract(strokes, cv2.bitwise_and(tall, _morph(overtopping, cv2.MORPH_DILATE, 1, 4 * _SIDE_HEIGHT + 1)))


def _morph(image: ImageArray, operation: int, width: int, height: int) -> ImageArray:
    return cv2.morphologyEx(image, operation, np.ones((height, width), np.uint8))
