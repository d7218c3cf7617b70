"""The meter that builds the text index: on each frame it updates the known lines, and looks for new ones."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import cv2

from everyframe.core import BlindSpot, Box, Timeline, format_seconds
from everyframe.core.arrays import Mask
from everyframe.measures.base import Meter
from everyframe.measures.ocr.engine.recognition import LineReader
from everyframe.measures.ocr.indexer.detect import LineBounds, TextDetector, fit_line_bounds, may_be_icon
from everyframe.measures.ocr.indexer.familiar import FamiliarPictures
from everyframe.measures.ocr.indexer.frame_views import SAMPLE_INTERVAL_S, FrameViews
from everyframe.measures.ocr.indexer.known_lines import KnownLines
from everyframe.measures.ocr.indexer.recognition_cache import RecognitionCache
from everyframe.measures.ocr.indexer.region_proposal import RegionProposer
from everyframe.measures.ocr.indexer.smoothing import correct_misreads
from everyframe.measures.ocr.indexer.tracker import TrackedLine
from everyframe.measures.ocr.matching import word_shapes
from everyframe.measures.ocr.tracks import ReadPicture, TextIndex, TextTrack
from everyframe.measures.signals import KeyframeNoise
from everyframe.media import Frame

# How many later frames are at hand when one is indexed, and how many more may wait for the worker.
_LOOKAHEAD_FRAMES = 3
_MIN_QUEUED_FRAMES = 4
# Smaller frames may wait up to this many pixels, so that decoding goes on while the worker examines a new page.
_MAX_QUEUED_PIXELS = 12 * 1280 * 720
# The other values are empirical.
# A character that lasts no longer than this is taken for part of an animation.
_MAX_ANIMATION_STEP_S = 0.3
# Unexamined places are one blind spot if they are fewer than this many frames apart.
_BLIND_SPOT_GAP_FRAMES = 12
# Grey levels. A frame whose thumbnail differs by no more is a repeat of the one before.
_REPEAT_LEVEL = 12
# Shapes in footage that the detector takes for text are narrower than this many heights, or over this many pixels high.
_MAX_SHAPE_ASPECT = 4
_MIN_LARGE_SHAPE_HEIGHT = 64
# A few real letters of that size are read with more confidence than this.
_MIN_LARGE_TEXT_CONFIDENCE = 0.85
_MAX_CHANCE_CHARACTERS = 2


class TextMeter(Meter[TextIndex]):
    """Hands frames to an indexer on a thread of its own, so that decoding and the other meters go on meanwhile.

    With familiar pictures its work is many small steps, and taking turns at the interpreter would cost more CPU than
    the thread saves time. Then it runs on the caller's.
    """

    def __init__(self, read_line: LineReader, familiar: Sequence[ReadPicture] = ()) -> None:
        self._read_line, self._familiar = read_line, familiar
        self._keyframe_noise = KeyframeNoise()
        self._next_sample_s = 0.0
        self._worker = ThreadPoolExecutor(1, "text")
        self._queued: deque[Future[None]] = deque()
        self._indexer: _Indexer | None = None

    def process_frame(self, frame: Frame) -> None:
        if is_sampled := frame.time_s >= self._next_sample_s:
            self._next_sample_s = frame.time_s + SAMPLE_INTERVAL_S
        views = FrameViews(frame, has_keyframe_noise=self._keyframe_noise.affects(frame), is_sampled=is_sampled)
        self._indexer = self._indexer or _Indexer(self._read_line, self._familiar, views)
        if self._familiar:
            self._indexer.add_frame(views)
            return
        # In footage the worker is the bottleneck, so this thread does what it can of the worker's job.
        views.prepare_like(self._indexer.last_indexed)
        self._queued.append(self._worker.submit(self._indexer.add_frame, views))
        if len(self._queued) > max(_MIN_QUEUED_FRAMES, _MAX_QUEUED_PIXELS // views.bounds.area):
            self._queued.popleft().result()

    def finish(self, timeline: Timeline) -> TextIndex:
        for job in self._queued:
            job.result()
        return self._indexer.finish(timeline) if self._indexer else TextIndex(tracks=[])

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        if self._indexer:
            self._indexer.close()


class _Indexer:
    def __init__(self, read_line: LineReader, pictures: Sequence[ReadPicture], first: FrameViews) -> None:
        self._familiar = FamiliarPictures(pictures) if pictures else None
        self._proposer = RegionProposer(first, self._add_familiar_lines)
        self._detector = TextDetector()
        self._cache = RecognitionCache(read_line, self._familiar)
        self._frame = self.last_indexed = first
        self._ahead: deque[FrameViews] = deque()
        self._lines = KnownLines(self._cache, first, self._ahead)

    def add_frame(self, frame: FrameViews) -> None:
        self._ahead.append(frame)
        if len(self._ahead) > _LOOKAHEAD_FRAMES:
            self._index_next_frame()

    def finish(self, timeline: Timeline) -> TextIndex:
        while self._ahead:
            self._index_next_frame()
        tracks = [
            TextTrack(text=reading.text, confidence=reading.confidence, span=span, places=places)
            for reading, span, places in correct_misreads(self._lines.finish(timeline))
            if reading.is_legible
        ]
        tracks.sort(key=lambda track: (track.span.start_s, track.places[0][1].bottom, track.places[0][1].x))
        return TextIndex(tracks=tracks, blind_spots=_to_blind_spots(self._proposer.unexamined, timeline))

    def close(self) -> None:
        self._detector.close()
        self._cache.close()

    def _index_next_frame(self) -> None:
        """Keeps the lines that are in place, moves those that moved, ends the rest, and then looks for new ones."""
        frame = self._frame = self._ahead.popleft()
        self._proposer.start_frame(frame)
        changes = self._lines.update(frame, self._proposer.is_touched)
        self._proposer.expect_scrolled_text(changes.scrolls, [line.box for line in changes.moved])
        for line in changes.ended:
            if self._was_animation_step(line):
                self._proposer.expect_motion(line.box)
        ended = [line for line in changes.ended if not self._was_shape_in_footage(line)]
        self._detect_new_lines([line.box for line in ended + changes.dropped])
        for line in ended:
            self._lines.restart_if_remaining(line)
        if self._proposer.is_frame_touched:
            self._lines.remember_frame()
        self.last_indexed = frame

    def _was_animation_step(self, line: TrackedLine) -> bool:
        """Whether a line that ended had the shape of one character and did not last, like one turn of a spinner."""
        return may_be_icon(line.box) and self._frame.time_s - line.started_s <= _MAX_ANIMATION_STEP_S

    def _was_shape_in_footage(self, line: TrackedLine) -> bool:
        """Whether a line that ended was no text. Its place is then not worth examining, which repays the wait."""
        is_short = line.box.width < _MAX_SHAPE_ASPECT * line.box.height
        return is_short and self._proposer.is_in_motion(line.box) and not self._lines.is_legible(line)

    def _detect_new_lines(self, vacated: list[Box]) -> None:
        frame = self._frame
        patches = self._proposer.propose(self._lines.boxes, vacated, self._next_distinct_frame())
        for patch, boxes in zip(patches, self._detector.detect(frame, patches), strict=True):
            found = [bounds for box in boxes for bounds in fit_line_bounds(frame, box, self._ahead)]
            found = [bounds for bounds in found if not self._is_large_shape(bounds)]
            in_footage = [self._proposer.is_in_motion(bounds.tight) for bounds in found]
            self._proposer.record_result(patch, [bounds.tight for bounds in found])
            for bounds, is_in_footage in zip(found, in_footage, strict=True):
                self._lines.add(bounds, is_in_footage=is_in_footage)

    def _add_familiar_lines(self, candidates: Mask) -> list[Box]:
        found = self._familiar.find_lines(self._frame, candidates) if self._familiar else []
        for bounds in found:
            self._lines.add(bounds)
        return [bounds.tight for bounds in found]

    def _next_distinct_frame(self) -> FrameViews | None:
        """Skips repeated frames, in which everything would seem to hold still."""
        for later in self._ahead:
            if cv2.norm(later.thumbnail, self._frame.thumbnail, cv2.NORM_INF) > _REPEAT_LEVEL:
                return later
        return self._ahead[-1] if self._ahead else None

    def _is_large_shape(self, bounds: LineBounds) -> bool:
        """The detector takes large shapes in footage for text. Kept as lines, they would hide new text behind them."""
        if bounds.tight.height <= _MIN_LARGE_SHAPE_HEIGHT:
            return False
        plane = self._frame.plane(bounds.plane)
        reading = self._cache.read_crop(plane[bounds.loose.slices])
        is_short = bounds.tight.width < _MAX_SHAPE_ASPECT * bounds.tight.height
        if not reading.is_legible or (is_short and reading.confidence < _MIN_LARGE_TEXT_CONFIDENCE):
            return True
        if len(reading.text) > _MAX_CHANCE_CHARACTERS:
            return False
        # A shape may pass for a character by chance, but seldom in a wider crop too.
        margin = bounds.tight.height // 8
        wider = self._cache.read_crop(plane[bounds.loose.grown(margin, margin).intersection(self._frame.bounds).slices])
        return word_shapes(wider.text.upper()) != word_shapes(reading.text.upper())


def _to_blind_spots(unexamined: list[tuple[int, Box]], timeline: Timeline) -> list[BlindSpot]:
    """One blind spot for each run of frames in which something went unexamined."""
    runs: list[tuple[int, int, Box]] = []
    for index, box in unexamined:
        if runs and index - runs[-1][1] < _BLIND_SPOT_GAP_FRAMES:
            first, _, area = runs.pop()
            runs.append((first, index + 1, area.union(box)))
        else:
            runs.append((index, index + 1, box))
    spots = []
    for first, stop, box in runs:
        span = timeline.span(first, stop)
        reason = (
            f"from {format_seconds(span.start_s)} to {format_seconds(span.end_s)} the region {','.join(map(str, box))} "
            "has more patterns that look like text than could be examined; give a `region` or a time without them"
        )
        spots.append(BlindSpot(reason=reason, span=span, box=box))
    return spots
