from pathlib import Path

from everyframe.commands._registry import Category, command
from everyframe.commands._results import MeasuredResult
from everyframe.core import InputFile, Outcome, Seconds, UnitFraction, described_field
from everyframe.measures import DEFAULT_MATCH_THRESHOLD


class FindResult(MeasuredResult):
    found: bool = described_field("Whether the score reaches the threshold.")
    score: float = described_field("The best zero-mean normalised cross-correlation, in colour; 1 is identical.")
    x: int = described_field("Left edge of the best match.")
    y: int = described_field("Top edge of the best match.")
    template_size: tuple[int, int] = described_field("Width and height of the template.")


@command(Category.SEARCH, "run.webm --template pay_button.png --at 1")
def find(
    path: InputFile,
    *,
    template: InputFile,
    at: Seconds | None = None,
    threshold: UnitFraction = DEFAULT_MATCH_THRESHOLD,
) -> FindResult:
    """Find a picture in one frame or image. Fails if it is absent.

    Args:
        path: The video or image.
        template: The picture to look for, at the size that it has on screen.
        at: The time of the frame; the first by default.
        threshold: The lowest score that is a match.
    """
    from everyframe.measures import best_match, check_template
    from everyframe.media import frame_at, image_at

    frame, wanted = frame_at(Path(path), at), image_at(Path(template))
    check_template(wanted, frame.width, frame.height)
    score, box = best_match(frame.rgb(), wanted)
    found = score >= threshold
    doubt = "the frame is damaged, so what it showed is unknown" if frame.damage and not found else None
    outcome = Outcome.INCONCLUSIVE if doubt else Outcome.of(found)
    return FindResult(
        outcome=outcome, error=doubt, found=found, score=score, x=box.x, y=box.y, template_size=box[2:]
    ).with_damage(frame.damage)
