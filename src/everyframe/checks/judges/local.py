"""The judge that needs no model. From measurements it rates how well a clip is made, and nothing of what it shows."""

import math
from statistics import geometric_mean
from typing import assert_never, cast

from everyframe.checks.defects import ClipMetrics, DefectKind, summarize_clip
from everyframe.checks.judges.base import Assessment, CriterionRating, Judge
from everyframe.checks.judges.criteria import Criterion
from everyframe.checks.judges.footage import Footage
from everyframe.checks.judges.providers.usage import Usage
from everyframe.core import Finding, Severity, merge_spans

# The value of each of `ClipMetrics` at which its factor in a score is one half. All are empirical, and
# docs/benchmarks.md says how well the scores then agree with people's ratings.
_HALF_SPEED = 0.004
_HALF_FLOW_JITTER = 1.0
_HALF_WARP_ERROR = 0.4
_HALF_FLICKER = 2.0
_HALF_SHARPNESS = 0.12
_HALF_CONTRAST = 12.0
_HALF_CLIPPED_FRACTION = 0.7
_HALF_EXCESS_BLOCKINESS = 1.5

# A clip that moves for this fraction of the time loses nothing for its pauses.
_ENOUGH_MOVING_FRACTION = 0.75
# Under this amount of motion, from 0 to 1, stillness is listed as an issue.
_LITTLE_MOTION = 0.25
# Under this score, the weakest criterion gets advice.
_NEEDS_WORK = 0.85
# Low enough that one severe finding keeps an otherwise perfect clip under `ship`.
_SEVERE_FACTOR = 0.35
# Warnings cost this fraction of a score at least, and this much if they last for the whole clip.
_MIN_WARNING_COST, _MAX_WARNING_COST = 0.1, 0.5


def falloff(value: float, half_at: float) -> float:
    """1 for a value of 0, one half at `half_at`, and towards 0 beyond."""
    return 1 / (1 + (value / half_at) ** 2)


def amount_of_motion(clip: ClipMetrics) -> float:
    return min(1.0, clip.moving_fraction / _ENOUGH_MOVING_FRACTION) * (1 - falloff(clip.speed, _HALF_SPEED))


def steadiness_of_flow(clip: ClipMetrics) -> float:
    return falloff(clip.flow_jitter, _HALF_FLOW_JITTER)


def _rate_motion_quality(clip: ClipMetrics) -> CriterionRating:
    return CriterionRating(
        amount_of_motion(clip) * math.sqrt(steadiness_of_flow(clip)),
        f"The picture moves {clip.moving_fraction:.0%} of the time, at {clip.speed:.3f} of its size a second; "
        f"its optical flow changes by {clip.flow_jitter:.0%} from frame to frame.",
    )


def rate_temporal_coherence(clip: ClipMetrics) -> CriterionRating:
    factors = (
        steadiness_of_flow(clip),
        falloff(clip.warp_error, _HALF_WARP_ERROR),
        falloff(clip.flicker, _HALF_FLICKER),
    )
    return CriterionRating(
        geometric_mean(factors),
        f"From frame to frame the optical flow changes by {clip.flow_jitter:.0%}, {clip.warp_error:.0%} of the "
        f"detail changes in ways that it does not explain, and the light swings by {clip.flicker:.1f} levels.",
    )


def _rate_subject_consistency(clip: ClipMetrics) -> CriterionRating:
    if clip.subject_ncc is None:
        return CriterionRating(None, "Not assessed: the clip has no two frames half a second apart.")
    return CriterionRating(
        min(1.0, max(0.0, clip.subject_ncc)),
        f"Followed along its motion for half a second, the middle of the picture correlates with itself at "
        f"{clip.subject_ncc:.2f}.",
    )


def rate_visual_quality(clip: ClipMetrics) -> CriterionRating:
    factors = (
        1 - falloff(clip.sharpness, _HALF_SHARPNESS),
        1 - falloff(clip.contrast, _HALF_CONTRAST),
        falloff(clip.clipped_fraction, _HALF_CLIPPED_FRACTION),
        falloff(clip.blockiness - 1, _HALF_EXCESS_BLOCKINESS),
    )
    return CriterionRating(
        math.sqrt(math.prod(factors)),
        f"Sharpness is {clip.sharpness:.2f}, contrast {clip.contrast:.0f} levels and blockiness {clip.blockiness:.1f}, "
        f"and {clip.clipped_fraction:.0%} is pure black or white. Composition is not assessed.",
    )


