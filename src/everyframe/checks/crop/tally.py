"""Summing up the outcomes of an output's frames: its metrics, its worst frame, and when and where it has faults."""

from array import array
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from operator import add
from typing import NamedTuple

import numpy as np

from everyframe.checks.crop.geometry import CropRect
from everyframe.checks.crop.mismatch import Mismatch
from everyframe.checks.crop.records import FaultInterval, FrameMatch, FrameSeries, PackedMask, VideoMatch
from everyframe.checks.crop.sharpness import Energies
from everyframe.core import Box, Span
from everyframe.core.arrays import FloatArray
from everyframe.core.limits import MAX_FLAGS_OF_A_KIND

# The values below are empirical, chosen on x264 crops of nine short clips.
# Mean gradient energy under which a source has no detail whose loss could be measured.
_NO_DETAIL_ENERGY = 0.05
# Faults this close in time and place are one: a faint overlay drops out of sight as the image moves behind it.
_JOINED_S, _JOINED_PIXELS = 0.25, 16
# An overlay is there to be read, and what shows for less than this in one place is a glitch. It must look drawn on
# this fraction of its frames.
_MIN_OVERLAY_S, _MIN_DRAWN_FRACTION = 0.19, 0.6


class Overlaid(NamedTuple):
    """A frame's foreign boxes, seen as overlays."""

    is_drawn: Sequence[bool]
    """For each box, whether it looks like graphics."""
    share: float
    rate: float
    energies: Energies
    """With `rate`, the frame's measurements outside the boxes that are drawn."""


class PlacedMismatch:
    """A mismatch that is stretched over a box of the output. Few frames are kept, so few need theirs packed."""

    def __init__(self, mismatch: Mismatch, box: Box) -> None:
        self._mask: Mismatch | PackedMask = mismatch
        self._box = box

    def pack(self) -> PackedMask:
        """From now on, it holds a bit for each pixel."""
        if not isinstance(self._mask, PackedMask):
            self._mask = PackedMask.of(self._mask.image, self._box)
        return self._mask


class FrameOutcome(NamedTuple):
    span: Span
    match: FrameMatch
    mismatch: PlacedMismatch
    lag_s: float
    energies: Energies
    found_window: CropRect | None
    """None if the frame is too flat to be placed."""
    is_off_plan: bool = False
    overlaid: Overlaid | None = None


class FaultIntervals:
    """Joins the faults of single frames into intervals. Past the limit, the last interval takes in all later ones."""

    def __init__(self) -> None:
        self.found: list[FaultInterval] = []
        self.frames = 0

    def add(self, start_s: float, end_s: float, boxes: Sequence[Box], is_drawn: Sequence[bool] = ()) -> None:
        if boxes:
            self.frames += 1
        for box, drawn in zip(boxes, is_drawn or [False] * len(boxes), strict=True):
            near = box.grown(_JOINED_PIXELS, _JOINED_PIXELS)
            touched = [old for old in self.found if old.end_s >= start_s - _JOINED_S and old.box.overlaps(near)]
            if not touched and len(self.found) < MAX_FLAGS_OF_A_KIND:
                self.found.append(FaultInterval(start_s, start_s, box))
            first, *others = touched or self.found[-1:]
            first.absorb(FaultInterval(start_s, end_s, box, int(first.end_s < end_s), box.area, box.area * drawn))
            for other in others:
                first.absorb(other)
                self.found.remove(other)


class _Rows:
    """A growing table of numbers, at eight bytes each."""

    def __init__(self, columns: int) -> None:
        self._values, self._columns = array("d"), columns

    def append(self, *row: float) -> None:
        self._values.extend(row)

    def append_change(self, time_s: float, state: Sequence[float]) -> None:
        """Appends the time and the state, unless the last row has that state."""
        if tuple(self._values[1 - self._columns :]) != tuple(state):
            self.append(time_s, *state)

    def to_array(self) -> FloatArray:
        return np.frombuffer(self._values).reshape(-1, self._columns)


