from everyframe.checks.health import Timing
from everyframe.commands._registry import Category, command
from everyframe.commands._results import MeasuredResult
from everyframe.core import InputFile
from everyframe.measures import FrameChanges, scan


class TimingResult(Timing, MeasuredResult):
    pass


@command(Category.MEASURE, "run.webm")
def timing(path: InputFile, *, cache: bool = True) -> TimingResult:
    """Frame times, stutter, repeated frames and freezes.

    A freeze is a still picture, so an idle page or a menu counts. A ticking clock or a small spinner is not still.

    Args:
        path: The video.
        cache: Use and keep stored measurements.
    """
    measured = scan(path, [FrameChanges()], cache=cache)
    return TimingResult.of(measured).with_damage(measured.timeline.damage)
