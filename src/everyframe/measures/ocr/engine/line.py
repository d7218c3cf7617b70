"""Reads one line of text with the bundled recogniser: quickly at first, and again in another way if it is in doubt."""

import cv2
import numpy as np

from everyframe.core.arrays import FloatArray, ImageArray
from everyframe.measures.ocr.engine.ink import count_strokes, find_ink, split_words, to_grey
from everyframe.measures.ocr.engine.recognition import (
    INPUT_HEIGHT,
    MAX_ICON_CHARACTERS,
    Reading,
    confidence_in_any,
    decode_ctc,
    decode_in_either_case,
    predict,
    read_with_network,
)

SURE_OF_LATIN_WORD = 0.8
"""The confidence that each character of a Latin word needs, if it is read apart from its line."""
# A line is first read at this height, for about half the work, if it is this many times as wide as it is high.
# A shorter one costs little, and has no neighbouring letters to tell an icon from a letter.
_QUICK_INPUT_HEIGHT = 32
_MIN_QUICK_ASPECT = 2.5
# A short word that is in doubt is read again, this many times as wide.
_SECOND_STRETCH = 1.3
# With too few output steps for each character, the network drops letters and is sure of the rest. So a line is
# stretched to this many steps for each upright stroke, and a reading with fewer for each character is not trusted.
_STEPS_PER_STROKE = 1.4
_MIN_STEPS_PER_CHARACTER = 1.5
# Spaces and faint punctuation aside, a quick reading departs from one at full height only where a character's
# confidence is below the first of these. Below a mean of the second, neither would give a legible line.
_SURE_CONFIDENCE = 0.9
_HOPELESS_CONFIDENCE = 0.5
# A line that a pane's edge cuts along its length seems this wide for its height. If it is in doubt on the whole, and
# has this many characters to tell by, a second reading is no better.
_SLICED_STEPS_PER_CHARACTER = 2.1
_MIN_SLICED_CHARACTERS = 8
# A letter that is sure but for its case needs this much.
_MIN_CASE_CONFIDENCE = 0.7
# Latin text has fewer upright strokes than this for each character, and more characters for each height of its length.
_MAX_STROKES_PER_CHARACTER = 2.4
_MIN_CHARACTERS_PER_HEIGHT = 1.3
# A large digit that was in doubt needs this confidence at its second reading.
_SURE_OF_LARGE_DIGIT = 0.99
# What a lone zero is read as, and the least and most width for its height in common fonts.
_RINGS = "0", "O", "o"
_ZERO_ASPECTS = 0.45, 0.84


def read_line(image: ImageArray) -> Reading:
    """Reads a grey or RGB image of one line, with a small margin.

    The network skips letters that it lacks, such as Cyrillic, and then skips their Latin neighbours too. So a line
    with far more strokes than were read is read again word by word.
    """
    whole = read_at_once(image)
    if not _has_skipped_letters(whole, image) or len(spans := split_words(to_grey(image))) < 2:
        return whole
    words = [(read_with_network(image[:, columns]), image[:, columns]) for columns in spans]
    latin = [word.text for word, crop in words if len(word.text) > 1 and is_surely_latin(word, crop)]
    if all(whole.is_legible and text in whole.text for text in latin):
        return whole
    kept = [word for word, _ in words if word.is_legible]
    confidence = float(np.average([word.confidence for word in kept], weights=[len(word.text) for word in kept]))
    return Reading(" ".join(word.text for word in kept), round(confidence, 4), min(word.weakest for word in kept))


def is_surely_latin(word: Reading, image: ImageArray) -> bool:
    """Whether the word in an image is a number or in plain Latin letters, and none of it was skipped."""
    is_sure = word.text.isascii() and word.is_legible and word.weakest >= SURE_OF_LATIN_WORD
    return is_sure and _accounts_for_strokes(word, image)


def _has_skipped_letters(line: Reading, image: ImageArray) -> bool:
    # Chinese characters and outlined letters have many strokes too.
    fills_width = len(line.text) * image.shape[0] >= _MIN_CHARACTERS_PER_HEIGHT * image.shape[1]
    if line.weakest >= _SURE_CONFIDENCE and (fills_width or not line.text.isascii()):
        return False
    return not _accounts_for_strokes(line, image)