class Tally:
    """Takes the outcomes in order of time, and keeps only the worst."""

    def __init__(self, output: Box, *, allows_overlays: bool) -> None:
        self._output, self._allows_overlays = output, allows_overlays
        self.frames = 0
        self._rate_sum = self._lag_sum_s = self._correlation_sum = self._overlay_share = 0.0
        self._energy_sums = [0.0] * len(Energies._fields)
        self.span = Span(0.0, 0.0)
        self._foreign, self._off_plan, self._overlays = FaultIntervals(), FaultIntervals(), FaultIntervals()
        self._worst: FrameOutcome | None = None
        self._metrics, self._compared_windows, self._found_windows = _Rows(4), _Rows(5), _Rows(5)
        self._is_placed = False

    @property
    def lag_s(self) -> float:
        """How much later the output shows a frame than the source does, on average."""
        return self._lag_sum_s / self.frames

    def allowing_overlays(self) -> "Tally":
        """A copy that allows them from now on."""
        copy = deepcopy(self)
        copy._allows_overlays = True
        return copy

    def add(self, outcome: FrameOutcome) -> None:
        start_s, end_s = outcome.span.start_s, outcome.span.end_s
        if self._allows_overlays and (overlaid := outcome.overlaid):
            self._overlays.add(start_s, end_s, outcome.match.foreign, overlaid.is_drawn)
            self._overlay_share = max(self._overlay_share, overlaid.share)
            match = replace(outcome.match, rate=overlaid.rate, foreign=[])
            outcome = outcome._replace(match=match, energies=overlaid.energies)
        match = outcome.match
        self.span = Span(self.span.start_s if self.frames else start_s, end_s)
        self.frames += 1
        self._rate_sum += match.rate
        self._lag_sum_s += outcome.lag_s
        self._energy_sums = list(map(add, self._energy_sums, outcome.energies))
        self._correlation_sum += outcome.energies.edge_correlation
        self._foreign.add(start_s, end_s, match.foreign)
        if outcome.is_off_plan:
            self._off_plan.add(start_s, end_s, [self._output])
        self._metrics.append(start_s, match.source_time_s, match.rate, outcome.energies.sharpness_ratio)
        self._compared_windows.append_change(start_s, match.window.box)
        self._add_found_window(outcome)
        if self._worst is None or match.rank < self._worst.match.rank:
            self._worst = outcome

    def finish(self, vmaf_scores: dict[str, float]) -> VideoMatch:
        assert self._worst
        energies = Energies(*(total / self.frames for total in self._energy_sums))
        has_detail = energies.source >= _NO_DETAIL_ENERGY
        overlays = [each for each in self._overlays.found if self._is_overlay(each)]
        rejected = [each for each in self._overlays.found if each not in overlays]
        return VideoMatch(
            frames=self.frames,
            span=self.span,
            pixel_match_rate=self._rate_sum / self.frames,
            sharpness_ratio=energies.sharpness_ratio if has_detail else None,
            edge_correlation=self._correlation_sum / self.frames if has_detail else None,
            vmaf_scores=vmaf_scores,
            foreign_frames=min(self.frames, self._foreign.frames + sum(each.frames for each in rejected)),
            foreign=sorted(self._foreign.found + rejected, key=lambda each: each.start_s)[:MAX_FLAGS_OF_A_KIND],
            off_plan=self._off_plan.found,
            overlays=overlays,
            overlay_share=self._overlay_share,
            worst=self._worst.match,
            worst_mismatch=self._worst.mismatch.pack(),
            series=FrameSeries(
                metrics=self._metrics.to_array(),
                compared_windows=self._compared_windows.to_array(),
                found_windows=self._found_windows.to_array(),
            ),
        )

    def _add_found_window(self, outcome: FrameOutcome) -> None:
        if outcome.found_window is None:
            if self.frames == 1:
                self._found_windows.append(0.0, *outcome.match.window)
        elif self._is_placed:
            self._found_windows.append_change(outcome.span.start_s, outcome.found_window)
        else:
            # Flat frames at the start fit anywhere, so they take the first window that is known.
            self._found_windows, self._is_placed = _Rows(5), True
            self._found_windows.append(0.0, *outcome.found_window)

    def _is_overlay(self, interval: FaultInterval) -> bool:
        """A faint watermark shows only now and then, so all the times at which its place is covered count."""
        if interval.drawn_area < _MIN_DRAWN_FRACTION * interval.area:
            return False
        there = (each for each in self._overlays.found if each.box.overlaps(interval.box))
        return sum(each.end_s - each.start_s for each in there) >= min(_MIN_OVERLAY_S, self.span.duration_s)
