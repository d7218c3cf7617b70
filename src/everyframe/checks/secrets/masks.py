"""Plans the boxes that hide each secret: from the text index where it was read, and by a tracker before and after."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rapidfuzz import fuzz

from everyframe.checks.secrets.secret_text import SecretHit
from everyframe.checks.secrets.tracker import PixelTracker, TextTemplate
from everyframe.checks.secrets.word_bounds import find_harmless_margins
from everyframe.core import Box, Timeline, report_progress
from everyframe.core.arrays import ImageArray
from everyframe.measures.ocr import NormalizedText, TextIndex
from everyframe.media import frames_at, image_bounds

# Frames are decoded forwards, so to go backwards a run of them is buffered.
_MAX_BUFFER_BYTES = 192 * 1024**2
# Empirical: the confidence at which another reading can stop the tracker, and the similarity, from 0 to 100, at which
# that reading is taken for the same line.
_MIN_SURE_CONFIDENCE = 0.9
_MIN_SAME_LINE_SIMILARITY = 85
# Under this fraction of a secret's height, a line may be the secret cut by an edge, and misread however surely.
_MIN_WHOLE_HEIGHT = 0.75


@dataclass
class RedactionMask:
    """The boxes that hide one secret, frame by frame."""

    hit: SecretHit
    template: TextTemplate
    boxes: dict[int, Box] = field(default_factory=dict)
    """The bounding box of the text, by frame index."""
    has_neighbours: tuple[bool, bool] = (False, False)
    """Whether there are words to keep clear of on the left, and on the right."""

    def padded_box(self, index: int) -> Box:
        """The box to paint, with a margin for accents, for a missed descender, and for the codec's ringing."""
        box, margin = self.boxes[index], 2 + self.template.box.height // 5
        left, right = (0 if has_neighbour else 2 * margin for has_neighbour in self.has_neighbours)
        return Box(box.x - left, box.y - margin, box.width + left + right, box.height + 2 * margin)


def plan_masks(video: Path, timeline: Timeline, index: TextIndex, hits: Sequence[SecretHit]) -> list[RedactionMask]:
    masks = list(_masks_from_index(video, timeline, hits))
    read_boxes: dict[int, list[Box]] = defaultdict(list)
    # A letter or two looks like much else, and its label would be followed in its place.
    followed = [mask for mask in masks if not mask.hit.is_remnant]
    for mask in followed:
        for frame in mask.boxes:
            read_boxes[frame].append(mask.padded_box(frame))
    for direction in (1, -1):
        _TrackingPass(video, timeline, index, read_boxes, direction).extend(followed)
    return masks


