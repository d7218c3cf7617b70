"""Chooses the patches of each frame that the detector examines. All lengths are half-size pixels.

The candidates are the edges that have changed and that no known line covers. Outside the motion mask, as on a page of
an application, all of them are examined at once. Inside it, as in a game or a film, that would be the whole of every
frame. There only thin strokes count. Those that behave like overlaid words, by coming suddenly or holding still, are
examined at once, and the rest as far as small budgets for work that finds no text allow. The budget for words is
generous, and a word that it cannot pay for is reported. A budget fills with the video's time and never with the
clock's, so the result is the same on every run.
"""

from collections import deque
from collections.abc import Callable

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import ImageArray, Mask
from everyframe.measures.ocr.indexer.changes import ChangeDetector, MotionMask
from everyframe.measures.ocr.indexer.frame_views import EDGE_LEVELS, LUMA, FrameViews, mask_above, to_full, to_half
from everyframe.measures.ocr.indexer.patches import (
    Patch,
    find_word_boxes,
    keep_dense_strokes,
    outside_patches,
    patches_around_boxes,
    patches_around_clusters,
)
from everyframe.measures.ocr.indexer.tracker import SCROLL_SETTLING_S, WHOLE_LINE_FRACTION, Scroll
from everyframe.measures.signals import local_range

# All thresholds here are empirical, chosen on recordings of web pages, of a game and of captioned footage.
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
# A patch may be text if a row of it crosses this many edges of this many levels, or if it could be one large character.
_MIN_CROSSINGS = 7
_CROSSING_LEVEL = 30
_LARGE_CHARACTER_PIXELS = 120
# A taller cluster of strokes is more likely texture than a line, and is paid for from a budget of its own.
_MAX_LINE_HEIGHT = 48
# The widest space between a line and a word that is added to it.
_MAX_SPACE = 7
# The last frame is examined whatever the budget, unless more than this fraction of it is footage.
_MAX_PAGE_MOTION = 0.1
# While nothing changes, what was postponed is taken up this often.
_IDLE_INTERVAL_S = 0.25
# Clustering the strokes of busy footage costs time. It pauses for this long after this many, if no more can be bought.
_CLUSTERING_PAUSE_S = 0.15
_MANY_CLUSTERS = 4
# A line that is found pays back this many times its area, with a margin, to the budget that paid for its patch.
_REFUND_FACTOR = 4
_REFUND_MARGIN = 12
# The pixels of a 720p frame, in which the budgets for footage are counted whatever the video's size.
_HD_FRAME = 640 * 360


