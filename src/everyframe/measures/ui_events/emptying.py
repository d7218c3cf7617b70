"""Finds the panel that a recording leaves empty: the largest bare rectangle, if content went from it and none came."""

import numpy as np

from everyframe.core import SAME_MOMENT_S, Box, Span
from everyframe.core.arrays import Mask
from everyframe.measures.signals import CARET_CELLS
from everyframe.measures.ui_events.look import Look, bounds
from everyframe.measures.ui_events.results import EmptyPanel

# All empirical, as fractions of the page. A main panel is this wide and this high, and begins by this height.
_MIN_WIDTH, _MIN_HEIGHT, _LOWEST_TOP = 0.4, 0.5, 0.3
# Above the first height is a header, and below the second a status bar or a toast, which may change meanwhile.
_HEADER, _FOOTER = 0.12, 0.8
# A toast may also come in the upper right corner: beyond this much of the width, and within this much of the height.
_CORNER = 0.65, 0.25
_WHOLE_PAGE = 0.92
# The content that went covered this fraction of the panel, and was spread over this fraction of its height.
_MIN_CONTENT, _MIN_SPREAD = 0.02, 0.2
# It may go in steps, over this long.
_GOING_S = 0.5
# For each cell of content that went, this many may come outside the panel. More is a new page.
_MAX_ARRIVALS = 0.5
# In cells: the edge of a menu's highlight, which may come between the panel and the content that stayed. With more
# there, it is only a gap in a sparse new panel.
_MAX_NEIGHBOURS = 16


class EmptyingWatcher:
    def __init__(self, shape: tuple[int, int]) -> None:
        # For each cell, when it last stopped holding content, and when it last gained some or changed, tickers apart.
        self._inked_until_s, self._changed_s = np.full(shape, -np.inf), np.zeros(shape)
        # When it last changed while it kept content, as all do when a dialog's backdrop lifts.
        self._retoned_s = np.full(shape, -np.inf)

    def add(self, look: Look, span: Span, changed: Mask) -> None:
        """Takes each picture as it ends, with the cells in which it differed from the one before."""
        self._retoned_s[changed & look.ink & (self._inked_until_s == span.start_s)] = span.start_s
        # Text that streams in changes as a ticker does, but where there was none.
        self._changed_s[changed | (look.ink & (self._inked_until_s < span.start_s))] = span.start_s
        self._inked_until_s[look.ink] = span.end_s

    def finish(self, last: Look, end_s: float) -> EmptyPanel | None:
        page = last.page_cells
        ink, until_s = last.ink[page.slices], self._inked_until_s[page.slices]
        panel = _largest_rectangle(~ink)
        if panel.width < _MIN_WIDTH * page.width or panel.height < _MIN_HEIGHT * page.height:
            return None
        if panel.y > _LOWEST_TOP * page.height or not panel.contains(Box(page.width // 2, page.height // 2, 1, 1)):
            return None
        since_s = float(np.quantile(until_s[panel.slices], 1 - _MIN_CONTENT, method="lower"))
        lost = until_s[panel.slices] >= since_s - _GOING_S
        if since_s < 0 or bounds(lost).height < _MIN_SPREAD * panel.height:
            return None
        arrived = ink & (self._changed_s[page.slices] >= since_s - SAME_MOMENT_S)
        vacated = _largest_rectangle(~ink | arrived)
        arrived[: round(_CORNER[1] * page.height), round(_CORNER[0] * page.width) :] = False
        top, foot = round(_HEADER * page.height), round(_FOOTER * page.height)
        within, around = (_count_content(arrived[top:foot, box.x + 1 : box.right - 1]) for box in (panel, vacated))
        if within > CARET_CELLS or around > _MAX_NEIGHBOURS or arrived.sum() > _MAX_ARRIVALS * lost.sum():
            return None
        is_retoned = self._retoned_s[page.slices][:foot][ink[:foot]] >= since_s - _GOING_S
        if is_retoned.sum() > _MAX_ARRIVALS * is_retoned.size:
            return None
        box = last.step.grid.to_pixels(panel).intersection(last.page)
        return EmptyPanel(span=Span(since_s, end_s), box=box, is_whole_page=panel.area >= _WHOLE_PAGE * page.area)


def _count_content(cells: Mask) -> int:
    """A rule along a panel's edge changes where the content touched it, and is left out."""
    return int(cells[cells.mean(axis=1) < 0.9].sum()) if cells.size else 0


def _largest_rectangle(free: Mask) -> Box:
    """The largest rectangle of free cells. For each row it stands on, a stack finds it under that row's histogram."""
    best, heights = Box(0, 0, 0, 0), np.zeros(free.shape[1], int)
    for row, cells in enumerate(free):
        heights = (heights + 1) * cells
        rising: list[tuple[int, int]] = []
        for column, height in enumerate([*heights.tolist(), 0]):
            left = column
            while rising and rising[-1][1] >= height:
                left, tall = rising.pop()
                if tall * (column - left) > best.area:
                    best = Box(left, row + 1 - tall, column - left, tall)
            rising.append((left, height))
    return best
