import os
from pathlib import Path
from tempfile import TemporaryDirectory

from everyframe.capture import Trace, TraceClock, TraceStep, extract_trace_member, read_trace
from everyframe.commands._registry import Category, command
from everyframe.core import (
    EveryframeError,
    InputFile,
    Model,
    Outcome,
    OutputPath,
    Query,
    Result,
    StrPath,
    described_field,
    format_seconds,
    optional_field,
)

# Playwright stops recording a little before the last steps of a test end.
_OVERRUN_S = 2.0


class StepShot(Model):
    found: bool = described_field("Always true.", default=True)
    out: str = described_field("The picture written.")
    at_s: float = described_field("The time that it shows.")
    width: int = described_field("Of the picture.")
    height: int = described_field("Of the picture.")


class TraceResult(Result):
    clock: TraceClock = described_field(
        "What time zero is. `video`: the video's first frame. `page`: the page's opening, a little before that, "
        "as the trace has no screenshots. `trace`: the trace's own start, as the page was already open."
    )
    step_count: int = described_field("How many steps there are.")
    steps: list[TraceStep] = described_field("In order of their starts.")
    failed_step: TraceStep | None = optional_field("The step at which the run failed, if it did.")
    query: str | None = optional_field("The text of `--at-step`.")
    found: bool | None = optional_field("Whether there is such a step.")
    step: TraceStep | None = optional_field("The first that matches.")
    shot: StepShot | None = optional_field("The frame at its end.")


@command(Category.EVIDENCE, "main.zip --video main.webm --at-step click --out click.png")
def trace(
    path: InputFile,
    *,
    video: InputFile | None = None,
    at_step: Query | None = None,
    at_failure: bool = False,
    out: OutputPath | None = None,
) -> TraceResult:
    """List the steps of a Playwright trace on its video's clock, or save the frame at the end of one.

    Fails only if the step that is asked for is not there.

    Args:
        path: The trace.zip, from the library or from the test runner.
        video: The run's video. It is not needed if the test runner attached it to the trace.
        at_step: Choose the first step with this text in its title, selector or address.
        at_failure: Choose the step at which the run failed.
        out: Write the frame at the end of the chosen step here.
    """
    if at_step is not None and at_failure:
        raise EveryframeError("give only one of --at-step and --at-failure")
    choosing = at_step is not None or at_failure
    if out is not None and not choosing:
        raise EveryframeError("--out needs a step; choose it with --at-step or --at-failure")
    if video is not None and choosing and out is None:
        raise EveryframeError("name the picture to write with --out")
    read = read_trace(path, video)
    step = read.failed_step if at_failure else None if at_step is None else read.find(at_step)
    return TraceResult(
        outcome=Outcome.of(not choosing or step is not None),
        clock=read.clock,
        step_count=len(read.steps),
        steps=read.steps,
        failed_step=read.failed_step,
        query=at_step,
        found=step is not None if choosing else None,
        step=step,
        shot=None if step is None or out is None else _shot(Path(path), read, step, video, out),
    )


def _shot(path: Path, read: Trace, step: TraceStep, video: StrPath | None, out: StrPath) -> StepShot:
    from everyframe.media import image_at, open_media, save_image

    with TemporaryDirectory() as folder:
        source = Path(video or Path(folder) / "attached.webm")
        if video is None:
            if read.video is None:
                raise EveryframeError(f"{path} does not hold exactly one video; give the run's with --video")
            extract_trace_member(path, read.video, source)
        with open_media(source) as reader:
            reader.require_video()
            for _ in reader.play(video=False, audio=False):
                pass
            timeline = reader.timeline()
        if step.end_s > timeline.end_s + _OVERRUN_S:
            raise EveryframeError(
                f"the step ends at {format_seconds(step.end_s)}, "
                f"but {video or 'the video'} lasts {format_seconds(timeline.end_s)}; "
                "give the whole video of the same run"
            )
        at_s = step.end_s if step.end_s < timeline.end_s else timeline.times[-1]
        image = image_at(source, at_s)
    save_image(image, out)
    return StepShot(out=os.fspath(out), at_s=at_s, width=image.shape[1], height=image.shape[0])
