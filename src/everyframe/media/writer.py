"""Encoding video and audio as MP4, WebM or GIF. Each frame keeps its own time, so a variable rate survives."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, cast

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import OutputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from everyframe.core import AudioFormat, EveryframeError, StrPath
from everyframe.media.audio import AudioChunk
from everyframe.media.colour import Planes

# By number of channels. Any other number is written as stereo.
_LAYOUTS = {1: "mono", 6: "5.1", 8: "7.1"}
# For a source whose rate the codec lacks. Both AAC and Opus take it.
_FALLBACK_SAMPLE_RATE = 48_000
# In bits a second: ample for both codecs.
_BIT_RATE_PER_CHANNEL = 96_000
# Timestamps are rounded, in Matroska to the millisecond, so a smaller gap or overlap is not a real one.
_MIN_GAP_S = 0.02


class VideoWriter(Protocol):
    size: tuple[int, int]
    """Width and height as written."""
    frame_count: int

    def write_frame(self, planes: Planes, start_s: float, end_s: float) -> None: ...

    def write_audio(self, chunk: AudioChunk) -> None: ...

    def finish(self) -> None: ...


@dataclass(frozen=True)
class _Encoding:
    video_codec: str
    options: dict[str, str]
    audio_codec: str
    ticks_per_second: int
    size_step: int
    """Width and height must be multiples of this."""
    muxing: dict[str, str]
    threads: int = 4
    """Fixed, because an encoder's output depends on its number of threads."""


_ENCODINGS = {
    # With B-frames, an MP4 cannot say exactly how long the frames of a variable-rate video last.
    "mp4": _Encoding(
        "libx264", {"crf": "18", "preset": "veryfast", "bf": "0"}, "aac", 90_000, 2, {"movflags": "+faststart"}
    ),
    "webm": _Encoding(
        "libvpx-vp9", {"crf": "22", "b": "0", "deadline": "realtime", "cpu-used": "6"}, "libopus", 1000, 1, {}
    ),
}
# MP4 stores the duration of a frame in 32 bits, which FFmpeg takes as signed.
_LONGEST_FRAME_TICKS = 2**31 - 1
# FFmpeg's numbers for two colour matrices and for limited range.
_RGB_MATRIX, _BT601_MATRIX, _VIDEO_RANGE = 0, 6, 1


class ColourTags(NamedTuple):
    """By FFmpeg's numbers. The default is BT.709."""

    matrix: int = 1
    primaries: int = 1
    transfer: int = 1

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Self:
        """The tags of the frame's `Planes`."""
        matrix = _BT601_MATRIX if frame.colorspace == _RGB_MATRIX else frame.colorspace
        return cls(matrix, frame.color_primaries, frame.color_trc)


def video_format(name: StrPath) -> str:
    kind = Path(name).suffix.lower().lstrip(".")
    if kind not in (*_ENCODINGS, "gif"):
        raise EveryframeError(f"cannot tell a video format from {name}; end the name in .mp4, .webm or .gif")
    return kind


@contextmanager
def open_writer(
    path: Path,
    size: tuple[int, int],
    colours: ColourTags,
    rate: Fraction,
    audio: AudioFormat | None,
    max_bit_rate: int | None = None,
) -> Iterator[VideoWriter]:
    """Opens a video in the format of its name. `rate` is only a hint. No tag, chapter or subtitle is written.

    `max_bit_rate` asks for a preview: a smaller MP4 that never takes more bits a second, and is quick to seek in.
    """
    kind, matrix = video_format(path), colours.matrix
    if kind == "gif":
        from everyframe.media.gif_writer import GifWriter

        with path.open("wb") as file:
            gif = GifWriter(file, size, lambda planes: to_av_frame(planes, size, matrix).to_ndarray(format="rgb24"))
            yield gif
            gif.finish()
        return
    encoding = _ENCODINGS[kind] if max_bit_rate is None else _preview_encoding(max_bit_rate)
    muxing = encoding.muxing | {"fflags": "+bitexact"}
    with av.open(f"file:{path.absolute()}", "w", kind, container_options=muxing) as container:
        writer = _ContainerWriter(container, encoding, size, rate, audio)
        context = writer.stream.codec_context
        context.colorspace, context.color_range = matrix, _VIDEO_RANGE
        context.color_primaries, context.color_trc = colours.primaries, colours.transfer
        try:
            container.start_encoding()
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise
            raise EveryframeError(f"{size[0]}x{size[1]} cannot be encoded as {kind}; try another format") from error
        yield writer
        writer.finish()


