"""Error text: lines that are worded as errors, unless their surroundings show that they are content.

A manual quotes tracebacks, a list has failed jobs, and a user types anything. What tells an error from those is how
it comes: on its own over a page that was already there, or as the page itself.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from everyframe.checks.ui_faults.error_wording import (
    Wording,
    error_wording,
    is_bare_value,
    is_code,
    is_dotted,
    is_prose,
)
from everyframe.checks.ui_faults.evidence import Evidence
from everyframe.checks.ui_faults.faults import UiFault, format_period, quotable
from everyframe.checks.ui_faults.screen_text import Line, ScreenText, share_column, share_row, vertical_gap
from everyframe.core import Box, Span
from everyframe.measures.ocr import TextTrack, continues_line

# All empirical. Icons and smeared frames are read as anything, with less confidence than this.
_MIN_CONFIDENCE = 0.75
# A line that fades or slides in is dated up to this far from those that come with it.
_TOGETHER_S = 0.15
# A toast has up to this many other lines: a title, a detail and buttons. A scroll moves more than as many.
_TOAST_LINES = 4
# A column with this many lines of prose is a document. An error page explains itself in fewer.
_DOCUMENT_LINES = 3
# In heights of a line: how far off the lines of the same trace, code block or table may be.
_NEAR = 4
# What is meant to be read stays for longer.
_GLIMPSE_S = 1.0

_REPORTS = {Wording.CRASH, Wording.PAGE, Wording.MESSAGE, Wording.OUTCOME, Wording.TROUBLE}
_TOPICS = {
    Wording.VALUE: re.compile(r"\b(?:javascript|typescript|dataframe|floating.point|missing (?:data|values))\b", re.I),
    Wording.TEMPLATE: re.compile(r"\b(?:templat|placeholder|interpolat|variable|merge (?:tag|field)|syntax)", re.I),
    Wording.KEY: re.compile(r"\b(?:translations|keys?|propert(?:y|ies)|attributes?|parameters?|options)\b", re.I),
}
# Under such a heading of a table, a value is described and not shown.
_REFERENCE_HEADING = re.compile(r"(?:default(?: value)?|type|returns?|example)", re.I)


@dataclass(frozen=True)
class _Error:
    wording: Wording
    text: str
    span: Span
    box: Box


def find_error_text(run: Evidence) -> Iterator[UiFault]:
    screens = run.text
    errors: list[_Error] = []
    # A line that is read anew, as under a pointer or a backdrop, is what it was when it came.
    judged: dict[str, tuple[float, bool]] = {}
    for track in screens.tracks:
        if track.confidence < _MIN_CONFIDENCE or not (wording := error_wording(track.text)):
            continue
        until_s, is_error = judged.get(track.text, (-1.0, False))
        if track.span.start_s > until_s + _TOGETHER_S or (track.span.start_s < until_s and not is_error):
            is_error = _Setting(screens, track).shows_error(wording)
        judged[track.text] = max(until_s, track.span.end_s), is_error
        if is_error:
            _add_line(errors, _Error(wording, track.text, track.span, _steadiest_place(track)[1]))
    for error in errors:
        text = quotable(error.text)
        message = f'{error.wording.value} shows {format_period(error.span)}: "{text}".'
        yield UiFault.severe("error_text", error.span, error.box, message, text)


def _add_line(errors: list[_Error], line: _Error) -> None:
    """Joins the line to the trace or message that it goes on, or else starts another."""
    for at in reversed(range(len(errors))):
        known = errors[at]
        if line.span.start_s - known.span.start_s > _TOGETHER_S:
            break
        is_near = share_column(known.box, line.box) and vertical_gap(known.box, line.box) <= _NEAR * line.box.height
        if is_near and {known.wording, line.wording} <= _REPORTS:
            errors[at] = replace(known, box=known.box.union(line.box))
            return
    errors.append(line)


def _steadiest_place(track: TextTrack) -> tuple[Span, Box]:
    return max(track.stays(), key=lambda stay: stay[0].duration_s)


class _Setting:
    """A line with what surrounds it, where it rests longest."""

    def __init__(self, screens: ScreenText, track: TextTrack) -> None:
        self._screens, self._track = screens, track
        stay, self._box = _steadiest_place(track)
        self._others = [
            line for line in screens.lines_at((stay.start_s + stay.end_s) / 2) if line.track is not self._track
        ]

    def shows_error(self, wording: Wording) -> bool:
        if self._was_typed():
            return False
        if wording is Wording.DOTTED_NAME:
            return self._stands_for_label()
        if wording is Wording.TROUBLE:
            return self._comes_and_goes() and not (self._answers_query() or self._goes_on_paragraph())
        if wording in _TOPICS:
            return not self._is_quoted(wording)
        if self._stands_alone():
            return wording is not Wording.OUTCOME or not (self._is_in_table() or self._answers_query())
        if wording is Wording.OUTCOME or self._is_in_document or self._goes_on_paragraph():
            return False
        return wording is Wording.CRASH or not (self._is_in_table() or self._is_in_list())

    def _is_quoted(self, wording: Wording) -> bool:
        """Whether a value, a template or a key is what the page is about."""
        if sum(is_code(line.text) for line in self._near) >= (1 if self._is_in_document else 2):
            return True
        if wording is Wording.VALUE:
            is_in_prose = self._goes_on_paragraph() or (is_prose(self._track.text) and self._is_in_document)
            if is_in_prose and is_bare_value(self._track.text):
                return True
            above = (line for line in self._column if line.box.y < self._box.y)
            if any(_REFERENCE_HEADING.fullmatch(line.text) for line in above) and self._is_in_table():
                return True
        explaining = [line for line in self._others if is_prose(line.text)] if self._is_in_document else []
        if wording is Wording.TEMPLATE:
            explaining = [*self._others, Line(self._track.text, self._box, self._track)]
        return any(_TOPICS[wording].search(re.sub(r"\{.*\}", "", line.text)) for line in explaining)

    def _stands_for_label(self) -> bool:
        """Whether a dotted name is the only one, among ordinary labels. A module or a setting has its like."""
        if self._is_in_document or any(is_dotted(line.text) or is_code(line.text) for line in self._others):
            return False
        if any(line.box.x < self._box.x and line.text.endswith(":") for line in self._row):
            return False
        return sum(line.text[0].isupper() for line in self._near) >= 2

    def _was_typed(self) -> bool:
        """Whether it grew in its place, twice."""
        shorter = self._screens.shorter_form(self._track)
        return bool(shorter and self._screens.shorter_form(shorter))

    def _answers_query(self) -> bool:
        """Whether it or a line by it holds a word that was just being typed, as a query and its results do."""
        start_s = self._track.span.start_s
        recent = self._screens.arrivals(start_s - _GLIMPSE_S, start_s + 2 * _TOGETHER_S)
        typed = [shorter for track in recent if (shorter := self._screens.shorter_form(track))]
        words = {word for track in typed for word in re.findall(r"[^\W\d]{2,}", track.text.casefold())}
        results = [line.text for line in self._near if not any(line.box.overlaps(each.places[0][1]) for each in typed)]
        return any(word in text.casefold() for word in words for text in (self._track.text, *results))

    def _stands_alone(self) -> bool:
        """Whether it came over a page that was there, or went and left the page there."""
        return any(self._changes_alone())

    def _comes_and_goes(self) -> bool:
        """Whether it showed by itself, too briefly to be read, and never stayed: unlike a status or a menu."""
        track = self._track
        is_glimpse = track.span.duration_s <= _GLIMPSE_S and self._screens.shown_for_s(track.text) <= 2 * _GLIMPSE_S
        has_peers = sum(_line_up(line.box, self._box) and not error_wording(line.text) for line in self._near) > 1
        return is_glimpse and all(self._changes_alone()) and not (has_peers or self._is_in_table())

    def _changes_alone(self) -> Iterator[bool]:
        """For its coming and then its going, whether the rest of the page stayed, with nothing scrolling."""
        screens, span = self._screens, self._track.span
        own = 1 + sum(line.track.span == span and not is_prose(line.text) for line in self._near)
        for time_s, count in (span.start_s, screens.count_arrivals), (span.end_s, screens.count_departures):
            period = time_s - _TOGETHER_S, time_s + _TOGETHER_S
            staying = sum(line.track.span.contains(period[0]) for line in screens.lines_at(period[1]))
            changing = count(*period)
            yield changing <= min(own + _TOAST_LINES, staying) and screens.count_moves(*period) <= _TOAST_LINES

    @cached_property
    def _row(self) -> list[Line]:
        return [line for line in self._others if share_row(line.box, self._box)]

    @cached_property
    def _column(self) -> list[Line]:
        return [line for line in self._others if share_column(line.box, self._box)]

    @cached_property
    def _near(self) -> list[Line]:
        return [line for line in self._column if vertical_gap(line.box, self._box) <= _NEAR * self._box.height]

    @cached_property
    def _is_in_document(self) -> bool:
        prose = [line for line in self._column if is_prose(line.text) and not _is_plainly_error(line)]
        return len(prose) >= _DOCUMENT_LINES and any(line.box.y < self._box.y for line in self._others)

    def _goes_on_paragraph(self) -> bool:
        return any(
            is_prose(line.text)
            and line.text[-1] not in ".:!?"
            and not share_row(line.box, self._box)
            and continues_line(line.box, self._box)
            and vertical_gap(line.box, self._box) < line.box.height
            for line in self._near
        )

    def _is_in_table(self) -> bool:
        """Whether it and a cell beside it both have a neighbour, in one other row, that lines up with them."""
        beside = [line.box for line in self._row if _are_level(line.box, self._box)]
        for peer in (line.box for line in self._near if _line_up(line.box, self._box)):
            row = [line.box for line in self._others if _are_level(line.box, peer) and line.box != peer]
            if any(_line_up(cell, other) for cell in beside for other in row):
                return True
        return False

    def _is_in_list(self) -> bool:
        """Whether it is one of several lines that line up, as in a menu or a log."""
        peers = [line for line in self._near if _line_up(line.box, self._box) and not _is_plainly_error(line)]
        return len(peers) > 2 and any(line.box.y < self._box.y for line in peers)


def _is_plainly_error(line: Line) -> bool:
    return error_wording(line.text) not in (None, Wording.TROUBLE)


def _line_up(one: Box, other: Box) -> bool:
    slack = min(one.height, other.height) / 2
    return not share_row(one, other) and min(abs(one.x - other.x), abs(one.right - other.right)) <= slack


def _are_level(one: Box, other: Box) -> bool:
    """Stricter than sharing a row, which a menu beside the content often does by chance."""
    return 3 * abs(one.y + one.bottom - other.y - other.bottom) <= one.height + other.height
