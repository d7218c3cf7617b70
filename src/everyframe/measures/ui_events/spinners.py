"""Finds the spinners with which a recording ends: places that keep changing, in a ring, unevenly around it."""

from collections import deque
from collections.abc import Iterator

import cv2
import numpy as np

from everyframe.core import Box, Span
from everyframe.core.arrays import ImageArray, Mask
from everyframe.measures.signals import local_range
from everyframe.measures.ui_events.look import Look, bounds, component_boxes, scaled
from everyframe.measures.ui_events.results import Spinner

# All empirical. A loaded machine drops frames for this long, and a recorder holds its last frame for a second or more.
_LONGEST_GAP_S, _LONGEST_HOLD_S = 1.2, 2.0
# A spinner is not dated by what went before it: a change of this much of the page, or one followed by this pause.
_NEW_PAGE_FRACTION, _FIRST_GAP_S = 0.5, 0.5
# A pulse may fade to nothing, but not for this long.
_ABSENT_S = 0.3
# The last pictures are kept at this interval, which is more than one turn.
_KEPT, _INTERVAL_S, _MIN_PICTURES = 20, 0.07, 5
# In levels of 255, and as a fraction of the most that any pixel of the place varies: a pixel that moves.
_MIN_LEVEL, _LEVEL_FRACTION = 16, 0.3
# A ring's diameter: in pixels, and as a fraction of the page's shorter side. A larger one is a logo or a chart.
_SMALLEST, _LARGEST_FRACTION = 7, 0.35
_SECTORS, _MIN_SECTORS, _MAX_ASPECT = 8, 7, 1.35
# In radii: where the ring begins, and the hub and the corners in which at most this fraction of the pixels move.
_RING, _HUB, _CORNER, _STILL_FRACTION = 0.55, 0.35, 1.2, 0.4
_MOST_PIECES = 3
# Dots, bars and pulsing logos are known by their setting. They change faster than a clock or a caret. This fraction of
# the page is bare on either side of them, and a caption fills at most this fraction of that room.
_MIN_CHANGES_PER_S, _ROOM, _CAPTION_FRACTION = 3, 0.25, 0.1


class SpinnerWatcher:
    def __init__(self, shape: tuple[int, int]) -> None:
        self._busy_since_s, self._changed_s = np.zeros(shape), np.full(shape, -np.inf)
        self._counts = np.zeros(shape, int)
        self._pictures: deque[tuple[float, ImageArray]] = deque(maxlen=_KEPT)

    def add(self, look: Look) -> None:
        """Takes each frame that changed."""
        assert look.step.changed is not None
        near = cv2.dilate(look.step.changed.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        gap_s = look.time_s - self._changed_s
        woken = near if near.mean() > _NEW_PAGE_FRACTION else near & (gap_s > _LONGEST_GAP_S)
        self._busy_since_s[near & (self._counts == 1) & (gap_s > _FIRST_GAP_S)] = look.time_s
        self._busy_since_s[woken], self._counts[woken] = look.time_s, 0
        self._counts += near
        self._changed_s[near] = look.time_s
        if not self._pictures or look.time_s - self._pictures[-1][0] >= _INTERVAL_S:
            self._pictures.append((look.time_s, look.detail.y))

    def finish(self, last: Look, end_s: float) -> list[Spinner]:
        busy = (self._changed_s >= end_s - _LONGEST_HOLD_S) & (self._changed_s - self._busy_since_s >= _LONGEST_GAP_S)
        found = []
        for cells in component_boxes(busy):
            area = scaled(last.step.grid.to_pixels(cells), 1 / last.detail_scale)
            since_s = float(np.median(self._busy_since_s[cells.slices][busy[cells.slices]]))
            kept = [*(each for each in self._pictures if each[0] >= since_s), (last.time_s, last.detail.y)]
            times, patches = [time_s for time_s, _ in kept], [luma[area.slices] for _, luma in kept]
            if first := max(_after_last_upset(patches), _after_last_absence(patches, [*times, end_s])):
                patches, since_s = patches[first:], [*times, end_s][first]
            if len(patches) < _MIN_PICTURES:
                continue
            for part, is_ring in _moving_parts(np.stack(patches)):
                box = scaled(part.moved(area.x, area.y), last.detail_scale)
                is_small = max(box.width, box.height) <= _LARGEST_FRACTION * min(last.page.width, last.page.height)
                if is_small and (is_ring or (self._is_lively(cells) and _is_alone(box, last))):
                    found.append(Spinner(span=Span(since_s, end_s), box=box))
                    break
        return found

    def _is_lively(self, cells: Box) -> bool:
        busy_s = (self._changed_s - self._busy_since_s)[cells.slices]
        return bool((self._counts[cells.slices] >= _MIN_CHANGES_PER_S * np.maximum(busy_s, _LONGEST_GAP_S)).any())


def _after_last_upset(patches: list[ImageArray]) -> int:
    """From which patch on the border is that of the last. Before it, the page around the place was another."""

    def border(patch: ImageArray) -> ImageArray:
        return np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]])

    final = border(patches[-1])
    upsets = [at for at, patch in enumerate(patches) if cv2.norm(border(patch), final, cv2.NORM_INF) > 3 * _MIN_LEVEL]
    return max(upsets, default=-1) + 1


