"""Measures how two runs differ, from their tile histories.

Content that holds still is compared tile by tile. Content that keeps moving holds nothing, so it is compared coarsely,
by the layout and colour of whole frames.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from everyframe.checks.rundiff.alignment import INSTANT_S, MOMENT_S, TimeMapping, align_by_clock, align_by_content
from everyframe.checks.rundiff.benign_differences import is_benign, may_be_benign
from everyframe.checks.rundiff.differences import (
    COLOUR_THRESHOLD,
    HELD_S,
    SAME_CHANGE_S,
    ComparisonOptions,
    FrameDistance,
    PairedStretch,
    RunComparison,
    RunDifference,
    Transient,
    scale_box,
)
from everyframe.checks.rundiff.matching import DifferingPatch, DirectedComparison, find_held_patches
from everyframe.checks.rundiff.transients import find_transients
from everyframe.core import Box, EveryframeError, Sampling, Span, Timeline, require_overlap
from everyframe.core.arrays import ImageArray, IntArray, true_runs
from everyframe.measures import TILE_SIDE, HistoryTooLargeError, TileHistory, Tiles, scan
from everyframe.media import open_media, perceptual_hash

# Larger frames are scaled down to this many pixels, which bounds the memory of a history.
_LONGEST_SIDE = 2560
# Cells to a side.
_COLOUR_GRID = 8
# Levels by which codec noise may move a tile's mean.
_THUMBNAIL_NOISE = 6
# Unmatched motion that is shorter than this is taken for a transition.
_SHORTEST_MOTION_S = 1.0
# A run has stopped if it is this near its end, and no more tiles change than a caret covers.
_LAST_MOMENTS_S, _CARET_TILES = 2.0, 4


def measure_comparison(paths: tuple[Path, Path], options: ComparisonOptions, *, cache: bool) -> RunComparison:
    """Compares the runs at the size of the smaller. Each is decoded once, unless its history is cached."""
    frame_a, frame_b = map(_read_frame_bounds, paths)
    require_overlap(options.ignored, frame_a)
    scale = min(1, frame_b.width / frame_a.width, _LONGEST_SIDE / max(frame_a))
    scaled = scale_box(frame_a, scale)
    measure = Tiles(scaled.width, scaled.height, tuple(scale_box(box, scale) for box in options.ignored))
    (timeline_a, a), (timeline_b, b) = (_scan_history(path, measure, cache=cache) for path in paths)

    sampling, samples = Sampling(timeline_a, options.step_s), []
    if options.by_clock:
        pair = _AlignedPair(a, b, (align_by_clock(a), align_by_clock(b)))
        sample_count = sampling.count_before(min(a.duration_s, b.duration_s))
        differences = list(pair.clock_differences(sampling, scaled))
        times_s = map(sampling.sample_time_s, range(sample_count))
        samples = [(time_s, pair.distance(time_s + INSTANT_S, time_s + INSTANT_S)) for time_s in times_s]
    else:
        pair = _AlignedPair(a, b, align_by_content(a, b, options.anchors))
        sample_count = sampling.count_before(a.duration_s)
        differences = list(pair.content_differences())
    transients = [
        replace(transient, box=scale_box(transient.box, 1 / scale).intersection(frame_a))
        for transient in (() if options.step_s else pair.transients())
        if not any(difference.covers(transient) for difference in differences)
    ]
    return RunComparison(
        timelines=(timeline_a, timeline_b),
        frames=(frame_a, frame_b),
        scale=scale,
        differences=differences,
        samples=samples,
        transients=sorted(transients, key=lambda transient: transient.start_s),
        stretches=(_list_stretches(pair.sides[0].mapping), _list_stretches(pair.sides[1].mapping)),
        probed=[pair.distance(*times_s) for times_s in options.probes],
        sample_count=sample_count,
        sample_step_s=sampling.step_s,
        mean_distance=pair.mean_distance([sampling.sample_time_s(sample) for sample in range(max(1, sample_count))]),
    )


def _read_frame_bounds(path: Path) -> Box:
    with open_media(path) as reader:
        video = reader.require_video()
    return Box(0, 0, video.width, video.height)


def _scan_history(path: Path, measure: Tiles, *, cache: bool) -> tuple[Timeline, TileHistory]:
    try:
        measured = scan(path, [measure], cache=cache)
    except HistoryTooLargeError as error:
        raise EveryframeError(f"{path} {error}; compare it in parts, or --ignore what keeps moving") from None
    return measured.timeline, measured[measure]


def _list_stretches(mapping: TimeMapping) -> list[PairedStretch]:
    return list(map(PairedStretch, mapping.own_s.tolist(), mapping.best_from_s.tolist(), mapping.best_until_s.tolist()))


class _ScreenSignatures:
    """A perceptual hash and a grid of mean colours for each screen state of a run."""

    def __init__(self, run: TileHistory) -> None:
        self._run = run
        self._hashes: dict[int, int] = {}

    @cached_property
    def colour_grids(self) -> IntArray:
        screens, size = range(len(self._run.screen_start_s)), (_COLOUR_GRID, _COLOUR_GRID)
        grids = [cv2.resize(self._rgb_thumbnail(screen), size, interpolation=cv2.INTER_AREA) for screen in screens]
        return np.array(grids, np.int16)

    def hash(self, screen: int) -> int:
        if screen not in self._hashes:
            self._hashes[screen] = perceptual_hash(self._rgb_thumbnail(screen))
        return self._hashes[screen]

    def _rgb_thumbnail(self, screen: int) -> ImageArray:
        yuv = self._run.thumbnails[screen].reshape(self._run.rows, self._run.columns, 3)
        # OpenCV expects full range, in the order Y, V, U.
        full_range = (yuv[..., [0, 2, 1]] - [16.0, 128, 128]) * [255 / 219, 255 / 224, 255 / 224] + [0, 128, 128]
        rgb: ImageArray = cv2.cvtColor(full_range.round().clip(0, 255).astype(np.uint8), cv2.COLOR_YCrCb2RGB)
        return rgb


class _AlignedPair:
    """Two histories and their alignment. A `run` is 0 for the first and 1 for the second."""

    def __init__(self, a: TileHistory, b: TileHistory, mappings: tuple[TimeMapping, TimeMapping]) -> None:
        self._runs = a, b
        self._signatures = _ScreenSignatures(a), _ScreenSignatures(b)
        self.sides = DirectedComparison(a, b, mappings[0]), DirectedComparison(b, a, mappings[1])

    def distance(self, a_s: float, b_s: float) -> FrameDistance:
        (a, b), (signatures_a, signatures_b) = self._runs, self._signatures
        screen_a, screen_b = int(a.screen_at(a_s)), int(b.screen_at(b_s))
        levels = cv2.absdiff(a.thumbnails[screen_a], b.thumbnails[screen_b]).max(axis=1).reshape(a.rows, -1)
        # The box leaves out the tiles that differ by under a quarter of the most.
        area = Box(*cv2.boundingRect((levels > max(_THUMBNAIL_NOISE, levels.max() // 4)).view(np.uint8)))
        # The hash of a nearly flat frame is made of its noise.
        bits = (signatures_a.hash(screen_a) ^ signatures_b.hash(screen_b)).bit_count() if area.area else 0
        colour = int(np.abs(signatures_a.colour_grids[screen_a] - signatures_b.colour_grids[screen_b]).max())
        return FrameDistance(bits, colour, Box(*(TILE_SIDE * value for value in area)))

    def mean_distance(self, samples_s: Sequence[float]) -> float:
        """The mean hash distance between the first run at those times and its partners in the second."""
        a, b = self._runs
        times_s = np.array(samples_s) + INSTANT_S
        pairs = np.stack([a.screen_at(times_s), b.screen_at(self.sides[0].mapping.partner_s(times_s))], axis=1)
        screens, counts = np.unique(pairs, axis=0, return_counts=True)
        distances = [self.distance(a.screen_start_s[i], b.screen_start_s[j]).hash_bits for i, j in screens]
        return float(np.dot(distances, counts) / len(times_s))

    def content_differences(self) -> Iterator[RunDifference]:
        for difference in (*self._held_differences(), *self._motion_differences(0), *self._motion_differences(1)):
            from_s = list(difference.from_s)
            if difference.stopped is not None:
                # A run that stops diverges at its end.
                from_s[difference.stopped] = self._runs[difference.stopped].duration_s
            yield replace(difference, from_s=(from_s[0], from_s[1]))

    def clock_differences(self, sampling: Sampling, frame: Box) -> Iterator[RunDifference]:
        """Held differences as they appear at the sampled times, and the end of a run that is much the shorter."""
        a_end_s, b_end_s = (run.duration_s for run in self._runs)
        end_s = min(a_end_s, b_end_s)
        for held in self._held_differences():
            for span in sampling.seen([Span(held.from_s[0], min(end_s, held.until_s))]):
                start_s, until_s = span.start_s, span.end_s
                if start_s < until_s:
                    shown_s = start_s if sampling.step else held.shown_s[0]
                    yield self._difference(0, (start_s, start_s), (shown_s, shown_s), until_s, held.box)
        if abs(a_end_s - b_end_s) > max(SAME_CHANGE_S, sampling.step or 0):
            shorter = 0 if a_end_s < b_end_s else 1
            yield self._difference(0, (end_s, end_s), (end_s, end_s), a_end_s, frame, stopped=shorter)

    def transients(self) -> Iterator[Transient]:
        for run, side in enumerate(self.sides):
            yield from find_transients(side, run, filter(may_be_benign, self._held_patches[run]))

    @cached_property
    def _held_patches(self) -> list[list[DifferingPatch]]:
        """For each run, what it holds that the other lacks, and that timing does not explain."""
        return [
            [
                patch
                for patch in find_held_patches(side, opposite)
                if patch.is_distinct and not patch.is_subpixel_shift and not is_benign(patch)
            ]
            for side, opposite in (self.sides, self.sides[::-1])
        ]

    def _held_differences(self) -> Iterator[RunDifference]:
        for run, patches in enumerate(self._held_patches):
            yield from (self._date_patch(run, patch) for patch in patches if not may_be_benign(patch))

    def _date_patch(self, run: int, patch: DifferingPatch) -> RunDifference:
        """The difference that a patch makes. It begins with whichever run changed last."""
        side, back, rival_s = patch.side, self.sides[1 - run].mapping, patch.rival_s
        if rival_s is not None and back.map_span(rival_s, rival_s + MOMENT_S)[0] > patch.start_s + SAME_CHANGE_S:
            # This run stayed as it was, while the other moved on.
            own_s = min(max(patch.start_s, back.expected_change_s(rival_s)), patch.end_s)
            # The rest of its page may have changed, so it is shown at the moment that goes with the other run's.
            partner_s = min(float(back.partner_s(patch.other_s)), patch.end_s - MOMENT_S)
            shown_s = max(patch.shown_s, partner_s), patch.other_s
            stopped = run if _has_stopped(side.run, own_s) else None
            return self._difference(run, (own_s, rival_s), shown_s, patch.end_s, patch.box, stopped)
        shown_s = patch.shown_s, patch.other_s
        if rival_s is not None and rival_s >= side.other_span(patch.start_s, patch.end_s)[0] - SAME_CHANGE_S:
            before_s = side.mapping.best_from_s[side.mapping.entry_at(patch.start_s - INSTANT_S)]
            if rival_s > before_s or not patch.start_s:
                # Both runs changed, to different things.
                return self._difference(run, (patch.start_s, rival_s), shown_s, patch.end_s, patch.box)
        # This run moved on, while the other stayed as it was.
        other_s = side.mapping.expected_change_s(patch.start_s)
        stopped = 1 - run if rival_s is not None and _has_stopped(side.other, other_s - MOMENT_S) else None
        return self._difference(run, (patch.start_s, other_s), shown_s, patch.end_s, patch.box, stopped)

    def _motion_differences(self, run: int) -> Iterator[RunDifference]:
        """Stretches of motion whose colours match no frame at that point of the other run."""
        own, other, mapping = self._runs[run], self._runs[1 - run], self.sides[run].mapping
        own_grids, other_grids = self._signatures[run].colour_grids, self._signatures[1 - run].colour_grids
        from_s, until_s = mapping.map_span(own.screen_start_s, own.screen_end_s)
        first, last = other.screen_at(from_s - mapping.slack_s), other.screen_at(until_s + mapping.slack_s)
        unmatched = np.zeros(len(own.screen_start_s), bool)
        for screen in np.flatnonzero(own.screen_end_s - own.screen_start_s < HELD_S):
            gaps = np.abs(other_grids[first[screen] : last[screen] + 1] - own_grids[screen]).max(axis=(1, 2, 3))
            unmatched[screen] = gaps.min() > COLOUR_THRESHOLD
        for begin, stop in true_runs(unmatched):
            start_s, end_s = float(own.screen_start_s[begin]), float(own.screen_end_s[stop - 1])
            if end_s - start_s >= min(_SHORTEST_MOTION_S, own.duration_s):
                shown_s = start_s, float(mapping.partner_s(start_s))
                stopped = 1 - run if _has_stopped(other, shown_s[1]) else None
                yield self._difference(
                    run, (start_s, mapping.expected_change_s(start_s)), shown_s, end_s, None, stopped
                )

    def _difference(
        self,
        run: int,
        from_s: tuple[float, float],
        shown_s: tuple[float, float],
        until_s: float,
        box: Box | None,
        stopped: int | None = None,
    ) -> RunDifference:
        """Builds a difference from times that have `run` first. With no box, it takes that of the frames' distance."""
        if run == 1:
            until_s = max(from_s[1], self.sides[1].other_span(from_s[0], until_s)[1])
            from_s, shown_s = from_s[::-1], shown_s[::-1]
        distance = self.distance(*shown_s)
        return RunDifference(from_s, shown_s, until_s, box or distance.box, distance, stopped)


def _has_stopped(run: TileHistory, time_s: float) -> bool:
    if run.duration_s - time_s > _LAST_MOMENTS_S:
        return False
    return int(np.count_nonzero(run.count_changes(time_s, run.duration_s))) <= _CARET_TILES
