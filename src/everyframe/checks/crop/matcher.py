"""Finding the source frame and the window that an output frame shows, and matching its pixels against them."""

from collections.abc import Sequence
from typing import NamedTuple

from everyframe.checks.crop.edits.overlays import KnownOverlays
from everyframe.checks.crop.geometry import CropRect, Framing
from everyframe.checks.crop.masks import FrameMask
from everyframe.checks.crop.matching import AlignedPlanes, PixelMatch, align_planes, box_difference, match_pixels
from everyframe.checks.crop.plans import CropPlan
from everyframe.checks.crop.pyramid import ImagePyramid
from everyframe.checks.crop.recolouring import Recolouring
from everyframe.checks.crop.registration import CropEstimator
from everyframe.checks.crop.tracker import CropFit, CropTracker, evaluate_window

# The values below are empirical, chosen on x264 crops of nine short clips.
# Another source frame is tried if, over the largest few foreign boxes, it differs by under this fraction as much.
_RECHECKED_BOXES, _BETTER_IN_BOXES = 4, 0.9
# Encoders round a planned position and size to even pixels.
_PLAN_SLACK_PIXELS = 3
# A window elsewhere is off the plan if it costs under this fraction of the planned one. Otherwise the two look alike.
_BETTER_THAN_PLANNED = 0.8


class ComparedFrame(NamedTuple):
    estimator: CropEstimator
    fit: CropFit
    planes: AlignedPlanes
    """The window as it is in the source, before any change of colour, and the output."""
    match: PixelMatch

    @property
    def output(self) -> ImagePyramid:
        return self.estimator.output

    @property
    def colours(self) -> Recolouring:
        return self.estimator.colours

    @property
    def rank(self) -> tuple[bool, float]:
        return not self.match.foreign, self.match.rate


class FrameMatcher:
    """For each output frame, call `match` once or more, and then `advance` with the one that is chosen."""

    def __init__(
        self, framing: Framing, plan: CropPlan | None, mask: FrameMask | None, window: CropRect | None
    ) -> None:
        self._framing, self._plan, self._mask = framing, plan, mask
        self.tracker = CropTracker(framing, window)
        self._last_had_foreign = False

    def match(
        self, output: ImagePyramid, sources: Sequence[ImagePyramid], colours: Recolouring, overlays: KnownOverlays
    ) -> ComparedFrame:
        """The window is found without the overlays that are known to hide a part of the frame."""
        covered = overlays.mask
        estimator = CropEstimator(output, self._framing, self._mask if covered is None else covered, colours)
        hint = self._framing.clamp(self._plan.at(output.time_s)) if self._plan else None
        best = self._compare(estimator, self.tracker.locate(estimator, sources, hint), overlays)
        if best.match.foreign and covered is None:
            return self._recheck(sources, hint, best)
        return best

    def recolour(self, compared: ComparedFrame, colours: Recolouring) -> ComparedFrame:
        """The same window of the same source frame, in other colours."""
        estimator = CropEstimator(compared.output, self._framing, self._mask, colours)
        match = match_pixels(colours.apply(compared.planes.expected), compared.planes, self._mask)
        return ComparedFrame(estimator, compared.fit, compared.planes, match)

    def advance(self, chosen: ComparedFrame) -> None:
        self._last_had_foreign = bool(chosen.match.foreign)
        self.tracker.advance(chosen.fit, chosen.output)

    def hold_to_plan(self, found: ComparedFrame) -> tuple[ComparedFrame, bool]:
        """The frame as found if that keeps to the plan, give or take a frame; or else against the planned window.

        It also says whether the frame is off the plan.
        """
        if self._plan is None:
            return found, False
        source, start_s, end_s = found.fit.source, found.output.time_s, found.output.end_s
        times_s = start_s, source.time_s - found.output.offset_s, 2 * start_s - end_s, end_s
        planned = [self._plan.at(time_s) for time_s in times_s]
        if any(window.distance(found.fit.window) <= _PLAN_SLACK_PIXELS for window in planned):
            return found, False
        fit = evaluate_window(found.estimator, source, self._framing.clamp(planned[0]))
        is_off = found.fit.beats(fit, _BETTER_THAN_PLANNED) or not self._framing.allows_shape(planned[0])
        compared = self._compare(found.estimator, fit)
        # Pixels that differ only because the window is elsewhere are not foreign.
        return compared._replace(match=compared.match._replace(foreign=found.match.foreign)), is_off

    def _compare(self, estimator: CropEstimator, fit: CropFit, overlays: KnownOverlays | None = None) -> ComparedFrame:
        planes = align_planes(fit.source.frame, fit.window, estimator.output.frame)
        expected = estimator.colours.apply(planes.expected)
        carried = overlays.match_around(expected, planes) if overlays else None
        return ComparedFrame(estimator, fit, planes, carried or match_pixels(expected, planes, self._mask))

    def _recheck(self, sources: Sequence[ImagePyramid], hint: CropRect | None, best: ComparedFrame) -> ComparedFrame:
        """Looks for a fit without the foreign pixels, since a pointer may be all that tells two fits apart."""
        estimator = best.estimator
        # A lasting overlay would otherwise cost a full search on every frame.
        if not self._last_had_foreign:
            fit = self.tracker.locate(estimator, sources, hint, thorough=True)
            if (fit.source, fit.window) != (best.fit.source, best.fit.window):
                best = max(best, self._compare(estimator, fit), key=lambda compared: compared.rank)
        if not best.match.foreign:
            return best
        boxes, window = sorted(best.match.foreign, key=lambda box: box.area)[-_RECHECKED_BOXES:], best.fit.window
        differences = {
            source: sum(box_difference(box, source.frame, window, best.output.frame, best.colours) for box in boxes)
            for source in sources
        }
        closest = min(differences, key=differences.__getitem__)
        if differences[closest] < _BETTER_IN_BOXES * differences[best.fit.source]:
            rival = self._compare(estimator, evaluate_window(estimator, closest, window))
            return max(best, rival, key=lambda compared: compared.rank)
        return best
