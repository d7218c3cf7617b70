"""The screens of a recording: each whole picture that it showed between two changes, as sharp as the codec made it.

Screens share the blocks of pixels that they have in common, so a caret or a spinner costs next to nothing. Of a
scroll or a film, only some screens keep their pixels.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from everyframe.core import (
    PRINTED_PRECISION_S,
    BlindSpot,
    Box,
    MediaInfo,
    Model,
    Span,
    Timeline,
    format_seconds,
    limits,
)
from everyframe.core.arrays import ImageArray, IntArray, Mask, cv2, np
from everyframe.measures.base import Measure, Meter
from everyframe.measures.cache import StoredArray
from everyframe.measures.signals import KeyframeNoise, SettleTracker, block_peaks, halve

if TYPE_CHECKING:
    from everyframe.media import Frame, Planes

# In pixels.
_BLOCK = 32
# The luma of a block, and under it its two chroma planes side by side.
_BLOCK_SHAPE = _BLOCK * 3 // 2, _BLOCK
# A block is stored again once a pixel in it has moved by more levels than this.
_SAME_BLOCK_LEVEL = 5
# A brief screen pays for its pixels from a budget, in whole frames, unless it follows a longer one, as a flash does.
_BRIEF_S = 0.15
_BUDGET_FRAMES, _BUDGET_FRAMES_PER_SECOND = 5, 1.0


class ScreensResult(Model):
    width: int
    height: int
    spans: list[Span]
    shown_s: list[float]
    """For each screen, the time of the frame whose pixels it has."""
    cell_side: int
    changed: StoredArray
    """For each screen, the cells that changed as it began."""
    block_rows: list[int | None]
    """For each screen, its row of `block_numbers`, or None if its pixels were not kept."""
    block_numbers: StoredArray
    blocks: StoredArray
    full_from_s: float | None
    """When the screens outgrew their limit. Later ones have no pixels."""

    @property
    def bounds(self) -> Box:
        return Box(0, 0, self.width, self.height)

    def kept(self) -> list[int]:
        """The screens that have pixels."""
        return [screen for screen, row in enumerate(self.block_rows) if row is not None]

    def at(self, time_s: float) -> int:
        return max(0, bisect_right(self.spans, time_s + PRINTED_PRECISION_S, key=lambda span: span.start_s) - 1)

    def planes(self, screen: int) -> Planes:
        from everyframe.media import Planes

        half = _BLOCK // 2
        luma_rows, chroma_rows = np.split(self._rows_of_blocks(screen, _BLOCK_SHAPE[0]), [_BLOCK], axis=1)
        y, u, v = (
            self.blocks.reshape(-1, side).take(rows, axis=0).reshape(len(rows) * side, -1)
            for rows, side in ((luma_rows, _BLOCK), (2 * chroma_rows, half), (2 * chroma_rows + 1, half))
        )
        chroma = slice((self.height + 1) // 2), slice((self.width + 1) // 2)
        return Planes(y[: self.height, : self.width], u[chroma], v[chroma])

    def cell_means(self, side: int) -> Callable[[int], ImageArray]:
        """Gives a screen's mean Y, U and V in squares of that side, with one plane above the other.

        Each block is reduced once for all the screens.
        """
        across, stacked = _BLOCK // side, self.blocks.reshape(-1, _BLOCK)
        while stacked.shape[1] > 2 * across:
            stacked = halve(stacked)
        luma, chroma = np.split(stacked.reshape(-1, 3 * across, 2 * across), [2 * across], axis=1)
        luma = halve(luma.reshape(-1, 2 * across)).reshape(-1, across, across)
        reduced = np.stack([luma, *np.split(chroma, 2, axis=2)]).reshape(3, -1, across)
        height, width = -(-self.height // side), -(-self.width // side)

        def of(screen: int) -> ImageArray:
            rows = self._rows_of_blocks(screen, across)
            means = reduced.take(rows, axis=1).reshape(3, len(rows) * across, -1)
            return means[:, :height, :width].reshape(-1, width)

        return of

    def _rows_of_blocks(self, screen: int, height: int) -> IntArray:
        """Where blocks of that height stand one above the other, the numbers of a screen's rows in reading order."""
        rows: IntArray = self.block_numbers[self.block_rows[screen]][:, None] * height + np.arange(height)[:, None]
        return rows


@dataclass(frozen=True)
class Screens(Measure[ScreensResult]):
    result = ScreensResult

    def blind_spots(self, result: ScreensResult) -> list[BlindSpot]:
        if result.full_from_s is None:
            return []
        reason = (
            f"by {format_seconds(result.full_from_s)} the recording has shown more than the "
            f"{limits.MAX_SCREEN_BYTES:,} bytes of screens that can be compared; split the test"
        )
        return [BlindSpot(reason=reason, span=Span(result.full_from_s, float("inf")))]

    def meter(self, info: MediaInfo) -> Meter[ScreensResult]:
        assert info.video
        return _ScreenMeter(Box(0, 0, info.video.width, info.video.height))


