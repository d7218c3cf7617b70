"""Registering one output frame against a source frame: the cost of a window, local refinement and a global search.

A window's cost is the mean difference in luma, in levels, over a few thousand points, so a trial takes the same time
at any resolution. Refinement is Gauss-Newton, coarse to fine. The search is template matching on thumbnails.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

import cv2
import numpy as np

from everyframe.checks.crop.edges import EdgeScene, EdgeTemplate
from everyframe.checks.crop.geometry import CropRect, Framing, Size
from everyframe.checks.crop.masks import FrameMask
from everyframe.checks.crop.pyramid import ImagePyramid, image_size, resize, sample_grid
from everyframe.checks.crop.recolouring import UNCHANGED, Recolouring
from everyframe.core.arrays import FloatArray, ImageArray

# The values below are empirical, chosen on x264 crops of nine short clips.
# Points at which a window is compared.
_GRID_POINTS = 4000
# Pixels on the output's shorter side, at the coarsest level.
_COARSEST_SIDE = 20
# No point adds more than this to a cost, so that a caption or a sticker cannot pull the window.
_MAX_DIFFERENCE_LEVELS = 24
# In a step, a point that differs by this much has half the weight of one that matches (a Cauchy loss).
_HALF_WEIGHT_LEVELS = 10
# Refinement leaves a level at a step shorter than this, in that level's pixels. Only the finest needs precision.
_SETTLED_PIXELS, _COARSE_SETTLED_PIXELS = 0.1, 0.4
# Steps at one level, which ends a refinement that oscillates.
_MAX_STEPS = 6
# Added to the normal equations' diagonal, to keep the window still along a direction in which the image has no detail.
_DAMPING = 0.05 * np.eye(4)
# A near miss is a window this far out. Its cost shows how well the frame's detail can place a window at all.
_NEAR_MISS_PIXELS = 8
# The search shrinks a window by halves while it keeps at least this many pixels.
_THUMBNAIL_PIXELS = 600
# Candidates refined: this many of the lowest cost, and half as many of the best correlation.
_SHORTLIST = 4


class _Grid:
    """Evenly spread points of the output, at one level of its pyramid."""

    def __init__(
        self, output: ImagePyramid, level: int, framing: Framing, mask: FrameMask | None, colours: Recolouring
    ) -> None:
        self._level, self._framing, self._colours = level, framing, colours
        self._plane = output.level(level)
        self._stride = max(1, round(math.sqrt(self._plane.size / _GRID_POINTS)))
        if min(self._plane.shape) < 3:
            # A point needs a neighbour on each side.
            self._plane = cv2.copyMakeBorder(self._plane, 0, 2, 0, 2, cv2.BORDER_REPLICATE)
        self._values = np.ascontiguousarray(self._points(self._plane))
        self._size = image_size(self._values)
        self._sampled: dict[tuple[ImagePyramid, CropRect], ImageArray] = {}
        self._mask = None
        if mask is not None:
            first, step = 1.5 * 2**level - 0.5, self._stride * 2**level
            self._mask = sample_grid(mask.image, first, first, step, step, self._size) // 255

    def cost(self, source: ImagePyramid, window: CropRect) -> float:
        return self._mean_difference(self._sample_source(source, window))

    def shift_cost(self, dx: int, dy: int) -> float:
        """The cost of the output against itself, shifted by that many pixels."""
        shifted = sample_grid(self._plane, 1 + dx, 1 + dy, self._stride, self._stride, self._size)
        return self._mean_difference(shifted)

    def step(self, source: ImagePyramid, window: CropRect, *, stretch: bool) -> CropRect:
        """One robustly weighted Gauss-Newton step in position and size. Without `stretch` the shape is kept."""
        rows, weight_base = self._jacobian
        errors = np.subtract(self._values.ravel(), self._sample_source(source, window).ravel(), rows[4], dtype="f")
        weights = (1 if self._mask is None else self._mask.ravel()) / (weight_base + errors * errors)
        products = ((rows[:4] * weights) @ rows.T).astype(float)
        normal, gradient = products[:, :4] + _DAMPING, products[:, 4:]
        width, height = self._framing.output
        if not stretch:
            # A prohibitive penalty on the one direction that changes the aspect ratio.
            reshaping = np.array([0, 0, height, -width]) / math.hypot(width, height)
            normal += 1e6 * reshaping * reshaping[:, None]
        pixel = 2**self._level * window.height / height
        dx, dy, dw, dh = (change * pixel for (change,) in cv2.solve(normal, gradient)[1].tolist())
        moved = CropRect(window.x + dx, window.y + dy, window.width, window.height)
        return self._framing.clamp(moved.with_size(window.width + dw, window.height + dh))

    @cached_property
    def _jacobian(self) -> tuple[FloatArray, FloatArray]:
        """Each point's derivatives by x, y, width and height, and the fixed part of its weight's divisor.

        A fifth row is left for the errors, so that one product gives both sides of the normal equations.
        """
        beside = np.array([self._points(self._plane, dx, dy) for dx, dy in ((1, 0), (0, 1), (-1, 0), (0, -1))])
        after, before = beside.reshape(2, 2, -1).astype(np.float32)
        rows = np.empty((5, self._values.size), np.float32)
        slopes = np.multiply(after - before, 0.5, rows[:2])
        np.multiply(slopes, _places(self._size, self._stride, self._level, self._framing.output), rows[2:4])
        across, down = slopes * slopes
        return rows, _HALF_WEIGHT_LEVELS**2 + across + down

    def _points(self, plane: ImageArray, dx: int = 0, dy: int = 0) -> ImageArray:
        """The plane's values at the points, or beside them. The first point is one pixel in from the corner."""
        height, width = plane.shape
        return plane[1 + dy : height - 1 + dy : self._stride, 1 + dx : width - 1 + dx : self._stride]

    def _sample_source(self, source: ImagePyramid, window: CropRect) -> ImageArray:
        """The source's values where the window puts the points, from the level that is nearest in scale."""
        if (known := self._sampled.get((source, window))) is not None:
            return known
        width, height = self._framing.output
        step_x, step_y = 2**self._level * window.width / width, 2**self._level * window.height / height
        level = max(0, round(math.log2(step_y)))
        scale = 2.0**-level
        x, y = (window.x + 1.5 * step_x) * scale - 0.5, (window.y + 1.5 * step_y) * scale - 0.5
        spacing = self._stride * scale
        values = sample_grid(source.level(level), x, y, step_x * spacing, step_y * spacing, self._size)
        self._sampled[source, window] = values = self._colours.apply_to_luma(values)
        return values

    def _mean_difference(self, values: ImageArray) -> float:
        _, capped = cv2.threshold(cv2.absdiff(values, self._values), _MAX_DIFFERENCE_LEVELS, 0, cv2.THRESH_TRUNC)
        return cv2.mean(capped, self._mask)[0]


