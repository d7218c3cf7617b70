"""Which cells of a coarse grid have changed, beyond codec noise."""

from __future__ import annotations

from typing import TYPE_CHECKING

from everyframe.core import Box
from everyframe.core.arrays import FloatArray, ImageArray, Mask, cv2, np
from everyframe.measures.signals.noise import KeyframeNoise, Noise, excess_over_noise
from everyframe.measures.signals.planes import block_peaks, halve

if TYPE_CHECKING:
    from everyframe.media import Frame, Planes

# In pixels: a cell's side, in a frame that is halved until it fits the second.
_CELL, _LONGEST_SIDE = 8, 960
# A cell changes if one pixel exceeds codec noise, as a stroke does, or its mean moves this many levels, as in a tint.
_MEAN_LEVEL = 8
# A codec is coarse at a keyframe and just after a change, so both limits are multiplied for a while. Empirical.
_COARSE_TOLERANCE = 2.0
_SHARPENING_S = 0.4


class CellChanges:
    """Compares each cell with itself as it was when it last changed, so that a slow fade adds up."""

    def __init__(self, area: Box) -> None:
        self._area = area
        self._halvings = 0
        while max(area.width, area.height) >> self._halvings > _LONGEST_SIDE:
            self._halvings += 1
        self.side = _CELL << self._halvings
        """A cell's side, in displayed pixels."""
        self.shape = -(-area.height // self.side), -(-area.width // self.side)
        self._reference: ImageArray | None = None
        self._previous: ImageArray | None = None
        self._keyframe_noise = KeyframeNoise()
        # For each cell near a recent change, when the codec will have sharpened it. NaN for the others.
        self._sharp_at_s = np.full(self.shape, np.nan)
        self._was_coarse = False

    def process_frame(self, frame: Frame) -> Mask:
        """For each cell, whether it changed. In the first frame none has."""
        now = self.stack_planes(frame.planes)
        is_coarse = self._keyframe_noise.affects(frame)
        if self._reference is None or self._previous is None:
            self._reference = self._previous = now.copy()
        if is_coarse and not self._was_coarse:
            # Or else the keyframe's noise would tip over a cell that had drifted almost far enough.
            self._reference = self._previous
        sharpened = self._sharp_at_s <= frame.time_s
        self._set_reference(self._previous, sharpened)
        self._sharp_at_s[sharpened] = np.nan
        coarse = is_coarse | ~np.isnan(self._sharp_at_s)
        changed = self.compare(self._reference, now, np.where(coarse, _COARSE_TOLERANCE, 1.0))
        self._set_reference(now, changed)
        self._sharp_at_s[cv2.dilate(changed.astype(np.uint8), np.ones((3, 3))) > 0] = frame.time_s + _SHARPENING_S
        self._previous, self._was_coarse = now, is_coarse
        return changed

    def _set_reference(self, image: ImageArray, cells: Mask) -> None:
        """Makes the image the reference in those cells."""
        assert self._reference is not None
        if box := _bounds(cells):
            mask = cells[box.slices].view(np.uint8).repeat(_CELL, axis=1).repeat(_CELL, axis=0)
            for plane, reference in zip(_unstack(image), _unstack(self._reference), strict=True):
                cv2.copyTo(plane[box.scaled(_CELL).slices], mask, reference[box.scaled(_CELL).slices])

    def compare(self, then: ImageArray, now: ImageArray, tolerance: float | FloatArray = 1.0) -> Mask:
        """For each cell, whether two images from `stack_planes` differ there. `tolerance` scales the limits."""
        changed, tolerances = np.zeros(self.shape, bool), np.broadcast_to(tolerance, self.shape)
        for before, after in zip(_unstack(then), _unstack(now), strict=True):
            peaks = block_peaks(cv2.absdiff(after, before), _CELL)
            if cells := _bounds(~changed & (peaks > _MEAN_LEVEL * tolerances)):
                means = (halve(halve(halve(each[cells.scaled(_CELL).slices]))) for each in (before, after))
                changed[cells.slices] |= cv2.absdiff(*means) > _MEAN_LEVEL * tolerances[cells.slices]
            # Contrast is costly, so it is found only around the cells that are still in doubt.
            if cells := _bounds(~changed & (peaks > Noise.CELL.floor * tolerances)):
                cells = cells.grown(1, 1).intersection(Box(0, 0, *self.shape[::-1]))
                part = cells.scaled(_CELL).slices
                excess = block_peaks(excess_over_noise(after[part], before[part], Noise.CELL), _CELL)
                changed[cells.slices] |= excess > Noise.CELL.floor * (tolerances[cells.slices] - 1)
        return changed

    def to_pixels(self, cells: Box) -> Box:
        """From columns and rows of the grid to displayed pixels."""
        return Box(*(self.side * count for count in cells)).moved(self._area.x, self._area.y).intersection(self._area)

    def to_cells(self, box: Box) -> Box:
        """The columns and rows of the grid that a box in displayed pixels touches."""
        part = box.intersection(self._area).moved(-self._area.x, -self._area.y)
        if not part.area:
            return Box(0, 0, 0, 0)
        side = self.side
        return Box.from_edges(part.x // side, part.y // side, -(-part.right // side), -(-part.bottom // side))

    def stack_planes(self, planes: Planes) -> ImageArray:
        """The three planes, each a whole number of cells in size, one above the other."""
        area, height, width = self._area, self.shape[0] * _CELL, self.shape[1] * _CELL
        half = Box.from_edges(area.x // 2, area.y // 2, (area.right + 1) // 2, (area.bottom + 1) // 2)
        stack = np.zeros((3 * height, width), np.uint8)
        for place, plane, halvings in zip(
            _unstack(stack),
            (planes.y[area.slices], planes.u[half.slices], planes.v[half.slices]),
            (self._halvings, self._halvings - 1, self._halvings - 1),
            strict=True,
        ):
            for _ in range(halvings):
                plane = halve(plane)
            if halvings < 0:
                plane = cv2.merge([plane, plane]).reshape(len(plane), -1).repeat(2, axis=0)
            place[: len(plane), : plane.shape[1]] = plane[:height, :width]
        return stack


def _unstack(image: ImageArray) -> ImageArray:
    return image.reshape(3, -1, image.shape[1])


def _bounds(cells: Mask) -> Box | None:
    box = Box(*cv2.boundingRect(cells.view(np.uint8)))
    return box if box.area else None
