"""Examines each part of the screen once it holds still, and follows what it finds there until that part changes."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from everyframe.core import SAME_MOMENT_S, Box, Span
from everyframe.measures.ui_events.broken_images import find_broken_images
from everyframe.measures.ui_events.lettering import find_damage
from everyframe.measures.ui_events.lettering_network import LetteringNetwork
from everyframe.measures.ui_events.look import Look, component_boxes, scaled
from everyframe.measures.ui_events.results import Mark, MarkKind
from everyframe.measures.ui_events.text_lines import find_lines

# By then a codec has sharpened the picture, and what was on its way somewhere has arrived.
_STILL_S = 0.4
# In cells: how far up and down a mark may reach beyond the part of it that changed. Sideways it may span the page.
_REACH = 4


class MarkWatcher:
    def __init__(self, shape: tuple[int, int]) -> None:
        self._marks: list[Mark] = []
        self._showing: list[tuple[MarkKind, float, Box, Box]] = []
        self._changed_s, self._is_new = np.zeros(shape), np.ones(shape, bool)
        self._examined_s = 0.0
        self._network = LetteringNetwork()

    def examine(self, look: Look, until_s: float) -> None:
        """Takes every frame as it ends."""
        if until_s - self._examined_s < _STILL_S - SAME_MOMENT_S:
            return
        is_still = self._changed_s <= until_s - _STILL_S + SAME_MOMENT_S
        due = self._is_new & is_still
        if not due.any():
            return
        self._examined_s, grid = until_s, look.step.grid
        self._is_new &= ~due

        def is_due(box: Box) -> bool:
            return bool(due[grid.to_cells(box).grown(1, 1).intersection(whole).slices].any())

        whole = Box(0, 0, *due.shape[::-1])
        rows = cv2.dilate(due.view(np.uint8).max(axis=1)[:, None], np.ones((2 * _REACH + 1, 1), np.uint8))
        bands = [grid.to_pixels(band._replace(width=whole.width)) for band in component_boxes(rows)]
        for kind, box in (mark for band in bands for mark in _find_marks(self._network, look, band, is_due)):
            cells = grid.to_cells(box)
            is_known = any(kind == other and box.overlaps(place) for other, _, place, _ in self._showing)
            if is_still[cells.slices].all() and not is_known:
                self._showing.append((kind, float(self._changed_s[cells.slices].max()), box, cells))

    def add(self, look: Look) -> None:
        """Takes each frame that changed."""
        changed = look.step.changed
        assert changed is not None
        self._changed_s[changed], self._is_new[changed] = look.time_s, True
        for entry in list(self._showing):
            kind, since_s, box, cells = entry
            if changed[cells.slices].any():
                self._showing.remove(entry)
                self._marks.append(Mark(kind=kind, span=Span(since_s, look.time_s), box=box))

    def finish(self, end_s: float) -> list[Mark]:
        last = [Mark(kind=kind, span=Span(since_s, end_s), box=box) for kind, since_s, box, _ in self._showing]
        return sorted([*self._marks, *last], key=lambda mark: (mark.span, mark.box))


def _find_marks(
    network: LetteringNetwork, look: Look, area: Box, is_due: Callable[[Box], bool]
) -> Iterator[tuple[MarkKind, Box]]:
    area = scaled(area.intersection(look.page), 1 / look.detail_scale)
    if min(area.width, area.height) < 8:
        return
    for box in find_broken_images(look.detail, area):
        yield "broken_image", scaled(box, look.detail_scale)
    for line in find_lines(look.detail.y[area.slices]):
        line = line.moved(area.x, area.y)
        box = scaled(line, look.detail_scale)
        # A line that has not changed was examined when it came.
        if is_due(box) and (kind := find_damage(network, look.detail.y, line)):
            yield kind, box
