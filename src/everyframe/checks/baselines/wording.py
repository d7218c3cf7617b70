"""What a line of text says, apart from how OCR spelled it, and the shapes of text that changes from run to run."""

import re
from functools import lru_cache

from rapidfuzz import fuzz

from everyframe.measures.ocr import skeleton

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b\.?"
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th|\.)?", r"(?:19|20)\d\d"
_UNIT = r"(?:ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wk|weeks?|mo|months?|y|yrs?|years?)\.?"
_AMOUNT = r"(?:\d+|an?|one|a few|less than an?|about an?|about \d+)"
_HALF_DAY = r"[ap]\.? ?m\b\.?"
_MOMENT = "|".join(
    [
        rf"{_YEAR}[-/.年]\d\d?[-/.月]\d\d?[日t]?",
        rf"\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d\d?/\d\d?/\d\d",
        rf"\d\d? ?: ?\d\d(?: ?: ?\d\d)?(?:[.,]\d+)?(?: ?{_HALF_DAY})?(?: ?(?:z|utc|gmt)\b)?(?:[+-]\d\d:?\d\d)?",
        rf"\d\d? ?{_HALF_DAY}|noon|midnight",
        rf"{_DAY}[ -]?{_MONTH}(?![a-z])(?:[ ,-]*{_YEAR})?",
        rf"{_MONTH} ?(?:{_YEAR}|{_DAY}(?:,? ?{_YEAR})?)",
        rf"{_WEEKDAY}(?=,? ?(?:\d|{_MONTH}))",
        rf"(?:{_AMOUNT} ?{_UNIT},? ?)+ago|(?:seconds|moments) ?ago",
        r"just ?now|^now$|yesterday|today|last (?:week|month|year)",
        r"\d+(?:[.,]\d+)? ?(?:[mµu]?s|secs?|seconds?)\b",
    ]
)
# A date and its time count as one, however many parts they have.
_TIME = re.compile(rf"(?<![a-z\d])(?:(?:{_MOMENT})(?!\d)(?:[ ,.]|at\b)*)+", re.IGNORECASE)
# "Opened now" tells a time, and "Buy now" does not.
_PAST_NOW = re.compile(r"((?:\w[^\We]ed|\bsent|\bseen)\b[^.:!?]{0,60}?)(?<!just )\bnow\b", re.IGNORECASE)
_ID = re.compile(
    r"(?<![\w.,])(?:"
    r"[\da-f]{8}(?:-[\da-z]{2,12}){1,4}"
    # OCR may drop the space in "Shelf 3".
    r"|(?![a-z]+\d\d?\b|\d\d?[a-z]+\b)(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{6,}"
    r"|\d{5,}"
    r")(?![.,]?\d)"
    r"|(?:(?<=#)|(?<=[a-z][-_]))\d{3,}"
    # As often a fixed promise as a countdown, so like an id it may vary only unless several runs agree on it.
    rf"|(?<=\bin ){_AMOUNT} ?{_UNIT}(?!\w)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
# Of private use, so that no screen holds it and no normalisation drops it.
_PLACEHOLDER = "\ue000"
# What a page says while it waits: a few words with an ellipsis, or with a verb in its continuous form.
_WAITING = re.compile(
    r"\.\.\.?\W*$|…|\b(?:please wait|busy|pending|in progress"
    r"|(?:re|up|down)?(?:load|connect|initiali[sz]|sav|runn|start|fetch|process|search|wait|sync|updat|check|send"
    r"|submitt|render|prepar|build|comput|calculat|index|open|sign|logg|redirect|refresh|work|execut|generat)ing)\b",
    re.IGNORECASE,
)
_MAX_WAITING_WORDS = 7
_NEARLY = 0.9


@lru_cache(maxsize=16384)
def text_key(text: str) -> str:
    """The letters and digits, with look-alikes merged. Two readings of one line mostly have the same key."""
    return "".join(letter for letter in skeleton(text)[0] if letter.isalnum() or letter == _PLACEHOLDER)


@lru_cache(maxsize=16384)
def timeless_key(text: str) -> str:
    """The key, with every date, time and duration the same."""
    return text_key(_without_times(text))


@lru_cache(maxsize=16384)
def anonymous_key(text: str) -> str:
    """The key, with every date, time, duration and id the same."""
    return text_key(_ID.sub(_PLACEHOLDER, _without_times(text)))


def ids_in(text: str) -> list[str]:
    """The keys of what `anonymous_key` leaves out, besides dates and times."""
    return [text_key(match[0]) for match in _ID.finditer(_without_times(text))]


@lru_cache(maxsize=16384)
def numberless_key(text: str) -> str:
    return text_key(_NUMBER.sub(_PLACEHOLDER, text))


def letters_key(text: str) -> str:
    return text_key(_NUMBER.sub("", text))


def is_nearly_in(key: str, other: str) -> bool:
    """Whether the key is part of the other, but for a misread letter in ten."""
    return len(other) >= _NEARLY * len(key) and fuzz.partial_ratio(key, other) >= 100 * _NEARLY


@lru_cache(maxsize=16384)
def numbers_in(text: str) -> tuple[str, ...]:
    """The numbers outside dates and times, without their separators, which OCR may miss."""
    return tuple(re.sub(r"\D", "", number) for number in _NUMBER.findall(_without_times(text)))


def without_icons(text: str) -> str:
    """Without a lone letter at either end, as which an icon or a caret is often read."""
    return re.sub(r"^\D (?=\w\w)|(?<=\w\w) \D$", "", text)


def has_time(text: str) -> bool:
    return timeless_key(text) != text_key(text)


def is_time_with_icons(text: str, time: str) -> bool:
    """Whether the text is that line with a time in it, and then an icon or two that were read as letters."""
    return has_time(time) and bool(re.fullmatch(rf"{re.escape(time)}(?: ?[^\d\s]){{1,2}}", text))


def _without_times(text: str) -> str:
    # The spaces of an underlined date are read as underscores.
    spaced = re.sub(r"(?<=[a-z])_(?=[a-z])|(?<=\d)_", " ", text)
    return _TIME.sub(_PLACEHOLDER, _PAST_NOW.sub(r"\1just now", spaced))


def is_waiting_message(text: str) -> bool:
    return len(text.split()) <= _MAX_WAITING_WORDS and bool(_WAITING.search(text))
