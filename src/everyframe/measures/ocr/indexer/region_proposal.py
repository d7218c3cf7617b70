"""Chooses the patches of each frame that the detector examines. All lengths are half-size pixels.

The candidates are the edges that have changed and that no known line covers. Outside the motion mask, as on a page of
an application, all of them are examined at once. Inside it, as in a game or a film, that would be the whole of every
frame, so `footage` chooses among them.
"""

from collections.abc import Callable

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import Mask
from everyframe.measures.ocr.indexer.budget import DetectionBudget
from everyframe.measures.ocr.indexer.changes import ChangeDetector, MotionMask
from everyframe.measures.ocr.indexer.detect import may_be_icon
from everyframe.measures.ocr.indexer.footage import FootageSearch
from everyframe.measures.ocr.indexer.frame_views import EDGE_LEVELS, LUMA, FrameViews, mask_above, to_full, to_half
from everyframe.measures.ocr.indexer.patches import (
    Patch,
    crosses_many_edges,
    find_word_boxes,
    outside_patches,
    patches_around_boxes,
)
from everyframe.measures.ocr.indexer.tracker import SCROLL_SETTLING_S, WHOLE_LINE_FRACTION, Scroll
from everyframe.measures.signals import local_range

# All thresholds here are empirical, chosen on recordings of web pages, of a game and of captioned footage.
# Grey levels across the frame's edge, where it cuts through letters.
_CUT_LEVEL = 30
# No line that scrolls is taller than this.
_MAX_LINE_HEIGHT = 48
# The widest space between a line and a word that is added to it.
_MAX_SPACE = 7
# A frame is a page unless more than this fraction of it is footage. A last page is examined whatever the budget.
_MAX_PAGE_MOTION = 0.1
# While nothing changes, what was postponed is taken up this often.
_IDLE_INTERVAL_S = 0.25
# A shape has moved if a pixel differs by this fraction of its contrast.
_MOVED_FRACTION = 0.5


