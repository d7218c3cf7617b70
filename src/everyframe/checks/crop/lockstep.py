"""Decoding a source once, in step with all of its outputs, to measure each of them against it."""

import heapq
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import repeat
from pathlib import Path
from typing import Any

from everyframe.checks.crop.audio import AudioComparison, AudioTrack, compare_audio
from everyframe.checks.crop.comparison import ComparedVideo, CropComparison
from everyframe.checks.crop.edits.survey import Survey, take_survey
from everyframe.checks.crop.geometry import Framing, Size
from everyframe.checks.crop.plans import require_plan_fits
from everyframe.checks.crop.pyramid import ImagePyramid
from everyframe.checks.crop.records import (
    AudioMatch,
    CompareOptions,
    Comparison,
    EditKind,
    FileSummary,
    OutputMeasurement,
    OutputSpec,
    UnreadableOutput,
    require_ignored_in_view,
)
from everyframe.core import Box, Timeline, UnreadableMediaError, report_progress
from everyframe.measures import Meter, OverviewMeter
from everyframe.media import MediaReader, VmafMeter, open_media

# An output frame may come from this many of its own frames earlier or later, within these bounds. That covers a
# changed frame rate, and the offset that re-encoding adds.
_REACH_FRAMES, _MIN_REACH_S, _MAX_REACH_S = 2.5, 0.11, 0.55
# Source frames held before the present one, and after it. This bounds memory.
_HELD_EACH_SIDE = 8


class _File:
    """An open source or output, whose frames and audio pass through the overview's meter as they are decoded."""

    def __init__(self, reader: MediaReader, overview: OverviewMeter, other_meters: Sequence[Meter[Any]] = ()) -> None:
        self.reader, self.overview, self._other_meters = reader, overview, other_meters
        self.size = reader.require_video().width, reader.require_video().height

    def pyramids(self, offset_s: float = 0.0) -> Iterator[ImagePyramid]:
        """Yields each frame once the next one has given its end."""
        previous = None
        for frame in self.reader.frames():
            for meter in self.overview, *self._other_meters:
                meter.process_frame(frame)
            if previous:
                yield ImagePyramid(previous, frame.time_s, offset_s)
            previous = frame
        assert previous
        yield ImagePyramid(previous, self.reader.timeline().end_s, offset_s)

    def open_audio(self, stack: ExitStack, offset_s: float = 0.0) -> AudioTrack:
        """Opens the file again, since audio can be compared only once the lag of the video is known."""
        return AudioTrack(stack.enter_context(open_media(self.reader.path)), self.overview.process_audio, offset_s)


class _SourceBuffer:
    """The source frames around the present."""

    def __init__(self, pyramids: Iterator[ImagePyramid]) -> None:
        self._pyramids = pyramids
        self._held: deque[ImagePyramid] = deque()

    def frames_near(self, time_s: float, reach_s: float) -> list[ImagePyramid]:
        """The frames on screen within `reach_s` of the time, which must never go back.

        The answer does not depend on earlier calls, so an output is measured alike whatever others share its run.
        """
        held = self._held
        while True:
            while self._count_begun(time_s) > _HELD_EACH_SIDE + 1:
                held.popleft()
            ahead = len(held) - self._count_begun(time_s)
            if held and (held[-1].time_s > time_s + reach_s or ahead >= _HELD_EACH_SIDE):
                break
            if (pyramid := next(self._pyramids, None)) is None:
                break
            held.append(pyramid)
        first = max(0, self._count_begun(time_s - reach_s) - 1)
        return list(held)[first : max(first + 1, self._count_begun(time_s + reach_s))]

    def _count_begun(self, time_s: float) -> int:
        return bisect_right(self._held, time_s, key=lambda pyramid: pyramid.time_s)