def _accounts_for_strokes(reading: Reading, image: ImageArray) -> bool:
    return count_strokes(image) <= _MAX_STROKES_PER_CHARACTER * len(reading.text.replace(" ", "")) + 1


def read_at_once(image: ImageArray) -> Reading:
    """Reads a whole line at a low height, and if unsure again at the full height. The surer reading stands."""
    if image.shape[1] < _MIN_QUICK_ASPECT * image.shape[0]:
        return _read_short_line(image)
    probabilities = predict(image, height=_QUICK_INPUT_HEIGHT, min_steps=_STEPS_PER_STROKE * count_strokes(image))
    quick = decode_ctc(probabilities)
    steps_per_character = len(probabilities) / max(1, len(quick.text))
    has_room = steps_per_character >= _MIN_STEPS_PER_CHARACTER
    is_sliced = steps_per_character >= _SLICED_STEPS_PER_CHARACTER and len(quick.text) >= _MIN_SLICED_CHARACTERS
    if quick.confidence < (_SURE_CONFIDENCE if is_sliced else _HOPELESS_CONFIDENCE):
        return quick
    if has_room and _is_sure(quick, probabilities):
        return quick
    full = read_with_network(image)
    if has_room and quick.weakest > full.weakest and len(quick.text) >= len(full.text):
        # Two tries must not make a line that cannot be read seem surer.
        return quick._replace(confidence=min(quick.confidence, full.confidence))
    return full


def _read_short_line(image: ImageArray) -> Reading:
    """Reads at the full height, and a doubtful word again stretched, since that parts narrow letters."""
    probabilities = predict(image)
    first = decode_ctc(probabilities)
    if first.text in _RINGS and _is_upright_oval(to_grey(image)):
        # With no neighbours to tell by, the network divides its confidence among these.
        confidence = confidence_in_any(probabilities, _RINGS)
        return Reading("0", confidence, confidence)
    if len(first.text) == 1 and first.text.isdecimal() and not first.is_legible and len(image) > INPUT_HEIGHT:
        return _read_with_more_room(image, first)
    if not first.is_legible or first.weakest >= _SURE_CONFIDENCE or len(first.text) <= MAX_ICON_CHARACTERS:
        return first
    stretched = cv2.resize(image, None, fx=_SECOND_STRETCH, fy=1, interpolation=cv2.INTER_CUBIC)
    second = read_with_network(stretched)
    return second if second.weakest > first.weakest and len(second.text) >= len(first.text) else first


def _read_with_more_room(image: ImageArray, digit: Reading) -> Reading:
    """The detector leaves little room around a large digit, which puts the network in doubt."""
    margin = len(image) // 4
    second = read_with_network(cv2.copyMakeBorder(image, margin, margin, margin, margin, cv2.BORDER_REPLICATE))
    return second if second.text == digit.text and second.confidence >= _SURE_OF_LARGE_DIGIT else digit


def _is_upright_oval(grey: ImageArray) -> bool:
    """Whether the ink has the shape of a zero. The letter O and most icons are rounder, and a spinner's arc is open."""
    ink = find_ink(grey).astype(np.uint8)
    _, _, width, height = cv2.boundingRect(ink)
    _, hierarchy = cv2.findContours(ink, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    has_hole = hierarchy is not None and bool((hierarchy[0, :, 3] >= 0).any())
    return has_hole and _ZERO_ASPECTS[0] * height <= width <= _ZERO_ASPECTS[1] * height


def _is_sure(quick: Reading, probabilities: FloatArray) -> bool:
    if quick.weakest < _MIN_CASE_CONFIDENCE:
        return False
    if quick.weakest >= _SURE_CONFIDENCE:
        return True
    # The commonest doubt is of case, as between S and s, and a second reading seldom settles that differently.
    return decode_in_either_case(probabilities).weakest >= _SURE_CONFIDENCE
