"""The tile history: what each tile of a recording showed, and for how long.

A *tile state* is one tile's content, from the frame in which it appears to the frame in which it changes.
A *screen state* lasts while no tile changes. A *stretch of motion* is one tile state, without pixels, that stands for
many fleeting ones. *Footage* is a large area that has kept moving, such as a game or a playing video.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from everyframe.core import SAME_MOMENT_S, Box, EveryframeError, MediaInfo, Model, Timeline, limits
from everyframe.core.arrays import FloatArray, ImageArray, IntArray, Mask, cv2, np
from everyframe.measures.base import Measure, Meter
from everyframe.measures.cache import StoredArray
from everyframe.measures.signals import downscale
from everyframe.measures.tiles import (
    LUMA_BYTES,
    PLANE_SIDES,
    TILE_BYTES,
    TILE_SIDE,
    cut_tiles,
    join_tiles,
    tile_means,
    tiles_differ,
)

if TYPE_CHECKING:
    from everyframe.media import Frame, Planes

# A tile is cut and compared only once a pixel in it has moved by more levels than this, which is under any tolerance.
_DIRTY_LEVEL = 5
# Of consecutive tile states that are each shorter than this, only the first few keep their pixels. That bounds the
# cost of motion.
_FLEETING_S = 0.1
_FLEETING_KEPT = 4
# Footage is cut into tiles only at ticks this far apart, and only its states of this length keep their pixels.
_TICK_S, _FLEETING_IN_FOOTAGE_S = 0.1, 0.5
# A tile is in footage if this fraction of a square around it, larger than any spinner, changed in this many ticks.
_FOOTAGE_FRACTION, _FOOTAGE_SIDE, _FOOTAGE_TICKS = 0.3, 17, 10
# A camera slows down, and stops for a moment as it turns. So the count falls only below this fraction, by this much in
# a tick, and from no higher than this.
_RESTING_FRACTION, _RESTING_LOSS, _MOST_BUSY_TICKS = 0.03, 3, 40
# The sums of this many tiles stay in the processor's cache.
_TILES_AT_ONCE = 128
_IGNORED_GREY = 128


class HistoryTooLargeError(EveryframeError):
    def __init__(self, time_s: float) -> None:
        super().__init__(
            f"shows more than fits the limit of {limits.MAX_RUN_BYTES:,} bytes for one run, by {time_s:.0f} s"
        )


class TileHistory(Model):
    """The arrays from `tile` to `pixel_row` have an item for each tile state, sorted by tile and then by time."""

    duration_s: float
    rows: int
    columns: int
    ignored: tuple[Box, ...]
    """The regions that were painted grey."""
    tile: StoredArray
    """The tile's number, counted by rows."""
    start_s: StoredArray
    end_s: StoredArray
    changes: StoredArray
    """How many states it stands for: 1, unless it is a stretch of motion."""
    in_footage: StoredArray
    """Whether footage moved around it from its start to its end."""
    pixel_row: StoredArray
    """The state's row of `pixels`, or -1 for a stretch of motion."""
    pixels: StoredArray
    screen_start_s: StoredArray
    """When each screen state begins."""
    thumbnails: StoredArray
    """For each screen state, the mean Y, U and V of each tile."""

    @cached_property
    def screen_end_s(self) -> FloatArray:
        return np.append(self.screen_start_s[1:], self.duration_s)

    def screen_at(self, time_s: FloatArray | float) -> IntArray:
        """The screen state at each time. A time outside the video counts as its nearest end."""
        return np.asarray(np.maximum(np.searchsorted(self.screen_start_s, time_s, "right") - 1, 0))

    def state_at(self, tile: IntArray, time_s: FloatArray | float) -> IntArray:
        """The state of each of those tiles at that time."""
        keys = tile * len(self.screen_start_s) + self.screen_at(time_s)
        return np.asarray(np.searchsorted(self._sort_keys, keys, "right") - 1)

    def all_states_at(self, time_s: float) -> IntArray:
        return self.state_at(np.arange(self.rows * self.columns), time_s)

    def count_changes(self, from_s: float, until_s: float) -> IntArray:
        """How often each tile changes after one time and up to the other, by row and column."""
        return self.count_changes_in(np.arange(self.rows * self.columns), from_s, until_s).reshape(self.rows, -1)

    def count_changes_in(self, tiles: IntArray, from_s: float, until_s: float) -> IntArray:
        counts: IntArray = self._number_changes(tiles, until_s) - self._number_changes(tiles, from_s)
        return counts

    def luma_at(self, time_s: float) -> ImageArray:
        """The frame at that time. It is black where a tile's pixels were not kept."""
        pixel_rows = self.pixel_row[self.all_states_at(time_s)]
        luma = self.pixels[pixel_rows, :LUMA_BYTES]
        luma[pixel_rows < 0] = 0
        return join_tiles(luma, self.columns)

    def _number_changes(self, tiles: IntArray, time_s: float) -> IntArray:
        """A running count for each tile. The changes in a stretch of motion are taken to be evenly spaced."""
        states = self.state_at(tiles, time_s)
        start_s, changes = self.start_s[states], self.changes[states]
        passed = changes * (time_s - start_s) / np.maximum(self.end_s[states] - start_s, SAME_MOMENT_S)
        numbers: IntArray = self._changes_before[states] + passed.clip(0, changes - 1).astype(np.int64)
        return numbers

    @cached_property
    def _changes_before(self) -> IntArray:
        counts: IntArray = np.cumsum(self.changes, dtype=np.int64) - self.changes
        return counts

    @cached_property
    def _sort_keys(self) -> IntArray:
        keys: IntArray = self.tile.astype(np.int64) * len(self.screen_start_s) + self.screen_at(self.start_s)
        return keys


