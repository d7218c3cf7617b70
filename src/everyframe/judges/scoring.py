"""From a judge's marks to a verdict on a clip."""

from pathlib import Path
from statistics import fmean

from everyframe.core.errors import EveryframeError
from everyframe.core.result import Outcome
from everyframe.judges.base import Judge
from everyframe.judges.criteria import Criterion
from everyframe.judges.footage import Footage
from everyframe.judges.local import LocalJudge
from everyframe.judges.results import CriterionScore, Scored

_FRAMES = 8


def check_prompt(judge: Judge, prompt: str | None, criteria: list[Criterion]) -> None:
    """So that no model is paid for an answer that cannot settle the question."""
    named = any(criterion.name == "prompt_fidelity" and criterion.required for criterion in criteria)
    if named and not (prompt or "").strip() and not isinstance(judge, LocalJudge):
        raise EveryframeError("prompt_fidelity needs the prompt that the clip was made from; give one")


def score_clip(
    path: Path, judge: Judge, prompt: str | None, criteria: list[Criterion], threshold: float | None, *, cache: bool
) -> Scored:
    footage = Footage.of(path, frames=_FRAMES, cache=cache)
    assessment = judge.assess(footage, prompt, criteria)
    scores = {
        criterion.name: CriterionScore(score=mark.score, weight=criterion.weight, explanation=mark.explanation)
        for criterion in criteria
        for mark in [assessment.marks[criterion.name]]
    }
    assessed = [(entry.score, entry.weight) for entry in scores.values() if entry.score is not None]
    # Rounded as it is printed, so that the verdict agrees with the figure.
    overall = round(fmean(*zip(*assessed, strict=True)), 4) if assessed else None
    missing = [criterion.name for criterion in criteria if criterion.required and scores[criterion.name].score is None]
    error = assessment.error
    if overall is None or (missing and threshold is not None):
        error = error or f"the {judge.name} judge could not assess {', '.join(missing or scores)}; name other criteria"
    elif threshold is not None and overall >= threshold:
        error = footage.timeline.doubt()
    outcome = Outcome.INCONCLUSIVE if error else Outcome.of((overall or 0) >= (threshold or 0))
    damage = footage.timeline.damage
    return Scored(
        outcome=Outcome.worst([outcome, Outcome.FLAGGED]) if damage else outcome,
        error=error,
        criteria=scores,
        overall=overall,
        threshold=threshold,
        issues=assessment.issues,
        recommendation=assessment.recommendation,
        damage=damage or None,
        findings=[*footage.findings, *assessment.seen],
        # The output of `local` is the same whatever is stored, so it has no `cached`.
        **assessment.usage.model_dump(exclude_unset=True),
    )
