"""Finds the icon that Chromium draws for an image that did not load: a green hill under a blue sky, torn across."""

from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import FloatArray
from everyframe.measures.signals import level_at, rim
from everyframe.measures.ui_events.look import component_boxes
from everyframe.media import Planes

# Y, U and V in video range.
_SKY, _HILL, _PAPER, _OUTLINE = (199, 142, 119), (132, 89, 98), (235, 128, 128), (147, 128, 128)
# In pixels. The icon is 16 CSS pixels wide, in a video that may be reduced or of a dense display.
_SIDES = 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48
# All empirical. Chroma under this is green, and the sky has at least this much blue.
_GREEN, _SKY_BLUE = 119, 133
# The correlations with the drawing, of luma and of the two chroma planes together.
_MIN_LUMA_MATCH, _MIN_CHROMA_MATCH = 0.8, 0.7
# In levels of 255: how far the mean luma may be from the drawing's.
_MAX_TONE_ERROR = 16
_MOST_HILLS = 64


def find_broken_images(planes: Planes, area: Box) -> Iterator[Box]:
    half = Box(area.x // 2, area.y // 2, area.width // 2, area.height // 2)
    green = (planes.u[half.slices] < _GREEN) & (planes.v[half.slices] < _GREEN)
    if not green.any():
        return
    found: list[Box] = []
    hills = (box.moved(half.x, half.y) for box in component_boxes(green) if _may_be_hill(box))
    under_sky = [hill for hill in hills if _sky_over(hill, planes) >= _SKY_BLUE]
    for hill in under_sky[:_MOST_HILLS]:
        hill = Box(*(2 * value for value in hill))
        if not any(hill.overlaps(icon) for icon in found) and (icon := _match_icon(planes, hill)):
            found.append(icon)
            yield icon


def _may_be_hill(box: Box) -> bool:
    return 2 <= box.width <= _SIDES[-1] // 2 and box.height <= box.width


def _sky_over(hill: Box, planes: Planes) -> int:
    return int(planes.u[max(0, hill.y - hill.height - 1) : hill.y + 1, hill.x : hill.right].max())


def _match_icon(planes: Planes, hill: Box) -> Box | None:
    best, best_score = None, _MIN_LUMA_MATCH + _MIN_CHROMA_MATCH
    for side in (side for side in _SIDES if 0.4 * side <= hill.width <= 1.1 * side):
        slack = side // 4 + 1
        window = Box(hill.x, hill.bottom - side, side, side).grown(slack, slack)
        window = window.intersection(Box(0, 0, *planes.y.shape[::-1]))
        if min(window.width, window.height) < side:
            continue
        luma = planes.y[window.slices]
        # The tear and the folded corner show the page behind.
        drawing, holes = _draw_icon(side)
        tones = drawing[..., 0] + holes * level_at(0.5, rim(luma))
        scores = cv2.matchTemplate(luma.astype(np.float32), tones, cv2.TM_CCOEFF_NORMED)
        _, luma_score, _, (x, y) = cv2.minMaxLoc(scores)
        icon = Box(window.x + x, window.y + y, side, side)
        if luma_score < _MIN_LUMA_MATCH or abs(planes.y[icon.slices].mean() - tones.mean()) > _MAX_TONE_ERROR:
            continue
        rows, columns = np.arange(icon.y, icon.bottom) // 2, np.arange(icon.x, icon.right) // 2
        chroma = np.stack([plane[np.ix_(rows, columns)] for plane in planes[1:]], axis=2).astype(np.float32)
        # Video holds colour at half the resolution, or less.
        colours = cv2.GaussianBlur(drawing[..., 1:].copy(), (0, 0), 1)
        chroma_score = float(cv2.matchTemplate(chroma, colours, cv2.TM_CCOEFF_NORMED)[0, 0])
        if chroma_score >= _MIN_CHROMA_MATCH and luma_score + chroma_score > best_score:
            best, best_score = icon, luma_score + chroma_score
    return best


@cache
def _draw_icon(side: int) -> tuple[FloatArray, FloatArray]:
    """The icon in Y, U and V on a page of luma 0, and how much of the page each pixel shows.

    It is drawn on a grid of 16 by 16 units, each of 8 pixels, and then reduced.
    """
    y, x = (np.mgrid[:128, :128] + 0.5) / 8
    icon = np.full((128, 128, 3), _SKY, np.float32)
    icon[np.hypot((x - 5.3) / 3, (y - 5) / 1.5) < 1] = _PAPER
    icon[y > 10 + (x - 7.7) ** 2 / 9] = _HILL
    # A dense display has an icon of its own, whose outline is also one pixel wide.
    outline = min(1, 16 / side)
    icon[(x > 11 - outline) & (y < 4 + outline)] = _OUTLINE
    icon[(x > 11) & (y < 4)] = _PAPER
    icon[(np.minimum(x, y) < outline) | (np.maximum(x, y) > 16 - outline)] = _OUTLINE
    holes = (x - y > 11.5) | (np.abs(x + 1.1 * y - 25.6) < 1.7)
    icon[holes] = 0, 128, 128
    reduced = cv2.resize(np.dstack([icon, holes]), (side, side), interpolation=cv2.INTER_AREA)
    return reduced[..., :3], reduced[..., 3]