class RegionProposer:
    """For each frame: `start_frame`, then `propose`, then `record_result` for each patch that was proposed."""

    def __init__(self, first: FrameViews, take_familiar: Callable[[Mask], list[Box]]) -> None:
        """`take_familiar` clears the candidates that need no detector, and returns the lines among them."""
        self._take_familiar = take_familiar
        height, width = first.half_planes[LUMA].shape
        self._bounds = Box(0, 0, width, height)
        self._previous = self._frame = first
        self._changes = ChangeDetector(first)
        self._motion = MotionMask(first)
        self._footage = FootageSearch(first)
        self._still_budget = DetectionBudget(per_second=0.1 * height * width, capacity=1.5 * height * width)
        self._budgets = self._still_budget, *self._footage.budgets
        self._changed: Mask = np.zeros((height, width), np.uint8)
        # Examined once without finding text, and owed a second look.
        self._to_retry: Mask = np.zeros((height, width), np.uint8)
        self._next_idle_round_s = 0.0
        self._scrolls: list[Scroll] = []
        self._scrolled_at_s = 0.0
        self._lines: list[Box] = []

    @property
    def unexamined(self) -> list[tuple[int, Box]]:
        return self._footage.unexamined

    def start_frame(self, frame: FrameViews) -> None:
        self._previous, self._frame = self._frame, frame
        self._footage.start_frame(frame)
        for budget in self._budgets:
            budget.refill(frame.time_s - self._previous.time_s)
        if frame.time_s - self._scrolled_at_s > SCROLL_SETTLING_S:
            self._scrolls = []
        self._changes.start_frame(frame)
        self._motion.start_frame(frame, may_have_moved=self._changes.is_frame_touched)

    @property
    def is_frame_touched(self) -> bool:
        return self._changes.is_frame_touched

    def is_touched(self, box: Box) -> bool:
        """Whether anything in a full-size box may have changed."""
        return self._changes.is_touched(box)

    def is_in_motion(self, box: Box) -> bool:
        """Whether a full-size box is treated as footage."""
        return self._still_budget.is_spent or self._motion.overlaps(to_half(box))

    def expect_scrolled_text(self, scrolls: list[Scroll], places: list[Box]) -> None:
        """Takes the panes that scrolled, and the full-size boxes that lines moved to. More text is likely there."""
        if scrolls:
            self._scrolls, self._scrolled_at_s = scrolls, self._frame.time_s
        for scroll in scrolls:
            self._motion.clear(_entering_strip(scroll).intersection(self._bounds))
        if self._motion.is_empty:
            return
        for place in places:
            if place.width > 2 * place.height:
                self._motion.clear(to_half(place))

    def expect_motion(self, box: Box) -> None:
        """Takes the full-size box of a shape that is animated, and adds it to the motion mask."""
        area = to_half(box)
        self._motion.mark(area, np.ones((area.height, area.width), np.uint8))

    def propose(self, lines: list[Box], vacated: list[Box], following: FrameViews | None) -> list[Patch]:
        """The patches to examine, given the full-size boxes of the known lines and of those that just ended.

        `following` is the next frame that differs, or None at the end of the video, when nothing can wait any longer.
        """
        is_last = following is None
        if not (self.is_frame_touched or vacated or is_last or self._frame.time_s >= self._next_idle_round_s):
            return []
        self._next_idle_round_s = self._frame.time_s + _IDLE_INTERVAL_S
        self._lines = list(map(to_half, lines))
        moving = self._motion.pixels()
        if moving is not None and following and not vacated and self._can_wait(moving, following):
            return []
        changed = self._take_changes(vacated, moving)
        area = Box(*cv2.boundingRect(changed))
        if not area.area:
            return []
        rows, edges = (
            area.grown(self._bounds.width, _MAX_LINE_HEIGHT).intersection(self._bounds),
            np.zeros_like(changed),
        )
        edges[rows.slices] = self._frame.edges(rows)
        candidates = cv2.bitwise_and(changed, edges)
        if familiar := self._take_familiar(candidates):
            # A known page has come, so what else is new there is no footage.
            self._motion.clear(area)
            self._lines, moving = self._lines + list(map(to_half, familiar)), self._motion.pixels()
        if is_last:
            self._scrolls = []
        self._remove_ghosts(edges)
        postponed, candidates = cv2.subtract(candidates, edges), cv2.bitwise_and(candidates, edges)
        patches: list[Patch] = []
        is_page = _is_page(moving)
        if (is_last and is_page) or not self._still_budget.is_spent:
            patches = self._propose_on_page(candidates, edges, moving, postponed, None if is_page else following)
            if moving is None:
                self._changes.postpone(postponed)
                return patches
            candidates = cv2.bitwise_and(candidates, moving)
        # Whatever took a line's place is examined, with no budget.
        rest = outside_patches(candidates, patches)
        replaced = [box for box in map(to_half, vacated) if cv2.countNonZero(rest[box.slices])]
        patches += patches_around_boxes(replaced, candidates)
        patches += self._footage.propose(candidates, self._lines, patches, following)
        self._changes.postpone(cv2.bitwise_or(postponed, outside_patches(candidates, patches)))
        return patches

    def record_result(self, patch: Patch, found: list[Box]) -> None:
        """Takes the full-size boxes of the lines, new or not, that the detector found in a patch."""
        lines, area = [to_half(box) for box in found], patch.area
        for budget in self._budgets:
            budget.refund(patch, lines)
        self._footage.record_lines(lines)
        textless = patch.candidates.copy()
        for line in lines + [box for box in self._lines if box.overlaps(area)]:
            textless[line.grown(4, 4).intersection(area).moved(-area.x, -area.y).slices] = 0
        # Only what has just changed is owed a second look, so that the second is the last.
        self._to_retry[area.slices] |= cv2.bitwise_and(textless, self._changed[area.slices])
        self._motion.mark(area, textless)

    def _can_wait(self, moving: Mask, following: FrameViews) -> bool:
        """Whether a frame of footage shows nothing sudden. Whatever else is new is found in the next sampled frame."""
        if self._footage.is_due(following) or _is_page(moving) or self._changes.has_plain_change_outside(moving):
            return False
        return not self._footage.has_sudden_words(self._lines, following)

    def _take_changes(self, vacated: list[Box], moving: Mask | None) -> Mask:
        """The pixels outside the known lines that have changed, were vacated, or are due a second look."""
        self._changed = self._changes.take_changes()
        for box in vacated:
            self._changed[to_half(box).slices] = 255
        changed = cv2.bitwise_or(self._changed, self._take_retries(moving))
        if cv2.countNonZero(changed):
            self._changes.mark_examined(changed)
            for box in self._lines:
                changed[box.slices] = 0
        return changed

    def _take_retries(self, moving: Mask | None) -> Mask:
        """Pixels with no text may have been blurred then. They get a second look if they come to rest differently."""
        due = self._to_retry if moving is None else cv2.subtract(self._to_retry, moving)
        if self._frame.has_keyframe_noise or not cv2.countNonZero(due):
            return np.zeros_like(due)
        self._to_retry = cv2.subtract(self._to_retry, due)
        return cv2.bitwise_and(due, self._changes.drifted_since_examined())

    def _remove_ghosts(self, edges: Mask) -> None:
        """Clears the edges in a scrolling pane's columns that are no stronger than its noise, until it rests."""
        for scroll in self._scrolls:
            if scroll.noise_level > EDGE_LEVELS[LUMA]:
                pane = to_half(scroll.area).grown(_MAX_LINE_HEIGHT, self._bounds.height).intersection(self._bounds)
                luma = self._frame.half_planes[LUMA][pane.slices]
                edges[pane.slices] &= mask_above(local_range(luma, 3), scroll.noise_level)

    def _propose_on_page(
        self, candidates: Mask, edges: Mask, moving: Mask | None, postponed: Mask, following: FrameViews | None
    ) -> list[Patch]:
        """Patches for all the words outside the motion mask. Those that had better wait are added to `postponed`.

        The `following` frame is given beside footage, whose shapes keep running ahead of the mask.
        """
        still = candidates
        if moving is not None:
            still, edges = cv2.subtract(candidates, moving), cv2.subtract(edges, moving)
        if not cv2.countNonZero(still):
            return []
        # The edges of close-set lines touch, and would lead from one new line to the whole block. A known line's are
        # followed only if it may have grown.
        for line in self._lines:
            row = line.grown(_MAX_SPACE, -line.height // 4).intersection(self._bounds)
            if not cv2.countNonZero(still[row.slices]):
                edges[line.slices] = 0
        words = []
        for word in find_word_boxes(still, edges):
            if self._is_scrolling_in_or_out(word):
                postponed[word.slices] |= candidates[word.slices]
            elif following and self._is_passing_shape(word, following):
                postponed[word.slices] |= candidates[word.slices]
                self._motion.mark(word, still[word.slices])
            else:
                words.append(word)
        patches = patches_around_boxes(words, cv2.subtract(candidates, postponed), holds_whole_lines=True)
        for patch in patches:
            self._still_budget.pay(patch)
        return patches

    def _is_scrolling_in_or_out(self, word: Box) -> bool:
        """Whether the frame's top or bottom cuts a word in a scrolling pane's columns, so that it had better wait."""
        if word.y > 0 and word.bottom < self._bounds.height:
            return False
        columns = self._frame.plane(LUMA)[:, to_full(word).slices[1]]
        if np.ptp(columns[:2] if word.y == 0 else columns[-2:]) <= _CUT_LEVEL:
            return False
        for scroll in self._scrolls:
            # The last line of a terminal may touch the edge and be whole.
            max_height = _MAX_LINE_HEIGHT if scroll.is_smooth else WHOLE_LINE_FRACTION * scroll.line_height
            if to_full(word).height < max_height and word.overlaps(to_half(scroll.area).grown(0, self._bounds.height)):
                return True
        return False

    def _is_passing_shape(self, word: Box, following: FrameViews) -> bool:
        """Whether something too small and plain for a word has moved on by the following frame."""
        now, after = (frame.half_planes[LUMA][word.slices] for frame in (self._frame, following))
        has_moved = cv2.norm(now, after, cv2.NORM_INF) > _MOVED_FRACTION * np.ptp(now)
        return may_be_icon(word) and bool(has_moved) and not crosses_many_edges(self._frame, word)


def _is_page(moving: Mask | None) -> bool:
    return moving is None or cv2.countNonZero(moving) < _MAX_PAGE_MOTION * moving.size


def _entering_strip(scroll: Scroll) -> Box:
    """Where new lines come into view: past the last lines of a pane that moved up or down."""
    area, dy = to_half(scroll.area).grown(_MAX_LINE_HEIGHT // 2, 0), scroll.shift[1] // 2
    depth = abs(dy) + _MAX_LINE_HEIGHT // 2
    return Box(area.x, area.bottom if dy < 0 else area.y - depth, area.width, depth)
