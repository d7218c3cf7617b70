"""Finds each cue in the picture, and checks that it is whole, on time and in its own words.

A line on screen belongs to a cue if it spells a run of its words, perhaps with those of the cues beside it. So a cue
may be wrapped in any way, shown a word at a time, or be one word of a longer line.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate, combinations, pairwise

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from everyframe.checks.captions.cues import Cue, CueFinding, CueFindingKind, quote
from everyframe.checks.captions.screen_lines import ScreenLine, ScreenLines, shown_words
from everyframe.core import Box, Severity, Span, merge_spans
from everyframe.measures.ocr import continues_line

# How far from its time a cue is looked for, and how many letters of the cues beside it a line may hold.
_REACH_S = 3.0
_CONTEXT_LETTERS = 60
# A reading that is unsure may have at most one letter in this many wrong.
_LETTERS_PER_MISREAD = 7
# A line with this similarity to a part of a cue, from 0 to 100, is that cue with other words.
_RELATED_SIMILARITY = 65
_MIN_RELATED_LETTERS = 4
# One stage of a growing line follows another within this time, and a word that is burned in shows for this long.
_STAGE_GAP_S = 0.15
_MIN_WORD_S = 0.1


@dataclass
class BurnedCue:
    cue: Cue
    lines: list[ScreenLine] = field(default_factory=list)
    """Those that show it, rightly or not."""
    unseen: list[str] = field(default_factory=list)
    """Its words that no line spells."""
    has_other_words: bool = False
    """Whether some of the lines are not its own."""

    @property
    def is_whole(self) -> bool:
        """A letter that stands alone is often not taken for text, so it may go unseen."""
        return all(len(word) == 1 and word.isascii() for word in self.unseen) and not self.has_other_words

    @property
    def is_in_stages(self) -> bool:
        """Whether its words show one after another."""
        return any(
            one.letters != other.letters and not one.span.overlaps(other.span)
            for one, other in combinations(self.lines, 2)
        )

    @property
    def span(self) -> Span:
        return Span(min(line.span.start_s for line in self.lines), max(line.span.end_s for line in self.lines))

    @property
    def box(self) -> Box:
        return reduce(Box.union, (line.box for line in self.lines))

    @property
    def text(self) -> str:
        """All that shows at its fullest moment, if that is most of it, and otherwise each line in turn."""
        moments = ([line for line in self.lines if line.span.contains(each.span.start_s)] for each in self.lines)
        fullest = max(moments, key=lambda lines: sum(len(line.letters) for line in lines))
        if 3 * sum(len(line.letters) for line in fullest) >= 2 * sum(map(len, shown_words(self.cue.text))):
            return " ".join(line.text for line in sorted(fullest, key=lambda line: line.box.y))
        return " ".join(line.text for line in sorted(self.lines, key=lambda line: (line.span.start_s, line.box.y)))

    def finding(self, kind: CueFindingKind, predicate: str, severity: Severity = Severity.SEVERE) -> CueFinding:
        return self.cue.finding(kind, predicate, span=self.span, box=self.box, severity=severity)


class _Script:
    """The letters of all the cues in a row, and where their words begin."""

    def __init__(self, cues: Sequence[Cue]) -> None:
        words_by_cue = [shown_words(cue.text) for cue in cues]
        self.words = [word for words in words_by_cue for word in words]
        self._letters = "".join(self.words)
        self._breaks = list(accumulate(map(len, self.words), initial=0))
        firsts = accumulate(map(len, words_by_cue), initial=0)
        self.words_of = {cue: range(*ends) for cue, ends in zip(cues, pairwise(firsts), strict=True)}

    def letters_of(self, cue: Cue) -> str:
        return "".join(self.words[number] for number in self.words_of[cue])

    def spelled_by(self, line: ScreenLine, cue: Cue) -> set[int]:
        """The numbers of the cue's words that the line spells."""
        own, size = self.words_of[cue], len(line.letters)
        allowed = 0 if any(map(str.isdecimal, line.text)) else min(line.misread_count, size // _LETTERS_PER_MISREAD)
        spelled: set[int] = set()
        earliest = bisect_left(self._breaks, self._breaks[own.start] - min(size, _CONTEXT_LETTERS))
        for first in range(earliest, own.stop):
            start = self._breaks[first]
            stops = (
                bisect_left(self._breaks, start + size - allowed),
                bisect_right(self._breaks, start + size + allowed),
            )
            for stop in range(*stops):
                part = self._letters[start : self._breaks[stop]]
                if Levenshtein.distance(part, line.letters, score_cutoff=allowed) <= allowed:
                    spelled.update(range(max(first, own.start), min(stop, own.stop)))
        return spelled


def locate_cues(cues: Sequence[Cue], screen: ScreenLines) -> list[BurnedCue]:
    """First the lines that are on time take their cues. The other cues then choose among the lines that are left."""
    script = _Script(cues)
    found = [_cover(cue, _on_time(cue, screen), script) for cue in cues if script.words_of[cue]]
    taken = {line for burned in found if burned.is_whole for line in burned.lines}
    for number, burned in enumerate(found):
        around = Span(burned.cue.span.start_s - _REACH_S, burned.cue.span.end_s + _REACH_S)
        # A line that shows throughout is a title or a logo.
        free = [line for line in screen.during(around) if line not in taken and not _shows_throughout(line, around)]
        if not burned.is_whole and (moved := _cover(burned.cue, [*burned.lines, *free], script)).is_whole:
            burned = found[number] = moved
        if burned.is_whole:
            _add_earlier_stages(burned, free)
            taken.update(burned.lines)
    whole = [burned for burned in found if burned.is_whole and burned.lines]
    for burned in found:
        free = [line for line in _on_time(burned.cue, screen) if line not in taken and line not in burned.lines]
        letters = script.letters_of(burned.cue)
        if burned.unseen and burned.is_whole and "".join(burned.unseen).isalpha():
            # With no word around it, a lone letter is also read as anything of its shape.
            free = [line for line in free if len(line.letters) > 2]
        if burned.unseen:
            at = bisect_left(whole, burned.cue.span.start_s, key=lambda other: other.cue.span.start_s)
            others = _find_stand_ins(burned, free, letters, [other.box for other in whole[max(0, at - 1) : at + 1]])
        else:
            others = [line for line in free if _is_extra_word(line, burned)]
        burned.has_other_words = any(line.letters not in letters for line in others)
        burned.lines += others if burned.has_other_words or not burned.is_whole else []
    return found


def _add_earlier_stages(burned: BurnedCue, free: list[ScreenLine]) -> None:
    """A line that grows word by word began with its first word, though that may be before the cue does."""
    for line in sorted(free, key=lambda line: -line.span.start_s):
        if line not in burned.lines and any(
            later.letters.startswith(line.letters)
            and later.box.overlaps(line.box)
            and abs(later.span.start_s - line.span.end_s) <= _STAGE_GAP_S
            for later in burned.lines
        ):
            burned.lines.append(line)


def _is_extra_word(line: ScreenLine, burned: BurnedCue) -> bool:
    """Whether a line takes a turn among words that show one at a time."""
    in_place = [other for other in burned.lines if other.box.overlaps(line.box)]
    is_turn = bool(in_place) and not any(other.span.overlaps(line.span) for other in in_place)
    return is_turn and not line.misread_count and line.span.duration_s >= _MIN_WORD_S and burned.is_in_stages


def _shows_throughout(line: ScreenLine, span: Span) -> bool:
    return line.span.start_s <= max(0.0, span.start_s) and line.span.end_s >= span.end_s


def _shared_s(one: Span, other: Span) -> float:
    """For spans that are apart, it is negative: the time between them."""
    return min(one.end_s, other.end_s) - max(one.start_s, other.start_s)


def _on_time(cue: Cue, screen: ScreenLines) -> list[ScreenLine]:
    return [
        line
        for line in screen.during(cue.span)
        if 2 * _shared_s(line.span, cue.span) >= min(line.span.duration_s, cue.span.duration_s)
    ]


def _cover(cue: Cue, lines: Iterable[ScreenLine], script: _Script) -> BurnedCue:
    """Chooses lines that spell the cue. Those that come and go with it are preferred, since a title may share words."""
    spelled = {line: words for line in lines if (words := script.spelled_by(line, cue))}

    def rank(line: ScreenLine) -> tuple[bool, int, float]:
        shared_s = _shared_s(line.span, cue.span)
        return 2 * shared_s < line.span.duration_s, -len(spelled[line]), -shared_s / max(line.span.duration_s, 0.01)

    chosen: list[ScreenLine] = []
    unseen = set(script.words_of[cue])
    for line in sorted(spelled, key=rank):
        # A line in the place of a chosen one is an earlier stage of it, or the same word said again.
        is_stage = line.span.overlaps(cue.span) and any(
            line.box.overlaps(other.box) and _shared_s(line.span, other.span) <= 0 for other in chosen
        )
        if spelled[line] & unseen or is_stage:
            chosen.append(line)
            unseen -= spelled[line]
    return BurnedCue(cue, chosen, [script.words[number] for number in sorted(unseen)])


def _find_stand_ins(burned: BurnedCue, free: list[ScreenLine], letters: str, usual: list[Box]) -> list[ScreenLine]:
    """The lines that show in the place of a cue's unseen words: like it, beside its other lines, or where cues are."""

    def is_like(line: ScreenLine) -> bool:
        is_long = min(len(line.letters), len(letters)) >= _MIN_RELATED_LETTERS
        return is_long and fuzz.partial_ratio(line.letters, letters) >= _RELATED_SIMILARITY

    def is_in_place(line: ScreenLine) -> bool:
        boxes = [other.box for other in burned.lines]
        is_beside = any(continues_line(box, line.box) or continues_line(line.box, box) for box in boxes)
        return not line.misread_count and (is_beside or any(map(line.box.overlaps, boxes or usual)))

    brief = [line for line in free if line.span.duration_s <= 2 * burned.cue.span.duration_s + 1]
    stand_ins: list[ScreenLine] = []
    # Of several readings of one line, the one that lasts longest.
    for line in sorted(brief, key=lambda line: (line.misread_count > 0, -line.span.duration_s)):
        is_repeat = any(
            line.span.overlaps(other.span)
            and 4 * line.box.intersection(other.box).height > line.box.height
            and line.box.overlaps(other.box)
            for other in (*burned.lines, *stand_ins)
        )
        if (is_like(line) or is_in_place(line)) and not is_repeat:
            stand_ins.append(line)
    return stand_ins


def find_burning_faults(
    found: Sequence[BurnedCue], frame: Box, end_s: float, tolerance_s: float
) -> Iterator[CueFinding]:
    # Lines that come up together may hold the words of several cues, and then show for the time of them all.
    cues_by_start: dict[float, list[Span]] = defaultdict(list)
    for burned in found:
        for line in burned.lines:
            cues_by_start[line.span.start_s].append(burned.cue.span)
    for burned in found:
        if burned.lines and _is_cut_off(burned, frame):
            reading = "" if burned.is_whole else f", and reads {quote(burned.text)}"
            yield burned.finding("cut_off", f"runs into the edge of the picture{reading}")
        elif burned.lines and not burned.is_whole:
            yield burned.finding("burned_words", f"is burned in as {quote(burned.text)}")
        elif not burned.is_whole:
            yield burned.cue.finding("not_burned", "is not in the picture, or cannot be read there")
        elif burned.lines and (problem := _describe_bad_timing(burned, cues_by_start, end_s, tolerance_s)):
            yield burned.finding("burned_timing", problem)
        elif burned.unseen:
            yield burned.cue.finding("unread", "has a lone letter that was not read", severity=Severity.INFO)


def _is_cut_off(burned: BurnedCue, frame: Box) -> bool:
    """Where words are missing, the next letter or line need only have had no room."""
    margin = max(line.box.height for line in burned.lines) // 2 if burned.unseen else 1
    return not frame.contains(burned.box.grown(margin, margin))


def _describe_bad_timing(
    burned: BurnedCue, cues_by_start: dict[float, list[Span]], end_s: float, tolerance_s: float
) -> str | None:
    due, shown = Span(max(0.0, burned.cue.span.start_s), min(burned.cue.span.end_s, end_s)), burned.span
    allowed = [span for line in burned.lines for span in cues_by_start[line.span.start_s]]
    if (late_s := shown.start_s - due.start_s) > tolerance_s * (1 + bool(burned.unseen)):
        return f"is burned in {late_s:.1f} s late"
    if (early_s := min(span.start_s for span in allowed) - shown.start_s) > tolerance_s:
        return f"is burned in {early_s:.1f} s early"
    if (over_s := shown.end_s - max(span.end_s for span in allowed)) > tolerance_s:
        return f"stays in the picture {over_s:.1f} s too long"
    # Words that show one at a time follow the voice, with its pauses, and not the cue.
    if burned.is_in_stages or burned.unseen:
        return None
    if (short_s := due.end_s - shown.end_s) > tolerance_s:
        return f"leaves the picture {short_s:.1f} s too soon"
    gaps_s = (
        after.start_s - before.end_s for before, after in pairwise(merge_spans(line.span for line in burned.lines))
    )
    if (gap_s := max(gaps_s, default=0.0)) > 2 * tolerance_s:
        return f"drops out of the picture for {gap_s:.1f} s"
    return None
