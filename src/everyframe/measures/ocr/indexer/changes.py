"""Two masks that steer the detector: what has changed, and what keeps moving with no text in it. Both are half size."""

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import ImageArray, Mask
from everyframe.measures.ocr.indexer.frame_views import (
    LUMA,
    FrameViews,
    mask_above,
    max_difference,
    ringing,
    to_full,
    to_half,
)
from everyframe.measures.signals import Noise

# Grey levels. A smaller difference is below every noise profile, and needs no closer look.
_TOUCHED_LEVEL = 6
# Text that is not faint differs by more than this, and codec noise seldom does.
_PLAIN_LEVEL = 24

# The motion mask has cells of this many half-size pixels a side. All its values are empirical.
_CELL = 8
# A cell stays in the mask for this long after a pixel in it last changed by this many grey levels.
_MOTION_LASTS_S = 0.4
_MOTION_LEVEL = 8
# In cells: the mask spreads to moving cells up to two away on each frame.
_MOTION_SPREAD = np.ones((5, 5), np.uint8)


class ChangeDetector:
    """Finds the pixels that differ from when they were last examined, so that a slow fade adds up.

    It works in two stages. A pixel is *touched* if it differs at all, which is cheap to find and spares most frames
    any more work. A touched pixel has *changed* if it differs by more than codec noise.
    """

    def __init__(self, first: FrameViews) -> None:
        self._frame = first
        self._examined_planes = [np.zeros_like(plane) for plane in first.half_planes]
        # Noise would differ from the examined pixels for ever, so a touch is measured from the last noise test.
        self._tested_planes = [np.zeros_like(plane) for plane in first.half_planes]
        self._touched: Mask = np.zeros_like(first.half_planes[LUMA])
        self._difference: ImageArray = self._touched
        self._touched_bounds = Box(0, 0, 0, 0)
        self._postponed: Mask = self._touched

    def start_frame(self, frame: FrameViews) -> None:
        self._frame = frame
        self._touched_bounds = Box(0, 0, 0, 0)
        pairs = zip(frame.half_planes, self._tested_planes, strict=True)
        if any(cv2.norm(now, then, cv2.NORM_INF) > _TOUCHED_LEVEL for now, then in pairs):
            self._difference = max_difference(frame.half_planes, self._tested_planes)
            self._touched = mask_above(self._difference, _TOUCHED_LEVEL)
            self._touched_bounds = to_full(Box(*cv2.boundingRect(self._touched)))

    @property
    def is_frame_touched(self) -> bool:
        return self._touched_bounds.area > 0

    def is_touched(self, box: Box) -> bool:
        """Whether any pixel of a full-size box is touched."""
        if not self.is_frame_touched or not box.overlaps(self._touched_bounds):
            return False
        return bool(cv2.countNonZero(self._touched[to_half(box).slices]))

    def has_plain_change_outside(self, mask: Mask) -> bool:
        return self.is_frame_touched and cv2.norm(cv2.subtract(self._difference, mask), cv2.NORM_INF) > _PLAIN_LEVEL

    def take_changes(self) -> Mask:
        """The pixels that have changed, and those that were postponed."""
        changed, self._postponed = self._postponed, np.zeros_like(self._touched)
        if not self.is_frame_touched:
            return changed
        part = to_half(self._touched_bounds.grown(4, 4).intersection(self._frame.bounds)).slices
        noise = Noise.TEXT_CHANGE_AT_KEYFRAME if self._frame.has_keyframe_noise else Noise.TEXT_CHANGE
        for now, then in zip(self._frame.half_planes, self._examined_planes, strict=True):
            # New strokes differ by their whole contrast, so only the ringing of the examined edges is allowed for.
            if cv2.norm(now[part], then[part], cv2.NORM_INF) > noise.floor:
                changed[part] |= cv2.compare(cv2.absdiff(now[part], then[part]), ringing(then[part], noise), cv2.CMP_GT)
        # A faint change on a keyframe stays touched, and is tested again when the noise has passed.
        self._copy_frame_to(self._tested_planes, changed if self._frame.has_keyframe_noise else self._touched)
        return changed

    def drifted_since_examined(self) -> Mask:
        """The pixels that differ at all, even within noise, from when they were examined."""
        return mask_above(max_difference(self._frame.half_planes, self._examined_planes), _TOUCHED_LEVEL)

    def mark_examined(self, mask: Mask) -> None:
        self._copy_frame_to(self._examined_planes, mask)

    def postpone(self, mask: Mask) -> None:
        """Has the next `take_changes` return these pixels again."""
        self._postponed = mask

    def _copy_frame_to(self, planes: list[ImageArray], mask: Mask) -> None:
        for plane, now in zip(planes, self._frame.half_planes, strict=True):
            cv2.copyTo(now, mask, plane)


class MotionMask:
    """The moving regions in which the detector found no text, such as footage or a game's scenery.

    A cell joins where a detection comes back empty. The mask then lasts and spreads while the picture there moves.
    """

    def __init__(self, first: FrameViews) -> None:
        self._frame = first
        self._expires_s = np.full(first.half_planes[LUMA][::_CELL, ::_CELL].shape, -1.0)

    def start_frame(self, frame: FrameViews, *, may_have_moved: bool) -> None:
        previous, self._frame = self._frame, frame
        cells = self._expires_s > previous.time_s
        if may_have_moved and cells.any():
            near_cells = cv2.dilate(cells.astype(np.uint8), _MOTION_SPREAD)
            near = Box(*cv2.boundingRect(near_cells))
            part = Box(*(_CELL * side for side in near)).slices
            now, then = ([plane[part] for plane in each.half_planes] for each in (frame, previous))
            peaks = cv2.dilate(max_difference(now, then), np.ones((_CELL, _CELL), np.uint8), anchor=(0, 0))
            is_moving = (peaks[::_CELL, ::_CELL] > _MOTION_LEVEL) & (near_cells[near.slices] > 0)
            self._expires_s[near.slices][is_moving] = frame.time_s + _MOTION_LASTS_S

    @property
    def is_empty(self) -> bool:
        return bool(self._expires_s.max() <= self._frame.time_s)

    def pixels(self) -> Mask | None:
        """None if the mask is empty."""
        cells = self._expires_s > self._frame.time_s
        if not cells.any():
            return None
        height, width = self._frame.half_planes[LUMA].shape
        return (cells.astype(np.uint8) * 255).repeat(_CELL, axis=1).repeat(_CELL, axis=0)[:height, :width]

    def overlaps(self, box: Box) -> bool:
        return bool((self._expires_s[_cell_slices(box)] > self._frame.time_s).any())

    def mark(self, area: Box, textless: Mask) -> None:
        """Adds the pixels of a mask that is the size of the area."""
        rows, columns = np.nonzero(textless)
        self._expires_s[(rows + area.y) // _CELL, (columns + area.x) // _CELL] = self._frame.time_s + _MOTION_LASTS_S

    def clear(self, box: Box) -> None:
        self._expires_s[_cell_slices(box)] = -1.0


def _cell_slices(box: Box) -> tuple[slice, slice]:
    return slice(box.y // _CELL, box.bottom // _CELL + 1), slice(box.x // _CELL, box.right // _CELL + 1)
