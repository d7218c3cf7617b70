"""A cue, the words in it that are spoken, and a finding about one."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from everyframe.core import Box, Finding, Severity, Span, described_field, optional_field
from everyframe.measures.ocr import NormalizedText

# A sound in brackets, a song between notes, and the name of a speaker.
_UNSPOKEN = re.compile(
    r"\[[^\]]*\]|\([^)]*\)|\uff08[^\uff09]*\uff09|\*[^*\n]+\*|[\u266a\u266b][^\u266a\u266b]*[\u266a\u266b]?"
    r"|^[-> ]*[A-Z][A-Z.' ]+\d?:(?= |$)",
    re.MULTILINE,
)
# Thai, Chinese and Japanese put no spaces between words, so each of their letters stands for one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|(?<=\d)[.,:](?=\d))+|[%$\u00a3\u20ac]")
# Cues follow on from each other if no more than this lies between them.
_JOIN_S = 0.1
_MAX_QUOTED_CHARACTERS = 48

CueFindingKind = Literal[
    "early",
    "late",
    "offset",
    "drift",
    "uncaptioned",
    "no_speech",
    "wrong_words",
    "not_burned",
    "burned_words",
    "cut_off",
    "burned_timing",
    "unread",
    "low_contrast",
    "unsafe",
    "covers_face",
    "reading_speed",
    "line_length",
    "overlap",
    "never_shown",
]


def split_words(text: str) -> list[str]:
    """The words as they are compared: with no case, accents, apostrophes or punctuation."""
    folded = " ".join(NormalizedText.of(word).letters for word in text.split()).replace("'", "")
    bare = "".join(each for each in unicodedata.normalize("NFD", folded) if unicodedata.category(each)[0] != "M")
    return _WORD.findall(unicodedata.normalize("NFC", bare))


def quote(text: str) -> str:
    line = " ".join(text.split())
    return f'"{line}"' if len(line) <= _MAX_QUOTED_CHARACTERS else f'"{line[: _MAX_QUOTED_CHARACTERS - 3]}..."'


class CueFinding(Finding):
    kind: CueFindingKind = described_field("What is wrong with the captions.")
    cue: int | None = optional_field("The place of its cue among the subtitles, from 1, if it is about one.")
    check: str | None = optional_field("The name of the check that found it.")


class Event(NamedTuple):
    """An entry of a subtitle file or track."""

    span: Span
    text: str
    """With line breaks, and with no markup."""
    place: str = ""
    """Its style and position. Events in different places are meant to show together."""


@dataclass(frozen=True)
class Cue:
    number: int
    span: Span
    text: str
    place: str
    new_text: str
    """Without what stays on screen from the cue before, in captions that roll up or grow word by word."""

    @cached_property
    def spoken_text(self) -> str:
        return _UNSPOKEN.sub(" ", self.new_text)

    @cached_property
    def is_spoken(self) -> bool:
        return any(map(str.isalnum, self.spoken_text))

    @property
    def opens_with_sound(self) -> bool:
        return self.new_text.lstrip("-> ").startswith(("[", "(", "*", "\u266a", "\u266b", "\uff08"))

    def finding(
        self,
        kind: CueFindingKind,
        predicate: str,
        *,
        span: Span | None = None,
        box: Box | None = None,
        severity: Severity = Severity.SEVERE,
    ) -> CueFinding:
        """The predicate ends a sentence whose subject is the cue."""
        span = span or self.span
        return CueFinding(
            kind=kind,
            start_s=round(max(0.0, span.start_s), 3),
            end_s=round(max(0.0, span.start_s, span.end_s), 3),
            box=box,
            severity=severity,
            message=f"Cue {self.number}, {quote(self.text)}, {predicate}.",
            cue=self.number,
        )


def make_cues(events: Iterable[Event]) -> list[Cue]:
    """In order of time. Events that only restyle a text, as the layers of a glow or karaoke do, are one cue."""
    cues: list[Cue] = []
    for number, (span, text, place) in sorted(enumerate(events, 1), key=lambda entry: entry[1].span.start_s):
        if not text:
            continue
        before = cues[-1] if cues and span.start_s <= cues[-1].span.end_s + _JOIN_S else None
        if before and before.text == text:
            cues[-1] = replace(before, span=Span(before.span.start_s, max(span.end_s, before.span.end_s)))
        else:
            cues.append(Cue(number, span, text, place, _without_carried_text(text, before.text) if before else text))
    return cues


def _without_carried_text(text: str, before: str) -> str:
    for carried in before, before.rpartition("\n")[2]:
        if text.startswith(carried) and not text[len(carried) : len(carried) + 1].strip():
            return text[len(carried) :].strip()
    return text
