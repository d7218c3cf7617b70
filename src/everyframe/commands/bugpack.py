import math
import os
from contextlib import ExitStack
from pathlib import Path

from everyframe.checks.health import HEALTH_MEASURES, check_health
from everyframe.commands._registry import Category, command
from everyframe.commands._results import MeasuredResult
from everyframe.commands.moments import Moment, blank_moments, health_moments, sort_moments
from everyframe.core import (
    PRINTED_PRECISION_S,
    InputFile,
    OutputFolder,
    Query,
    Sampling,
    Seconds,
    Span,
    described_field,
    format_seconds,
    merge_spans,
)
from everyframe.measures import BlankFrames, scan
from everyframe.measures.ocr import Text, TextIndex
from everyframe.reports import BugEvent, format_subrip, render_bug_summary
from everyframe.system import atomic_write, write_text

_FILES = "clip.mp4", "events.srt", "frame.png", "report.json", "summary.md"
# The clip covers this much before and after the moment.
_EACH_SIDE_S = 3.0
# An event this near is reported as happening at the moment, which people give only roughly.
_AT_THE_MOMENT_S = 0.5
# The clip's times are rounded to the millisecond.
_ROUNDING_S = 0.001


class BugpackResult(MeasuredResult):
    out: str = described_field("The folder written.")
    title: str = described_field("The heading of the summary.")
    at_s: float = described_field("The moment.")
    happened: list[str] = described_field(
        "What was going on at the moment, or within half a second of it, nearest first."
    )
    clip_from_s: float = described_field("Where in the video the clip and its subtitles start.")
    files: list[str] = described_field("The names of the files in the folder.")
    issues: list[str] = described_field("Those of the whole video, as from `report`.")


@command(Category.EVIDENCE, "run.webm --at 6.16 --out bug")
def bugpack(
    path: InputFile, *, at: Seconds, out: OutputFolder, title: Query | None = None, cache: bool = True
) -> BugpackResult:
    """A folder to attach to a bug: the frame, a clip of 3 s each side, subtitles, the report and a summary.

    The summary leads with what happened at that moment, and holds the text that was on screen.

    Args:
        path: The video.
        at: The moment of the bug.
        out: The folder to write. Other files in it are left alone.
        title: The heading of the summary.
        cache: Use and keep stored measurements.
    """
    from everyframe.media import image_at, save_image, transcode_video

    video, span = Path(path), Span(max(0.0, round(at - _EACH_SIDE_S, 6)), at + _EACH_SIDE_S)
    title = title or f"{video.name} at {format_seconds(at)}"
    image = image_at(video, at)
    # The files take their names together, so a run that fails leaves an earlier pack whole.
    with ExitStack() as stack:
        drafts = {name: stack.enter_context(atomic_write(Path(out) / name)) for name in _FILES}
        measured = scan(video, [*HEALTH_MEASURES, BlankFrames()], cache=cache)
        report = check_health(measured)
        copy = transcode_video(video, drafts["clip.mp4"], span)
        text = scan(drafts["clip.mp4"], [Text()], cache=cache)[Text()]
        found = sort_moments([*health_moments(measured), *blank_moments(measured, Sampling(measured.timeline))])
        in_clip = [(part, moment) for moment in found if (part := moment.span.intersection(span))]
        bug_events = [_to_bug_event(moment) for _, moment in in_clip] + _new_text(text, span.start_s, copy.duration_s)
        bug_events.sort(key=lambda event: (event.distance_s(at), -event.span.start_s))
        now = [event for event in bug_events if event.distance_s(at) <= _AT_THE_MOMENT_S]
        on_screen = [
            track.text
            for track in text.on_screen(min(at - span.start_s + PRINTED_PRECISION_S, copy.duration_s - _ROUNDING_S))
        ]

        save_image(image, drafts["frame.png"])
        write_text(drafts["events.srt"], format_subrip((_shift(part, -span.start_s), m.label) for part, m in in_clip))
        write_text(drafts["report.json"], report.model_dump_json(indent=2) + "\n")
        clipped = _shift(Span(0, copy.duration_s), span.start_s)
        page = render_bug_summary(
            title,
            video.name,
            measured.timeline,
            at,
            clipped,
            now,
            bug_events[len(now) :],
            on_screen,
            report.verdict.issues,
        )
        write_text(drafts["summary.md"], page)
    return BugpackResult(
        out=os.fspath(out),
        title=title,
        at_s=at,
        happened=[event.sentence for event in now],
        clip_from_s=span.start_s,
        files=list(_FILES),
        issues=report.verdict.issues,
    ).with_damage(measured.timeline.damage)


def _to_bug_event(moment: Moment) -> BugEvent:
    is_instant = moment.type in ("cut", "stutter")
    return BugEvent(Span(moment.at_s, moment.at_s) if is_instant else moment.span, moment.label)


def _new_text(index: TextIndex, start_s: float, clip_s: float) -> list[BugEvent]:
    """The lines that were not there when the clip began. Those that come and go together are told together."""
    spans: dict[str, list[Span]] = {}
    for track in index.tracks:
        spans.setdefault(track.text, []).append(track.span)
    together: dict[Span, list[str]] = {}
    for text, times in spans.items():
        for span in merge_spans(times):
            if span.start_s > 0:
                outlasts = span.end_s >= clip_s - _ROUNDING_S
                together.setdefault(_shift(Span(span.start_s, math.inf) if outlasts else span, start_s), []).append(
                    text
                )
    return [BugEvent.of_text(span, lines) for span, lines in together.items()]


def _shift(span: Span, by_s: float) -> Span:
    return Span(round(span.start_s + by_s, 6), round(span.end_s + by_s, 6))