def _preview_encoding(max_bit_rate: int) -> _Encoding:
    """With a cap on the rate, x264 gives the same bytes every time only on one thread."""
    capped = {"crf": "25", "g": "120", "maxrate": str(max_bit_rate), "bufsize": str(2 * max_bit_rate)}
    return replace(_ENCODINGS["mp4"], options=_ENCODINGS["mp4"].options | capped, threads=1)


class _ContainerWriter:
    def __init__(
        self,
        container: OutputContainer,
        encoding: _Encoding,
        size: tuple[int, int],
        rate: Fraction,
        audio: AudioFormat | None,
    ) -> None:
        self.size = size[0] + -size[0] % encoding.size_step, size[1] + -size[1] % encoding.size_step
        self.frame_count = 0
        self._container, self._tick = container, Fraction(1, encoding.ticks_per_second)
        stream = container.add_stream(encoding.video_codec, rate, dict(encoding.options), time_base=self._tick)
        self.stream = cast(VideoStream, stream)
        self.stream.width, self.stream.height = self.size
        self.stream.pix_fmt = "yuv420p"
        self.stream.thread_type, self.stream.thread_count = "FRAME", encoding.threads
        self._audio = AudioWriter(container, encoding.audio_codec, audio) if audio else None
        self._durations: dict[int | None, int] = {}
        self._next_tick = 0

    def write_frame(self, planes: Planes, start_s: float, end_s: float) -> None:
        frame = to_av_frame(planes, self.size, self.stream.codec_context.colorspace)
        # Frames that share a time are all kept, a tick apart.
        start = max(self._next_tick, round(start_s / self._tick))
        frame.pts, frame.time_base, self._next_tick = start, self._tick, start + 1
        self._durations[start] = max(1, round(end_s / self._tick) - start)
        self.frame_count += 1
        self._mux(self.stream.encode(frame))

    def write_audio(self, chunk: AudioChunk) -> None:
        if self._audio:
            self._audio.write(chunk)

    def finish(self) -> None:
        self._mux(self.stream.encode())
        if self._audio:
            self._audio.finish()

    def _mux(self, packets: "list[av.Packet[Any]]") -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
            if packet.duration > _LONGEST_FRAME_TICKS:
                hours = float(packet.duration * self._tick) / 3600
                raise EveryframeError(f"one frame lasts {hours:.1f} hours, which MP4 cannot store; write a .webm")
            self._container.mux(packet)


def to_av_frame(planes: Planes, size: tuple[int, int], matrix: int) -> av.VideoFrame:
    """Copies the planes. Where the size is one more than the planes', its last row or column is repeated."""
    frame = av.VideoFrame(*size, "yuv420p")
    frame.colorspace, frame.color_range = matrix, _VIDEO_RANGE
    for pixels, plane in zip(planes, frame.planes, strict=True):
        height, width = pixels.shape
        rows = np.frombuffer(memoryview(plane), np.uint8, plane.height * plane.line_size).reshape(plane.height, -1)
        rows[:height, :width] = pixels
        rows[:height, width:] = pixels[:, -1:]
        rows[height:] = rows[height - 1]
    return frame


class AudioWriter:
    """Encodes audio. Players ignore the timestamps in a track, so a gap is filled with silence and an overlap cut."""

    def __init__(self, container: OutputContainer, codec: str, source: AudioFormat) -> None:
        rate = (
            source.sample_rate
            if source.sample_rate in (av.Codec(codec, "w").audio_rates or ())
            else _FALLBACK_SAMPLE_RATE
        )
        layout = _LAYOUTS.get(source.channels, "stereo")
        self._container = container
        self._stream = cast(AudioStream, container.add_stream(codec, rate, layout=layout))
        self._stream.bit_rate = _BIT_RATE_PER_CHANNEL * self._stream.channels
        self._samples_written = 0

    def write(self, chunk: AudioChunk) -> None:
        gap = round(chunk.time_s * chunk.rate) - self._samples_written
        if self._samples_written and abs(gap) < _MIN_GAP_S * chunk.rate:
            gap = 0
        for done in range(0, gap, chunk.rate):
            self._encode(np.zeros((len(chunk.samples), min(chunk.rate, gap - done)), np.float32), chunk)
        self._encode(chunk.samples[:, max(0, -gap) :], chunk)

    def finish(self) -> None:
        self._container.mux(self._stream.encode())

    def _encode(self, samples: NDArray[np.float32], like: AudioChunk) -> None:
        if samples.size:
            # Packed, since PyAV cannot hold eight planes or more.
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples.T).reshape(1, -1), "flt", like.layout)
            frame.sample_rate, frame.time_base, frame.pts = like.rate, Fraction(1, like.rate), self._samples_written
            self._samples_written += frame.samples
            self._container.mux(self._stream.encode(frame))