@dataclass(frozen=True)
class Tiles(Measure[TileHistory]):
    result = TileHistory
    version = 4

    width: int
    height: int
    """Frames are scaled to this size first."""
    ignored: tuple[Box, ...] = ()
    """Regions to paint grey, in the scaled frame."""

    def meter(self, info: MediaInfo) -> Meter[TileHistory]:
        return _TileMeter(self)


class _GrowingArray:
    """An array that grows in one block. Joining many small ones would need their memory twice."""

    def __init__(self, dtype: type[np.generic], *row_shape: int) -> None:
        self._dtype, self._row_shape, self._bytes = dtype, row_shape, bytearray()

    def append(self, rows: ImageArray) -> int:
        """Returns the bytes that the rows take."""
        added = np.asarray(rows, self._dtype).tobytes()
        self._bytes += added
        return len(added)

    def take(self) -> ImageArray:
        whole, self._bytes = self._bytes, bytearray()
        return np.frombuffer(whole, self._dtype).reshape(-1, *self._row_shape)


class _FootageFinder:
    """Marks, at each tick, the tiles around which much has kept changing."""

    def __init__(self, grid: Box) -> None:
        self._changed = np.zeros((grid.height, grid.width), np.float32)
        self._busy_ticks = np.zeros(grid.area, np.int32)
        self._next_tick_s = _TICK_S
        self.mask: Mask = np.zeros(grid.area, bool)

    def is_tick(self, time_s: float) -> bool:
        return time_s >= self._next_tick_s - SAME_MOMENT_S

    def update(self, changed: IntArray, time_s: float) -> None:
        self._changed.ravel()[changed] = 1
        if self.is_tick(time_s):
            busy = cv2.blur(self._changed, (_FOOTAGE_SIDE, _FOOTAGE_SIDE)).ravel()
            steps = np.where(busy < _RESTING_FRACTION, -_RESTING_LOSS, busy >= _FOOTAGE_FRACTION)
            self._busy_ticks = (self._busy_ticks + steps).clip(0, _MOST_BUSY_TICKS)
            self.mask = self._busy_ticks >= _FOOTAGE_TICKS
            self._changed[:], self._next_tick_s = 0, time_s + _TICK_S


