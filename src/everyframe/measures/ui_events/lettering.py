"""Finds lines of text that are printed over each other or cut off, without reading them."""

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import FloatArray, ImageArray
from everyframe.measures.signals import level_at
from everyframe.measures.ui_events.lettering_network import Lettering, LetteringNetwork, strip_area, to_ink
from everyframe.measures.ui_events.results import MarkKind
from everyframe.measures.ui_events.text_lines import MARGIN

# All empirical. Each damage must have this mean probability over this many answers, of which two span a letter.
_OVERPRINTED, _CUT_ALONG, _CUT_ACROSS = (0.95, 6), (0.95, 8), (0.95, 1)
# In pixels. In a lower line, a codec can make a whole letter look like half of one.
_MIN_HEIGHT_ACROSS = 10
# In levels of 255, from one background to another; and the fraction of a row that is then another.
_BACKGROUND_STEP, _EDGE_FRACTION = 5, 0.9
# A stroke through a line is unbroken for this many of its heights, with this fraction of the letters' contrast.
_STRIKE_LENGTH, _STRIKE_INK = 5, 0.4
# In heights of its label: a button ends this soon on both sides. A pane, under whose edge a line is scrolled, does not.
_PADDING = 4


def find_damage(network: LetteringNetwork, luma: ImageArray, line: Box) -> MarkKind | None:
    answers = network.examine(luma, line)
    if _holds(answers[Lettering.OVERPRINTED], *_OVERPRINTED) and not _is_struck_through(luma, line):
        return "tangled_line"
    if _is_cut_along(answers[Lettering.CUT_ALONG], luma, line, network):
        return "cut_line"
    return "cut_end" if _is_cut_across(answers[Lettering.CUT_ACROSS], luma, line) else None


def _holds(probabilities: FloatArray, least: float, length: int) -> bool:
    return bool(np.convolve(probabilities, np.ones(length)).max() >= least * length)


def _is_struck_through(luma: ImageArray, line: Box) -> bool:
    strokes = (to_ink(luma[line.grown(0, MARGIN).slices])[MARGIN:-MARGIN] >= _STRIKE_INK).view(np.uint8)
    bar = np.ones((1, min(_STRIKE_LENGTH * line.height, line.width - 2 * MARGIN)), np.uint8)
    return bool(cv2.erode(strokes, bar, borderValue=0).any())


def _is_cut_along(probabilities: FloatArray, luma: ImageArray, line: Box, network: LetteringNetwork) -> bool:
    """Whether its top or bottom is cut off, and not by the edge of a pane, under which text scrolls."""
    rows = luma[line.grown(0, MARGIN).slices]
    typical = level_at(0.5, rows[MARGIN:-MARGIN])
    background = min((level_at(0.5, rows[at]) for at in (0, -1)), key=lambda level: abs(level - typical))
    is_beyond_edge = (np.abs(rows.astype(np.int16) - background) >= _BACKGROUND_STEP).mean(axis=1) >= _EDGE_FRACTION
    is_beyond_edge[MARGIN:-MARGIN] = False
    if not is_beyond_edge.any():
        return _holds(probabilities, *_CUT_ALONG)
    if not _is_on_button(luma, line):
        return False
    # The page around a button may have the tone of its label, and so seem to close the letters.
    label = np.where(is_beyond_edge[:, None], np.uint8(background), rows)
    return _holds(network.examine(label, Box(0, MARGIN, line.width, line.height))[Lettering.CUT_ALONG], *_CUT_ALONG)


def _is_on_button(luma: ImageArray, line: Box) -> bool:
    """Whether the line's background ends soon to its left and to its right."""
    reach, row = _PADDING * line.height, luma[line.y + line.height // 2].astype(int)
    sides = row[max(0, line.x - reach) : line.x][::-1], row[line.right : line.right + reach]
    return all(
        len(side) == reach and abs(np.median(side[-line.height :]) - side[1]) >= _BACKGROUND_STEP for side in sides
    )


def _is_cut_across(probabilities: FloatArray, luma: ImageArray, line: Box) -> bool:
    """Whether the last letter is cut, and not by the edge of the window, a field or a pane, in which text scrolls."""
    area = strip_area(line)
    last_letter = probabilities[(line.right - line.height - area.x) * len(probabilities) // area.width :]
    if line.height < _MIN_HEIGHT_ACROSS or area.right > luma.shape[1] or not _holds(last_letter, *_CUT_ACROSS):
        return False
    around_cut = Box(line.right - line.height, line.y, 2 * line.height, line.height).grown(0, MARGIN)
    margins = cv2.blur(luma[around_cut.slices][[0, -1]], (2, 1))
    return bool(np.ptp(margins, axis=1).min() < 2 * _BACKGROUND_STEP)
