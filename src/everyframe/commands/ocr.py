from collections.abc import Sequence
from pathlib import Path

from everyframe.commands._registry import Category, command
from everyframe.commands._results import MeasuredResult
from everyframe.core import InputFile, Model, Query, Seconds, described_field


class Block(Model):
    text: str = described_field("One line of text.")
    conf: float = described_field("The recogniser's confidence, from 0 to 1.")
    box: tuple[int, int, int, int] = described_field(
        "Left, top, right and bottom. Every other command gives x, y, w, h."
    )


class OcrResult(MeasuredResult):
    block_count: int = described_field("How many lines were read.")
    blocks: list[Block] = described_field("The lines, in reading order.")
    joined: str = described_field("Their texts, joined by spaces.")


@command(Category.SEARCH, "checkout.png")
def ocr(path: InputFile, *, at: Seconds | None = None, language: Sequence[Query] = ()) -> OcrResult:
    """Read the text in one frame or image.

    Args:
        path: The video or image.
        at: The time of the frame; the first by default.
        language: Also read this script: `cyrillic`, `greek`, `vietnamese`, `korean`, `arabic`, `hebrew`, `thai`,
            `devanagari` or `custom`, or a language such as `ru`. Repeat it for more.
    """
    from everyframe.measures.ocr import choose_for_languages, read_page
    from everyframe.media import frame_at

    recognisers = choose_for_languages(language)
    frame = frame_at(Path(path), at)
    blocks = [
        Block(text=line.text, conf=line.confidence, box=(line.box.x, line.box.y, line.box.right, line.box.bottom))
        for line in read_page(frame.rgb(), recognisers.read_line)
    ]
    joined = " ".join(block.text for block in blocks)
    return OcrResult(block_count=len(blocks), blocks=blocks, joined=joined).with_damage(frame.damage)