def _masks_from_index(video: Path, timeline: Timeline, hits: Sequence[SecretHit]) -> Iterator[RedactionMask]:
    """A mask for each hit over the frames in which OCR read it, with a template cut from its clearest frame."""

    def clearest_time_s(hit: SecretHit) -> float:
        """The middle of a span in which the text stands still: where it is tallest, and of those the longest."""
        span, _ = max(hit.track.stays(), key=lambda stay: (stay[1].height // 3, stay[0].duration_s))
        return (span.start_s + span.end_s) / 2

    ordered = sorted(hits, key=clearest_time_s)
    margins: dict[object, tuple[int, int]] = {}
    for hit, frame in zip(ordered, frames_at(video, map(clearest_time_s, ordered)), strict=True):
        line = hit.track.box_at(clearest_time_s(hit)).intersection(image_bounds(frame.luma))
        key = hit.track.text, hit.part, line.x, line.width
        if key not in margins:
            margins[key] = find_harmless_margins(frame.luma, line, hit.track.text, hit.part)
        left, right = margins[key]
        mask = RedactionMask(
            hit, TextTemplate(frame.luma, _trim(line, left, right)), has_neighbours=(left > 0, right > 0)
        )
        for span, box in hit.track.stays():
            # A line of another width is cut off or scaled, so nothing says where in it the match is.
            trimmed = _trim(box, left, right) if abs(box.width - line.width) <= 2 else box
            mask.boxes |= dict.fromkeys(timeline.frame_range(span), trimmed)
        yield mask


def _trim(line: Box, left: int, right: int) -> Box:
    return Box(line.x + left, line.y, line.width - left - right, line.height)


@dataclass(frozen=True)
class _TrackingPass:
    """One pass through the video, forwards or backwards, that extends each mask for as long as its text shows."""

    video: Path
    timeline: Timeline
    index: TextIndex
    read_boxes: dict[int, list[Box]]
    """The boxes that the index already accounts for, by frame index."""
    direction: int
    """1 or -1."""

    def extend(self, masks: Iterable[RedactionMask]) -> None:
        starts: dict[int, list[tuple[RedactionMask, PixelTracker]]] = defaultdict(list)
        for mask in masks:
            last_read = max(mask.boxes) if self.direction > 0 else min(mask.boxes)
            box, earlier = mask.boxes[last_read], mask.boxes.get(last_read - self.direction, mask.boxes[last_read])
            if 0 <= last_read + self.direction < len(self.timeline.times):
                tracker = PixelTracker(mask.template, box, (box.x - earlier.x, box.y - earlier.y))
                starts[last_read + self.direction].append((mask, tracker))
        active: list[tuple[RedactionMask, PixelTracker]] = []
        for frame, luma in self._decode_needed_frames(starts, active):
            report_progress(f"Following text in {self.video.name}", frame / len(self.timeline.times))
            candidates = active + starts.pop(frame, [])
            active[:] = [
                (mask, tracker) for mask, tracker in candidates if self._track_frame(mask, tracker, frame, luma)
            ]

    def _track_frame(self, mask: RedactionMask, tracker: PixelTracker, frame: int, luma: ImageArray) -> bool:
        """Extends the mask into a frame, and returns whether to go on."""
        if tracker.follow(luma, partial(self._is_other_text, mask, frame)):
            if any(box.contains(tracker.box) for box in self.read_boxes.get(frame, ())):
                return False
            mask.boxes[frame] = tracker.box.grown(1, 1)
            return True
        if not tracker.is_solid:
            # The text was on its way out, and what is left of it may be too little to match.
            is_near = tracker.expected.overlaps(tracker.box.grown(tracker.box.height, tracker.box.height))
            mask.boxes[frame] = tracker.expected.union(tracker.box) if is_near else tracker.expected
        return False

    def _is_other_text(self, mask: RedactionMask, frame: int, place: Box) -> bool:
        """Whether the index has a different line at that place, which only looks like the hit, as a table's rows do."""
        hit, whole = mask.hit, mask.template.box
        time_s, line = self.timeline.times[frame], NormalizedText.of(hit.track.text).letters
        for track in self.index.tracks:
            if track is hit.track or not track.span.contains(time_s) or track.confidence < _MIN_SURE_CONFIDENCE:
                continue
            box = track.box_at(time_s)
            if box.intersection(place).area < place.area / 2:
                continue
            if track.span.overlaps(hit.track.span) and len(track.text) >= len(hit.track.text) / 2:
                return True
            if box.height < _MIN_WHOLE_HEIGHT * whole.height:
                continue
            return fuzz.partial_ratio(NormalizedText.of(track.text).letters, line) < _MIN_SAME_LINE_SIMILARITY
        return False

    def _decode_needed_frames(
        self, starts: dict[int, list[tuple[RedactionMask, PixelTracker]]], active: Sequence[object]
    ) -> Iterator[tuple[int, ImageArray]]:
        """The index and luma of each frame, for as long as a tracker is active or has yet to start.

        The caller updates `starts` and `active` in place between frames.
        """
        times = self.timeline.times
        if self.direction > 0:
            first = min(starts, default=len(times))
            for index, frame in enumerate(frames_at(self.video, times[first:]), first):
                if not (active or starts):
                    return
                if active or index in starts:
                    yield index, frame.luma
            return
        video_format = self.timeline.info.video
        buffer_length = max(1, _MAX_BUFFER_BYTES // (video_format.width * video_format.height)) if video_format else 1
        stop = len(times)
        while stop and (active or starts):
            stop = stop if active else max(starts) + 1
            first = max(0, stop - buffer_length)
            buffer = [frame.luma.copy() for frame in frames_at(self.video, times[first:stop])]
            while buffer:
                yield first + len(buffer) - 1, buffer.pop()
            stop = first
