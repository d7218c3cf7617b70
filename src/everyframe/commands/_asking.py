"""What `ask` and `judge` share."""

from typing import Self

from everyframe.commands._results import Measurement
from everyframe.core.findings import Finding
from everyframe.core.model import about, optional
from everyframe.core.result import Outcome
from everyframe.judges.footage import Footage
from everyframe.judges.providers.asking import VisionModel
from everyframe.judges.providers.usage import Usage


class Answered(Measurement, Usage):
    frame_times_s: list[float] | None = optional("When the frames are that the model saw, unless it saw the video.")
    findings: list[Finding] = about("The measured defects of which the model was told. They do not set the outcome.")

    def gated(self, holds: bool | None, error: str | None, footage: Footage) -> Self:
        """`holds` is None if nothing was expected. A failure stands, but a damaged file cannot pass a gate."""
        error = None if holds is False else error or (footage.timeline.doubt() if holds else None)
        outcome = Outcome.INCONCLUSIVE if error else Outcome.of(holds is not False)
        return self.model_copy(update={"outcome": outcome, "error": error}).noting(footage.timeline.damage)


def times_seen(model: VisionModel, footage: Footage) -> list[float] | None:
    return None if model.sees_video else footage.times
