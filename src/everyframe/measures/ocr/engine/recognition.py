"""Reads one line of text: with the bundled CTC recogniser, or with that and the recognisers of other scripts."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from string import ascii_letters
from typing import NamedTuple

import cv2
import numpy as np

from everyframe.core.arrays import FloatArray, ImageArray, IntArray
from everyframe.measures.ocr.engine import tesseract
from everyframe.measures.ocr.engine.networks import (
    QUANTIZED_RECOGNISER,
    Network,
    get_session,
    read_alphabet,
    run_network,
)
from everyframe.measures.ocr.matching import is_right_to_left, word_shapes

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
# The bundled recogniser's least confidence in a character, for it to overrule another on a line or a word. Empirical.
_SURE_OF_LATIN_LINE = 0.98
_SURE_OF_LATIN_WORD = 0.8
# Tesseract gives many right readings of small text a confidence of 0.3 to 0.6. Its scale is moved to start here.
_TESSERACT_BASE_CONFIDENCE = 0.4
_LEFT_TO_RIGHT_RUN = re.compile(r"[A-Za-z\d]+(?:[ .,:/%+-][A-Za-z\d]+)*")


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

    It is read at a low height, and if unsure again at the full height. The surer reading stands.
    """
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
    full = _decode_ctc(run_network(QUANTIZED_RECOGNISER, _prepare_input(image)))
    if has_room and quick.weakest > full.weakest and len(quick.text) >= len(full.text):
        # Two tries must not make a line that cannot be read seem surer.
        return quick._replace(confidence=min(quick.confidence, full.confidence))
    return full


def _read_short_line(image: ImageArray) -> Reading:
    """Reads at the full height, and a doubtful word again stretched, since that parts narrow letters."""
    first = _decode_ctc(run_network(QUANTIZED_RECOGNISER, _prepare_input(image)))
    if not first.is_legible or first.weakest >= _SURE_CONFIDENCE or len(first.text) <= _MAX_ICON_CHARACTERS:
        return first
    stretched = cv2.resize(image, None, fx=_SECOND_STRETCH, fy=1, interpolation=cv2.INTER_CUBIC)
    second = _decode_ctc(run_network(QUANTIZED_RECOGNISER, _prepare_input(stretched)))
    return second if second.weakest > first.weakest and len(second.text) >= len(first.text) else first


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


def read_line_in_any_script(image: ImageArray, networks: Sequence[Network], models: tuple[Path, ...]) -> Reading:
    """The best reading by these networks and Tesseract models, or by the bundled recogniser if the line is Latin.

    The bundled recogniser's confidence cannot decide alone, since it skips unknown letters and is sure of the rest.
    """
    readings = [_read_with_custom_network(image, network) for network in networks]
    if models:
        readings.append(_read_with_tesseract(image, models))
    other = max(readings, key=lambda reading: (_has_other_script(reading.text), reading.confidence))
    bundled = read_line(image)
    if not (_has_other_script(other.text) and other.is_legible):
        return bundled
    is_whole = bundled.text.isascii() and len(bundled.text.replace(" ", "")) >= len(other.text.replace(" ", ""))
    is_surer = bundled.weakest >= max(_SURE_OF_LATIN_LINE, other.confidence)
    # Where the two are drawn alike, the script that was asked for is the likelier. Many small Cyrillic letters are
    # drawn as Latin capitals.
    is_alike = word_shapes(bundled.text.upper()) == word_shapes(other.text.upper())
    return bundled if is_whole and is_surer and not is_alike else other


def _has_other_script(text: str) -> bool:
    return any(character.isalnum() and not character.isascii() for character in text)


def _read_with_custom_network(image: ImageArray, network: Network) -> Reading:
    reading = _decode_ctc(run_network(network, _prepare_input(image)), network)
    if not is_right_to_left(reading.text):
        return reading
    # A CTC network reads from the left whatever the script. Numbers and Latin words do run that way.
    return reading._replace(text=_LEFT_TO_RIGHT_RUN.sub(lambda run: run[0][::-1], reading.text[::-1]))


def _read_with_tesseract(image: ImageArray, models: tuple[Path, ...]) -> Reading:
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    words = tesseract.read_words(cv2.normalize(grey, grey.copy(), 0, 255, cv2.NORM_MINMAX), models)
    if not any(_has_other_script(word.text) for word in words):
        return Reading("", 0.0, 0.0)
    words = [word if _has_other_script(word.text) else _reread_latin_word(grey, word, words) for word in words]
    text = "".join(f" {word.text}" if word.follows_space else word.text for word in words).strip()
    confidences = [_TESSERACT_BASE_CONFIDENCE + (1 - _TESSERACT_BASE_CONFIDENCE) * word.confidence for word in words]
    mean = float(np.average(confidences, weights=[len(word.text) for word in words]))
    return Reading(text, round(mean, 4), round(min(confidences), 4))


def _reread_latin_word(line: ImageArray, word: tesseract.Word, words: Sequence[tesseract.Word]) -> tesseract.Word:
    """A number or Latin word as the bundled recogniser reads it, which is far better at those than Tesseract."""
    if not word.follows_space or (len(word.text) < 2 and not word.text.isdecimal()):
        return word
    # Tesseract's box leaves out what it failed to read, so the cut is made at the neighbours.
    left = max((other.right for other in words if other.right <= word.left), default=0.0)
    right = min((other.left for other in words if other.left >= word.right), default=1.0)
    crop = line[:, max(0, round(left * line.shape[1])) : round(right * line.shape[1])]
    if crop.size and (reading := read_line(crop)).weakest >= _SURE_OF_LATIN_WORD and reading.text.isascii():
        return word._replace(text=reading.text, confidence=reading.confidence)
    return word


def _count_strokes(image: ImageArray) -> float:
    """How many strokes a row through the letters crosses: the mean over the busiest quarter of the rows."""
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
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
