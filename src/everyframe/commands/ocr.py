from pathlib import Path

from everyframe.commands._registry import Job, command
from everyframe.commands._results import Measurement
from everyframe.core.model import Model, about
from everyframe.core.values import InputFile, Seconds


class Block(Model):
    text: str = about("One line of text.")
    conf: float = about("The recogniser's confidence, from 0 to 1.")
    box: tuple[int, int, int, int] = about("Left, top, right and bottom. Every other command gives x, y, w, h.")


class OcrResult(Measurement):
    block_count: int = about("How many lines were read.")
    blocks: list[Block] = about("The lines, in reading order.")
    joined: str = about("Their texts, joined by spaces.")


@command(Job.SEARCH, "run.webm --at 12.5")
def ocr(path: InputFile, *, at: Seconds | None = None) -> OcrResult:
    """Read the text in one frame or image.

    Args:
        path: The video or image.
        at: The time of the frame; the first by default.
    """
    from everyframe.media.stills import frame_at
    from everyframe.vision.page import read_page

    frame = frame_at(Path(path), at)
    blocks = [
        Block(text=line.text, conf=line.confidence, box=(line.box.x, line.box.y, line.box.right, line.box.bottom))
        for line in read_page(frame.rgb())
    ]
    joined = " ".join(block.text for block in blocks)
    return OcrResult(block_count=len(blocks), blocks=blocks, joined=joined).noting(frame.damage)
