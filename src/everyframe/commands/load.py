from collections.abc import Sequence

from everyframe.commands._registry import Category, command
from everyframe.commands._results import MeasuredResult
from everyframe.core import (
    PRINTED_PRECISION_S,
    Box,
    EveryframeError,
    InputFile,
    Outcome,
    Region,
    Sampling,
    Seconds,
    Span,
    StepSeconds,
    described_field,
    format_seconds,
)
from everyframe.measures import Loading, scan


class LoadResult(MeasuredResult):
    passed: bool = described_field("Whether there is content, and each deadline is met.", alias="pass")
    start_s: float = described_field(
        "Where in the video the load begins: at `--from`, when an orange screen ends, or at 0."
    )
    first_content_s: float | None = described_field("How long after that the page first is not blank.")
    settled_s: float = described_field("How long after that it last changes.")
    quiet_s: float = described_field(
        "For how long it then stays as it is. If this is near 0, it may never have settled."
    )
    region: Box = described_field("The part of the picture that was watched.")
    changed_samples: int = described_field("How many of the frames looked at differ from the one before.")
    sampled: int = described_field("How many frames were looked at.")
    step_s: float = described_field("The step given, or else the median frame time.")


@command(Category.GATE, "run.webm --content-by 1.5")
def load(
    path: InputFile,
    *,
    content_by: Seconds | None = None,
    settled_by: Seconds | None = None,
    from_: Seconds | None = None,
    region: Region | None = None,
    ignore: Sequence[Region] = (),
    step: StepSeconds | None = None,
    cache: bool = True,
) -> LoadResult:
    """How long a page or an app takes to show something, and to stop changing. Fails if it stays blank.

    If the video opens with the orange screen of Browsertime or WebPageTest, that sets the start and the region.

    Args:
        path: The video.
        content_by: Fail unless there is content this soon after the start.
        settled_by: Fail if the picture still changes later than this after the start.
        from_: When the load starts.
        region: Watch only this region, as x,y,w,h, so as to leave out the browser's own bars.
        ignore: Leave out this region, such as a clock or an advertisement. Repeat it for more.
        step: Look only at multiples of this many seconds, not at every frame.
        cache: Use and keep stored measurements.
    """
    measure = Loading(Box(*region) if region else None, tuple(Box(*sides) for sides in ignore))
    measured = scan(path, [measure], cache=cache)
    timeline, progress = measured.timeline, measured[measure]
    start_s = (progress.marker_end_s or 0.0) if from_ is None else from_
    if start_s >= timeline.end_s:
        raise EveryframeError(
            f"{format_seconds(start_s)} is past the end of {path}, which lasts {format_seconds(timeline.end_s)}"
        )

    sampling, after_start = Sampling(timeline, step), Span(start_s, timeline.end_s)
    content = [part for span in sampling.seen(progress.content) if (part := span.intersection(after_start))]
    # Each change counts at the first sample that shows it.
    samples = {sampling.count_before(time_s) for time_s in progress.changes if time_s > start_s}
    changes = sorted(sampling.sample_time_s(sample) for sample in samples if sample < sampling.count)
    first_s = round(content[0].start_s - start_s, 6) if content else None
    settled_s = round(changes[-1] - start_s, 6) if changes else 0.0

    # Damage can hide content, and can both hide a change and look like one.
    outcomes, doubts = [], []
    if first_s is None or (content_by is not None and first_s > content_by + PRINTED_PRECISION_S):
        doubts.append(
            timeline.blind_spot_reason(timeline.end_s if content_by is None else start_s + content_by, start_s)
        )
        outcomes.append(Outcome.INCONCLUSIVE if doubts[-1] else Outcome.FAIL)
    if settled_by is not None:
        doubts.append(timeline.blind_spot_reason(from_s=start_s + settled_by))
        late = [time_s for time_s in changes if time_s - start_s > settled_by + PRINTED_PRECISION_S]
        # A late change counts only if there is no damage between it and the sample before.
        is_late = any(not timeline.blind_spot_reason(time_s, time_s - sampling.step_s) for time_s in late)
        outcomes.append(Outcome.FAIL if is_late else Outcome.INCONCLUSIVE if doubts[-1] else Outcome.PASS)
    outcome = Outcome.worst(outcomes)
    return LoadResult(
        outcome=outcome,
        error=next(filter(None, doubts)) if outcome is Outcome.INCONCLUSIVE else None,
        passed=outcome is Outcome.PASS,
        start_s=start_s,
        first_content_s=first_s,
        settled_s=settled_s,
        quiet_s=after_start.duration_s - settled_s,
        region=progress.area,
        changed_samples=len(changes),
        sampled=sampling.count,
        step_s=sampling.step_s,
    ).with_damage(timeline.damage)
