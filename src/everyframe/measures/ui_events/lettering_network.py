"""A small convolutional network that looks along a line of text, and says where its letters are damaged.

`scripts/train_lettering.py` makes it from generated pages.
"""

from enum import IntEnum
from pathlib import Path

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import FloatArray, ImageArray

MODEL = Path(__file__).with_name("lettering.onnx")
STRIP_HEIGHT = 24
STEP = 4
"""Columns of a strip for each answer."""
# In pixels: the height of a line in its strip, and the least height by which a line is scaled.
_LINE_HEIGHT, _SMALLEST_LINE = 15, 9


class Lettering(IntEnum):
    WHOLE = 0
    """Sound letters, and whatever is no text."""
    OVERPRINTED = 1
    CUT_ALONG = 2
    CUT_ACROSS = 3


class LetteringNetwork:
    """One for each thread."""

    def __init__(self) -> None:
        self._net = cv2.dnn.readNetFromONNX(np.fromfile(MODEL, np.uint8))

    def examine(self, luma: ImageArray, line: Box) -> FloatArray:
        """For each kind of `Lettering`, its probability at each step along the line's `strip_area`."""
        self._net.setInput(to_ink(cut_strip(luma, line))[None, None])
        return self._net.forward()[0, :, 0].copy()


def strip_area(line: Box) -> Box:
    """The line with what the network sees around it. It may reach beyond the picture."""
    margin = round((max(line.height, _SMALLEST_LINE) * STRIP_HEIGHT / _LINE_HEIGHT - line.height) / 2)
    return line.grown(line.height + 2 * margin, margin)


def cut_strip(luma: ImageArray, line: Box) -> ImageArray:
    area = strip_area(line)
    seen = area.intersection(Box(0, 0, luma.shape[1], len(luma)))
    missing = seen.y - area.y, area.bottom - seen.bottom, seen.x - area.x, area.right - seen.right
    patch = cv2.copyMakeBorder(luma[seen.slices], *missing, cv2.BORDER_REPLICATE)
    steps = round(area.width * STRIP_HEIGHT / area.height / STEP)
    method = cv2.INTER_AREA if area.height > STRIP_HEIGHT else cv2.INTER_CUBIC
    return cv2.resize(patch, (steps * STEP, STRIP_HEIGHT), interpolation=method)


def to_ink(strip: ImageArray) -> FloatArray:
    """About 0 on the background and 1 in a stroke, be it darker or lighter."""
    ordered = np.sort(strip, axis=None, kind="stable")
    darkest, background, lightest = ordered[[len(ordered) // 100, len(ordered) // 2, -len(ordered) // 100]].tolist()
    ink: FloatArray = (strip.astype(np.float32) - background) / (
        max(darkest - background, lightest - background, key=abs) or 1
    )
    return ink.clip(-1.5, 1.5)
