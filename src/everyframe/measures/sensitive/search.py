"""Finds what matchers pick out in the text index, on one line or wrapped over several."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from everyframe.measures.sensitive.matchers import Matcher, Part
from everyframe.measures.text.index import TextIndex, Track
from everyframe.measures.text.layout import reading_blocks

_WORD = re.compile(r"[^\W\d_]{1,14}[.,:;!?]?")
_SENTENCE = re.compile(r"[A-Z][a-z]{2,}[,:]? ")


@dataclass(frozen=True)
class Hit:
    """Part of one line that is a match, or a piece of a wrapped one."""

    matcher: str
    track: Track = field(repr=False)
    part: Part


def find_hits(index: TextIndex, matchers: Sequence[Matcher]) -> list[Hit]:
    """One hit for each matcher and line, from the start of its first match in the line to the end of its last."""
    tracks = index.tracks
    parts: dict[tuple[int, str], list[Part]] = defaultdict(list)
    blocks = reading_blocks(tracks)
    for matcher in matchers:
        find = cache(lambda text, matcher=matcher: list(matcher.find(text)))
        for number, track in enumerate(tracks):
            parts[number, matcher.name] += find(track.text)
        for block in blocks:
            lines = [tracks[number].text for number, _ in block]
            for line, part in _in_block(find, lines, [may_split for _, may_split in block]):
                parts[block[line][0], matcher.name].append(part)
    return [
        Hit(name, tracks[number], (min(start for start, _ in found), max(stop for _, stop in found)))
        for (number, name), found in sorted(parts.items())
        if found
    ]


def _in_block(find: Callable[[str], list[Part]], lines: list[str], may_split: list[bool]) -> Iterator[tuple[int, Part]]:
    """The pieces of what matches once the lines are joined, each with its line."""
    for glue in _glues(lines, may_split):
        for pieces in _over_lines(lines, glue, find("".join(map(str.__add__, lines, glue)))):
            # "Write to" above a whole address joins up with it, and is no part of it.
            is_whole = any(part in find(lines[line]) for line, part in pieces)
            for line, (start, stop) in pieces:
                if not (is_whole and len(pieces) > 1 and _is_word(lines[line][start:stop])):
                    yield line, (start, stop)


def _is_word(text: str) -> bool:
    return bool(_WORD.fullmatch(text)) and (text[1:].islower() or len(text) == 1)


def _glues(lines: list[str], may_split: list[bool]) -> set[tuple[str, ...]]:
    """What may stand for the end of each line: a space, or nothing where a long word was broken."""
    is_split = (may and not _SENTENCE.match(after) for may, after in zip(may_split, [*lines[1:], ""], strict=True))
    return {(" ",) * len(lines), tuple("" if split else " " for split in is_split)}


def _over_lines(lines: list[str], glue: tuple[str, ...], found: list[Part]) -> Iterator[list[tuple[int, Part]]]:
    """For each match in the joined lines, its part in each line."""
    for start, stop in found:
        pieces, offset = [], 0
        for number, line in enumerate(lines):
            if start < offset + len(line) and stop > offset:
                pieces.append((number, (max(0, start - offset), min(len(line), stop - offset))))
            offset += len(line) + len(glue[number])
        yield pieces
