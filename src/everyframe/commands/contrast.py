from pathlib import Path
from typing import Annotated

from pydantic import Field

from everyframe.commands._registry import Job, command
from everyframe.core.geometry import Box
from everyframe.core.model import Model, about
from everyframe.core.result import Outcome, Result
from everyframe.core.values import InputFile, Seconds


class FaintText(Model):
    text: str = about("One line, as it was read.")
    box: Box = about("Where it is.")
    ratio: float = about("Its contrast, from 1 to 21.")
    color: str = about("The colour of its strokes, as #rrggbb.")
    background: str = about("The colour behind it.")


class ContrastResult(Result):
    passed: bool = about("Whether no line is under the minimum.", alias="pass")
    checked: int = about("How many lines were read. With none, the outcome is `flagged`.")
    min_ratio: float = about("The minimum.")
    lowest_ratio: float | None = about("The contrast of the faintest line.")
    flagged: list[FaintText] = about("The lines under the minimum, faintest first.")


@command(Job.GATE, "run.webm --at 12.5")
def contrast(
    path: InputFile, *, at: Seconds | None = None, min_ratio: Annotated[float, Field(ge=1, le=21)] = 4.5
) -> ContrastResult:
    """The WCAG contrast of each line of text in one frame or image. Fails if any is too faint.

    Args:
        path: The video or image.
        at: The time of the frame; the first by default.
        min_ratio: The lowest contrast allowed. WCAG AA asks for 4.5, or 3 for large text, and AAA for 7.
    """
    from everyframe.evidence.legibility import contrast_ratio, ink_and_paper
    from everyframe.media.stills import picture_at
    from everyframe.vision.page import read_page

    picture, lines = picture_at(Path(path), at), []
    for line in read_page(picture):
        ink, paper = ink_and_paper(picture[line.box.slices])
        ratio = contrast_ratio(ink, paper)
        lines.append(FaintText(text=line.text, box=line.box, ratio=ratio, color=ink.hex, background=paper.hex))
    faint = sorted((line for line in lines if line.ratio < min_ratio), key=lambda line: line.ratio)
    return ContrastResult(
        outcome=Outcome.of(not faint) if lines else Outcome.FLAGGED,
        passed=not faint,
        checked=len(lines),
        min_ratio=min_ratio,
        lowest_ratio=min((line.ratio for line in lines), default=None),
        flagged=faint,
    )
