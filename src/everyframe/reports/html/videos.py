"""Prepares a video for a page, whatever the command: its measurements, thumbnails, plots and test steps."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from everyframe.capture import TraceStep
from everyframe.checks.secrets import text_indexes
from everyframe.core import Outcome, StrPath, Timeline
from everyframe.measures import AUDIO_STEP_S, FrameChangesResult, Measure, Measurements, Overview, OverviewResult, scan
from everyframe.measures.ocr import Text
from everyframe.reports.html.model import PageStep, PageVideo, Series, ThresholdLine

MOTION, BRIGHTNESS, DETAIL, AUDIO_PEAK = "Motion", "Brightness", "Detail", "Sound peak"
# How long the motion of a held frame is drawn: about two frames at 30 fps.
_MOTION_SHOWN_S = 0.07


def page_measures(needs: Iterable[Measure[Any]], *, text: bool = False) -> list[Measure[Any]]:
    """A command's measures, and those of its page, for one pass.

    Nothing is added to a pass that decodes no frames, since it would then learn of damage and change its answer.
    """
    needs = list(needs)
    return [*needs, *_display_measures(text)] if any(measure.needs_video for measure in needs) else needs


def measure_for_page(path: StrPath, *, text: bool = False, cache: bool = True) -> Measurements:
    """The measurements that every page shows."""
    return scan(path, _display_measures(text), cache=cache)


def page_video(
    source: Measurements | StrPath,
    *,
    text: bool = False,
    cache: bool = True,
    label: str = "",
    role: str = "",
    steps: Sequence[PageStep] = (),
    plots: Sequence[str] = (MOTION, BRIGHTNESS, DETAIL, AUDIO_PEAK),
) -> PageVideo:
    """A video with its thumbnails and plots, measuring whatever is missing. Text that was measured is included."""
    measured = source if isinstance(source, Measurements) else measure_for_page(source, text=text, cache=cache)
    label = label or Path(measured.path).name
    if measured.timeline.info.video is None:
        return PageVideo(measured.path, measured.timeline, label, role, steps=steps)
    if missing := [measure for measure in _display_measures(text) if measure not in measured.results]:
        added = scan(measured.path, missing, cache=cache)
        measured = Measurements(measured.path, added.timeline, measured.results | added.results)
    overview, indexes = measured[Overview()], text_indexes(measured)
    texts = sorted(indexes, key=lambda measure: measure != Text())
    return PageVideo(
        measured.path,
        measured.timeline,
        label,
        role,
        thumbnails=overview.thumbnails,
        series=[
            series for series in _overview_series(overview, measured.timeline) if series.name in plots and series.values
        ],
        steps=steps,
        text=indexes[texts[0]] if texts else None,
        other_texts=[indexes[measure] for measure in texts[1:]],
    )


def page_steps(steps: Iterable[TraceStep]) -> list[PageStep]:
    return [
        PageStep(
            step.title,
            step.start_s,
            step.end_s,
            detail=step.locator or step.selector or step.url or "",
            outcome=Outcome.FAIL if step.failed else Outcome.FLAGGED if step.error else None,
            error=step.error,
            depth=step.depth or 0,
        )
        for step in steps
    ]


def _display_measures(text: bool) -> list[Measure[Any]]:
    return [Overview(), Text()] if text else [Overview()]


def _motion_points(overview: OverviewResult, timeline: Timeline) -> tuple[list[float], list[float]]:
    """Times and values. A recorder may hold one frame while the screen is still, and that moves only as it begins."""
    if not overview.motion:
        return [], []
    times, values = [], []
    for start_s, end_s, value in zip(
        timeline.times, [*timeline.times[1:], timeline.end_s], overview.motion, strict=True
    ):
        is_held = end_s - start_s > 2 * _MOTION_SHOWN_S
        times += [start_s, start_s + _MOTION_SHOWN_S] if is_held else [start_s]
        values += [value, 0.0] if is_held else [value]
    return times, values


def _overview_series(overview: OverviewResult, timeline: Timeline) -> list[Series]:
    times = timeline.times
    audio_times = [slot * AUDIO_STEP_S for slot in range(len(overview.peaks_db))]
    return [
        Series(MOTION, *_motion_points(overview, timeline), "%", scale_includes=(0, 1), sqrt_scale=True),
        Series(BRIGHTNESS, times, overview.brightness, "%", scale_includes=(0, 100)),
        Series(DETAIL, times, overview.detail, scale_includes=(0, 1)),
        Series(AUDIO_PEAK, audio_times, overview.peaks_db, "dB", scale_includes=(-70, 0)),
    ]


def stillness_series(measured: FrameChangesResult, lines: Sequence[ThresholdLine]) -> Series:
    """Plots each still period as a bar as high as its duration, so that one over a limit crosses its line."""
    points = {0.0: 0.0}
    for span in measured.stills:
        points |= {span.start_s: span.duration_s, span.end_s: 0.0}
    return Series("Still for", list(points), list(points.values()), "s", lines)