class _TileMeter(Meter[TileHistory]):
    """Stores each tile state as its mean over time, because a codec goes on sharpening a still image."""

    def __init__(self, request: Tiles) -> None:
        self._request = request
        self._grid = Box(0, 0, -(-request.width // TILE_SIDE), -(-request.height // TILE_SIDE))
        count = self._grid.area
        self._last_cut: list[ImageArray] = []
        # For each tile, its current state: the first and latest pixels, and their sum weighted by time.
        self._first = np.zeros((count, TILE_BYTES), np.uint8)
        self._latest = self._first.copy()
        self._sum = np.zeros((count, TILE_BYTES), np.float32)
        self._start_s, self._summed_until_s = np.zeros(count), np.zeros(count)
        self._fleeting_count = np.zeros(count, np.int32)
        self._thumbnail = np.zeros((count, 3), np.uint8)
        self._footage, self._stayed_in_footage = _FootageFinder(self._grid), np.zeros(count, bool)
        # For each tile, the stretch of motion that leads up to its current state, if it has any changes.
        self._motion_start_s, self._motion_changes = np.zeros(count), np.zeros(count, np.int32)
        # The states that have ended, in order of their end.
        self._stored_bytes = 0
        self._tiles, self._has_pixels = _GrowingArray(np.int32), _GrowingArray(np.bool_)
        self._starts_s, self._ends_s = _GrowingArray(np.float64), _GrowingArray(np.float64)
        self._changes, self._in_footage = _GrowingArray(np.int32), _GrowingArray(np.bool_)
        self._pixels = _GrowingArray(np.uint8, TILE_BYTES)
        self._screen_starts_s: list[float] = []
        self._thumbnails = _GrowingArray(np.uint8, count, 3)

    def process_frame(self, frame: Frame) -> None:
        planes = self._prepare(frame.planes)
        if self._last_cut:
            self._update(planes, frame.time_s)
        else:
            self._last_cut = [plane.copy() for plane in planes]
            self._latest = cut_tiles(planes, self._grid).reshape(-1, TILE_BYTES)
            self._begin_states(np.arange(self._grid.area), frame.time_s)
            self._begin_screen(frame.time_s)
        if self._stored_bytes > limits.MAX_RUN_BYTES:
            raise HistoryTooLargeError(frame.time_s)

    def finish(self, timeline: Timeline) -> TileHistory:
        every_tile = np.arange(self._grid.area)
        self._accumulate(every_tile, timeline.end_s)
        self._fleeting_count[:] = 0
        self._end_states(every_tile, timeline.end_s)
        self._end_motion(every_tile, np.full(len(every_tile), timeline.end_s))
        tile, has_pixels = self._tiles.take(), self._has_pixels.take()
        order = np.argsort(tile, kind="stable")
        return TileHistory(
            duration_s=timeline.end_s,
            rows=self._grid.height,
            columns=self._grid.width,
            ignored=self._request.ignored,
            tile=tile[order],
            start_s=self._starts_s.take()[order],
            end_s=self._ends_s.take()[order],
            changes=self._changes.take()[order],
            in_footage=self._in_footage.take()[order],
            pixel_row=np.where(has_pixels, np.cumsum(has_pixels, dtype=np.int32) - 1, -1)[order],
            pixels=self._pixels.take(),
            screen_start_s=np.array(self._screen_starts_s),
            thumbnails=self._thumbnails.take(),
        )

    def _prepare(self, planes: Planes) -> Planes:
        """Scales the planes, pads them to whole tiles, and paints the ignored regions grey."""
        request, prepared = self._request, []
        for plane, side in zip(planes, PLANE_SIDES, strict=True):
            scale = TILE_SIDE // side
            width, height = -(-request.width // scale), -(-request.height // scale)
            if plane.shape != (height, width):
                plane = cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA)
            # This also copies the plane, which other meters share, before it is painted on.
            if request.ignored or height % side or width % side:
                plane = cv2.copyMakeBorder(plane, 0, -height % side, 0, -width % side, cv2.BORDER_REPLICATE)
            for box in request.ignored:
                bottom = None if box.bottom >= request.height else -(-box.bottom // scale)
                right = None if box.right >= request.width else -(-box.right // scale)
                plane[box.y // scale : bottom, box.x // scale : right] = _IGNORED_GREY
            prepared.append(plane)
        return type(planes)(*prepared)

    def _update(self, planes: Planes, time_s: float) -> None:
        footage = self._footage.mask
        skipped = footage & (not self._footage.is_tick(time_s))
        dirty, pixels = self._cut_dirty_tiles(planes, skipped)
        self._accumulate(dirty, time_s)
        changed = dirty[tiles_differ(pixels, self._first[dirty])] if len(dirty) else dirty
        self._latest[dirty] = pixels
        if len(changed):
            self._end_states(changed, time_s)
            self._begin_states(changed, time_s)
        if footage.any():
            # Runs that are compared by the clock need every frame of footage, if only as a thumbnail.
            means = cv2.merge([downscale(plane, (self._grid.width, self._grid.height)) for plane in planes])
            np.copyto(self._thumbnail, means.reshape(-1, 3), where=footage[:, None])
        if len(changed) or footage.any():
            self._begin_screen(time_s)
        self._footage.update(changed, time_s)
        self._stayed_in_footage &= self._footage.mask

    def _cut_dirty_tiles(self, planes: Planes, skipped: Mask) -> tuple[IntArray, ImageArray]:
        """The tiles in which any pixel has moved since they were last cut, and their pixels now."""
        dirty = np.zeros((self._grid.height, self._grid.width), bool)
        if skipped.all():
            return np.empty(0, int), self._first[:0]
        for now, then, side in zip(planes, self._last_cut, PLANE_SIDES, strict=True):
            difference = cv2.absdiff(now, then).reshape(self._grid.height, side, -1)
            rows = np.flatnonzero(difference.reshape(len(difference), -1).max(axis=1) > _DIRTY_LEVEL)
            if len(rows):
                dirty[rows] |= difference[rows].max(axis=1).reshape(len(rows), -1, side).max(axis=2) > _DIRTY_LEVEL
        # The blur carries a change into the next tile.
        dirty = cv2.dilate(dirty.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & ~skipped.reshape(dirty.shape)
        area = Box(*cv2.boundingRect(dirty.view(np.uint8)))
        if not area.area:
            return np.empty(0, int), self._first[:0]
        inside = dirty[area.slices]
        for now, then, side in zip(planes, self._last_cut, PLANE_SIDES, strict=True):
            part = Box(*(side * value for value in area)).slices
            cv2.copyTo(now[part], inside.view(np.uint8).repeat(side, axis=1).repeat(side, axis=0), then[part])
        return np.flatnonzero(dirty), cut_tiles(planes, area)[inside]

    def _accumulate(self, tiles: IntArray, time_s: float) -> None:
        for start in range(0, len(tiles), _TILES_AT_ONCE):
            part = tiles[start : start + _TILES_AT_ONCE]
            self._sum[part] += self._latest[part] * (time_s - self._summed_until_s[part]).astype(np.float32)[:, None]
        self._summed_until_s[tiles] = time_s

    def _begin_states(self, tiles: IntArray, time_s: float) -> None:
        self._first[tiles] = latest = self._latest[tiles]
        self._sum[tiles], self._start_s[tiles] = 0, time_s
        self._stayed_in_footage[tiles] = self._footage.mask[tiles]
        self._thumbnail[tiles] = tile_means(latest)

    def _begin_screen(self, time_s: float) -> None:
        self._screen_starts_s.append(time_s)
        self._stored_bytes += self._thumbnails.append(self._thumbnail)

    def _end_states(self, tiles: IntArray, time_s: float) -> None:
        lasted_s = time_s - self._start_s[tiles]
        self._fleeting_count[tiles] = np.where(lasted_s < _FLEETING_S, self._fleeting_count[tiles] + 1, 0)
        shortest_s = np.where(self._stayed_in_footage[tiles], _FLEETING_IN_FOOTAGE_S, 0)
        is_kept = (self._fleeting_count[tiles] <= _FLEETING_KEPT) & (lasted_s > shortest_s)
        kept, dropped = tiles[is_kept], tiles[~is_kept]
        starting = dropped[self._motion_changes[dropped] == 0]
        self._motion_start_s[starting] = self._start_s[starting]
        self._motion_changes[dropped] += 1
        self._end_motion(kept, self._start_s[kept])
        means = (self._sum[kept] / lasted_s[is_kept, None].astype(np.float32) + 0.5).astype(np.uint8)
        self._store(kept, self._start_s[kept], time_s, changes=1, pixels=means)

    def _end_motion(self, tiles: IntArray, ends_s: FloatArray) -> None:
        has_moved = self._motion_changes[tiles] > 0
        moved = tiles[has_moved]
        self._store(moved, self._motion_start_s[moved], ends_s[has_moved], changes=self._motion_changes[moved])
        self._motion_changes[moved] = 0

    def _store(
        self,
        tiles: IntArray,
        starts_s: FloatArray,
        ends_s: FloatArray | float,
        *,
        changes: IntArray | int,
        pixels: ImageArray | None = None,
    ) -> None:
        self._stored_bytes += (
            self._tiles.append(tiles)
            + self._starts_s.append(starts_s)
            + self._ends_s.append(np.full(len(tiles), ends_s))
            + self._changes.append(np.full(len(tiles), changes))
            + self._in_footage.append(self._stayed_in_footage[tiles])
            + self._has_pixels.append(np.full(len(tiles), pixels is not None))
            + (0 if pixels is None else self._pixels.append(pixels))
        )
