"""The kinds of sensitive text that need no pattern from the user: credentials, email addresses and card numbers."""

import re
from collections.abc import Iterator
from typing import Literal

from everyframe.checks.secrets.credentials import find_credentials, strip_public_prefix
from everyframe.measures.ocr import LineMatcher, TextRange

BuiltinSecretKind = Literal["secrets", "emails", "cards"]

_EMAIL = re.compile(
    r"[\w.%+'-]{1,64} ?@[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){0,6}(?:\.[a-z]{2,24}|\. (?:com|org|net)\b)", re.IGNORECASE
)
_DIGIT_GROUPS = re.compile(r"\d+(?:[ -]{1,3}\d+)*")
# One in ten pairs of dates in a column has a right check digit. Its lines may be joined with no space.
_DATE = re.compile(r"(?:19|20)\d\d-[01]\d-[0-3]\d|[0-3]\d-[0-3]\d-(?:19|20)\d\d")
_PRINTED_CARD = re.compile(r"[2-6]\d{3}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{5})")
# Cards are printed in up to five groups, of which the first has four digits.
_MAX_GROUPS = 5
_MIN_FIRST_GROUP = 4


def _find_emails(line: str) -> Iterator[TextRange]:
    return (found.span() for found in _EMAIL.finditer(line))


def _find_card_numbers(line: str) -> Iterator[TextRange]:
    """Runs of 13 to 19 digits that pass the Luhn check, or are grouped as on a card, since a digit may be misread."""
    for run in _DIGIT_GROUPS.finditer(_DATE.sub(lambda date: "." * len(date[0]), line)):
        if _PRINTED_CARD.fullmatch(run.group()):
            yield run.span()
            continue
        groups = list(re.finditer(r"\d+", run.group()))
        for first, first_group in enumerate(groups):
            digits = ""
            for group in groups[first : first + _MAX_GROUPS]:
                digits += group.group()
                if len(first_group.group()) >= _MIN_FIRST_GROUP and _is_card_number(digits):
                    yield run.start() + first_group.start(), run.start() + group.end()


def _is_card_number(digits: str) -> bool:
    """Whether the digits have a payment card's length, industry digit and Luhn check digit."""
    if not (13 <= len(digits) <= 19 and digits[0] in "23456"):
        return False
    doubled = [2 * int(digit) for digit in digits[-2::-2]]
    return (sum(map(int, digits[::-2])) + sum(value // 10 + value % 10 for value in doubled)) % 10 == 0


_MATCHERS: dict[BuiltinSecretKind, LineMatcher] = {
    "secrets": LineMatcher("secrets", find_credentials, line_break="\n", private_part=strip_public_prefix),
    "emails": LineMatcher("emails", _find_emails),
    "cards": LineMatcher("cards", _find_card_numbers),
}


def builtin_matcher(kind: BuiltinSecretKind) -> LineMatcher:
    return _MATCHERS[kind]
