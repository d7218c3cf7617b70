from pathlib import Path
from typing import Annotated

from pydantic import Field

from everyframe.commands._registry import Category, command
from everyframe.core import Box, InputFile, Model, Outcome, Result, Seconds, described_field


class FaintText(Model):
    text: str = described_field("One line, as it was read.")
    box: Box = described_field("Where it is.")
    ratio: float = described_field("Its contrast, from 1 to 21.")
    color: str = described_field("The colour of its strokes, as #rrggbb.")
    background: str = described_field("The colour behind it.")


class ContrastResult(Result):
    passed: bool = described_field("Whether no line is under the minimum.", alias="pass")
    checked: int = described_field("How many lines were read. With none, the outcome is `flagged`.")
    min_ratio: float = described_field("The minimum.")
    lowest_ratio: float | None = described_field("The contrast of the faintest line.")
    flagged: list[FaintText] = described_field("The lines under the minimum, faintest first.")


@command(Category.GATE, "run.webm --at 1")
def contrast(
    path: InputFile, *, at: Seconds | None = None, min_ratio: Annotated[float, Field(ge=1, le=21)] = 4.5
) -> ContrastResult:
    """The WCAG contrast of each line of text in one frame or image. Fails if any is too faint.

    Args:
        path: The video or image.
        at: The time of the frame; the first by default.
        min_ratio: The lowest contrast allowed. WCAG AA asks for 4.5, or 3 for large text, and AAA for 7.
    """
    from everyframe.measures.ocr import contrast_ratio, foreground_and_background, read_page
    from everyframe.media import image_at

    image, lines = image_at(Path(path), at), []
    for line in read_page(image):
        foreground, background = foreground_and_background(image[line.box.slices])
        ratio = contrast_ratio(foreground, background)
        lines.append(
            FaintText(text=line.text, box=line.box, ratio=ratio, color=foreground.hex, background=background.hex)
        )
    faint = sorted((line for line in lines if line.ratio < min_ratio), key=lambda line: line.ratio)
    return ContrastResult(
        outcome=Outcome.of(not faint) if lines else Outcome.FLAGGED,
        passed=not faint,
        checked=len(lines),
        min_ratio=min_ratio,
        lowest_ratio=min((line.ratio for line in lines), default=None),
        flagged=faint,
    )
