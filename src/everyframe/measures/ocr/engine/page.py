"""Reads all the text in one image.

The detector weighs each place against the whole of its input, so on a nearly empty page it loses lines or parts of
them. After the whole page, it is therefore shown a close crop of each group of glyphs that no line accounts for.
"""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import ImageArray
from everyframe.measures.ocr.engine.detection import find_lines
from everyframe.measures.ocr.engine.line import read_line
from everyframe.measures.ocr.engine.recognition import LineReader
from everyframe.measures.ocr.matching import is_right_to_left
from everyframe.system import usable_cores

# The detector needs about 400 bytes a pixel. A larger image is examined in bands, and once more scaled down.
_MAX_PIXELS = 2560 * 1600
_BAND_PIXELS = 1920 * 1080
# Pixels. Bands overlap by this on each side, so a line of up to twice the height is whole in one of them.
_BAND_OVERLAP = 48
# Pixels: a video with no longer side is enlarged for the detector. Empirical.
_SMALL_SIDE = 1000
# A glyph is a connected shape of edges of this many grey levels, and of this height in pixels. Empirical.
_MIN_EDGE_LEVEL = 40
_GLYPH_HEIGHTS = range(7, 2 * _BAND_OVERLAP)
# Pixels: the widest gap within a group of glyphs, and the margin of its crop.
_MAX_GLYPH_GAP = 13
_CROP_MARGIN = 24
# Footage is full of small shapes. The crops may together hold this many pixels, and the widest groups come first.
_MAX_CROP_PIXELS = 1_000_000
# The most width for its height of a digit, and of the detector's box around one character.
_MAX_DIGIT_ASPECT, _MAX_CHARACTER_BOX_ASPECT = 0.85, 1.4
# Taller glyphs are looked for at this scale.
_HUGE_TEXT_SCALE = 0.2
# Icons are read as a letter or two, so a short line that only a crop shows must be a number, and this sure.
_MIN_LONE_DIGIT_CONFIDENCE = 0.99


class PageLine(NamedTuple):
    text: str
    confidence: float
    box: Box


def detection_scale(width: int, height: int) -> float:
    """The factor by which to enlarge a frame. A small video is usually a large screen scaled down, with tiny text."""
    return 1.5 if max(width, height) < _SMALL_SIDE else 1.0


def read_page(rgb: ImageArray, read: LineReader = read_line) -> list[PageLine]:
    """The lines in reading order: by rows from the top, and within a row in the direction of its script."""
    bounds = Box(0, 0, rgb.shape[1], rgb.shape[0])
    with ThreadPoolExecutor(usable_cores()) as pool:

        def read_boxes(boxes: list[Box]) -> list[PageLine]:
            readings = zip(pool.map(read, (rgb[box.slices] for box in boxes)), boxes, strict=True)
            return [PageLine(reading.text, reading.confidence, box) for reading, box in readings if reading.is_legible]

        if bounds.area <= _MAX_PIXELS:
            examined = find_lines(rgb, detection_scale(bounds.width, bounds.height))
            lines = read_boxes(examined)
        else:
            examined = list(_find_in_bands(rgb))
            scaled_down = find_lines(rgb, math.sqrt(_BAND_PIXELS / bounds.area))
            lines = _merge(read_boxes(examined), read_boxes([box for box in scaled_down if box.height > _BAND_OVERLAP]))
        groups = _find_unread_glyphs(rgb, [line.box for line in lines], examined)
        boxes = [box for found in pool.map(lambda group: _find_around(rgb, group), groups) for box in found]
        boxes += _find_huge_lines(rgb, [line.box for line in lines])
        return _sort_for_reading(_merge(lines, [line for line in read_boxes(boxes) if _is_surely_text(line)]))


