"""The text of the approved runs: every line that any showed, where it stood, and which parts of it vary."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations, takewhile

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from everyframe.checks.baselines.pictures import Line, Picture
from everyframe.checks.baselines.wording import (
    anonymous_key,
    has_time,
    ids_in,
    is_nearly_in,
    letters_key,
    numbers_in,
    text_key,
    timeless_key,
)
from everyframe.checks.secrets import HIDDEN
from everyframe.core import Box
from everyframe.measures.ocr import TextIndex, TextTrack

MIN_LASTING_S = 0.3
"""A line teaches only if it lasts this long, as a briefer one may be half typed or misread. Empirical."""
# All empirical. With this many letters of its own around the part that varies, a line is known wherever it stands.
_MIN_TELLING_LETTERS = 6
# RapidFuzz's ratio. Words that are more alike than this are one word, misread.
_MISREAD_SIMILARITY = 75
# One letter of a longer line may be misread, and one more in this many.
_LETTERS_PER_MISREAD = 12
_MIN_SCROLL_STEPS = 3
# What varies may have this many times fewer digits among its letters than it ever had.
_DIGIT_SLACK = 3
# A line is prose if it has this many words, and stays to be read for this long.
_MIN_WORDS, _MIN_PROSE_S = 4, 1.0
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class _Field:
    """A line that differs among the runs: the words that stay, and the shape of what stands between them."""

    before: str
    after: str
    digit_fraction: float
    """Of what varies, at the least. So an id does not admit a sentence with a number in it."""
    longest: int
    box: Box | None

    def takes(self, text: str, box: Box) -> bool:
        key = text_key(text)
        middle = len(key) - len(self.before) - len(self.after)
        return (
            0 < middle <= self.longest
            and key.startswith(self.before)
            and key.endswith(self.after)
            and _count_digits(text) >= self.digit_fraction * middle
            and (self.box is None or share_place(self.box, box))
        )


class Vocabulary:
    def __init__(self, runs: Sequence[TextIndex], is_masked: Callable[[str], bool]) -> None:
        self._runs, self.is_masked = [run.tracks for run in runs], is_masked
        self._keys_by_run = [{text_key(track.text) for track in tracks} for tracks in self._runs]
        self.tracks: dict[str, list[TextTrack]] = defaultdict(list)
        """By their key, with times left out."""
        for tracks in self._runs:
            for track in tracks:
                self.tracks[timeless_key(track.text)].append(track)
        self._keys: set[str] = set().union(*self._keys_by_run)
        self._sorted: dict[Picture, tuple[list[Line], list[Line]]] = {}
        self._varies: dict[tuple[str, Box], bool] = {}

    def has(self, text: str) -> bool:
        return text_key(text) in self._keys

    def has_nearly(self, text: str) -> bool:
        """Whether the line is part of a known one, several joined, or one with a letter misread. Numbers must agree."""
        key, numbers = timeless_key(text), set(numbers_in(text))
        if _is_made_of(key, self.tracks):
            return True
        allowed = misread_allowance(key)
        for known, tracks in self.tracks.items():
            if len(known) >= len(key) - allowed and (near := fuzz.partial_ratio_alignment(key, known, score_cutoff=60)):
                part = known if len(known) <= len(key) + allowed else known[near.dest_start : near.dest_end]
                is_near = key in known or Levenshtein.distance(key, part, score_cutoff=allowed) <= allowed
                if is_near and any(numbers <= set(numbers_in(track.text)) for track in tracks):
                    return True
        return False

    def has_misread(self, text: str, box: Box) -> bool:
        """Whether the line is one that stood in that place, with a letter or two lost or wrong."""
        key, numbers = timeless_key(text), numbers_in(text)
        return any(
            numbers == numbers_in(track.text) and any(share_place(box, place) for _, place in track.places)
            for known, tracks in self.tracks.items()
            if _MIN_TELLING_LETTERS <= len(known) >= len(key) and Levenshtein.distance(key, known, score_cutoff=2) <= 2
            for track in tracks
        )

    def varies(self, text: str, box: Box) -> bool:
        """Whether the line is one that may read differently in each run, and has the shape that it always had."""
        if (text, box) not in self._varies:
            self._varies[text, box] = (
                (has_time(text) and timeless_key(text) in self.tracks)
                or self._is_misread_time(text, box)
                or self._differs_only_in_ids(text)
                or self.is_masked(text)
                or any(field.takes(text, box) for field in self._fields)
                or (not self.is_constant(text) and any(_is_amid(box, area) for area in self.passages))
            )
        return self._varies[text, box]

    def sort_lines(self, picture: Picture) -> tuple[list[Line], list[Line]]:
        """The picture's lines that are the same in every run, and those that may vary."""
        if picture not in self._sorted:
            varying = [line for line in picture.lines if self.varies(line.text, line.box)]
            fixed = [line for line in picture.lines if self.is_constant(line.text) and line not in varying]
            self._sorted[picture] = fixed, varying
        return self._sorted[picture]

    def is_constant(self, text: str) -> bool:
        """Whether there are several runs, and all of them showed the line."""
        return len(self._runs) > 1 and all(text_key(text) in keys for keys in self._keys_by_run)

    @cached_property
    def passages(self) -> list[Box]:
        """The places where each run held other prose, such as a tip of the day, with room for a line more."""
        prose = [
            [
                (letters_key(track.text), box.grown(box.height, 3 * box.height // 2))
                for track in tracks
                if track.span.duration_s >= _MIN_PROSE_S and len(re.findall(r"[^\W\d]{2,}", track.text)) >= _MIN_WORDS
                if not self.is_constant(track.text)
                for box in [resting_box(track)]
            ]
            for tracks in self._runs
        ]
        letters = [{letters_key(track.text) for track in tracks} for tracks in self._runs]
        areas = []
        for first, second in combinations(range(len(prose)), 2):
            ours, theirs = (
                [box for key, box in prose[one] if not any(_is_like(key, each) for each in letters[other])]
                for one, other in ((first, second), (second, first))
            )
            areas += [one.union(other) for one in ours for other in theirs if _is_amid(one, other)]
        return [area for area in areas if all(any(_is_amid(box, area) for _, box in lines) for lines in prose)]

    def range_of(self, text: str) -> Box | None:
        """Around every place at which a run showed the line's top left corner."""
        corners = [
            Box(box.x, box.y, 0, 0) for track in self.tracks.get(timeless_key(text), ()) for _, box in track.places
        ]
        return reduce(Box.union, corners) if corners else None

    def has_scrolled(self, text: str) -> bool:
        """Whether a run showed the line on its way up or down, and not only before and after a jump."""
        return any(
            len({box.y // box.height for _, box in track.places}) >= _MIN_SCROLL_STEPS
            for track in self.tracks.get(timeless_key(text), ())
        )

    def longest_s(self, text: str) -> float:
        """The most time for which a run showed the line."""
        key = timeless_key(text)
        return max(sum(each.span.duration_s for each in run if timeless_key(each.text) == key) for run in self._runs)

    def _is_misread_time(self, text: str, box: Box) -> bool:
        """Whether the line and one that stood there are alike, but only one of them was read as holding a time."""
        digits, letters = _count_digits(text), letters_key(text)
        return bool(digits) and any(
            abs(_count_digits(track.text) - digits) <= 1
            and Levenshtein.distance(letters, letters_key(track.text), score_cutoff=1) <= min(1, len(letters) // 4)
            and has_time(track.text) != has_time(text)
            for track, place in self._numbered
            if share_place(box, place)
        )

    @cached_property
    def _numbered(self) -> list[tuple[TextTrack, Box]]:
        return [(track, resting_box(track)) for tracks in self._runs for track in tracks if _has_digits(track.text)]

    def _differs_only_in_ids(self, text: str) -> bool:
        """An id may vary, unless several runs agree on it. Each id of a line is judged apart."""
        runs = [lines[anonymous_key(text)] for lines in self._ids_by_run if anonymous_key(text) in lines]
        fixed = {}
        for place in range(count := len(ids_in(text))):
            seen = [{ids[place] for ids in lines if len(ids) == count} for lines in runs]
            if len(seen) > 1 and all(each == seen[0] for each in seen):
                fixed[place] = seen[0]
        return bool(runs) and len(fixed) < count and all(ids_in(text)[place] in fixed[place] for place in fixed)

    @cached_property
    def _ids_by_run(self) -> list[dict[str, list[list[str]]]]:
        """The ids of each line that has some, by its key without them."""
        found: list[dict[str, list[list[str]]]] = [{} for _ in self._runs]
        for lines, tracks in zip(found, self._runs, strict=True):
            for text in {track.text for track in tracks}:
                if ids := ids_in(text):
                    lines.setdefault(anonymous_key(text), []).append(ids)
        return found

    @cached_property
    def _fields(self) -> set[_Field]:
        fields = {_secret_field(track) for tracks in self._runs for track in tracks if HIDDEN in track.text}
        agreed = set[str].intersection(*self._keys_by_run)
        own = [
            [
                (track, resting_box(track))
                for track in tracks
                if track.span.duration_s >= MIN_LASTING_S and text_key(track.text) not in agreed
            ]
            for tracks in self._runs
        ]
        for first, second in combinations(range(len(own)), 2):
            for track, box in own[first]:
                if text_key(track.text) in self._keys_by_run[second]:
                    continue
                # Words, unlike numbers, also differ when one run catches a passing state that another misses.
                is_in_every_run = all(any(share_place(box, place) for _, place in lines) for lines in own)
                for other, other_box in own[second]:
                    if share_place(box, other_box) and text_key(other.text) not in self._keys_by_run[first]:
                        fields.update(_learn_field(track.text, other.text, box.union(other_box), is_in_every_run))
        return fields


def misread_allowance(key: str) -> int:
    """In how many letters two readings of one line may differ."""
    return 1 + len(key) // _LETTERS_PER_MISREAD if len(key) > _MIN_TELLING_LETTERS else 0


def resting_box(track: TextTrack) -> Box:
    return max(track.stays(), key=lambda stay: stay[0].duration_s)[1]


def share_place(one: Box, other: Box) -> bool:
    """Whether two lines stand in one row and overlap along it."""
    return one.overlaps(other) and 2 * one.intersection(other).height > max(one.height, other.height)


def _is_like(key: str, other: str) -> bool:
    """Whether two lines have mostly the same words. Then only the part that differs is learned."""
    return is_nearly_in(key, other) or fuzz.ratio(key, other) >= _MISREAD_SIMILARITY


def _is_amid(box: Box, area: Box) -> bool:
    return 2 * box.intersection(area).area > box.area


def _is_made_of(key: str, known: Container[str]) -> bool:
    """Whether the key is known lines end to end. Lone digits would add up to any number, so parts are longer."""
    reached = [0]
    for stop in range(1, len(key) + 1):
        if any(
            key[start:stop] in known and (stop - start > 2 or not key[start - 1 : stop].isdigit()) for start in reached
        ):
            reached.append(stop)
    return reached[-1] == len(key)


def _learn_field(one: str, other: str, box: Box, may_be_words: bool) -> Iterator[_Field]:
    if text_key(one).startswith(text_key(other)) or text_key(other).startswith(text_key(one)):
        return
    words = [_WORD.findall(text) for text in (one, other)]
    keys = [[text_key(word) for word in line] for line in words]
    before = _common_start(*keys)
    after = _common_start(*(line[len(before) :][::-1] for line in keys))[::-1]
    # A number beside one that varies is likely part of it, as the hour is of a time.
    while before and _has_digits(words[0][len(before) - 1]):
        before.pop()
    while after and _has_digits(words[0][-len(after)]):
        after.pop(0)
    middles = ["".join(line[len(before) : len(line) - len(after)]) for line in words]
    digits = [re.sub(r"\D", "", middle) for middle in middles]
    has_digits = all(digits) and digits[0] != digits[1]
    if has_digits or (may_be_words and all(middles) and fuzz.ratio(*map(text_key, middles)) < _MISREAD_SIMILARITY):
        head, tail = "".join(before), "".join(after)
        is_telling = len(head + tail) >= _MIN_TELLING_LETTERS and has_digits
        fraction = (
            min(len(each) / len(middle) for each, middle in zip(digits, middles, strict=True)) if has_digits else 0
        )
        yield _Field(head, tail, fraction / _DIGIT_SLACK, 2 * max(map(len, middles)) + 4, None if is_telling else box)


def _common_start(one: list[str], other: list[str]) -> list[str]:
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]


def _secret_field(track: TextTrack) -> _Field:
    """Anything may stand where a secret was kept out of the baseline."""
    parts = track.text.split(HIDDEN)
    return _Field(text_key(parts[0]), text_key(parts[-1]), 0, 10_000, resting_box(track))


def _has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))


def _count_digits(text: str) -> int:
    return sum(map(str.isdigit, text))
