"""Comparing one output with its source frame by frame, with the edits undone that were declared."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from everyframe.checks.crop.edits.fades import FadeRuns, estimate_fade
from everyframe.checks.crop.edits.intros import IntroGate
from everyframe.checks.crop.edits.overlays import KnownOverlays, find_drawn, is_mostly_drawn
from everyframe.checks.crop.edits.survey import Survey
from everyframe.checks.crop.geometry import Framing
from everyframe.checks.crop.masks import FrameMask
from everyframe.checks.crop.matcher import ComparedFrame, FrameMatcher
from everyframe.checks.crop.matching import rate_within
from everyframe.checks.crop.mismatch import Mismatch
from everyframe.checks.crop.pyramid import ImagePyramid, extract_window, resize_output
from everyframe.checks.crop.recolouring import UNCHANGED, Recolouring
from everyframe.checks.crop.records import (
    MAX_FOREIGN_SHARE,
    CompareOptions,
    FoundBars,
    FoundEdits,
    FoundFade,
    FrameMatch,
    VideoMatch,
)
from everyframe.checks.crop.sharpness import Energies, gradient_energies
from everyframe.checks.crop.tally import FrameOutcome, Overlaid, PlacedMismatch, Tally
from everyframe.checks.crop.tracker import is_flat
from everyframe.core import Box, EveryframeError, Span
from everyframe.media import VmafMeter, full_depth_luma

# With less of the output left by `--ignore`, a match would prove little.
_MIN_COMPARED_FRACTION = 0.05
# A frame that is faded further than this places its window too roughly for a crop plan.
_MIN_PLACING_LEVEL = 0.5
# A fade explains a frame if it raises the match rate by this much.
_FADE_GAIN = 0.01
# A frame that matches this well, after one that did, needs no fade to explain it.
_CLEAN_RATE = 0.97
# Around an overlay, as a fraction of the output's shorter side: its soft edge, its shadow, and the codec's ringing.
_OVERLAY_MARGIN = 0.012


class ComparedVideo(NamedTuple):
    match: VideoMatch
    with_overlays: VideoMatch | None
    """The same with overlays allowed, if that finds any."""
    edits: FoundEdits
    lag_s: float


class CropComparison:
    """Takes each frame of one output in order, and keeps none of them.

    The *picture* is the part of the output that shows the source: all of it, unless it is padded.
    """

    def __init__(self, whole: Framing, options: CompareOptions, survey: Survey, vmaf: VmafMeter | None) -> None:
        self._options, self._survey, self._vmaf = options, survey, vmaf
        self._output = Box(0, 0, *whole.output)
        self._picture = survey.bars.picture if survey.bars else self._output
        self._framing = Framing(whole.source, (self._picture.width, self._picture.height))
        self._last_mask: FrameMask | None = None
        self._mask = self._mask_without(())
        self._require_enough_compared()
        self._matcher = FrameMatcher(self._framing, options.plan, self._mask, survey.window)
        self._overlays = KnownOverlays()
        self._fades = FadeRuns() if "fade" in survey.edits else None
        self._was_clean = False
        self._gate = IntroGate(survey.possible, survey.certain) if "intro" in survey.edits else None
        self._tally = Tally(self._output, allows_overlays="overlay" in survey.edits)
        self._tally_with_overlays: Tally | None = None
        """From the first frame that may have an overlay which was not declared: it tells whether that is the fault."""

    @property
    def offset_s(self) -> float:
        """What is added to a time of the output to get the source's."""
        return self._survey.offset_s

    def process_frame(self, output: ImagePyramid, sources: Sequence[ImagePyramid]) -> None:
        """Takes an output frame and the source frames that it may have come from."""
        picture = output.crop(self._picture) if self._survey.bars else output
        if self._gate and self._gate.holds_back(picture, sources, self._matcher.tracker):
            return
        colours = UNCHANGED
        if table := self._survey.colours.table:
            source, window = self._matcher.tracker.expect(picture, sources)
            colours = Recolouring.of_window(table, source.frame, window)
        unfaded = None
        if self._fades and self._fades.may_fade(output.time_s, self._survey.possible.end_s):
            compared, unfaded = self._match_faded(picture, sources, colours)
        else:
            compared = self._matcher.match(picture, sources, colours, self._overlays)
        if not unfaded and self._survey.colours.learn(compared):
            colours = Recolouring.of_window(self._survey.colours.table, compared.fit.source.frame, compared.fit.window)
            compared = self._matcher.recolour(compared, colours)
        self._matcher.advance(compared)
        outcome = self._assess(output, compared)
        if self._gate:
            for span in self._gate.release():
                self._add(self._unmatched(span, outcome))
        if self._fades:
            self._was_clean = not unfaded and (outcome.overlaid or outcome.match).rate >= _CLEAN_RATE
            plain = self._assess(output, unfaded) if unfaded else outcome
            fade = compared.colours.fade if unfaded else None
            for settled in self._fades.add(plain, outcome, fade, is_flat=is_flat(compared.estimator)):
                self._add(settled)
        else:
            self._add(outcome)
        if self._vmaf:
            self._feed_vmaf(self._vmaf, compared)

    def finish(self) -> ComparedVideo:
        for settled in self._fades.finish() if self._fades else ():
            self._add(settled)
        survey, bars, to_hex = self._survey, self._survey.bars, self._survey.colours.to_hex
        fades = self._fades.found if self._fades else ()
        edits = FoundEdits(
            offset_s=survey.offset_s if {"trim", "intro"} & survey.edits else None,
            bars=FoundBars(bars.picture, to_hex(bars.colour) if bars.colour else None) if bars else None,
            grade=survey.colours.found_grade(),
            fades=[FoundFade(span, is_in, to_hex(yuv)) for span, is_in, yuv in fades],
            wrong_tags=survey.colours.wrong_tags,
        )
        match = self._tally.finish(self._vmaf.finish() if self._vmaf else {})
        with_overlays = self._tally_with_overlays.finish({}) if self._tally_with_overlays else match
        return ComparedVideo(match, with_overlays if with_overlays.overlays else None, edits, self._tally.lag_s)

    def _add(self, outcome: FrameOutcome) -> None:
        if outcome.overlaid and not self._tally_with_overlays and "overlay" not in self._survey.edits:
            self._tally_with_overlays = self._tally.allowing_overlays()
        self._tally.add(outcome)
        if self._tally_with_overlays:
            self._tally_with_overlays.add(outcome)

    def _match_faded(
        self, picture: ImagePyramid, sources: Sequence[ImagePyramid], colours: Recolouring
    ) -> tuple[ComparedFrame, ComparedFrame | None]:
        """The best match and, if that has a fade, the same without it."""
        if self._was_clean:
            compared = self._matcher.match(picture, sources, colours, self._overlays)
            if rate_within(compared.match, self._overlays.mask) >= _CLEAN_RATE:
                return compared, None
        source, window = self._matcher.tracker.expect(picture, sources)
        guess = estimate_fade(source.frame, window, picture.frame, colours)
        compared = self._matcher.match(picture, sources, replace(colours, fade=guess), self._overlays)
        if guess is None and not compared.match.is_doubtful:
            return compared, None
        source, window, _ = compared.fit
        fade = estimate_fade(source.frame, window, picture.frame, colours)
        if fade is None:
            return self._matcher.match(picture, sources, colours, self._overlays) if guess else compared, None
        faded, plain = (self._matcher.recolour(compared, replace(colours, fade=each)) for each in (fade, None))
        return (faded, plain) if faded.match.rate > plain.match.rate + _FADE_GAIN else (plain, None)

    def _assess(self, output: ImagePyramid, found: ComparedFrame) -> FrameOutcome:
        compared, is_off_plan = self._matcher.hold_to_plan(found)
        (source, window, _), match, fade = compared.fit, compared.match, compared.colours.fade
        inside = [box.moved(self._picture.x, self._picture.y) for box in match.foreign]
        # The bars may fade with the picture, or not.
        on_bars = self._survey.bars.find_foreign(output, self._options.ignore) if self._survey.bars and not fade else []
        mask, area = self._mask, sum(box.area for box in inside)
        if 0 < area <= MAX_FOREIGN_SHARE * self._picture.area:
            mask = self._mask_without(inside)
            energies, outside = self._measure_energies(compared, self._mask, mask)
        else:
            energies = outside = self._measure_energies(compared, mask)[0]
        overlaid, covered = None, None
        share = (area + sum(box.area for box in on_bars)) / self._output.area
        if 0 < share <= self._options.max_overlay and area <= MAX_FOREIGN_SHARE * self._picture.area:
            rate = rate_within(match, mask)
            is_drawn = find_drawn(compared.planes, compared.colours, match, rate)
            overlaid = Overlaid(is_drawn + [True] * len(on_bars), share, match.rate, energies)
            if inside and is_mostly_drawn(inside, is_drawn):
                overlaid = overlaid._replace(rate=rate, energies=outside)
                covered = mask if "overlay" in self._survey.edits else None
        self._overlays.note(covered, compared.planes, match, are_all_drawn=bool(overlaid and all(overlaid.is_drawn)))
        is_placed = not is_flat(found.estimator) and (not fade or fade.level >= _MIN_PLACING_LEVEL)
        return FrameOutcome(
            span=Span(output.time_s, output.end_s),
            match=FrameMatch(output.time_s, source.time_s, window, match.rate, inside + on_bars),
            mismatch=PlacedMismatch(match.mismatch, self._picture),
            lag_s=output.lag_s(source),
            # The crisp edges of a caption must not make up for a soft image, but edges that were smeared must count.
            energies=min(energies, outside, key=lambda each: each.sharpness_ratio),
            found_window=found.fit.window if is_placed else None,
            is_off_plan=is_off_plan,
            overlaid=overlaid,
        )

    def _unmatched(self, span: Span, like: FrameOutcome) -> FrameOutcome:
        """A frame that shows nothing of the source, between frames that do."""
        match = FrameMatch(span.start_s, max(0, span.start_s + self.offset_s), like.match.window, 0.0, [self._output])
        everything = PlacedMismatch(Mismatch.of_image(np.ones((1, 1), np.uint8)), self._output)
        return FrameOutcome(span, match, everything, like.lag_s, like.energies, None)

    def _measure_energies(self, compared: ComparedFrame, *masks: FrameMask | None) -> list[Energies]:
        (source, window, _), is_padded = compared.fit, self._survey.bars is not None
        how = {"is_size_requested": self._options.is_size_requested, "is_padded": is_padded}
        return gradient_energies(source.frame, window, compared.planes, compared.colours, masks, **how)

    def _feed_vmaf(self, vmaf: VmafMeter, compared: ComparedFrame) -> None:
        (source, window, _), output = compared.fit, compared.output.frame
        size = vmaf.size or window.size
        if compared.colours == UNCHANGED:
            expected, actual = full_depth_luma([source.frame, output])
        else:
            expected, actual = compared.colours.apply(source.frame.planes).y, output.luma
        vmaf.feed(extract_window(expected, window, size), resize_output(actual, size))

    def _mask_without(self, overlays: Sequence[Box]) -> FrameMask | None:
        """The mask of the picture, less the regions that are ignored and those overlays."""
        margin, picture = round(_OVERLAY_MARGIN * min(self._output.width, self._output.height)), self._picture
        boxes = [*self._options.ignore, *(box.grown(margin, margin) for box in overlays)]
        inside = [box.intersection(picture).moved(-picture.x, -picture.y) for box in boxes if box.overlaps(picture)]
        if not inside:
            return None
        # An overlay mostly stays where it is.
        if self._last_mask is None or self._last_mask.boxes != inside:
            self._last_mask = FrameMask(inside, self._framing.output)
        return self._last_mask

    def _require_enough_compared(self) -> None:
        if self._mask and self._mask.pixels < _MIN_COMPARED_FRACTION * self._picture.area:
            raise EveryframeError(
                f"--ignore leaves under {_MIN_COMPARED_FRACTION:.0%} of a {self._output.width}x{self._output.height} "
                "output to check; ignore less of it"
            )
