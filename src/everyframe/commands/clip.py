import math
import os
from pathlib import Path
from typing import Annotated

from pydantic import Field

from everyframe.commands._registry import Category, command
from everyframe.commands._results import MeasuredResult
from everyframe.core import EveryframeError, InputFile, OutputPath, Seconds, Span, described_field, format_seconds
from everyframe.system import atomic_write


class ClipResult(MeasuredResult):
    out: str = described_field("The file written.")
    format: str = described_field("`mp4`, `webm` or `gif`.")
    from_s: float = described_field("Where in the video it starts.")
    to_s: float = described_field("The end that was asked for, or else the video's.")
    duration_s: float = described_field("How long its picture lasts, which is less if the video ends first.")
    frame_count: int = described_field("Frames written.")
    width: int = described_field("As written. An MP4 has even sides, so an odd one gains a pixel.")
    height: int = described_field("As written.")
    has_sound: bool = described_field("Whether it has a sound track.")


def span_between(from_s: float, to_s: float | None) -> Span:
    """The span from `--from` to `--to`, which is endless without `--to`."""
    if to_s is not None and to_s <= from_s:
        raise EveryframeError(f"--to ({format_seconds(to_s)}) must be later than --from ({format_seconds(from_s)})")
    return Span(from_s, math.inf if to_s is None else to_s)


@command(Category.EVIDENCE, "run.webm --from 5 --to 7 --out bug.gif --width 640")
def clip(
    path: InputFile,
    *,
    out: OutputPath,
    from_: Seconds = 0.0,
    to: Seconds | None = None,
    width: Annotated[int, Field(ge=16)] | None = None,
    sound: bool = True,
) -> ClipResult:
    """Cut out part of a video, exact to the frame and with its sound, as MP4, WebM or GIF.

    Args:
        path: The video.
        out: The file to write. Its ending sets the format: .mp4, .webm or .gif.
        from_: When the clip starts.
        to: When it ends; the end of the video by default.
        width: Scale it down to this many pixels across.
        sound: Keep the sound.
    """
    from everyframe.media import transcode_video, video_format

    kind, span = video_format(out), span_between(from_, to)
    with atomic_write(out) as draft:
        copy = transcode_video(Path(path), draft, span, width=width, audio=sound)
    return ClipResult(
        out=os.fspath(out),
        format=kind,
        from_s=from_,
        to_s=from_ + copy.duration_s if to is None else to,
        duration_s=copy.duration_s,
        frame_count=copy.frame_count,
        width=copy.width,
        height=copy.height,
        has_sound=copy.has_audio,
    ).with_damage(copy.damage)
