"""Finds the pixels of a match within its line. The index has only whole lines, so the rest is cut off and read."""

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import ImageArray, true_runs
from everyframe.measures.ocr import NormalizedText, TextRange, read_line

# Each gap that is tried costs a reading.
_MAX_GAPS_TRIED = 4
# Empirical: a space's width in heights of the line, and the contrast of an empty column as a fraction of the highest.
_MIN_GAP_WIDTH = 0.16
_MAX_GAP_CONTRAST = 0.35


def find_harmless_margins(luma: ImageArray, line: Box, text: str, part: TextRange) -> tuple[int, int]:
    """How many pixels at the left and at the right of the line hold only words that are no part of the match.

    A side is spared only if it reads as exactly those words. In any doubt the answer is 0, and all of it is covered.
    """
    before, after = text[: part[0]], text[part[1] :].partition(" ")[2]
    # The whole of a word that holds a match goes, unless the recogniser may have missed the space after a label.
    whole_words, _, attached = before.rpartition(" ")
    choices = dict.fromkeys([before, whole_words] if attached.rstrip(":").isalpha() else [whole_words])
    frame = Box(0, 0, luma.shape[1], luma.shape[0])
    if not (before or after) or not frame.contains(line):
        return 0, 0
    padded = line.grown(line.height // 4, line.height // 4).intersection(frame)
    image, margin = luma[padded.slices], line.x - padded.x
    gaps = _find_word_gaps(luma[line.slices])

    def find_cut(words: str, expected: float, *, is_left: bool) -> int | None:
        if not _normalize(words):
            return None
        near = sorted(gaps, key=lambda gap: abs(gap - expected))[:_MAX_GAPS_TRIED]
        # The gap that spares least comes first, since a narrow letter of the match could go unread.
        for gap in sorted(near, reverse=not is_left):
            side = image[:, : margin + gap] if is_left else image[:, margin + gap :]
            if _normalize(read_line(side).text) == _normalize(words):
                return gap
        return None

    letter_width = line.width / len(text)
    left = next(filter(None, (find_cut(words, letter_width * len(words), is_left=True) for words in choices)), 0)
    right = find_cut(after, line.width - letter_width * len(after), is_left=False) or line.width
    return (left, line.width - right) if left < right else (0, 0)


def _normalize(text: str) -> str:
    """The text as it is compared, without the characters that a field's border or a caret is read as."""
    return NormalizedText.of(text).letters.strip("|[]")


def _find_word_gaps(line: ImageArray) -> list[int]:
    """The middle of each run of empty columns that is wide enough to be a space."""
    # The top and the bottom may hold the border of a field, or an underline.
    line = line[len(line) // 5 : len(line) - len(line) // 5]
    ink = cv2.absdiff(line, np.full_like(line, np.median(line))).max(axis=0)
    return [
        (start + stop) // 2
        for start, stop in true_runs(ink < _MAX_GAP_CONTRAST * ink.max())
        if start and stop < len(ink) and stop - start >= max(2, int(_MIN_GAP_WIDTH * len(line)))
    ]