def _find_in_bands(rgb: ImageArray) -> Iterator[Box]:
    height, width = rgb.shape[:2]
    step = max(2 * _BAND_OVERLAP, _BAND_PIXELS // width)
    for top in range(0, height, step):
        first = max(0, top - _BAND_OVERLAP)
        band = rgb[first : top + step + _BAND_OVERLAP]
        if band.min() == band.max():
            continue
        for box in find_lines(band):
            # A line that the band cuts is tall, and is found in the scaled-down image.
            is_cut = (first > 0 and box.y == 0) or (first + len(band) < height and box.bottom == len(band))
            if not is_cut and top <= first + box.y + box.height // 2 < top + step:
                yield box.moved(0, first)


def _find_huge_lines(rgb: ImageArray, lines: list[Box]) -> list[Box]:
    """The detector sees only pieces of a character that is some hundreds of pixels high, unless it is scaled down."""
    height, width = rgb.shape[:2]
    if height <= _GLYPH_HEIGHTS.stop:
        return []
    boxes = find_lines(rgb, _HUGE_TEXT_SCALE * min(1, math.sqrt(_BAND_PIXELS / (width * height))))
    return [box for box in boxes if box.height >= _GLYPH_HEIGHTS.stop and not any(map(box.overlaps, lines))]


def _find_unread_glyphs(rgb: ImageArray, lines: list[Box], examined: list[Box]) -> list[Box]:
    """The bounding box of each row of glyphs outside the examined boxes, with any line that it continues."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    edges = (cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) >= _MIN_EDGE_LEVEL).astype(np.uint8)
    # A box of one character that could not be read may only have been too tight.
    for box in [box for box in examined if box.width > _MAX_CHARACTER_BOX_ASPECT * box.height] + lines:
        edges[box.slices] = 0
    glyphs = np.zeros_like(edges)
    for box in _find_components(edges):
        if box.height in _GLYPH_HEIGHTS:
            glyphs[box.slices] = 1
    groups, pixels = [], 0
    rows = _find_components(cv2.morphologyEx(glyphs, cv2.MORPH_CLOSE, np.ones((1, _MAX_GLYPH_GAP), np.uint8)))
    for group in sorted(rows, key=lambda group: (-group.width / group.height, group)):
        reach = group.grown(_MAX_GLYPH_GAP, 0)
        for line in lines:
            group = group.union(line) if _is_same_row(reach, line) else group
        pixels += group.grown(_CROP_MARGIN, _CROP_MARGIN).area
        if pixels > _MAX_CROP_PIXELS:
            break
        groups.append(group)
    return list(dict.fromkeys(groups))


def _find_components(mask: ImageArray) -> list[Box]:
    return [Box(*stats[:4]) for stats in cv2.connectedComponentsWithStats(mask)[2][1:].tolist()]


def _find_around(rgb: ImageArray, group: Box) -> list[Box]:
    """The lines that the detector finds on a group of glyphs. It may miss or clip a lone digit, so that is added."""
    bounds = Box(0, 0, rgb.shape[1], rgb.shape[0])
    crop = group.grown(_CROP_MARGIN, _CROP_MARGIN).intersection(bounds)
    found = [box.moved(crop.x, crop.y) for box in find_lines(rgb[crop.slices])]
    found = [box for box in found if _is_same_row(box, group)]
    if group.height / 3 <= group.width <= _MAX_DIGIT_ASPECT * group.height:
        found.append(group.grown(group.height // 4, group.height // 6).intersection(bounds))
    return found


def _is_surely_text(line: PageLine) -> bool:
    return len(line.text) > 2 or (line.text.isdecimal() and line.confidence >= _MIN_LONE_DIGIT_CONFIDENCE)


def _merge(lines: list[PageLine], candidates: list[PageLine]) -> list[PageLine]:
    """Adds each candidate that stands alone, or has more letters than the lines that it covers, in their place."""
    for candidate in candidates:
        covered = [line for line in lines if _is_same_row(line.box, candidate.box)]
        # One letter more is as likely to be an icon beside the line.
        needed = sum(_count_letters(line.text) for line in covered) + 2 if covered else 1
        if _count_letters(candidate.text) >= needed:
            lines = [*(line for line in lines if line not in covered), candidate]
    return lines


def _count_letters(text: str) -> int:
    return sum(map(str.isalnum, text))


def _is_same_row(one: Box, other: Box) -> bool:
    return one.overlaps(other) and one.intersection(other).height > min(one.height, other.height) / 2


def _sort_for_reading(lines: list[PageLine]) -> list[PageLine]:
    rows: list[list[PageLine]] = []
    for line in sorted(lines, key=lambda line: line.box.y + line.box.height / 2):
        if not rows or line.box.y + line.box.height / 2 >= rows[-1][0].box.bottom:
            rows.append([])
        rows[-1].append(line)
    for row in rows:
        row.sort(key=lambda line: line.box.x, reverse=any(is_right_to_left(line.text) for line in row))
    return [line for row in rows for line in row]
