"""What the image of a line shows without being read: its ink, its strokes, and the gaps between its words."""

from itertools import pairwise

import cv2
import numpy as np

from everyframe.core.arrays import ImageArray, Mask
from everyframe.measures.signals import level_at

# All values are empirical. Ink differs from the background by this fraction of the most that anything does.
_INK_FRACTION = 0.35
# In heights of the image: the rows at its top and bottom that may hold other lines, and the narrowest space.
_RIM, _MIN_SPACE = 0.15, 0.14
# Monospaced letters stand far apart, so a space is also this fraction of the widest gap, up to this many heights.
_SPACE_TO_WIDEST, _MAX_SPACE = 0.5, 0.3
# The side of a stroke is a step of this fraction of the line's contrast.
_STROKE_EDGE_FRACTION = 0.1


def to_grey(image: ImageArray) -> ImageArray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def find_ink(grey: ImageArray) -> Mask:
    """True where a line differs from the background, which is the median level of its first and last rows."""
    difference = np.abs(grey.astype(np.int16) - level_at(0.5, grey[[0, -1]]))
    is_ink: Mask = difference > _INK_FRACTION * difference.max()
    return is_ink


def count_strokes(image: ImageArray) -> float:
    """How many strokes a row through the letters crosses: the mean over the busiest quarter of the rows."""
    grey = to_grey(image)
    slopes = np.diff(grey.astype(np.int16), axis=1)
    rows, columns = np.nonzero(np.abs(slopes) > _STROKE_EDGE_FRACTION * np.ptp(grey))
    # A stroke is a rise and a fall.
    turns = np.bincount(rows[1:][np.diff(slopes[rows, columns] > 0)], minlength=len(grey))
    return float(np.sort(turns)[-max(1, len(grey) // 4) :].mean()) / 2


def split_words(grey: ImageArray) -> list[slice]:
    """The columns of each word from the left, up to the middle of the spaces beside it."""
    height, rim = len(grey), int(_RIM * len(grey))
    inked = np.flatnonzero(find_ink(grey)[rim : height - rim].any(axis=0))
    gaps = np.diff(inked) - 1
    space = max(_MIN_SPACE * height, min(_SPACE_TO_WIDEST * gaps.max(initial=0), _MAX_SPACE * height))
    cuts = (inked[:-1] + 1 + gaps // 2)[gaps >= space].tolist()
    return [slice(*edges) for edges in pairwise([0, *cuts, grey.shape[1]])]
