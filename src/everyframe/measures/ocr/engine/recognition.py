"""Reads one line of text with a CTC recogniser: the bundled one, unless another is given."""

from collections.abc import Callable
from functools import cache
from string import ascii_letters
from typing import NamedTuple

import cv2
import numpy as np

from everyframe.core.arrays import FloatArray, ImageArray, IntArray
from everyframe.measures.ocr.engine.networks import (
    QUANTIZED_RECOGNISER,
    Network,
    get_session,
    read_alphabet,
    run_network,
)
from everyframe.measures.ocr.engine.words import find_ink, split_words, to_grey

# Pixels: the network's input height, the width of one output step, and the least width that it takes.
_INPUT_HEIGHT = 48
_STEP_WIDTH = 8
_MIN_INPUT_WIDTH = 32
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
# The side of a stroke is a step of this fraction of the line's contrast.
_STROKE_EDGE_FRACTION = 0.1
# Icons and spinners are often taken for a character or two, though seldom confidently. Mean confidences, empirical.
_MAX_ICON_CHARACTERS = 2
_MIN_CONFIDENCE = 0.6
_MIN_CONFIDENCE_IF_SHORT = 0.9
# Spaces and faint punctuation aside, a quick reading departs from one at full height only where a character's
# confidence is below the first of these. Below a mean of the second, neither would give a legible line.
_SURE_CONFIDENCE = 0.9
_HOPELESS_CONFIDENCE = 0.5
# A line that a pane's edge cuts along its length seems this wide for its height. If it is in doubt on the whole, and
# has this many characters to tell by, a second reading is no better.
_SLICED_STEPS_PER_CHARACTER = 2.1
_MIN_SLICED_CHARACTERS = 8
# The bundled recogniser loses a space to the blank three times as often as it invents one, so a space needs only this.
_MIN_SPACE_PROBABILITY = 0.3
_BLANK_CLASS, _SPACE_CLASS = 0, 1
# A letter that is sure but for its case needs this much.
_MIN_CASE_CONFIDENCE = 0.7
# Latin text has fewer upright strokes than this for each character, and more characters for each height of its length.
_MAX_STROKES_PER_CHARACTER = 2.4
_MIN_CHARACTERS_PER_HEIGHT = 1.3
# Each character of a Latin word that is read apart from its line needs this confidence.
_MIN_WORD_CONFIDENCE = 0.8
# A large digit that was in doubt needs this confidence at its second reading.
_SURE_OF_LARGE_DIGIT = 0.99
# What a lone zero is read as, and the least and most width for its height in common fonts.
_RINGS = "0", "O", "o"
_ZERO_ASPECTS = 0.45, 0.84


class Reading(NamedTuple):
    text: str
    confidence: float
    """The mean confidence of the characters."""
    weakest: float
    """The confidence of the least certain character."""

    @property
    def is_legible(self) -> bool:
        required = _MIN_CONFIDENCE if len(self.text) > _MAX_ICON_CHARACTERS else _MIN_CONFIDENCE_IF_SHORT
        return bool(self.text) and self.confidence >= required


LineReader = Callable[[ImageArray], Reading]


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
    is_sure = word.text.isascii() and word.is_legible and word.weakest >= _MIN_WORD_CONFIDENCE
    return is_sure and _accounts_for_strokes(word, image)


def _has_skipped_letters(line: Reading, image: ImageArray) -> bool:
    # Chinese characters and outlined letters have many strokes too.
    fills_width = len(line.text) * image.shape[0] >= _MIN_CHARACTERS_PER_HEIGHT * image.shape[1]
    if line.weakest >= _SURE_CONFIDENCE and (fills_width or not line.text.isascii()):
        return False
    return not _accounts_for_strokes(line, image)


def _accounts_for_strokes(reading: Reading, image: ImageArray) -> bool:
    return _count_strokes(image) <= _MAX_STROKES_PER_CHARACTER * len(reading.text.replace(" ", "")) + 1


def read_with_network(image: ImageArray, network: Network = QUANTIZED_RECOGNISER) -> Reading:
    """One reading at the full height."""
    return _decode_ctc(run_network(network, _prepare_input(image)), network)


