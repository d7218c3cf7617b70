"""Chooses the patches to examine in moving footage, where all of it changes. All lengths are half-size pixels.

There are three searches, each with its own budgets for work that finds no text:

1. Strokes that behave like overlaid words, by coming suddenly or holding still, are examined as they come.
2. Several times a second, so is what is shaped like a line of text. That finds text that is faint or keeps moving.
3. The other strokes are swept through slowly.

What is likely to be text and cannot be paid for is reported.
"""

from collections import deque
from collections.abc import Iterable

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import ImageArray, Mask
from everyframe.measures.ocr.indexer.budget import DetectionBudget
from everyframe.measures.ocr.indexer.frame_views import (
    LUMA,
    SAMPLE_INTERVAL_S,
    FrameViews,
    mask_above,
    to_full,
    to_half,
)
from everyframe.measures.ocr.indexer.patches import (
    Patch,
    crosses_many_edges,
    keep_dense_strokes,
    outside_patches,
    patches_around_boxes,
    patches_around_clusters,
)

# All thresholds here are empirical, chosen on recordings of a game and of captioned footage.
# A sudden stroke differs by more than the first from the frame before, and by at most the second from the next.
_SUDDEN_LEVEL = 40
_HELD_LEVEL = 10
# A stroke that has held for this many frames is examined too, however it came.
_HELD_FRAMES = 6
# A stroke of a single frame differs by more than this from both its neighbours, which agree within `_SUDDEN_LEVEL`.
_FLASH_LEVEL = 60
# The fewest pixels in a cluster of such strokes, and of other strokes, that is worth examining.
_MIN_WORD_PIXELS = 24
_MIN_STROKE_PIXELS = 16
# A cluster of this many pixels could be one large character.
_LARGE_CHARACTER_PIXELS = 120
# Lettering in which no text was found is left alone for this long, or this if plain, unless it grows by this fraction.
_LETTERING_PAUSE_S, _PLAIN_PAUSE_S = 1.0, 0.2
_MIN_NEW_FRACTION = 0.4
# Lettering has candidates in this many columns, and a spinner beside a label has not.
_MIN_LETTERING_WIDTH = 14
# Clustering the strokes of busy footage costs time, so the sweep goes on only this often.
_SWEEP_INTERVAL_S = 0.5
# The pixels of a 720p frame, in which the budgets are counted whatever the video's size.
_HD_FRAME = 640 * 360


