"""Recognises what a page shows only while it waits, which a quick run never comes to: preloaders and progress lines."""

import re

from everyframe.checks.baselines.departures import is_legible
from everyframe.checks.baselines.differences import Patch
from everyframe.checks.baselines.run import Run
from everyframe.checks.baselines.vocabulary import resting_box, share_place
from everyframe.checks.ui_faults import reads_as_error
from everyframe.core import Box, Span
from everyframe.core.arrays import np
from everyframe.measures.ocr import TextTrack

# All empirical. A spinner changes at least this often while its preloader is on screen.
_MIN_SPINNER_STEPS = 4
# The content comes within this time of the preloader's end, and a progress line within the second of a timer's tick.
_CONTENT_LAG_S, _TICK_LAG_S = 1.0, 2.0
_MAX_LABEL_WORDS = 1
# A timer counts seconds, unlike a clock, which runs whether or not the page waits.
_SECONDS = re.compile(r"\d ?(?:m?s|secs?)\b")


def is_preloader(run: Run, screen: int, figure: Patch, span: Span) -> bool:
    """Whether a wordless figure, such as a logo, stands by a spinner in an emptied page until the content comes."""
    picture, screens = run.pictures[screen], run.screens
    side = max(figure.box.width, figure.box.height)
    has_words = any(map(is_legible, picture.lines_in(figure.box)))
    if has_words or 2 * side > min(picture.bounds.width, picture.bounds.height):
        return False
    around = figure.box.grown(side, side).intersection(picture.bounds)
    first, stop = screens.at(span.start_s) + 1, screens.at(span.end_s)
    rows, columns = Box(*(each // screens.cell_side for each in around)).slices
    if np.count_nonzero(screens.changed[first:stop, rows, columns].any(axis=(1, 2))) < _MIN_SPINNER_STEPS:
        return False
    # The page was emptied if the content is more than all that stood around the figure.
    rest = np.count_nonzero(picture.ink & ~figure.cells)
    following = filter(None, map(run.pictures.get, range(stop, screens.at(span.end_s + _CONTENT_LAG_S) + 1)))
    return any(np.count_nonzero(each.ink & ~picture.ink) > rest for each in following)


def find_progress_lines(run: Run) -> list[TextTrack]:
    """The passing lines that carry on from a running timer: a time, with other figures and a label at most."""
    ticks = [track for track in run.text.tracks if id(track) in run.counting and _SECONDS.search(track.text)]
    return [
        track
        for track in run.text.tracks
        if track.span.end_s < run.end_s and _is_labelled_time(track.text)
        if any(
            0 <= track.span.start_s - tick.span.end_s <= _TICK_LAG_S
            and share_place(resting_box(track), resting_box(tick))
            for tick in ticks
        )
    ]


def _is_labelled_time(text: str) -> bool:
    words = re.findall(r"[^\W\d]{3,}", text)
    is_labelled = len(words) <= _MAX_LABEL_WORDS and bool(_SECONDS.search(text))
    return is_labelled and not any(map(reads_as_error, [text, *words]))
