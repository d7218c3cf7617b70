"""The timeline of a report: thumbnails along the video, and a few cheap metrics for every frame.

Only a sample of each frame is read, so that this adds little to any pass.
"""

from __future__ import annotations

import math
from base64 import b64encode
from dataclasses import dataclass
from typing import TYPE_CHECKING

from everyframe.core import MediaInfo, Model, Timeline, fit_size
from everyframe.core.arrays import ImageArray, cv2, np
from everyframe.measures.base import Measure, Meter
from everyframe.measures.signals import Noise, downscale, exceeds_noise

if TYPE_CHECKING:
    from everyframe.media import AudioChunk, Frame

# The audio plot has one peak for each step, and goes no lower than this.
AUDIO_STEP_S = 0.05
_QUIETEST_DB = -70.0

# Brightness and motion come from a grid of this many pixels, and detail from this many whole rows.
_SAMPLE_SIZE = 256, 144
_SAMPLED_ROWS = 32

# The spacing doubles whenever there are this many thumbnails.
_MOST_THUMBNAILS = 64
_FIRST_SPACING_S = 1 / 16
# The longer side in pixels, and the JPEG quality.
_THUMBNAIL_SIDE, _THUMBNAIL_QUALITY = 224, 65


class Thumbnail(Model):
    time_s: float
    jpeg: str
    """In base64."""


class OverviewResult(Model):
    thumbnails: list[Thumbnail]
    """Evenly spaced, and no more for a long video than for a short one."""
    brightness: list[float]
    """For each frame, in percent of white."""
    motion: list[float]
    """For each frame, the percentage of the frame that differs from the frame before."""
    detail: list[float]
    """For each frame, the mean step in brightness between neighbouring pixels."""
    peaks_db: list[float]
    """The highest sample in each `AUDIO_STEP_S`."""


@dataclass(frozen=True)
class Overview(Measure[OverviewResult]):
    result = OverviewResult
    version = 3
    libraries = ("opencv-python-headless",)
    needs_audio = True

    def meter(self, info: MediaInfo) -> Meter[OverviewResult]:
        return OverviewMeter()


class OverviewMeter(Meter[OverviewResult]):
    """Without `plots_picture`, the result has only thumbnails and peaks, and most frames are not read."""

    def __init__(self, *, plots_picture: bool = True) -> None:
        self._plots_picture = plots_picture
        self._brightness: list[float] = []
        self._motion: list[float] = []
        self._detail: list[float] = []
        self._peaks: dict[int, float] = {}
        self._thumbnails: list[ImageArray] = []
        self._spacing_s = _FIRST_SPACING_S
        self._previous: Frame | None = None
        self._previous_sample: ImageArray | None = None

    def process_frame(self, frame: Frame) -> None:
        if self._plots_picture:
            self._plot(frame)
        self._add_thumbnails_until(frame.time_s)
        self._previous = frame

    def _plot(self, frame: Frame) -> None:
        sample = cv2.resize(frame.luma, _SAMPLE_SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
        before = sample if self._previous_sample is None else self._previous_sample
        changed = np.count_nonzero(exceeds_noise(sample, before, Noise.PLOT))
        rows = frame.luma[:: max(1, frame.height // _SAMPLED_ROWS)]
        self._brightness.append(round(min(100, max(0, (cv2.mean(sample)[0] - 16) / 2.19)), 1))
        self._motion.append(round(100 * int(changed) / sample.size, 2))
        self._detail.append(round(cv2.norm(rows[:, 1:], rows[:, :-1], cv2.NORM_L1) / rows.size, 2))
        self._previous_sample = sample

    def process_audio(self, chunk: AudioChunk) -> None:
        length = max(1, round(AUDIO_STEP_S * chunk.rate))
        for start in range(0, chunk.samples.shape[1], length):
            time_s = chunk.time_s + start / chunk.rate
            if time_s >= 0:
                peak = float(np.abs(chunk.samples[:, start : start + length]).max())
                end_s = min(chunk.end_s, time_s + AUDIO_STEP_S)
                for slot in {int(time_s / AUDIO_STEP_S), int((end_s - 1e-6) / AUDIO_STEP_S)}:
                    self._peaks[slot] = max(self._peaks.get(slot, 0.0), peak)

    def finish(self, timeline: Timeline) -> OverviewResult:
        self._add_thumbnails_until(timeline.end_s)
        slots = range(math.ceil(timeline.end_s / AUDIO_STEP_S) if self._peaks else 0)
        return OverviewResult(
            thumbnails=[
                Thumbnail(time_s=index * self._spacing_s, jpeg=_encode_base64(ycrcb))
                for index, ycrcb in enumerate(self._thumbnails)
            ],
            brightness=self._brightness,
            motion=self._motion,
            detail=self._detail,
            peaks_db=[_to_decibels(self._peaks.get(slot, 0.0)) for slot in slots],
        )

    def _add_thumbnails_until(self, time_s: float) -> None:
        """The video's length is not known yet, so each time the list fills, every other thumbnail is dropped."""
        thumbnail = None
        while self._previous and len(self._thumbnails) * self._spacing_s < time_s:
            if len(self._thumbnails) == _MOST_THUMBNAILS:
                self._thumbnails, self._spacing_s = self._thumbnails[::2], 2 * self._spacing_s
            if thumbnail is None:
                thumbnail = _make_thumbnail(self._previous)
            self._thumbnails.append(thumbnail)


def _make_thumbnail(frame: Frame) -> ImageArray:
    """In video-range YCrCb. Most thumbnails are dropped again, so they are converted only at the end."""
    from everyframe.media import ColourSpace, Planes, conversion_table

    size = fit_size(frame.width, frame.height, _THUMBNAIL_SIDE)
    planes = Planes(*(downscale(plane, size) for plane in frame.planes))
    if frame.colour_space.is_hdr:
        planes = conversion_table(frame.colour_space, ColourSpace("BT.601")).apply(planes)
    return cv2.merge([planes.y, planes.v, planes.u])


def _encode_base64(ycrcb: ImageArray) -> str:
    from everyframe.media import encode_jpeg

    levels = np.arange(256).reshape(1, -1, 1)
    full_range = (levels - np.array([16, 128, 128])) * (255 / 219, 255 / 224, 255 / 224) + (0, 128, 128)
    rgb = cv2.cvtColor(cv2.LUT(ycrcb, full_range.round().clip(0, 255).astype(np.uint8)), cv2.COLOR_YCrCb2RGB)
    return b64encode(encode_jpeg(rgb, _THUMBNAIL_QUALITY)).decode()


def _to_decibels(peak: float) -> float:
    return round(max(_QUIETEST_DB, 20 * math.log10(peak)), 1) if 0 < peak < math.inf else _QUIETEST_DB