class _ScreenMeter(Meter[ScreensResult]):
    def __init__(self, bounds: Box) -> None:
        self._bounds = bounds
        self._tracker, self._cell_side = SettleTracker(), 0
        self._keyframe_noise = KeyframeNoise()
        self._grid = -(-bounds.height // _BLOCK), -(-bounds.width // _BLOCK)
        self._sharpest: Frame | None = None
        self._starts_s: list[float] = []
        self._shown_s: list[float] = []
        self._changed: list[Mask] = []
        self._block_rows: list[int | None] = []
        self._block_numbers: list[IntArray] = []
        self._blocks = bytearray()
        self._stored: list[ImageArray] = []
        self._budget, self._follows_brief = float(_BUDGET_FRAMES), False
        self._full_from_s: float | None = None

    def process_frame(self, frame: Frame) -> None:
        is_coarse, step = self._keyframe_noise.affects(frame), self._tracker.process_frame(frame)
        if self._full_from_s is not None:
            return
        if step.changed is not None:
            if self._starts_s:
                self._end_screen(frame.time_s)
            self._starts_s.append(frame.time_s)
            self._changed.append(step.changed)
            self._sharpest, self._cell_side = frame, step.grid.side
        elif not is_coarse:
            self._sharpest = frame

    def finish(self, timeline: Timeline) -> ScreensResult:
        self._follows_brief = False
        self._end_screen(timeline.end_s)
        return ScreensResult(
            width=self._bounds.width,
            height=self._bounds.height,
            spans=list(map(Span, self._starts_s, [*self._starts_s[1:], timeline.end_s])),
            shown_s=self._shown_s,
            cell_side=self._cell_side,
            changed=np.array(self._changed),
            block_rows=self._block_rows,
            block_numbers=np.array(self._block_numbers),
            blocks=np.frombuffer(self._blocks, np.uint8).reshape(-1, *_BLOCK_SHAPE),
            full_from_s=self._full_from_s,
        )

    def _end_screen(self, end_s: float) -> None:
        assert self._sharpest
        start_s = self._starts_s[-1]
        self._budget = min(_BUDGET_FRAMES, self._budget + (end_s - start_s) * _BUDGET_FRAMES_PER_SECOND)
        is_brief = end_s - start_s < _BRIEF_S
        must_pay, self._follows_brief = is_brief and self._follows_brief, is_brief
        self._shown_s.append(self._sharpest.time_s)
        if self._full_from_s is not None or (must_pay and self._budget <= 0):
            self._block_rows.append(None)
            return
        fraction_stored = self._store(self._sharpest.planes)
        self._budget -= fraction_stored if must_pay else 0
        size = len(self._blocks) + len(self._changed) * (self._changed[0].nbytes + self._block_numbers[0].nbytes)
        if size > limits.MAX_SCREEN_BYTES:
            self._full_from_s = end_s

    def _store(self, planes: Planes) -> float:
        """Keeps the blocks that differ from the last ones kept, and returns their fraction of the frame."""
        (rows, columns), half = self._grid, _BLOCK // 2
        now = [
            cv2.copyMakeBorder(
                plane, 0, rows * side - len(plane), 0, columns * side - plane.shape[1], cv2.BORDER_REPLICATE
            )
            for plane, side in zip(planes, (_BLOCK, half, half), strict=True)
        ]
        if self._block_numbers:
            peaks = list(map(block_peaks, map(cv2.absdiff, now, self._stored), (_BLOCK, half, half)))
            is_new, numbers = np.maximum.reduce(peaks) > _SAME_BLOCK_LEVEL, self._block_numbers[-1].copy()
        else:
            self._stored, is_new, numbers = now, np.ones(self._grid, bool), np.zeros(self._grid, np.int32)
        y, u, v = parts = [self._as_blocks(plane)[is_new] for plane in now]
        for stored, part in zip(self._stored, parts, strict=True):
            self._as_blocks(stored)[is_new] = part
        numbers[is_new] = len(self._blocks) // math.prod(_BLOCK_SHAPE) + np.arange(len(y))
        self._blocks += np.concatenate([y, np.concatenate([u, v], axis=2)], axis=1).tobytes()
        self._block_rows.append(len(self._block_numbers))
        self._block_numbers.append(numbers)
        return float(is_new.mean())

    def _as_blocks(self, plane: ImageArray) -> ImageArray:
        """A view of it by row and column of the grid."""
        (rows, columns), side = self._grid, len(plane) // self._grid[0]
        return plane.reshape(rows, side, columns, side).swapaxes(1, 2)
