"""The change of colour that a source frame is given before it is compared: a conversion or a grade, and a fade."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from everyframe.checks.crop.geometry import CropRect
from everyframe.core import Box
from everyframe.core.arrays import ImageArray
from everyframe.media import ColourTable, Frame, Planes


class Fade(NamedTuple):
    """Each of Y, U and V is multiplied by `level`, and has its offset added."""

    level: float
    offsets: tuple[float, float, float]


@dataclass(frozen=True)
class Recolouring:
    table: ColourTable | None = None
    fade: Fade | None = None
    chroma: tuple[int, int] = (128, 128)
    """The mean U and V of the picture that it is for."""

    @classmethod
    def of_window(cls, table: ColourTable | None, source: Frame, window: CropRect) -> "Recolouring":
        if table is None:
            return UNCHANGED
        _, u, v = source.crop(window.box.intersection(Box(0, 0, source.width, source.height))).planes
        return cls(table, None, (round(cv2.mean(u[::4])[0]), round(cv2.mean(v[::4])[0])))

    def apply(self, planes: Planes) -> Planes:
        if self.table:
            planes = self.table.apply_quickly(planes)
        if fade := self.fade:
            pairs = zip(planes, fade.offsets, strict=True)
            planes = Planes(*(cv2.addWeighted(plane, fade.level, plane, 0, offset) for plane, offset in pairs))
        return planes

    def apply_to_luma(self, luma: ImageArray) -> ImageArray:
        """As if every pixel had the mean chroma. That is near enough to find a window by, and to measure detail."""
        return luma if self._curve is None else cv2.LUT(luma, self._curve)

    @cached_property
    def _curve(self) -> ImageArray | None:
        curve = self.table.curve_at(*self.chroma) if self.table else None
        if self.fade is None:
            return curve
        faded = (np.arange(256) if curve is None else curve) * self.fade.level + self.fade.offsets[0]
        levels: ImageArray = np.rint(faded).clip(0, 255).astype(np.uint8)
        return levels


UNCHANGED = Recolouring()
