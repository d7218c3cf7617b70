"""Secrets, email addresses and card numbers, as they come from the recogniser.

It may read an underscore as a space, add a space, or get a letter's case wrong, so these patterns are looser than
those of a scanner for source code. Every repeat is bounded or follows a fixed start, so none can run away.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Literal

from everyframe.measures.sensitive.matchers import Matcher, Part

Builtin = Literal["secrets", "emails", "cards"]

_KEY_SHAPES = (
    r"(?:AK[I1l]A|AS[I1l]A)[A-Z0-9]{12,}",  # AWS
    r"gh[pousr][_ ]{1,2}[a-z0-9]{16,}|github[_ ]pat[_ ]\w{16,}|glpat-[\w-]{16,}",  # GitHub, GitLab
    r"[sr]k[_ ]{1,2}(?:live|test)[_ ]{1,2}[a-z0-9]{8,}|whsec[_ ][a-z0-9]{16,}",  # Stripe
    r"sk-[\w-]{16,}",  # OpenAI, Anthropic
    r"xox[abeprs]-[\w-]{10,}|hooks\.slack\.com/services/\S{10,}",  # Slack
    r"A[I1l]za[\w-]{20,}|ya29\.[\w-]{20,}",  # Google
    r"(?:npm|hf)_[a-z0-9]{24,}|pypi-Ag[\w-]{20,}|SG\.[\w-]{16,}\.[\w-]{8,}",  # npm, Hugging Face, PyPI, SendGrid
    r"eyJ[\w-]{10,}(?:\.[\w-]*){0,2}",  # JSON Web Tokens
    r"BEG[I1l]N [A-Z ]{0,20}PR[I1l]VATE KEY",
)
_KEYS = re.compile(rf"(?<![a-z0-9])(?:{'|'.join(_KEY_SHAPES)})", re.IGNORECASE | re.ASCII)
# What follows a space that the recogniser put into a key: anything with a digit, or a capital within it.
_REST_OF_KEY = re.compile(r"\S*(?: (?=\S*\d|\S+[A-Z])\S+)*")
_NAMED = re.compile(
    r"(?:pass(?:word|wd|phrase)|pwd|secret|token|(?:api|access|secret|private)[ _-]?key)[\"']? ?[:=] ?[\"']?(\S{4,})"
    r"|\b(?:bearer|authorization: ?basic) ([\w.+/=~-]{12,})"
    r"|://[^\s/:@]{0,64}:([^\s/@]{3,128})@",
    re.IGNORECASE,
)
_LONG_RUN = re.compile(r"[A-Za-z0-9+/_-]{24,}={0,2}")
_MASK = "*•●·.\"'"
_FORM_WORDS = {"required", "optional", "invalid", "incorrect", "expired", "missing", "none", "null", "true", "false"}
_EMAIL = re.compile(
    r"[\w.%+'-]{1,64} ?@[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){0,6}(?:\.[a-z]{2,24}|\. (?:com|org|net)\b)", re.IGNORECASE
)
_DIGIT_GROUPS = re.compile(r"\d+(?:[ -]{1,3}\d+)*")
# One in ten pairs of dates in a column has a right check digit.
_DATE = re.compile(r"(?<![\d-])(?:19|20)\d\d-[01]\d-[0-3]\d")
_PRINTED_CARD = re.compile(r"[2-6]\d{3}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{5})")


def _secrets(line: str) -> Iterator[Part]:
    for start, stop in _key_starts(line):
        rest = _REST_OF_KEY.match(line, stop) if line[stop : stop + 1] != "@" else None
        yield start, rest.end() if rest else stop


def _key_starts(line: str) -> Iterator[Part]:
    yield from (found.span() for found in _KEYS.finditer(line))
    for found in _NAMED.finditer(line):
        value = found.group(found.lastindex or 0)
        if value.strip(_MASK) and value.strip(_MASK + ",").lower() not in _FORM_WORDS:
            yield found.span(found.lastindex or 0)
    yield from (found.span() for found in _LONG_RUN.finditer(line) if _looks_random(found.group()))


def _looks_random(run: str) -> bool:
    """Names and paths change between capitals, small letters and digits only between words. Hashes have one case."""
    kinds = ["a" if letter.islower() else "A" if letter.isupper() else "0" for letter in run if letter.isalnum()]
    changes = sum(one != other for one, other in pairwise(kinds))
    return len(set(kinds)) == 3 and min(map(kinds.count, "aA")) > len(kinds) / 8 and changes > 0.45 * len(kinds)


def _emails(line: str) -> Iterator[Part]:
    return (found.span() for found in _EMAIL.finditer(line))


def _cards(line: str) -> Iterator[Part]:
    """One misread digit breaks the check digit, so a number that is grouped like a card's need not have it right."""
    for run in _DIGIT_GROUPS.finditer(_DATE.sub(lambda date: "." * len(date[0]), line)):
        if _PRINTED_CARD.fullmatch(run.group()):
            yield run.span()
            continue
        groups = list(re.finditer(r"\d+", run.group()))
        for first, opening in enumerate(groups):
            digits = ""
            for group in groups[first : first + 5]:
                digits += group.group()
                if 13 <= len(digits) <= 19 and digits[0] in "23456" and len(opening.group()) >= 4 and _luhn(digits):
                    yield run.start() + opening.start(), run.start() + group.end()


def _luhn(digits: str) -> bool:
    return sum(sum(divmod(int(digit) * (1 + at % 2), 10)) for at, digit in enumerate(reversed(digits))) % 10 == 0


_FINDERS: dict[Builtin, Callable[[str], Iterator[Part]]] = {"secrets": _secrets, "emails": _emails, "cards": _cards}


def builtin_matcher(kind: Builtin) -> Matcher:
    return Matcher(kind, _FINDERS[kind])