class FootageSearch:
    def __init__(self, first: FrameViews) -> None:
        self._previous = self._frame = first
        self._earlier_lumas: deque[ImageArray] = deque(maxlen=_HELD_FRAMES)
        self._word_budget = DetectionBudget(per_second=_HD_FRAME, capacity=4 * first.half_planes[LUMA].size)
        self._plain_budget = DetectionBudget(per_second=0.5 * _HD_FRAME, capacity=4 * first.half_planes[LUMA].size)
        self._lettering_budget = DetectionBudget(per_second=0.25 * _HD_FRAME, capacity=0.5 * _HD_FRAME)
        self._sweep_budget = DetectionBudget(per_second=0.08 * _HD_FRAME, capacity=0.1 * _HD_FRAME)
        self.budgets = self._word_budget, self._plain_budget, self._lettering_budget, self._sweep_budget
        self._next_sweep_s = 0.0
        self._paused: list[tuple[float, Box]] = []
        self.unexamined: list[tuple[int, Box]] = []
        """The frames and full-size boxes of what looked like words, but could not be paid for."""

    def start_frame(self, frame: FrameViews) -> None:
        self._previous, self._frame = self._frame, frame
        if frame is not self._previous:
            self._earlier_lumas.append(self._previous.half_planes[LUMA])

    def is_due(self, following: FrameViews | None) -> bool:
        """Whether this frame is searched in full: if it is sampled, or stays for as long as a sample would."""
        return self._frame.is_sampled or not following or following.time_s - self._frame.time_s > SAMPLE_INTERVAL_S

    def has_sudden_words(self, lines: list[Box], following: FrameViews) -> bool:
        """Whether anything outside the known lines has come as a word does. It is much quicker than `propose`."""
        whole = to_half(self._frame.bounds)
        strokes = cv2.bitwise_and(self._frame.strokes(whole), self._find_sudden_pixels(whole, following))
        for line in lines:
            strokes[line.slices] = 0
        return cv2.countNonZero(keep_dense_strokes(strokes)) >= _MIN_WORD_PIXELS

    def propose(
        self, candidates: Mask, lines: list[Box], chosen: list[Patch], following: FrameViews | None
    ) -> list[Patch]:
        """More patches, given the known lines, the patches that are chosen already, and the next frame that differs."""
        uncovered = outside_patches(candidates, chosen)
        if not cv2.countNonZero(uncovered):
            return []
        area, strokes = Box(*cv2.boundingRect(candidates)), candidates.copy()
        strokes[area.slices] &= self._frame.strokes(area)
        patches = self._propose_words(strokes, uncovered, following)
        if area.width >= _MIN_LETTERING_WIDTH and self.is_due(following):
            patches += self._propose_lettering(candidates, area, lines + [patch.area for patch in chosen + patches])
        if self._frame.time_s >= self._next_sweep_s and not self._sweep_budget.is_spent:
            self._next_sweep_s = self._frame.time_s + _SWEEP_INTERVAL_S
            rest = patches_around_clusters(outside_patches(strokes, chosen + patches), _MIN_STROKE_PIXELS)
            patches += self._buy(self._sweep_budget, rest)
        return patches

    def record_lines(self, lines: list[Box]) -> None:
        """Takes lines that were found. Should the tracker lose one, it is looked for again at once."""
        self._paused = [(until_s, box) for until_s, box in self._paused if not any(map(box.overlaps, lines))]

    def _propose_words(self, strokes: Mask, uncovered: Mask, following: FrameViews | None) -> list[Patch]:
        wanted = patches_around_clusters(self._find_word_strokes(strokes, following), _MIN_WORD_PIXELS)
        # A word that a chosen patch cuts through is examined whole.
        wanted = [patch for patch in wanted if (patch.candidates & uncovered[patch.area.slices]).any()]
        bought = self._buy(self._word_budget, wanted)
        self._report(patch for patch in wanted if patch not in bought and self._may_be_text(patch))
        return bought

    def _propose_lettering(self, candidates: Mask, area: Box, covered: list[Box]) -> list[Patch]:
        """The strongest lettering first. What is left waits for the next sample, when the stronger is left alone."""
        time_s = self._frame.time_s
        self._paused = [(until_s, box) for until_s, box in self._paused if time_s < until_s]
        if not (lettering := self._frame.lettering(area)):
            return []
        is_new = np.full_like(candidates, 255)
        for box in covered + [box for _, box in self._paused]:
            is_new[box.slices] = 0
        patches = []
        for box, _, is_plain in lettering:
            new = is_new[box.slices]
            new_width = np.count_nonzero((new & candidates[box.slices]).any(axis=0))
            if cv2.countNonZero(new) < _MIN_NEW_FRACTION * box.area or new_width < _MIN_LETTERING_WIDTH:
                continue
            (patch,) = patches_around_boxes([box], candidates)
            budget = self._plain_budget if is_plain else self._lettering_budget
            if not budget.is_spent:
                budget.pay(patch)
                patches.append(patch)
                self._paused.append((time_s + (_PLAIN_PAUSE_S if is_plain else _LETTERING_PAUSE_S), patch.area))
                is_new[box.slices] = 0
            elif is_plain:
                self._report([patch])
        return patches

    def _find_word_strokes(self, strokes: Mask, following: FrameViews | None) -> Mask:
        """The strokes that stand as densely as a word's, and do not move as the footage does."""
        words = np.zeros_like(strokes)
        area = Box(*cv2.boundingRect(strokes))
        if area.area:
            overlaid = cv2.bitwise_or(self._find_sudden_pixels(area, following), self._find_held_pixels(area))
            words[area.slices] = cv2.bitwise_and(strokes[area.slices], overlaid)
        # In footage, scattered pixels do that by chance.
        return keep_dense_strokes(words)

    def _find_sudden_pixels(self, area: Box, following: FrameViews | None) -> Mask:
        """The area's pixels that have just changed, and then either hold in the following frame or change back."""
        before, now = (frame.half_planes[LUMA][area.slices] for frame in (self._previous, self._frame))
        came = cv2.absdiff(now, before)
        if following is None:
            return mask_above(came, _SUDDEN_LEVEL)
        after = following.half_planes[LUMA][area.slices]
        went = cv2.absdiff(now, after)
        holds = cv2.subtract(mask_above(came, _SUDDEN_LEVEL), mask_above(went, _HELD_LEVEL))
        if cv2.countNonZero(holds):
            holds = cv2.bitwise_and(holds, following.strokes(area))
        flashes = mask_above(cv2.min(came, went), _FLASH_LEVEL)
        return cv2.bitwise_or(holds, cv2.subtract(flashes, mask_above(cv2.absdiff(before, after), _SUDDEN_LEVEL)))

    def _find_held_pixels(self, area: Box) -> Mask:
        """The area's pixels that have kept their level for several frames, such as text that faded or slid in."""
        now, earlier = self._frame.half_planes[LUMA][area.slices], self._earlier_lumas
        if len(earlier) < _HELD_FRAMES:
            return np.zeros_like(now)
        drifts = (cv2.absdiff(now, earlier[at][area.slices]) for at in (0, _HELD_FRAMES // 2))
        return cv2.bitwise_not(mask_above(cv2.max(*drifts), _HELD_LEVEL))

    def _buy(self, budget: DetectionBudget, patches: list[Patch]) -> list[Patch]:
        """The patches that may be text, as far as the budget goes. Text is dense, so the densest go first."""
        bought = []
        for patch in sorted(patches, key=lambda patch: -cv2.countNonZero(patch.candidates) / patch.cost):
            if not budget.is_spent and self._may_be_text(patch):
                budget.pay(patch)
                bought.append(patch)
        return bought

    def _may_be_text(self, patch: Patch) -> bool:
        is_large = cv2.countNonZero(patch.candidates) >= _LARGE_CHARACTER_PIXELS
        return is_large or crosses_many_edges(self._frame, patch.area)

    def _report(self, patches: Iterable[Patch]) -> None:
        frame = self._frame
        self.unexamined += [(frame.index, to_full(patch.area).intersection(frame.bounds)) for patch in patches]
