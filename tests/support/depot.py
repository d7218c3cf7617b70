"""Recordings of plain pages of text, and checks of one against others that are approved."""

from itertools import count

import numpy as np

import everyframe
from support.media import FPS, flat, with_text, write_video

ROWS = "Walnut board, sent", "Linen towels, packed", "Brass hooks, paid", "Two mugs, ordered"
PAPER = 245, 246, 248
_numbers = count()


def only_finding(result):
    assert result.outcome is everyframe.Outcome.FAIL
    assert len(result.findings) == 1, [each.message for each in result.findings]
    return result.findings[0]


def page(*lines, size=16):
    """A heading, and a row for each line. None leaves a row empty."""
    picture = with_text(flat(PAPER, (480, 272)), "Parcel depot", (24, 12), 22)
    for row, line in enumerate(lines):
        picture = with_text(picture, line, (24, 56 + 32 * row), size) if line else picture
    return picture


def film(*scenes):
    """Each scene is a picture and its seconds."""
    frames = [picture for picture, seconds in scenes for _ in range(round(seconds * FPS))]
    return write_video(f"{next(_numbers)}.mp4", frames, options={"crf": "23"})


def against(approved, shown, **options):
    """Each run is a video, or a picture that holds for two seconds."""
    *runs, run = (film((each, 2)) if isinstance(each, np.ndarray) else each for each in [*approved, shown])
    everyframe.approve(runs, baselines="base", name="flow", replace=True)
    return everyframe.ci(run, baselines="base", name="flow", **options)


def messages(result):
    return [finding.message for finding in result.findings]