@lru_cache(maxsize=64)
def _places(points: Size, stride: int, level: int, output: Size) -> FloatArray:
    """A grid's distances from the centre, across and down, as fractions of the output's width and height."""
    u, v = (
        (np.arange(count, dtype=np.float32) * stride + 1.5) * (2**level / side) - 0.5
        for count, side in zip(points, output, strict=True)
    )
    return np.stack(np.meshgrid(u, v)).reshape(2, -1)


class CropEstimator:
    """Fits windows to one output frame. Only its pixels within `mask` count."""

    def __init__(
        self, output: ImagePyramid, framing: Framing, mask: FrameMask | None, colours: Recolouring = UNCHANGED
    ) -> None:
        self.output, self.colours, self._framing, self._mask = output, colours, framing, mask
        self._coarsest_level = max(0, int(math.log2(min(framing.output) / _COARSEST_SIDE)))
        # An enlarged output has nothing to align by that its smaller levels lack.
        enlargement = framing.output[1] / framing.largest_window.height
        self.finest_level = min(self._coarsest_level, max(0, round(math.log2(enlargement))))
        self._grids: dict[int, _Grid] = {}

    def cost(self, source: ImagePyramid, window: CropRect) -> float:
        return self._grid(self.finest_level).cost(source, window)

    @cached_property
    def near_miss_costs(self) -> tuple[float, float]:
        """The costs of being a few pixels out across, and down. Ruled lines make one far higher than the other."""
        grid = self._grid(self.finest_level)
        return grid.shift_cost(_NEAR_MISS_PIXELS, 0), grid.shift_cost(0, _NEAR_MISS_PIXELS)

    def step(self, source: ImagePyramid, window: CropRect) -> CropRect:
        """One step of refinement, at the finest level."""
        return self._grid(self.finest_level).step(source, window, stretch=window.size != self._framing.output)

    def refine(self, source: ImagePyramid, window: CropRect, from_level: int, to_level: int | None = None) -> CropRect:
        """Refines down to `to_level`, or else the finest. It closes a gap of about two pixels of `from_level`."""
        to_level = self.finest_level if to_level is None else to_level
        for level in range(min(from_level, self._coarsest_level), to_level - 1, -1):
            is_finest = level == self.finest_level
            pixel = 2**level * window.height / self._framing.output[1]
            settled = pixel * (_SETTLED_PIXELS if is_finest else _COARSE_SETTLED_PIXELS)
            for _ in range(_MAX_STEPS):
                before, window = window, self._grid(level).step(source, window, stretch=is_finest)
                if window.distance(before) < settled:
                    break
        return window

    def search(self, source: ImagePyramid, sizes: Sequence[Size]) -> CropRect:
        """The best window anywhere in the source frame, of about one of those sizes."""
        middle_level = max(self.finest_level, self._coarsest_level - 1)

        def cost(window: CropRect) -> float:
            return self._grid(middle_level).cost(source, window)

        by_correlation = [window for _, window in self.match_edges(source, sizes)]
        by_correlation += [self._match_luma(source, size) for size in sizes]
        shortlist = dict.fromkeys(by_correlation[: _SHORTLIST // 2] + sorted(by_correlation, key=cost)[:_SHORTLIST])
        best = min((self.refine(source, window, self._coarsest_level, middle_level) for window in shortlist), key=cost)
        return self.refine(source, min(best, *shortlist, key=cost), middle_level)

    def match_edges(self, source: ImagePyramid, sizes: Iterable[Size]) -> list[tuple[float, CropRect]]:
        """For each size, the window where edges agree best, with their correlation; the highest first.

        Edges survive overlays and a change of brightness.
        """
        scenes: dict[int, EdgeScene] = {}
        matches = []
        for size in sizes:
            level, thumbnail = self._thumbnail(source, size)
            if level not in scenes:
                scenes[level] = EdgeScene(self.colours.apply_to_luma(source.level(level)))
            correlation, corner = scenes[level].find(EdgeTemplate(thumbnail, scenes[level].size))
            matches.append((correlation, self._to_window(corner, level, thumbnail, size)))
        return sorted(matches, key=lambda match: -match[0])

    def _match_luma(self, source: ImagePyramid, size: Size) -> CropRect:
        """The window of that size where luma agrees best, which places an image that is too smooth to have edges."""
        level, thumbnail = self._thumbnail(source, size)
        differences = cv2.matchTemplate(self.colours.apply_to_luma(source.level(level)), thumbnail, cv2.TM_SQDIFF)
        return self._to_window(cv2.minMaxLoc(differences)[2], level, thumbnail, size)

    def _thumbnail(self, source: ImagePyramid, size: Size) -> tuple[int, ImageArray]:
        """The level of the source at which a window of that size is a thumbnail, and the output at that scale."""
        level = max(0, int(math.log2(size[0] * size[1] / _THUMBNAIL_PIXELS) / 2))
        scene, factor = source.level(level), 2**level
        width = max(1, min(round(size[0] / factor), scene.shape[1]))
        height = max(1, min(round(size[1] / factor), scene.shape[0]))
        output_level = max(0, int(math.log2(self._framing.output[1] / height)))
        return level, resize(self.output.level(output_level), (width, height))

    def _to_window(self, corner: Sequence[int], level: int, thumbnail: ImageArray, size: Size) -> CropRect:
        window = CropRect(*(edge * 2**level for edge in (*corner, *image_size(thumbnail))))
        return self._framing.clamp(window.with_size(*size))

    def _grid(self, level: int) -> _Grid:
        if level not in self._grids:
            self._grids[level] = _Grid(self.output, level, self._framing, self._mask, self.colours)
        return self._grids[level]
