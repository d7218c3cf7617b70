import math
import os
from pathlib import Path
from typing import Annotated

from pydantic import Field

from everyframe.commands._registry import Job, command
from everyframe.commands._results import Measurement
from everyframe.core.errors import EveryframeError
from everyframe.core.model import about
from everyframe.core.spans import Span, seconds
from everyframe.core.values import InputFile, OutputPath, Seconds
from everyframe.files.access import writing


class ClipResult(Measurement):
    out: str = about("The file written.")
    format: str = about("`mp4`, `webm` or `gif`.")
    from_s: float = about("Where in the video it starts.")
    to_s: float = about("The end that was asked for, or else the video's.")
    duration_s: float = about("How long its picture lasts, which is less if the video ends first.")
    frame_count: int = about("Frames written.")
    width: int = about("As written. An MP4 has even sides, so an odd one gains a pixel.")
    height: int = about("As written.")
    has_sound: bool = about("Whether it has a sound track.")


def span_between(from_s: float, to_s: float | None) -> Span:
    """What `--from` and `--to` ask for."""
    if to_s is not None and to_s <= from_s:
        raise EveryframeError(f"--to ({seconds(to_s)}) must be later than --from ({seconds(from_s)})")
    return Span(from_s, math.inf if to_s is None else to_s)


@command(Job.EVIDENCE, "run.webm --from 10 --to 14.5 --out bug.mp4")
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
    from everyframe.media.copying import copy_video
    from everyframe.media.writer import video_format

    kind, span = video_format(out), span_between(from_, to)
    with writing(out) as draft:
        copy = copy_video(Path(path), draft, span, width=width, sound=sound)
    return ClipResult(
        out=os.fspath(out),
        format=kind,
        from_s=from_,
        to_s=from_ + copy.duration_s if to is None else to,
        duration_s=copy.duration_s,
        frame_count=copy.frame_count,
        width=copy.width,
        height=copy.height,
        has_sound=copy.has_sound,
    ).noting(copy.damage)
