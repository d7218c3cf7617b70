from typing import Self

from everyframe.commands._registry import Job, command
from everyframe.commands._results import Measurement, Stretch
from everyframe.core.model import Model, about
from everyframe.core.statistics import Percentiles
from everyframe.core.values import InputFile
from everyframe.measures.change import Change
from everyframe.scan.measured import Measured, scan

STUTTER_RATIO = 1.5


class StutterEvent(Model):
    t_s: float = about("When the frame that is held too long begins.")
    delta_ms: float = about("The gap until the next.")


class Stutter(Model):
    event_count: int = about("How many gaps are over 1.5 times the median.")
    events: list[StutterEvent] = about("Those gaps, in order.")


class Timing(Model):
    frame_count: int = about("Frames shown.")
    fps_effective: float = about("One over the median frame time.")
    frame_time_ms: Percentiles = about("The gaps between frames.")
    stutter: Stutter = about("Frames that come late.")
    dup_frames: int = about("Frames that show nothing new.")
    dup_ratio: float = about("Their share of all frames.")
    freeze_count: int = about("How many times the picture is still for 0.4 s or more.")
    freezes: list[Stretch] = about("Those times, in order.")
    longest_freeze_s: float = about("The longest of them, or 0.")
    na_frames: int = about("Always 0: a frame that has no timestamp is given one from the frame rate.", default=0)

    @classmethod
    def of(cls, measured: Measured) -> Self:
        timeline, stillness = measured.timeline, measured[Change()]
        gaps, usual_s = timeline.frame_times_s(), timeline.median_frame_s()
        late = [
            StutterEvent(t_s=time_s, delta_ms=gap * 1000)
            for time_s, gap in zip(timeline.times, gaps, strict=False)
            if round(gap - STUTTER_RATIO * usual_s, 6) > 0
        ]
        freezes = stillness.freezes()
        return cls(
            frame_count=len(timeline.times),
            fps_effective=1 / usual_s,
            frame_time_ms=Percentiles.of(gap * 1000 for gap in gaps),
            stutter=Stutter(event_count=len(late), events=late),
            dup_frames=stillness.repeated_frames,
            dup_ratio=stillness.repeated_frames / len(timeline.times),
            freeze_count=len(freezes),
            freezes=[Stretch.of(span) for span in freezes],
            longest_freeze_s=max((span.duration_s for span in freezes), default=0.0),
        )


class TimingResult(Timing, Measurement):
    pass


@command(Job.MEASURE, "gameplay.mp4")
def timing(path: InputFile, *, cache: bool = True) -> TimingResult:
    """Frame times, stutter, repeated frames and freezes.

    A freeze is a still picture, so an idle page or a menu counts. A ticking clock or a small spinner is not still.

    Args:
        path: The video.
        cache: Use and keep stored measurements.
    """
    measured = scan(path, [Change()], cache=cache)
    return TimingResult.of(measured).noting(measured.timeline.damage)
