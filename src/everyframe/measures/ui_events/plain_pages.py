"""Finds pages that look as a browser draws them with no style sheet, and that are soon replaced."""

from dataclasses import dataclass

import cv2
import numpy as np

from everyframe.core import Span
from everyframe.core.arrays import Mask
from everyframe.measures.signals import SETTLED_S
from everyframe.measures.ui_events.look import CELL, Look, bounds
from everyframe.measures.ui_events.results import PlainPage

# The luma of a browser's canvas in the light and the dark colour scheme, and how far a codec strays from it.
_CANVASES, _CANVAS_NOISE = (235, 31), 3
# All empirical. The fraction of a plain page that is bare canvas.
_MIN_CANVAS = 0.25
# The body's margin is 8 CSS pixels, and a list adds 40. This allows for both, as a fraction of the width or in pixels.
_MARGIN_FRACTION, _MARGIN_PIXELS = 0.045, 28
# A page is replaced when this fraction of its inked cells change at once. One that only grows is not.
_REPLACED = 0.5
# A page that stays for longer was meant to look so.
_LONGEST_S = 4
# The next page is taken as it is after this long, if it has not settled.
_SETTLING_S = 1
# A link is #0000ee. Thin strokes dilute that, but keep its hue: the ratio of red to blue chroma is -0.16.
_LINK_BLUENESS, _LINK_HUES, _MIN_LINK_PIXELS = 28, (-0.27, -0.04), 24


@dataclass
class _Page:
    span: Span
    margin: int
    ink: Mask
    look: Look


class PlainPageWatcher:
    def __init__(self) -> None:
        self.pages: list[PlainPage] = []
        self._current: _Page | None = None
        self._replaced: _Page | None = None

    def add(self, look: Look, span: Span, changed: Mask) -> None:
        """Takes each picture as it ends, with the cells in which it differed from the one before."""
        margin, current = _plain_margin(look), self._current
        if current and (margin is None or changed[current.ink].mean() >= _REPLACED):
            if current.span.duration_s <= _LONGEST_S and not self._replaced:
                self._replaced = current
            current = None
        if margin is not None:
            current = _Page(Span(current.span.start_s if current else span.start_s, span.end_s), margin, look.ink, look)
        self._current = current
        if (old := self._replaced) and (span.duration_s >= SETTLED_S or span.end_s - old.span.end_s >= _SETTLING_S):
            self.pages.append(
                PlainPage(
                    span=old.span,
                    margin=old.margin,
                    fills_screen=2 * bounds(old.ink[old.look.page_cells.slices]).bottom > old.look.page_cells.height,
                    has_plain_links=_has_plain_links(old.look),
                    next_s=span.start_s + min(span.duration_s / 2, SETTLED_S),
                    next_has_plain_links=margin is not None and _has_plain_links(look),
                )
            )
            self._replaced = None


def _plain_margin(look: Look) -> int | None:
    """Where the content begins, if nothing but canvas is above it and to its left, and it is near the left edge."""
    cells, luma = look.page_cells.slices, look.frame.luma[look.page.slices]
    for canvas in _CANVASES:
        is_canvas = cv2.inRange(look.tones[cells], canvas - _CANVAS_NOISE, canvas + _CANVAS_NOISE)
        if cv2.countNonZero(is_canvas) < _MIN_CANVAS * is_canvas.size or not look.ink[cells].any():
            continue
        if any(abs(cv2.mean(edge)[0] - canvas) > _CANVAS_NOISE for edge in (luma[:1], luma[:, :1])):
            continue
        edges = look.edges[: look.page_cells.height * CELL, : look.page_cells.width * CELL]
        margin = bounds(edges).x * look.step.grid.side // CELL
        if margin <= max(_MARGIN_FRACTION * look.page.width, _MARGIN_PIXELS):
            return margin
    return None


def _has_plain_links(look: Look) -> bool:
    _, u, v = look.detail
    blue = u >= 128 + _LINK_BLUENESS
    # A link is strokes. A button or a banner may be as blue, but is solid.
    blue &= ~cv2.morphologyEx(blue.view(np.uint8), cv2.MORPH_OPEN, np.ones((12, 12), np.uint8)).view(bool)
    if np.count_nonzero(blue) < _MIN_LINK_PIXELS:
        return False
    hues = (v[blue] - 128.0) / (u[blue] - 128.0)
    is_link = (hues >= _LINK_HUES[0]) & (hues <= _LINK_HUES[1])
    return bool(is_link.sum() >= _MIN_LINK_PIXELS and is_link.mean() >= 0.5)
