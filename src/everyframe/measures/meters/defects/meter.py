from everyframe.core.timeline import Timeline
from everyframe.measures.base import Meter
from everyframe.measures.defects import Inspection
from everyframe.measures.meters.defects.clip import Clip
from everyframe.measures.meters.defects.figures import FigureLog
from everyframe.measures.meters.defects.glitches import GlitchWatch
from everyframe.measures.meters.defects.judging import findings_in
from everyframe.measures.meters.defects.picture import Grid, Picture
from everyframe.measures.meters.defects.step import Tracker
from everyframe.measures.meters.defects.summary import summary_of
from everyframe.media.frames import Frame


class DefectMeter(Meter[Inspection]):
    def __init__(self, width: int, height: int) -> None:
        self._grid = Grid(width, height)
        self._tracker = Tracker(self._grid)
        self._log = FigureLog(self._grid)
        self._glitches = GlitchWatch(self._grid, self._tracker)
        self._previous: Picture | None = None

    def see(self, frame: Frame) -> None:
        picture = Picture(frame, self._grid)
        step = self._tracker.step(self._previous, picture) if self._previous else None
        self._log.add(picture, step)
        if step:
            self._glitches.see(step)
        self._previous = picture

    def finish(self, timeline: Timeline) -> Inspection:
        clip = Clip(self._log.figures(), timeline, self._grid)
        return Inspection(findings=findings_in(clip, self._glitches.finish()), figures=summary_of(clip))
