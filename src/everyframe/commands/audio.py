from everyframe.checks.health import Audio
from everyframe.commands._registry import Category, command
from everyframe.commands._results import MeasuredResult
from everyframe.core import EveryframeError, InputFile
from everyframe.measures import AudioLevels, scan


class AudioResult(Audio, MeasuredResult):
    pass


@command(Category.MEASURE, "master.mp4")
def audio(path: InputFile, *, cache: bool = True) -> AudioResult:
    """Silences, levels, clipping, EBU R128 loudness and true peak.

    Args:
        path: A video with sound, or a sound file.
        cache: Use and keep stored measurements.
    """
    measured = scan(path, [AudioLevels()], cache=cache)
    levels = measured[AudioLevels()]
    if measured.timeline.info.audio is None:
        raise EveryframeError(f"{path} has no audio stream")
    return AudioResult.of(levels).with_damage(levels.damage + measured.timeline.damage)
