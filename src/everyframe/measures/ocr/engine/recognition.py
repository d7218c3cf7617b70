"""Runs a CTC recogniser once on the image of a line, and decodes its output. `line` decides when to try again."""

from collections.abc import Callable, Iterable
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

INPUT_HEIGHT = 48
"""Pixels: the height of a line as the network was trained on it."""
MAX_ICON_CHARACTERS = 2
"""Icons and spinners are often taken for this many characters, though seldom confidently."""
# Pixels: the width of one output step, and the least width that the network takes.
_STEP_WIDTH = 8
_MIN_INPUT_WIDTH = 32
# The least mean confidence of a line, and of one as short as an icon. Empirical.
_MIN_CONFIDENCE = 0.6
_MIN_CONFIDENCE_IF_SHORT = 0.9
# The bundled recogniser loses a space to the blank three times as often as it invents one, so a space needs only this.
_MIN_SPACE_PROBABILITY = 0.3
_BLANK_CLASS, _SPACE_CLASS = 0, 1


class Reading(NamedTuple):
    text: str
    confidence: float
    """The mean confidence of the characters."""
    weakest: float
    """The confidence of the least certain character."""

    @property
    def is_legible(self) -> bool:
        required = _MIN_CONFIDENCE if len(self.text) > MAX_ICON_CHARACTERS else _MIN_CONFIDENCE_IF_SHORT
        return bool(self.text) and self.confidence >= required


LineReader = Callable[[ImageArray], Reading]


def read_with_network(image: ImageArray, network: Network = QUANTIZED_RECOGNISER) -> Reading:
    """One reading at the full height."""
    return decode_ctc(predict(image, network), network)


def predict(
    image: ImageArray, network: Network = QUANTIZED_RECOGNISER, *, height: int = INPUT_HEIGHT, min_steps: float = 0
) -> FloatArray:
    """The probability of each class at each step along the line."""
    return run_network(network, _prepare_input(image, height, min_steps))


def decode_ctc(probabilities: FloatArray, network: Network = QUANTIZED_RECOGNISER) -> Reading:
    """Greedy decoding of the probabilities of each class at each step."""
    best = probabilities.argmax(axis=1)
    if network == QUANTIZED_RECOGNISER:
        best[(best == _BLANK_CLASS) & (probabilities[:, _SPACE_CLASS] > _MIN_SPACE_PROBABILITY)] = _SPACE_CLASS
    return _decode_steps(best, probabilities[np.arange(len(best)), best], network)


def decode_in_either_case(probabilities: FloatArray) -> Reading:
    """The bundled recogniser's reading, in which a letter has the confidence of its two cases together."""
    best = probabilities.argmax(axis=1)
    steps, other_case = np.arange(len(best)), [_other_case_classes().get(index, index) for index in best.tolist()]
    either_case = probabilities[steps, best] + np.where(other_case != best, probabilities[steps, other_case], 0)
    return _decode_steps(best, either_case, QUANTIZED_RECOGNISER)


def confidence_in_any(probabilities: FloatArray, characters: Iterable[str]) -> float:
    """How sure the bundled recogniser is, at its surest step, of seeing one or another of these characters."""
    classes = [_class_characters(QUANTIZED_RECOGNISER).index(character) for character in characters]
    return round(float(probabilities[:, classes].sum(axis=1).max()), 4)


@cache
def _other_case_classes() -> dict[int, int]:
    characters = _class_characters(QUANTIZED_RECOGNISER)
    return {characters.index(letter): characters.index(letter.swapcase()) for letter in ascii_letters}


def _prepare_input(image: ImageArray, height: int, min_steps: float) -> ImageArray:
    """The line at this height, and stretched to that many steps, though never wider than it is at full height."""
    aspect = image.shape[1] / image.shape[0]
    width = round(max(_STEP_WIDTH, aspect * height, min(min_steps * _STEP_WIDTH, aspect * INPUT_HEIGHT)))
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