def _after_last_absence(patches: list[ImageArray], times: list[float]) -> int:
    """From which patch on the place was never bare for long. A quick test meets one spinner after another there."""
    first, bare_since_s = 0, times[0]
    # A border or a caption near it is there whether it is or not.
    place = bounds(_moving_pixels(np.stack(patches))[0])
    for at, patch in enumerate(patches):
        if place.area and np.ptp(patch[place.slices]) >= _MIN_LEVEL:
            bare_since_s = times[at + 1]
        elif times[at + 1] - bare_since_s >= _ABSENT_S:
            first = at + 1
    return first


def _moving_pixels(patches: ImageArray) -> tuple[Mask, float]:
    """Those that vary nearly as much as any, and the level of variation that this takes."""
    variation = np.ptp(patches, axis=0)
    level = max(_MIN_LEVEL, _LEVEL_FRACTION * int(variation.max()))
    return variation >= level, level


def _moving_parts(patches: ImageArray) -> Iterator[tuple[Box, bool]]:
    """All that moves, and then each piece of it, since a spinner may have a counter beside it."""
    moving, level = _moving_pixels(patches)
    pieces = component_boxes(cv2.morphologyEx(moving.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)))
    for box in bounds(moving), *pieces[:_MOST_PIECES]:
        if min(box.width, box.height) >= _SMALLEST:
            yield box, _is_turning_ring(patches[(slice(None), *box.slices)], moving[box.slices], level)


def _is_alone(box: Box, look: Look) -> bool:
    """Whether it is near the middle of the page, with nothing beside it and at most a caption above or below."""
    page, cells = look.page_cells, look.step.grid.to_cells(box).grown(1, 1)
    around = cells.grown(round(_ROOM * page.width), round(_ROOM * page.height / 2))
    if not page.contains(around):
        return False
    ink = look.ink.copy()
    ink[cells.slices] = False
    beside = ink[cells.y : cells.bottom, around.x : around.right]
    return not beside.any() and bool(ink[around.slices].mean() <= _CAPTION_FRACTION)


def _is_turning_ring(patches: ImageArray, moving: Mask, level: float) -> bool:
    if max(moving.shape) > _MAX_ASPECT * min(moving.shape):
        return False
    y, x = np.meshgrid(*((np.arange(side) + 0.5) * 2 / side - 1 for side in moving.shape), indexing="ij")
    radius, sector = np.hypot(x, y), ((np.arctan2(y, x) / (2 * np.pi) + 0.5) * _SECTORS).astype(int) % _SECTORS
    ring = moving & (radius >= _RING)
    if len(np.unique(sector[ring])) < _MIN_SECTORS:
        return False
    if any(part.any() and moving[part].mean() > _STILL_FRACTION for part in (radius < _HUB, radius > _CORNER)):
        return False
    # One that has ended leaves nothing behind.
    if (local_range(patches[-1], 3) >= level)[ring].mean() < 1 / _SECTORS:
        return False
    # What turns gets lighter on one side as it gets darker on another. What pulses changes alike all round.
    steps = np.diff(patches[:, ring].astype(np.int16), axis=0)
    by_sector = np.stack([steps[:, sector[ring] == each].mean(axis=1) for each in np.unique(sector[ring])])
    is_uneven = by_sector.std(axis=0) > np.abs(by_sector.mean(axis=0))
    moves = (np.abs(steps) >= level / 2).sum(axis=1) > ring.sum() / (4 * _SECTORS)
    return bool(moves.sum() >= _MIN_PICTURES - 1 and is_uneven[moves].mean() >= 0.5)
