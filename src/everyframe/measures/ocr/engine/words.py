"""Parts the image of a line into words by its gaps, without reading it."""

from itertools import pairwise

import cv2
import numpy as np

from everyframe.core.arrays import ImageArray, Mask

# All values are empirical. Ink differs from the background by this fraction of the most that anything does.
_INK_FRACTION = 0.35
# In heights of the image: the rows at its top and bottom that may hold other lines, and the narrowest space.
_RIM, _MIN_SPACE = 0.15, 0.14
# Monospaced letters stand far apart, so a space is also this fraction of the widest gap, up to this many heights.
_SPACE_TO_WIDEST, _MAX_SPACE = 0.5, 0.3


def to_grey(image: ImageArray) -> ImageArray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def find_ink(grey: ImageArray) -> Mask:
    """True where a line differs from the background, which is the median level of its first and last rows."""
    rim = np.sort(grey[[0, -1]], axis=None)
    difference = np.abs(grey.astype(np.int16) - int(rim[len(rim) // 2]))
    is_ink: Mask = difference > _INK_FRACTION * difference.max()
    return is_ink


def split_words(grey: ImageArray) -> list[slice]:
    """The columns of each word from the left, up to the middle of the spaces beside it."""
    height, rim = len(grey), int(_RIM * len(grey))
    inked = np.flatnonzero(find_ink(grey)[rim : height - rim].any(axis=0))
    gaps = np.diff(inked) - 1
    space = max(_MIN_SPACE * height, min(_SPACE_TO_WIDEST * gaps.max(initial=0), _MAX_SPACE * height))
    cuts = (inked[:-1] + 1 + gaps // 2)[gaps >= space].tolist()
    return [slice(*edges) for edges in pairwise([0, *cuts, grey.shape[1]])]
