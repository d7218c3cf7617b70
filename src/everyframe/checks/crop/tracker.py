"""Tracking the window, and the offset in time, from one output frame to the next.

Each frame gets the cheapest search that fits it about as well as the frames before it were fitted. Costs are mean
differences in levels of luma; see `registration`.

A window is the rectangle of the source frame that an output frame shows. A near miss is a slightly misplaced window:
what it costs shows how much detail the frame has to be placed by. Lag is the offset in time between the two frames.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from everyframe.checks.crop.geometry import CropRect, Framing
from everyframe.checks.crop.pyramid import ImagePyramid
from everyframe.checks.crop.registration import CropEstimator

# The values below are empirical, chosen on x264 crops of nine short clips.
# A frame whose near misses cost less than this is flat, and places no window.
_FLAT_COST = 0.25
# A fit is convincing under this fraction of a near miss's cost; on a flat frame, under this cost.
_CONVINCING_FRACTION, _CONVINCING_FLAT_COST = 0.4, 1
# A cost is usual up to this multiple of the recent cost, plus this margin.
_USUAL_FACTOR, _USUAL_MARGIN = 1.3, 0.2
# The weights of the newest frame in the running means of cost and of lag. At a changed frame rate, lag jitters.
_COST_SMOOTHING, _LAG_SMOOTHING = 0.1, 0.5
# After this many frames in a row that ended early, a fit that is usual but not convincing is searched in full.
_RECHECK_FRAMES = 12
# The cheaper searches try only this many source frames, those nearest to the expected time.
_LIKELY_FRAMES = 3
# The others among them go untried for up to this many frames, while a fit costs under this fraction of what they did.
_MAX_SKIPPED_FRAMES, _CLEARLY_BETTER = 5, 0.6
# Whole-pixel steps along a pan, before refinement takes over; and the step in pixels under which it is at rest.
_MAX_SLIDES, _AT_REST_PIXELS = 4, 0.25
# A window on whole pixels is at rest unchecked, for up to this many frames in a row, if it fits as well as the last
# that was checked, give or take this fraction of a near miss. Being a pixel out would add more than that.
_MAX_UNCHECKED_FRAMES, _UNCHECKED_MISS_FRACTION = 5, 1 / 8
# A window takes a known size whose edges are within this many pixels, and one more for each so many of its height.
_SNAP_PIXELS, _HEIGHT_PER_SNAP_PIXEL = 2, 50
# A window this near to whole pixels is on them.
_ON_PIXELS = 0.2

# To replace a fit, a rival must cost under a fraction of it, less this, so that the simpler answer stands in a tie.
_COST_NOISE = 0.01
# The usual fraction.
_DEFAULT_COST_RATIO = 0.97
# For a refined window in a source frame other than the expected one.
_OTHER_FRAME_COST_RATIO = 0.9
# For a window between pixels: interpolation smooths the source, which alone makes it more like a compressed copy.
_SUBPIXEL_COST_RATIO = 0.88
# For a zoomed window, convincing or not: among so many windows, one is a little like any image.
_ZOOM_COST_RATIO, _DOUBTFUL_ZOOM_COST_RATIO = 0.8, 0.5


class CropFit(NamedTuple):
    source: ImagePyramid
    window: CropRect
    cost: float

    def beats(self, other: "CropFit", fraction: float = _DEFAULT_COST_RATIO) -> bool:
        return self.cost < other.cost * fraction - _COST_NOISE


def evaluate_window(estimator: CropEstimator, source: ImagePyramid, window: CropRect) -> CropFit:
    return CropFit(source, window, estimator.cost(source, window))


def is_flat(estimator: CropEstimator) -> bool:
    return max(estimator.near_miss_costs) < _FLAT_COST


class CropTracker:
    """For each output frame, call `locate` once or more, and then `advance` with the fit that is chosen."""

    def __init__(self, framing: Framing, window: CropRect | None) -> None:
        self._framing = framing
        self._window = self._previous_window = window or framing.snap(framing.largest_window, framing.usual_sizes[0])
        self._move, self._other_move = (0.0, 0.0), (0.0, 0.0)
        self._rest_cost, self._frames_unchecked = 0.0, _MAX_UNCHECKED_FRAMES
        self._lag_s = 0.0
        self._usual_cost = 0.0
        self._frames_since_search = 0
        self._is_found = False
        self._neighbour_cost, self._neighbours_skipped = 0.0, 0

    def locate(
        self,
        estimator: CropEstimator,
        sources: Sequence[ImagePyramid],
        hint: CropRect | None,
        *,
        thorough: bool = False,
    ) -> CropFit:
        """The source frame and the window that the output frame shows. If `thorough`, no search is skipped."""
        sources = self._likeliest_first(estimator.output, sources)
        first_guess = evaluate_window(estimator, sources[0], hint or self._window)
        for best in self._search_in_stages(estimator, sources, first_guess, thorough):
            if not thorough and self._is_good_enough(estimator, best):
                self._frames_since_search += 1
                smoothed = (1 - _COST_SMOOTHING) * self._usual_cost + _COST_SMOOTHING * best.cost
                self._usual_cost = min(self._usual_cost, smoothed)
                return best
        self._usual_cost, self._frames_since_search = best.cost, 0
        self._is_found = self._is_found or not is_flat(estimator)
        return best

    def expect(self, output: ImagePyramid, sources: Sequence[ImagePyramid]) -> tuple[ImagePyramid, CropRect]:
        """The source frame and the window, if nothing has changed since the last frame."""
        return self._likeliest_first(output, sources)[0], self._window

    def advance(self, fit: CropFit, output: ImagePyramid) -> None:
        move = fit.window.x - self._window.x, fit.window.y - self._window.y
        if move != self._move:
            self._move, self._other_move = move, self._move
        self._previous_window, self._window = self._window, fit.window
        self._lag_s += _LAG_SMOOTHING * (output.lag_s(fit.source) - self._lag_s)

    def _likeliest_first(self, output: ImagePyramid, sources: Sequence[ImagePyramid]) -> list[ImagePyramid]:
        return sorted(sources, key=lambda source: abs(output.lag_s(source) - self._lag_s))

    def _is_good_enough(self, estimator: CropEstimator, fit: CropFit) -> bool:
        if fit.cost > self._usual_cost * _USUAL_FACTOR + _USUAL_MARGIN:
            return False
        was_just_searched = self._is_found and self._frames_since_search < _RECHECK_FRAMES
        return was_just_searched or _is_convincing(estimator, fit) or is_flat(estimator)

    def _search_in_stages(
        self, estimator: CropEstimator, sources: Sequence[ImagePyramid], best: CropFit, thorough: bool
    ) -> Iterator[CropFit]:
        """Yields the best fit so far after each search, from the cheapest to the widest."""
        likely = sources[:_LIKELY_FRAMES]

        # The window has stayed, or gone on as it was moving.
        if self._previous_window != self._window:
            predicted = self._framing.clamp(self._previous_window.interpolate(self._window, 2))
            best = _choose_better(best, evaluate_window(estimator, best.source, predicted))
        if any(self._other_move) and self._window.is_on_pixels and not self._fits_as_before(estimator, best):
            # A pan that is rounded to whole pixels takes turns between two moves.
            (x, y, width, height), (dx, dy) = self._window, self._other_move
            other = self._framing.snap(CropRect(x + dx, y + dy, width, height), self._window.size)
            best = _choose_better(best, evaluate_window(estimator, best.source, other))
        if thorough or self._frames_unchecked >= _MAX_UNCHECKED_FRAMES or not self._fits_as_before(estimator, best):
            best = self._settle(estimator, best)
        else:
            self._frames_unchecked += 1
        yield (best := self._try_neighbours(estimator, likely, best))

        # It is nearby, perhaps in another source frame.
        best = self._refine_in_each(estimator, likely, _try_other_frames(estimator, sources, best))
        yield best

        # It has jumped.
        if thorough or not _is_convincing(estimator, best):
            sizes = list(dict.fromkeys([self._window.size, *self._framing.usual_sizes]))
            for source in likely:
                best = _choose_better(best, self._snap(estimator, source, estimator.search(source, sizes)))
            best = _try_other_frames(estimator, sources, best)
            yield best

        # It has another size too.
        others = likely if thorough or not self._is_found else sources[:1]
        for source in dict.fromkeys([best.source, *others]):
            if not _is_convincing(estimator, best):
                zoomed = self._snap(estimator, source, estimator.search(source, self._framing.zoomed_sizes))
                fraction = _ZOOM_COST_RATIO if _is_convincing(estimator, zoomed) else _DOUBTFUL_ZOOM_COST_RATIO
                best = _choose_better(best, zoomed, fraction)
        yield self._refine_in_each(estimator, sources, best)

    def _fits_as_before(self, estimator: CropEstimator, fit: CropFit) -> bool:
        noise, miss = min(self._rest_cost, self._usual_cost), _UNCHECKED_MISS_FRACTION * min(estimator.near_miss_costs)
        return fit.window.is_on_pixels and fit.cost < math.hypot(noise, miss)

    def _settle(self, estimator: CropEstimator, best: CropFit) -> CropFit:
        """Checks that the window is at rest, and moves it until it is."""
        best, is_at_rest = self._slide(estimator, best)
        self._rest_cost, self._frames_unchecked = best.cost, 0 if is_at_rest else _MAX_UNCHECKED_FRAMES
        if is_at_rest:
            return best
        refined = estimator.refine(best.source, best.window, estimator.finest_level + 1)
        return _choose_better(best, self._snap(estimator, best.source, refined))

    def _slide(self, estimator: CropEstimator, best: CropFit) -> tuple[CropFit, bool]:
        """Follows a pan on whole pixels, and says whether the window has come to rest."""
        if is_flat(estimator):
            return best, True
        for _ in range(_MAX_SLIDES):
            stepped = estimator.step(best.source, best.window)
            if stepped.distance(best.window) < _AT_REST_PIXELS:
                return best, True
            moved = evaluate_window(estimator, best.source, self._framing.snap(stepped, best.window.size))
            if moved.cost >= best.cost:
                break
            best = moved
            if stepped.distance(best.window) < _AT_REST_PIXELS:
                return best, True
        return best, False

    def _try_neighbours(self, estimator: CropEstimator, likely: Sequence[ImagePyramid], best: CropFit) -> CropFit:
        """Skipped for a few frames while the picture moves so much that a wrong frame would show in the cost."""
        if self._neighbours_skipped < _MAX_SKIPPED_FRAMES and best.cost < _CLEARLY_BETTER * self._neighbour_cost:
            self._neighbours_skipped += 1
            return best
        rivals = _in_other_frames(estimator, likely, best)
        self._neighbours_skipped, self._neighbour_cost = 0, min((rival.cost for rival in rivals), default=0.0)
        return _choose_frame(estimator, best, rivals)

    def _refine_in_each(self, estimator: CropEstimator, sources: Sequence[ImagePyramid], best: CropFit) -> CropFit:
        """When the camera moves, the wrong frame fits nearly as well as the right one, in a window beside it."""
        start = best.window
        for source in sources:
            fit = self._snap(estimator, source, estimator.refine(source, start, estimator.finest_level + 2))
            best = _choose_better(best, fit, _DEFAULT_COST_RATIO if source is sources[0] else _OTHER_FRAME_COST_RATIO)
        return best

    def _snap(self, estimator: CropEstimator, source: ImagePyramid, window: CropRect) -> CropFit:
        """Moves the window to whole pixels and a known size, unless it clearly fits better as it is."""
        sizes = dict.fromkeys([*self._framing.usual_sizes, self._window.size, window.size])
        *preferred, last_resort = (self._framing.snap(window, size) for size in sizes)
        reach = _SNAP_PIXELS + window.height / _HEIGHT_PER_SNAP_PIXEL
        nearby = [snapped for snapped in preferred if snapped.distance(window) < reach]
        first, *others = [*nearby, last_resort]
        best = evaluate_window(estimator, source, first)
        for snapped in others:
            if snapped != best.window:
                best = _choose_better(best, evaluate_window(estimator, source, snapped))
        if best.window.distance(window) < _ON_PIXELS:
            return best
        return _choose_better(best, evaluate_window(estimator, source, window), _SUBPIXEL_COST_RATIO)


def _try_other_frames(estimator: CropEstimator, sources: Sequence[ImagePyramid], best: CropFit) -> CropFit:
    """The source frame in which the same window fits best."""
    return _choose_frame(estimator, best, _in_other_frames(estimator, sources, best))


def _in_other_frames(estimator: CropEstimator, sources: Sequence[ImagePyramid], fit: CropFit) -> list[CropFit]:
    return [evaluate_window(estimator, source, fit.window) for source in sources if source is not fit.source]


def _choose_frame(estimator: CropEstimator, best: CropFit, rivals: Sequence[CropFit]) -> CropFit:
    for rival in rivals:
        # Ties go to the frame that is more on time, so that the offset does not wander in a still scene.
        is_nearer = abs(estimator.output.lag_s(rival.source)) < abs(estimator.output.lag_s(best.source))
        if rival.beats(best) or (is_nearer and rival.cost <= best.cost):
            best = rival
    return best


def _is_convincing(estimator: CropEstimator, fit: CropFit) -> bool:
    if fit.cost <= _CONVINCING_FRACTION * min(estimator.near_miss_costs):
        return True
    return is_flat(estimator) and fit.cost < _CONVINCING_FLAT_COST


def _choose_better(held: CropFit, rival: CropFit, fraction: float = _DEFAULT_COST_RATIO) -> CropFit:
    return rival if rival.beats(held, fraction) else held
