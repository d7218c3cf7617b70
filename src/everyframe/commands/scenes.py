from everyframe.checks.health import Scenes
from everyframe.commands._registry import Category, command
from everyframe.commands._results import MeasuredResult
from everyframe.core import GreyLevel, InputFile
from everyframe.measures import DEFAULT_CUT_THRESHOLD, Cuts, scan


class ScenesResult(Scenes, MeasuredResult):
    pass


@command(Category.MEASURE, "master.mp4 --threshold 35")
def scenes(path: InputFile, *, threshold: GreyLevel = DEFAULT_CUT_THRESHOLD, cache: bool = True) -> ScenesResult:
    """Hard cuts, to the frame.

    Fades, fast motion and the same picture in another light or tint are not cuts. Nor is a flash or a blank of up to
    0.2 s after which the picture comes back.

    Args:
        path: The video.
        threshold: The smallest mean change of colour that is a cut, from 0 to 255.
        cache: Use and keep stored measurements.
    """
    measured = scan(path, [Cuts()], cache=cache)
    return ScenesResult.of(measured, threshold).with_damage(measured.timeline.damage)