class _Budget:
    """A token bucket of the pixels that may be examined without finding text. It may be overdrawn once."""

    def __init__(self, *, per_second: float, capacity: float) -> None:
        self._per_second, self._capacity = per_second, capacity
        self.balance = capacity

    @property
    def is_spent(self) -> bool:
        return self.balance <= 0

    def refill(self, seconds: float) -> None:
        self.balance = min(self._capacity, self.balance + seconds * self._per_second)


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
        self._still_budget = _Budget(per_second=0.1 * height * width, capacity=1.5 * height * width)
        self._word_budget = _Budget(per_second=_HD_FRAME, capacity=4 * height * width)
        self._line_budget = _Budget(per_second=0.12 * _HD_FRAME, capacity=0.3 * _HD_FRAME)
        self._texture_budget = _Budget(per_second=0.15 * _HD_FRAME, capacity=0.3 * _HD_FRAME)
        self._paid_from: dict[Patch, _Budget] = {}
        self._changed: Mask = np.zeros((height, width), np.uint8)
        # Examined once without finding text, and owed a second look.
        self._to_retry: Mask = np.zeros((height, width), np.uint8)
        self._next_idle_round_s = self._next_clustering_s = 0.0
        self._scrolls: list[Scroll] = []
        self._scrolled_at_s = 0.0
        self._lines: list[Box] = []
        self._earlier_lumas: deque[ImageArray] = deque(maxlen=_HELD_FRAMES)
        self.unexamined: list[tuple[int, Box]] = []
        """The frames and full-size boxes of what looked like words, but could not be paid for."""

    def start_frame(self, frame: FrameViews) -> None:
        self._previous, self._frame = self._frame, frame
        if frame is not self._previous:
            self._earlier_lumas.append(self._previous.half_planes[LUMA])
        for budget in self._still_budget, self._word_budget, self._line_budget, self._texture_budget:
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
        is_page = moving is None or cv2.countNonZero(moving) < _MAX_PAGE_MOTION * moving.size
        if (is_last and is_page) or not self._still_budget.is_spent:
            patches = self._propose_on_page(candidates, edges, moving, postponed)
            if moving is None:
                self._changes.postpone(postponed)
                return patches
            candidates = cv2.bitwise_and(candidates, moving)
        # Whatever took a line's place is examined, with no budget.
        rest = outside_patches(candidates, patches)
        replaced = [box for box in map(to_half, vacated) if cv2.countNonZero(rest[box.slices])]
        patches += patches_around_boxes(replaced, candidates)
        patches += self._propose_in_footage(candidates, patches, following)
        self._changes.postpone(cv2.bitwise_or(postponed, outside_patches(candidates, patches)))
        return patches

    def record_result(self, patch: Patch, found: list[Box]) -> None:
        """Takes the full-size boxes of the lines, new or not, that the detector found in a patch."""
        lines, area = [to_half(box) for box in found], patch.area
        if budget := self._paid_from.pop(patch, None):
            refund = _REFUND_FACTOR * sum(line.grown(_REFUND_MARGIN, _REFUND_MARGIN).area for line in lines)
            budget.balance += min(patch.cost, refund)
        textless = patch.candidates.copy()
        for line in lines + [box for box in self._lines if box.overlaps(area)]:
            textless[line.grown(4, 4).intersection(area).moved(-area.x, -area.y).slices] = 0
        # Only what has just changed is owed a second look, so that the second is the last.
        self._to_retry[area.slices] |= cv2.bitwise_and(textless, self._changed[area.slices])
        self._motion.mark(area, textless)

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

    def _propose_on_page(self, candidates: Mask, edges: Mask, moving: Mask | None, postponed: Mask) -> list[Patch]:
        """Patches for all the words outside the motion mask. Those that are still cut off are added to `postponed`."""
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
            else:
                words.append(word)
        patches = patches_around_boxes(words, cv2.subtract(candidates, postponed), holds_whole_lines=True)
        self._pay(self._still_budget, patches)
        return patches

    def _is_scrolling_in_or_out(self, word: Box) -> bool:
        """Whether the frame's top or bottom cuts a word in a scrolling pane's columns, so that it had better wait."""
        if word.y > 0 and word.bottom < self._bounds.height:
            return False
        columns = self._frame.plane(LUMA)[:, to_full(word).slices[1]]
        if np.ptp(columns[:2] if word.y == 0 else columns[-2:]) <= _CROSSING_LEVEL:
            return False
        for scroll in self._scrolls:
            # The last line of a terminal may touch the edge and be whole.
            max_height = _MAX_LINE_HEIGHT if scroll.is_smooth else WHOLE_LINE_FRACTION * scroll.line_height
            if to_full(word).height < max_height and word.overlaps(to_half(scroll.area).grown(0, self._bounds.height)):
                return True
        return False

    def _propose_in_footage(self, candidates: Mask, chosen: list[Patch], following: FrameViews | None) -> list[Patch]:
        """As many clusters of strokes as the budgets pay for. Those that behave like words go first."""
        uncovered = outside_patches(candidates, chosen)
        if not cv2.countNonZero(uncovered):
            return []
        area, strokes = Box(*cv2.boundingRect(candidates)), candidates.copy()
        strokes[area.slices] &= self._frame.strokes(area)
        wanted = patches_around_clusters(self._find_word_strokes(strokes, following), _MIN_WORD_PIXELS)
        # A word that a chosen patch cuts through is examined whole.
        wanted = [patch for patch in wanted if (patch.candidates & uncovered[patch.area.slices]).any()]
        words = self._buy(self._word_budget, wanted)
        for patch in wanted:
            if patch not in words and self._may_be_text(patch):
                self.unexamined.append((self._frame.index, to_full(patch.area).intersection(self._frame.bounds)))
        are_spent = self._line_budget.is_spent and self._texture_budget.is_spent
        if are_spent or self._frame.time_s < self._next_clustering_s:
            return words
        rest = patches_around_clusters(outside_patches(strokes, chosen + words), _MIN_STROKE_PIXELS)
        bought = self._buy(self._line_budget, [patch for patch in rest if patch.area.height <= _MAX_LINE_HEIGHT])
        bought += self._buy(self._texture_budget, [patch for patch in rest if patch.area.height > _MAX_LINE_HEIGHT])
        if len(rest) >= _MANY_CLUSTERS and (not bought or self._line_budget.is_spent):
            self._next_clustering_s = self._frame.time_s + _CLUSTERING_PAUSE_S
        return words + bought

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

    def _buy(self, budget: _Budget, patches: list[Patch]) -> list[Patch]:
        """The patches that may be text, as far as the budget goes. Text is dense, so the densest go first."""
        bought = []
        for patch in sorted(patches, key=lambda patch: -cv2.countNonZero(patch.candidates) / patch.cost):
            if not budget.is_spent and self._may_be_text(patch):
                self._pay(budget, [patch])
                bought.append(patch)
        return bought

    def _may_be_text(self, patch: Patch) -> bool:
        """A row through a word crosses many edges, and one through the sliver between two shapes does not."""
        luma = self._frame.plane(LUMA)[to_full(patch.area).slices]
        is_steep = cv2.absdiff(luma[:, 2:], luma[:, :-2]) > _CROSSING_LEVEL
        crossings = int((is_steep[:, 1:] & ~is_steep[:, :-1]).sum(axis=1).max())
        return crossings >= _MIN_CROSSINGS or cv2.countNonZero(patch.candidates) >= _LARGE_CHARACTER_PIXELS

    def _pay(self, budget: _Budget, patches: list[Patch]) -> None:
        for patch in patches:
            budget.balance -= patch.cost
            self._paid_from[patch] = budget


def _entering_strip(scroll: Scroll) -> Box:
    """Where new lines come into view: past the last lines of a pane that moved up or down."""
    area, dy = to_half(scroll.area).grown(_MAX_LINE_HEIGHT // 2, 0), scroll.shift[1] // 2
    depth = abs(dy) + _MAX_LINE_HEIGHT // 2
    return Box(area.x, area.bottom if dy < 0 else area.y - depth, area.width, depth)
