import math
import os
from typing import Annotated

from pydantic import Field

from everyframe.commands._registry import Category, command
from everyframe.commands._results import MeasuredResult
from everyframe.commands.clip import span_between
from everyframe.core import (
    PRINTED_PRECISION_S,
    Box,
    EveryframeError,
    InputFile,
    Model,
    Outcome,
    OutputPath,
    Seconds,
    Span,
    StepSeconds,
    described_field,
    format_seconds,
    limits,
    optional_field,
)
from everyframe.measures import States, scan

# The default layout, in pixels. Thumbnails of states are larger, so that their text can be read.
_COLUMNS = 5
_THUMB_WIDTH = 256
_STATE_WIDTH = 640
_STATE_SHEET_WIDTH = 1920
# A frame that is narrower than this, as width over height, gets a narrower thumbnail, to limit its height.
_MIN_FULL_WIDTH_ASPECT = 0.75


class State(Model):
    at_s: float = described_field("The time of its thumbnail.")
    start_s: float = described_field("It is on screen from this time, if not before.")
    end_s: float = described_field("It stays until this time, if not longer.")
    box: Box = described_field("Around what sets it apart from the recent state that is most like it.")
    again_s: list[float] = described_field("The later times at which the screen goes back to it.")


class StripResult(MeasuredResult):
    out: str = described_field("The picture written.")
    frames: int = described_field("How many thumbnails it has.")
    cols: int = described_field("Thumbnails in a row.")
    rows: int = described_field("Rows of thumbnails.")
    size: tuple[int, int] = described_field("The sheet's width and height.")
    thumb: tuple[int, int] = described_field("A thumbnail's width and height.")
    every_s: float | None = optional_field("The time between thumbnails, without `--changes`.")
    states: list[State] | None = optional_field("With `--changes`, what each thumbnail shows.")
    left_out: int | None = optional_field("How many slight states did not fit on the sheet. Any flags the outcome.")


@command(Category.EVIDENCE, "run.webm --changes --from 5.5 --out sheet.png")
def strip(
    path: InputFile,
    *,
    out: OutputPath,
    every: StepSeconds | None = None,
    changes: bool = False,
    from_: Seconds = 0.0,
    to: Seconds | None = None,
    width: Annotated[int, Field(ge=64)] | None = None,
    columns: Annotated[int, Field(ge=1)] | None = None,
    cache: bool = True,
) -> StripResult:
    """A contact sheet: thumbnails with their times, at even steps or one for each distinct state of the screen.

    Args:
        path: The video.
        out: The picture to write.
        every: The time between thumbnails; a second by default.
        changes: Show each distinct state once, large enough to read, even if it lasts a single frame.
        from_: Start at this time.
        to: Stop at this time.
        width: The width of a thumbnail; 256, or up to 640 with `--changes`.
        columns: Thumbnails in a row; five, or with `--changes` as many as fit in 1920 pixels.
        cache: Use and keep stored measurements.
    """
    from everyframe.media import frames_at, save_image
    from everyframe.reports import check_sheet_size, distinct_states, label_tile, make_contact_sheet, make_tile

    if changes and every is not None:
        raise EveryframeError("give either --every or --changes")
    asked = span_between(from_, to)
    measured = scan(path, [States()] if changes else [], cache=cache)
    timeline, video_format = measured.timeline, measured.timeline.info.video
    if video_format is None:
        raise EveryframeError(f"{path} has no video stream")
    span = asked.intersection(Span(0, timeline.end_s))
    if span is None:
        raise EveryframeError(
            f"{format_seconds(from_)} is past the end of {path}, which lasts {format_seconds(timeline.end_s)}"
        )

    state_width = (
        _STATE_WIDTH * video_format.width / max(video_format.width, _MIN_FULL_WIDTH_ASPECT * video_format.height)
    )
    if width is None:
        width = max(_THUMB_WIDTH, round(min(video_format.width, state_width))) if changes else _THUMB_WIDTH
    thumb = width, max(1, round(width * video_format.height / video_format.width))
    states, left_out = None, None
    if changes:
        found, left_out = distinct_states(measured.path, timeline, measured[States()], span, thumb)
        tiles = [state.tile for state in found]
        states = [
            State(at_s=one.at_s, start_s=one.span.start_s, end_s=one.span.end_s, box=one.new, again_s=one.again_s)
            for one in found
        ]
    else:
        every = every or 1.0
        times = _evenly_spaced_times(span, every)
        check_sheet_size(len(times), thumb)
        frames = zip(frames_at(measured.path, times), times, strict=True)
        tiles = [label_tile(make_tile(frame.rgb(), thumb), thumb, format_seconds(time_s)) for frame, time_s in frames]
    columns = min(len(tiles), columns or (max(1, _STATE_SHEET_WIDTH // width) if changes else _COLUMNS))
    image = make_contact_sheet(tiles, columns)
    save_image(image, out)
    return StripResult(
        outcome=Outcome.FLAGGED if left_out else Outcome.PASS,
        out=os.fspath(out),
        frames=len(tiles),
        cols=columns,
        rows=math.ceil(len(tiles) / columns),
        size=(image.shape[1], image.shape[0]),
        thumb=thumb,
        every_s=every,
        states=states,
        left_out=left_out,
    ).with_damage(timeline.damage)


def _evenly_spaced_times(span: Span, every_s: float) -> list[float]:
    count = max(1, math.ceil((span.duration_s - PRINTED_PRECISION_S) / every_s))
    if count > limits.MAX_THUMBNAILS:
        raise EveryframeError(
            f"that is {count:,} thumbnails, over the limit of {limits.MAX_THUMBNAILS:,}; "
            f"give --every {math.ceil(span.duration_s / 100)} for about a hundred"
        )
    return [round(span.start_s + number * every_s, 6) for number in range(count)]
