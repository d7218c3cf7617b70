"""What a judge is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from everyframe.core.findings import Finding
from everyframe.judges.criteria import Criterion
from everyframe.judges.footage import Footage
from everyframe.judges.providers.usage import Usage


@dataclass(frozen=True)
class Mark:
    score: float | None
    """From 0 to 1, or None if this judge cannot assess it."""
    explanation: str


@dataclass(frozen=True)
class Assessment:
    marks: dict[str, Mark]
    """One for each criterion that was asked for."""
    issues: list[str]
    recommendation: str
    usage: Usage
    error: str | None = None
    """Why the judge gave no usable answer."""
    seen: Sequence[Finding] = ()
    """The issues to which a model gave a time."""


class Judge(ABC):
    name: str

    @abstractmethod
    def assess(self, footage: Footage, prompt: str | None, criteria: list[Criterion]) -> Assessment: ...