def measure_in_lockstep(
    source_path: Path,
    requests: Mapping[int, tuple[OutputSpec, CompareOptions]],
    ignore: Sequence[Box],
    other_sizes: Sequence[Size],
    surveys: Mapping[int, Survey] | None = None,
    source_meters: Sequence[Meter[Any]] = (),
) -> tuple[FileSummary, dict[int, OutputMeasurement | UnreadableOutput]]:
    """Results have their requests' keys. An ignored region may instead lie in a cached output, of `other_sizes`.

    The `source_meters` are given the source's frames, and are left for the caller to finish.
    """
    results: dict[int, OutputMeasurement | UnreadableOutput] = {}
    outputs: dict[int, tuple[_File, CropComparison]] = {}
    with ExitStack() as stack:
        source = _File(stack.enter_context(open_media(source_path)), OverviewMeter(), source_meters)
        for index, (spec, options) in requests.items():
            if options.plan and spec.crop_plan:
                require_plan_fits(options.plan, spec.crop_plan, source.size)
            try:
                output = _File(stack.enter_context(open_media(Path(spec.output))), OverviewMeter(plots_picture=False))
            except UnreadableMediaError as error:
                results[index] = UnreadableOutput(f"{error}.")
                continue
            vmaf = stack.enter_context(closing(VmafMeter())) if options.vmaf else None
            survey = surveys[index] if surveys else take_survey(source.reader, output.reader, options.allow)
            outputs[index] = output, CropComparison(Framing(source.size, output.size), options, survey, vmaf)
        # An ignored region may be meant for an output whose size is unknown.
        if not results:
            require_ignored_in_view(ignore, [*other_sizes, *(output.size for output, _ in outputs.values())])

        _compare_frames(source, list(outputs.values()))
        source_timeline = source.reader.timeline()
        if source_timeline.damage:
            raise UnreadableMediaError(
                f"the source {source_path} is damaged, so use a whole copy. {source_timeline.damage[0].message}"
            )

        videos = {index: comparison.finish() for index, (_, comparison) in outputs.items()}
        audio = {
            index: _open_audio_comparison(source_timeline, output, videos[index], stack)
            for index, (output, _) in outputs.items()
        }
        source_audio = source.open_audio(stack)
        compare_audio(source_audio, list(audio.values()))
        for index, (output, _) in outputs.items():
            allow = requests[index][1].allow
            results[index] = _to_measurement(output, allow, videos[index], audio[index].finish(source_audio))
        return FileSummary(timeline=source_timeline, overview=source.overview.finish(source_timeline)), results


def _open_audio_comparison(source: Timeline, output: _File, video: ComparedVideo, stack: ExitStack) -> AudioComparison:
    offset_s, faded = video.edits.offset_s, [fade.span for fade in video.edits.fades]
    track, kept = output.open_audio(stack, offset_s or 0.0), None if offset_s is None else video.match.span
    return AudioComparison(track, source, output.reader.timeline(), video.lag_s, kept, faded)


def _to_measurement(
    output: _File, allow: tuple[EditKind, ...], video: ComparedVideo, audio: AudioMatch
) -> OutputMeasurement:
    timeline, with_overlay = output.reader.timeline(), None
    if "overlay" not in allow and (video.with_overlays or audio.mixed_at_s is not None):
        match = video.with_overlays or video.match
        with_overlay = Comparison(allow=("overlay", *allow), video=match, audio=audio, edits=video.edits)
    return OutputMeasurement(
        timeline=timeline,
        overview=output.overview.finish(timeline),
        allow=allow,
        video=video.match,
        audio=audio,
        edits=video.edits,
        with_more_edits=with_overlay,
    )


def _compare_frames(source: _File, outputs: Sequence[tuple[_File, CropComparison]]) -> None:
    """Takes the frames of all outputs in order of time, so that they share one buffer of source frames."""
    source_pyramids, task = source.pyramids(), f"Verifying against {source.reader.path.name}"
    buffer = _SourceBuffer(source_pyramids)
    streams = (zip(output.pyramids(comparison.offset_s), repeat(comparison)) for output, comparison in outputs)
    for pyramid, comparison in heapq.merge(*streams, key=lambda item: item[0].time_s + item[0].offset_s):
        reach_s = min(max(_REACH_FRAMES * (pyramid.end_s - pyramid.time_s), _MIN_REACH_S), _MAX_REACH_S)
        comparison.process_frame(pyramid, buffer.frames_near(pyramid.time_s + pyramid.offset_s, reach_s))
        report_progress(task, source.reader.done)
    # The source's length is known only at its end.
    for _ in source_pyramids:
        report_progress(task, source.reader.done)
    report_progress(task, 1.0)
