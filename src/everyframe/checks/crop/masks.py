"""The part of a picture that is compared: all of it but some boxes, such as those of `--ignore` and of overlays."""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from everyframe.checks.crop.geometry import Size
from everyframe.core import Box
from everyframe.core.arrays import Mask

MARGIN_PIXELS = 2
"""Left out around a box, since a codec and a scaler both smear an overlay past its edge."""


class FrameMask:
    """The boxes lie within `size`. The image is 0 in them and 255 elsewhere, and must not be written to."""

    def __init__(self, boxes: Sequence[Box], size: Size) -> None:
        self.boxes, self._size = boxes, size
        self._with_margins: dict[Size, FrameMask] = {}

    @cached_property
    def image(self) -> Mask:
        image = np.full(self._size[::-1], 255, np.uint8)
        for box in self.boxes:
            image[box.slices] = 0
        return image

    @cached_property
    def pixels(self) -> int:
        """How many are compared."""
        return cv2.countNonZero(self.image)

    def with_margin(self, size: Size) -> "FrameMask":
        """The mask scaled to that size, where the boxes are grown by the margin."""
        if size not in self._with_margins:
            scaled = (self._scale(box, size) for box in self.boxes)
            grown = (box.grown(MARGIN_PIXELS, MARGIN_PIXELS) for box in scaled if box.area)
            self._with_margins[size] = FrameMask([box.intersection(Box(0, 0, *size)) for box in grown], size)
        return self._with_margins[size]

    def _scale(self, box: Box, size: Size) -> Box:
        edges = zip((box.x, box.y, box.right, box.bottom), size * 2, self._size * 2, strict=True)
        return Box.from_edges(*(math.ceil(edge * new / old) for edge, new, old in edges))