def read_at_once(image: ImageArray) -> Reading:
    """Reads a whole line at a low height, and if unsure again at the full height. The surer reading stands."""
    if image.shape[1] < _MIN_QUICK_ASPECT * image.shape[0]:
        return _read_short_line(image)
    low = _prepare_input(image, _QUICK_INPUT_HEIGHT, min_steps=_STEPS_PER_STROKE * _count_strokes(image))
    probabilities = run_network(QUANTIZED_RECOGNISER, low)
    quick = _decode_ctc(probabilities)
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
    probabilities = run_network(QUANTIZED_RECOGNISER, _prepare_input(image))
    first = _decode_ctc(probabilities)
    if first.text in _RINGS and _is_upright_oval(to_grey(image)):
        # With no neighbours to tell by, the network divides its confidence among these.
        classes = [_class_characters(QUANTIZED_RECOGNISER).index(ring) for ring in _RINGS]
        confidence = round(float(probabilities[:, classes].sum(axis=1).max()), 4)
        return Reading("0", confidence, confidence)
    if len(first.text) == 1 and first.text.isdecimal() and not first.is_legible and len(image) > _INPUT_HEIGHT:
        return _read_with_more_room(image, first)
    if not first.is_legible or first.weakest >= _SURE_CONFIDENCE or len(first.text) <= _MAX_ICON_CHARACTERS:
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
    best = probabilities.argmax(axis=1)
    steps, other_case = np.arange(len(best)), [_other_case_classes().get(index, index) for index in best.tolist()]
    either_case = probabilities[steps, best] + np.where(other_case != best, probabilities[steps, other_case], 0)
    return _decode_steps(best, either_case, QUANTIZED_RECOGNISER).weakest >= _SURE_CONFIDENCE


@cache
def _other_case_classes() -> dict[int, int]:
    characters = _class_characters(QUANTIZED_RECOGNISER)
    return {characters.index(letter): characters.index(letter.swapcase()) for letter in ascii_letters}


def _count_strokes(image: ImageArray) -> float:
    """How many strokes a row through the letters crosses: the mean over the busiest quarter of the rows."""
    grey = to_grey(image)
    slopes = np.diff(grey.astype(np.int16), axis=1)
    rows, columns = np.nonzero(np.abs(slopes) > _STROKE_EDGE_FRACTION * np.ptp(grey))
    # A stroke is a rise and a fall.
    turns = np.bincount(rows[1:][np.diff(slopes[rows, columns] > 0)], minlength=len(grey))
    return float(np.sort(turns)[-max(1, len(grey) // 4) :].mean()) / 2


def _prepare_input(image: ImageArray, height: int = _INPUT_HEIGHT, *, min_steps: float = 0) -> ImageArray:
    """The line at this height, and stretched to that many steps, though never wider than it is at full height."""
    aspect = image.shape[1] / image.shape[0]
    width = round(max(_STEP_WIDTH, aspect * height, min(min_steps * _STEP_WIDTH, aspect * _INPUT_HEIGHT)))
    method = cv2.INTER_AREA if image.shape[0] > height else cv2.INTER_CUBIC
    scaled = cv2.resize(image, (width, height), interpolation=method)
    padding = max(_MIN_INPUT_WIDTH - width, -width % _STEP_WIDTH)
    return cv2.copyMakeBorder(scaled, 0, 0, 0, padding, cv2.BORDER_REPLICATE)


@cache
def _class_characters(network: Network) -> list[str]:
    """The character of each output class. The first is CTC's blank."""
    if network.is_custom:
        return ["", *read_alphabet(network), " "]
    # The loaded session has the alphabet at hand, which saves parsing the file again.
    alphabet = get_session(network).get_modelmeta().custom_metadata_map["character"].splitlines()
    return ["", " ", *alphabet] if network.is_quantized else ["", *alphabet, " "]


def _decode_ctc(probabilities: FloatArray, network: Network = QUANTIZED_RECOGNISER) -> Reading:
    """Greedy decoding of the probabilities of each class at each step."""
    best = probabilities.argmax(axis=1)
    if network == QUANTIZED_RECOGNISER:
        best[(best == _BLANK_CLASS) & (probabilities[:, _SPACE_CLASS] > _MIN_SPACE_PROBABILITY)] = _SPACE_CLASS
    return _decode_steps(best, probabilities[np.arange(len(best)), best], network)


def _decode_steps(best: IntArray, probabilities: FloatArray, network: Network) -> Reading:
    """The reading, from the best class at each step and its probability."""
    # A character may last several steps, and a blank step parts two that are the same.
    starts = np.flatnonzero(np.diff(best, prepend=-1))
    peaks = np.maximum.reduceat(probabilities, starts).tolist()
    characters = [_class_characters(network)[index] for index in best[starts]]
    confidences = [peak for character, peak in zip(characters, peaks, strict=True) if character.strip()]
    if not confidences:
        return Reading("", 0.0, 0.0)
    text = " ".join("".join(characters).split())
    return Reading(text, round(sum(confidences) / len(confidences), 4), round(min(confidences), 4))
