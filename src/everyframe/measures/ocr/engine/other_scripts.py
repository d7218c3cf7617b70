"""Reads one line of text with the recognisers of other scripts, and its Latin words with the bundled one."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from everyframe.core.arrays import ImageArray
from everyframe.measures.ocr.engine import tesseract
from everyframe.measures.ocr.engine.ink import split_words, to_grey
from everyframe.measures.ocr.engine.line import SURE_OF_LATIN_WORD, is_surely_latin, read_at_once, read_line
from everyframe.measures.ocr.engine.networks import Network
from everyframe.measures.ocr.engine.recognition import Reading, read_with_network
from everyframe.measures.ocr.matching import is_right_to_left, word_shapes

# The bundled recogniser's least confidence in a character, for it to overrule another on a line. Empirical.
_SURE_OF_LATIN_LINE = 0.98
# Tesseract is this sure of most words of its dictionary, and seldom of a Latin word that it spells in another script.
_SURE_OF_OTHER_WORD = 0.95
# A Latin reading of any other word stands if it has no more than this fraction of Tesseract's doubt.
_MAX_DOUBT_FRACTION = 1 / 3
# A word is not broken up for a piece that is this many times narrower, if it has this confidence.
_MIN_WORD_TO_PIECE, _MIN_WHOLE_WORD_CONFIDENCE = 1.3, 0.5
# Tesseract gives many right readings of small text a confidence of 0.3 to 0.6. Its scale is moved to start here.
_TESSERACT_BASE_CONFIDENCE = 0.4
_LEFT_TO_RIGHT_RUN = re.compile(r"[A-Za-z\d]+(?:[ .,:/%+-][A-Za-z\d]+)*")


def read_line_in_any_script(image: ImageArray, networks: Sequence[Network], models: tuple[Path, ...]) -> Reading:
    """The best reading by these networks and Tesseract models, or by the bundled recogniser if the line is Latin.

    The bundled recogniser's confidence cannot decide alone, since it skips unknown letters and is sure of the rest.
    """
    readings = [_read_with_custom_network(image, network) for network in networks]
    if models:
        readings.append(_read_with_tesseract(image, models))
    other = max(readings, key=lambda reading: (_has_other_script(reading.text), reading.confidence))
    if not (_has_other_script(other.text) and other.is_legible):
        return read_line(image)
    bundled = read_at_once(image)
    is_whole = bundled.text.isascii() and len(bundled.text.replace(" ", "")) >= len(other.text.replace(" ", ""))
    is_surer = bundled.weakest >= max(_SURE_OF_LATIN_LINE, other.confidence)
    return bundled if is_whole and is_surer and not _are_drawn_alike(bundled.text, other.text) else other


def _are_drawn_alike(latin: str, other: str) -> bool:
    """If so, the script that was asked for is the likelier. Many small Cyrillic letters are drawn as Latin capitals."""
    as_letters = latin.upper().replace("3", "\N{CYRILLIC CAPITAL LETTER ZE}")
    return word_shapes(as_letters) == word_shapes(other.upper())


def _has_other_script(text: str) -> bool:
    return any(character.isalnum() and not character.isascii() for character in text)


def _read_with_custom_network(image: ImageArray, network: Network) -> Reading:
    reading = read_with_network(image, network)
    if not is_right_to_left(reading.text):
        return reading
    # A CTC network reads from the left whatever the script. Numbers and Latin words do run that way.
    return reading._replace(text=_LEFT_TO_RIGHT_RUN.sub(lambda run: run[0][::-1], reading.text[::-1]))


def _read_with_tesseract(image: ImageArray, models: tuple[Path, ...]) -> Reading:
    grey = to_grey(image)
    words = tesseract.read_words(cv2.normalize(grey, grey.copy(), 0, 255, cv2.NORM_MINMAX), models)
    if not any(_has_other_script(word.text) for word in words):
        return Reading("", 0.0, 0.0)
    words = [word if _has_other_script(word.text) else _reread_latin_word(grey, word, words) for word in words]
    words = _restore_latin_words(grey, words)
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
    if crop.size and (reading := read_at_once(crop)).weakest >= SURE_OF_LATIN_WORD and reading.text.isascii():
        return word._replace(text=reading.text, confidence=reading.confidence)
    return word


def _restore_latin_words(line: ImageArray, words: list[tesseract.Word]) -> list[tesseract.Word]:
    """Puts back the Latin words that Tesseract left out or spelled in the other script, as it often does."""
    phrases: list[tesseract.Word] = []
    for columns in split_words(line):
        left, right = columns.start / line.shape[1], columns.stop / line.shape[1]
        if any(_runs_past(word, left, right) for word in words):
            continue
        if not (latin := _overrule(line[:, columns], [word for word in words if _is_within(word, left, right)])):
            continue
        phrase = tesseract.Word(latin.text, True, latin.confidence, left, right)
        # Latin words in a row run from the left in any line.
        if phrases and phrases[-1].right == left:
            before = phrases.pop()
            phrase = phrase._replace(text=f"{before.text} {phrase.text}", left=before.left)
        phrases.append(phrase)
    direction = -1 if any(is_right_to_left(word.text) for word in words) else 1
    for phrase in phrases:
        words = [word for word in words if not _is_within(word, phrase.left, phrase.right)]
        place = sum(direction * (word.left + word.right - phrase.left - phrase.right) < 0 for word in words)
        following = [word._replace(follows_space=True) for word in words[place : place + 1]]
        words[place : place + 1] = [phrase, *following]
    return words


def _is_within(word: tesseract.Word, left: float, right: float) -> bool:
    return left <= (word.left + word.right) / 2 < right


def _runs_past(word: tesseract.Word, left: float, right: float) -> bool:
    """Whether the columns are only a piece of a word that was read well enough, cut off at a wide gap in it."""
    is_wider = word.right - word.left > _MIN_WORD_TO_PIECE * (right - left)
    return is_wider and word.left < (left + right) / 2 < word.right and word.confidence >= _MIN_WHOLE_WORD_CONFIDENCE


def _overrule(image: ImageArray, words: list[tesseract.Word]) -> Reading | None:
    """The Latin word in an image, if it is likelier than the words that Tesseract has for it."""
    text = "".join(word.text for word in words)
    if words and min(word.confidence for word in words) >= _SURE_OF_OTHER_WORD:
        return None
    # Tesseract has the accents of Vietnamese, which the bundled recogniser would skip.
    if any(not each.isascii() and unicodedata.name(each, "").startswith("LATIN") for each in text):
        return None
    latin = read_with_network(image)
    if not is_surely_latin(latin, image) or sum(map(str.isalpha, latin.text)) < 2 or latin.text == text:
        return None
    doubt = 1 - min((word.confidence for word in words), default=0.0)
    is_surer = 1 - latin.weakest <= _MAX_DOUBT_FRACTION * doubt
    return latin if is_surer and not _are_drawn_alike(latin.text, text) else None
