"""Finds when a dark page was light for a while, by looking back from each dark picture."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from everyframe.core import Span
from everyframe.core.arrays import FloatArray, ImageArray, Mask
from everyframe.measures.signals import SETTLED_S, block_peaks
from everyframe.measures.ui_events.look import CELL, INK_CONTRAST, Look, bounds
from everyframe.measures.ui_events.results import LightSpell

# All empirical. The mean luma of a dark cell, and of a light one. A backdrop over a white page is between them.
_DARK, _LIGHT = 80, 170
# Fractions of the page: how much of a dark one is dark, and how much of that a light spell lights.
_DARK_PAGE, _LIT = 0.55, 0.25
# The correlation of fine detail under which two pictures are one content in opposite tones, over this many cells.
_INVERTED, _MIN_INKED_CELLS = -0.45, 12
# In a dark theme, this fraction of the cells with content reach this luma.
_LIGHT_INK, _LIGHT_INK_FRACTION = 110, 0.1
# Two pictures are the same if under this fraction of their pixels differ.
_SAME = 0.004
# How many pictures are kept. A spell with more than these is an animation.
_KEPT = 48


@dataclass(frozen=True)
class _Picture:
    span: Span
    small: ImageArray
    ink: Mask
    dark: Mask
    light: Mask

    @property
    def is_dark(self) -> bool:
        return bool(self.dark.mean() >= _DARK_PAGE)


class LightWatcher:
    def __init__(self) -> None:
        self.spells: list[LightSpell] = []
        self._earlier: deque[_Picture] = deque(maxlen=_KEPT)

    def add(self, look: Look, span: Span) -> None:
        """Takes each picture as it ends."""
        page = look.page_cells
        tones = look.tones[page.slices]
        small = look.small[: page.height * CELL, : page.width * CELL]
        picture = _Picture(span, small, look.ink[page.slices], tones <= _DARK, tones >= _LIGHT)
        if self._earlier and self._earlier[-1].dark.shape != tones.shape:
            self._earlier.clear()
        if picture.is_dark:
            self._look_back(picture, look)
        self._earlier.append(picture)

    def _look_back(self, dark: _Picture, look: Look) -> None:
        earlier = list(self._earlier)
        is_lit = [int(np.count_nonzero(each.light & dark.dark)) >= _LIT * dark.dark.size for each in earlier]
        if not any(is_lit):
            return
        first = stop = len(is_lit) - is_lit[::-1].index(True)
        while first and is_lit[first - 1]:
            first -= 1
        lit, after = earlier[first:stop], [*earlier[stop:], dark]
        # Colours may take a moment to follow the background.
        if dark.span.end_s - lit[-1].span.end_s < SETTLED_S:
            return
        themed = [each.span for each in lit if _is_inverted(each, dark)]
        if not themed and _is_dimmed(dark, lit[-1].light):
            return
        before = earlier[first - 1] if first else None
        spares_part = before is not None and _keeps_dark_part(lit, before)
        goes_on = before is not None and (spares_part or _is_same(before, after[0]))
        self.spells.append(
            LightSpell(
                span=Span(lit[0].span.start_s, lit[-1].span.end_s),
                box=look.step.grid.to_pixels(bounds(lit[-1].light & dark.dark)),
                themed=Span(themed[0].start_s, themed[-1].end_s) if themed else None,
                follows_dark=bool(before and before.is_dark),
                interrupts=bool(before and goes_on and not _adds_content(lit, before)),
                spares_part=spares_part,
            )
        )
        self._earlier.clear()


def _is_inverted(light: _Picture, dark: _Picture) -> bool:
    cells = light.ink & light.light & dark.dark
    if np.count_nonzero(cells) < _MIN_INKED_CELLS:
        return False
    inside = cells.repeat(CELL, axis=0).repeat(CELL, axis=1)
    one, other = _fine_detail(light.small)[inside], _fine_detail(dark.small)[inside]
    return bool((one * other).sum() < _INVERTED * np.sqrt((one * one).sum() * (other * other).sum()))


def _is_dimmed(dark: _Picture, within: Mask) -> bool:
    """Whether it is a light page under a dialog's backdrop: it has content there, of which next to none is light."""
    clear_of_dialog = cv2.erode(dark.dark.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    lightest = block_peaks(dark.small, CELL)[within & clear_of_dialog & dark.ink]
    return len(lightest) >= _MIN_INKED_CELLS and bool((lightest > _LIGHT_INK).mean() < _LIGHT_INK_FRACTION)


def _fine_detail(luma: ImageArray) -> FloatArray:
    return np.clip(cv2.Laplacian(luma, cv2.CV_16S), -2 * INK_CONTRAST, 2 * INK_CONTRAST).astype(np.float64)


def _adds_content(lit: list[_Picture], dark: _Picture) -> bool:
    """Whether more showed than a blank or a veil, as on a light page that was visited, or in a dialog."""
    inside = (cv2.erode(each.light.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool) & each.ink for each in lit)
    return not dark.ink.any() or any(np.count_nonzero(ink & ~dark.ink) >= _MIN_INKED_CELLS for ink in inside)


def _keeps_dark_part(lit: list[_Picture], dark: _Picture) -> bool:
    """Whether a dark header or menu stayed, as none does in the browser's blank between two pages."""
    kept = (each.dark & each.ink & dark.dark & dark.ink for each in lit)
    return dark.is_dark and all(np.count_nonzero(cells) >= _MIN_INKED_CELLS for cells in kept)


def _is_same(one: _Picture, other: _Picture) -> bool:
    return bool((cv2.absdiff(one.small, other.small) > 2 * INK_CONTRAST).mean() < _SAME)