_RATERS = {
    "motion_quality": _rate_motion_quality,
    "temporal_coherence": rate_temporal_coherence,
    "subject_consistency": _rate_subject_consistency,
    "visual_quality": rate_visual_quality,
}
_ADVICE = {
    "motion_quality": "ask for one clear, steady movement",
    "temporal_coherence": "try another seed, constant lighting or less motion",
    "subject_consistency": "try a shorter shot, fewer subjects or a reference image",
    "prompt_fidelity": "check that this is the right clip, and name the subject first in the prompt",
    "visual_quality": "try a higher resolution or bit rate, or more light",
}


def criterion_lowered_by(kind: DefectKind) -> str:
    """The criterion that a defect of this kind lowers. A kind that is missing here fails the type check."""
    match kind:
        case "freeze" | "shake":
            return "motion_quality"
        case "flicker" | "blank" | "glitch" | "color_shift":
            return "temporal_coherence"
        case "warp":
            return "subject_consistency"
        case "blur" | "blocking":
            return "visual_quality"
        case _:
            assert_never(kind)


class LocalJudge(Judge):
    name = "local"
    is_measured = True

    def assess(self, footage: Footage, prompt: str | None, criteria: list[Criterion]) -> Assessment:
        clip, defects = summarize_clip(footage.measured), footage.findings
        ratings = {
            criterion.name: _rate(criterion.name, clip, defects, footage.timeline.end_s) for criterion in criteria
        }
        issues = [defect.message for defect in defects]
        if amount_of_motion(clip) < _LITTLE_MOTION:
            issues.insert(0, "The picture hardly moves.")
        return Assessment(
            ratings=ratings,
            issues=issues,
            recommendation=recommend(ratings),
            usage=Usage.free(self.name),
        )


def _rate(criterion: str, clip: ClipMetrics, defects: list[Finding], duration_s: float) -> CriterionRating:
    if criterion not in _RATERS:
        return CriterionRating(None, "Not assessed: measurements cannot tell what a picture shows.")
    own = [defect for defect in defects if criterion_lowered_by(cast(DefectKind, defect.kind)) == criterion]
    return charge_defects(_RATERS[criterion](clip), own, clip, duration_s, _SEVERE_FACTOR)


def charge_defects(
    rating: CriterionRating, own: list[Finding], clip: ClipMetrics, duration_s: float, severe_factor: float
) -> CriterionRating:
    """The clip's metrics describe its typical frame, so blanks and a criterion's own defects are charged separately."""
    if rating.score is None:
        return rating
    score, explanation = rating.score * (1 - clip.blank_fraction), rating.explanation
    if clip.blank_fraction >= 0.01:
        explanation += f" It is blank {clip.blank_fraction:.0%} of the time."
    if own:
        if any(defect.severity is Severity.SEVERE for defect in own):
            score *= severe_factor
        else:
            fraction = sum(span.duration_s for span in merge_spans(defect.span for defect in own)) / duration_s
            score *= 1 - max(_MIN_WARNING_COST, _MAX_WARNING_COST * fraction)
        explanation += f" Lowered for {', '.join(dict.fromkeys(defect.kind for defect in own))}."
    return CriterionRating(round(score, 4), explanation)


def recommend(ratings: dict[str, CriterionRating]) -> str:
    scores = {name: rating.score for name, rating in ratings.items() if rating.score is not None}
    if not scores:
        return "None of these criteria can be measured; watch the clip."
    weakest = min(scores, key=scores.__getitem__)
    if scores[weakest] >= _NEEDS_WORK:
        unchecked = "" if "prompt_fidelity" in scores else "; check that the clip shows what was asked for"
        return f"Nothing measured needs work{unchecked}."
    return f"The weakest is {weakest}, at {scores[weakest]:.2f}: {_ADVICE[weakest]}."
