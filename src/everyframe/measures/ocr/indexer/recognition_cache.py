"""Runs the recogniser on a pool of threads, once for all the lines that have the same pixels."""

from collections import OrderedDict, defaultdict, deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import cv2

from everyframe.core import Box
from everyframe.core.arrays import ImageArray
from everyframe.measures.ocr.engine.recognition import LineReader, Reading
from everyframe.measures.ocr.indexer.detect import LineBounds
from everyframe.measures.ocr.indexer.familiar import FamiliarPictures
from everyframe.measures.ocr.indexer.frame_views import FrameViews
from everyframe.measures.ocr.indexer.line_match import BOX_SLACK, LineTemplate, find_closest_place
from everyframe.system import usable_cores

# Entries of the right size are ranked by a thumbnail of this width and height, and this many are compared in full.
_THUMBNAIL_SIZE = 24, 3
_MAX_COMPARISONS = 3
# Bounds on memory: the pixels of all templates, and the lines that wait for the recogniser.
_MAX_TEMPLATE_PIXELS = 8_000_000
_MAX_PENDING_READINGS = 512


@dataclass(eq=False)
class CacheEntry:
    """The look of a line and its reading, shared by all the lines that look the same."""

    plane: int
    template: LineTemplate
    loose_box: Box
    """What the recogniser is shown, counted from the template's corner."""
    best_crop: ImageArray
    """The loose box's pixels. Until they are read, a line may put a clearer crop in their place."""
    thumbnail: ImageArray
    reading: "Future[Reading] | None" = None
    averaged_crops: int = 1

    def replace_crop(self, crop: ImageArray) -> None:
        self.best_crop, self.averaged_crops = crop.copy(), 1

    def average_crop(self, crop: ImageArray) -> None:
        """Makes the best crop the mean of this and the earlier ones, which cancels noise that differs among them."""
        if crop.shape != self.best_crop.shape:
            self.replace_crop(crop)
            return
        self.averaged_crops += 1
        weight = 1 / self.averaged_crops
        self.best_crop = cv2.addWeighted(crop, weight, self.best_crop, 1 - weight, 0)

    @property
    def tight_box_in_crop(self) -> Box:
        height, width = self.template.pixels.shape
        return Box(-self.loose_box.x, -self.loose_box.y, width, height)

    def loose_box_at(self, tight: Box, frame: FrameViews) -> Box:
        return self.loose_box.moved(tight.x, tight.y).intersection(frame.bounds)


class RecognitionCache:
    """Keeps the entries that were used last. Whoever needs a reading waits for it, so timing changes no result."""

    def __init__(self, read_line: LineReader, familiar: FamiliarPictures | None) -> None:
        self._read_line, self._familiar = read_line, familiar
        self._by_width: dict[int, list[CacheEntry]] = defaultdict(list)
        self._by_last_use: OrderedDict[CacheEntry, None] = OrderedDict()
        self._template_pixels = 0
        self._pool = ThreadPoolExecutor(usable_cores(), "recognise")
        self._pending: deque[Future[Reading]] = deque()

    def look_up(self, frame: FrameViews, bounds: LineBounds) -> tuple[CacheEntry, Box] | None:
        """An entry that looks the same as this line, and exactly where its template lies in the frame."""
        plane, box = frame.plane(bounds.plane), bounds.tight
        thumbnail = _make_thumbnail(plane[box.slices])
        near = box.grown(BOX_SLACK, BOX_SLACK).intersection(frame.bounds)
        entries = [
            entry
            for width in range(box.width - BOX_SLACK, min(near.width, box.width + BOX_SLACK) + 1)
            for entry in self._by_width.get(width, ())
            if entry.plane == bounds.plane and box.height - BOX_SLACK <= len(entry.template.pixels) <= near.height
        ]
        entries.sort(key=lambda entry: cv2.norm(entry.thumbnail, thumbnail, cv2.NORM_L1))
        for entry in entries[:_MAX_COMPARISONS]:
            place = find_closest_place(plane, near, entry.template.pixels)
            if entry.template.is_same(plane[place.slices]):
                self._by_last_use.move_to_end(entry)
                return entry, place
        return None

    def add(self, frame: FrameViews, bounds: LineBounds) -> CacheEntry:
        """Makes an entry for a new line, without reading it yet."""
        plane = frame.plane(bounds.plane)
        pixels, crop = plane[bounds.tight.slices].copy(), plane[bounds.loose.slices].copy()
        loose_box = bounds.loose.moved(-bounds.tight.x, -bounds.tight.y)
        entry = CacheEntry(bounds.plane, LineTemplate(pixels), loose_box, crop, _make_thumbnail(pixels))
        self._by_width[bounds.tight.width].append(entry)
        self._by_last_use[entry] = None
        self._template_pixels += pixels.size
        while self._template_pixels > _MAX_TEMPLATE_PIXELS:
            oldest, _ = self._by_last_use.popitem(last=False)
            self._by_width[oldest.template.pixels.shape[1]].remove(oldest)
            self._template_pixels -= oldest.template.pixels.size
        return entry

    def read(self, entry: CacheEntry) -> "Future[Reading]":
        """Starts to recognise the entry's best crop, unless that has been started or the line is a familiar one."""
        if entry.reading is not None:
            return entry.reading
        if self._familiar and (known := self._familiar.known_reading(entry.best_crop, entry.tight_box_in_crop)):
            entry.reading = Future()
            entry.reading.set_result(known)
            return entry.reading
        entry.reading = self._pool.submit(self.read_crop, entry.best_crop)
        self._pending.append(entry.reading)
        if len(self._pending) > _MAX_PENDING_READINGS:
            self._pending.popleft().result()
        return entry.reading

    def read_crop(self, crop: ImageArray) -> Reading:
        """Recognises one plane of a line, stretched to full contrast."""
        return self._read_line(cv2.normalize(crop, crop.copy(), 0, 255, cv2.NORM_MINMAX))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _make_thumbnail(pixels: ImageArray) -> ImageArray:
    return cv2.resize(pixels, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
