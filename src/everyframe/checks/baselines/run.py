"""One measured run of a test: its pictures, how long each part of them holds, and when its text is in flux."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from itertools import combinations, pairwise, starmap, takewhile

from everyframe.capture import Activity
from everyframe.checks.baselines.pictures import (
    BOX_SLACK,
    CELL,
    Line,
    Picture,
    faintly_differing,
    is_same_page,
    lines_at,
    shows,
)
from everyframe.checks.baselines.vocabulary import Vocabulary, share_place
from everyframe.checks.baselines.wording import is_nearly_in, letters_key, numberless_key, text_key
from everyframe.checks.secrets import Blackout, fill_boxes
from everyframe.core import SAME_MOMENT_S, Box, Span, merge_spans
from everyframe.core.arrays import FloatArray, Mask, np
from everyframe.measures import ScreensResult
from everyframe.measures.ocr import TextIndex, TextTrack
from everyframe.measures.signals import SETTLED_S
from everyframe.media import Planes

HELD_S = SETTLED_S - SAME_MOMENT_S
"""A look that lasts this long is no mere step of an animation."""

# All empirical. A brief screen is worth comparing if it changes this fraction of the cells.
_SWEEPING_FRACTION = 0.01
# Counting takes this many lines in a row. Each of those, and of the steps of typing, lasts no longer than this.
_MIN_STEPS, _MAX_STEP_S = 3, 1.2
_MAX_KEYS_AT_ONCE = 6
# A letter or two may go unread at first, and a search as one types shows its results some time after the last key.
_FIRST_KEY_S, _RESULTS_LAG_S = 0.4, 0.5
# How many pictures keep their pixels at hand.
_LOADED_PICTURES = 12


class Run:
    def __init__(
        self,
        screens: ScreensResult,
        text: TextIndex,
        regions: Sequence[Box] = (),
        activity: Activity | None = None,
        blackout: Blackout | None = None,
    ) -> None:
        """The regions and the activity's masks are left out. What the blackout covers is also painted over."""
        self.screens, self.text, self.bounds, self.end_s = screens, text, screens.bounds, screens.spans[-1].end_s
        self._regions, self._activity, self._blackout = regions, activity or Activity(), blackout
        load = lru_cache(_LOADED_PICTURES)(self._load)
        # Painting over changes the means, which must then come from the pixels.
        means = None if blackout else screens.cell_means(CELL)
        self.pictures = {
            screen: Picture(
                self.bounds,
                partial(load, screen),
                lines_at(text, time_s),
                self._ignored_in(screen),
                partial(means, screen) if means else None,
            )
            for screen in screens.kept()
            for time_s in [screens.shown_s[screen]]
        }
        """By the number of their screen."""
        self.last = max(self.pictures)
        self._visits: dict[int, list[int]] = {}

    @cached_property
    def notable(self) -> list[int]:
        """Screens that between them show every look that holds, and every sweeping one however brief."""
        screens, chosen = self.screens, []
        since_s, chosen_s = np.zeros(screens.changed.shape[1:]), -1.0
        for screen, span in enumerate(screens.spans):
            since_s[screens.changed[screen]] = span.start_s
            if screen not in self.pictures:
                continue
            ending = since_s[screens.changed[screen + 1]] if screen < self.last else since_s
            is_unshown = bool(((ending > chosen_s) & (span.end_s - ending >= HELD_S)).any())
            if is_unshown or screen == self.last or screens.changed[screen].mean() >= _SWEEPING_FRACTION:
                chosen.append(screen)
                chosen_s = span.start_s
        return chosen

    def held_s(self, screen: int) -> FloatArray:
        """For each cell, for how long it looks as it does in that screen."""
        since_s, until_s = self._holds(screen, self._changed)
        return np.asarray(until_s - since_s)

    def span_of(self, screen: int, cells: Mask) -> Span:
        """The time for which most of those cells look as they do in that screen."""
        since_s, until_s = map(np.sort, self._holds(screen, self._changed[:, cells]))
        return Span(float(since_s[len(since_s) * 2 // 3]), float(until_s[len(until_s) // 3]))

    def confirmed_span_of(self, screen: int, cells: Mask) -> Span:
        """The same, checked against the pixels, since a hairline comes and goes without a cell's changing."""
        span, spans = self.span_of(screen, cells), self.screens.spans

        def is_different(other: int) -> bool:
            return not shows(self.pictures[other], self.pictures[screen], cells)

        during = [other for other in self.pictures if span.contains(spans[other].start_s)]
        earlier, later = [each for each in during[::-1] if each < screen], [each for each in during if each > screen]
        first, stop = (bisect_left(side, True, key=is_different) for side in (earlier, later))
        return Span(
            spans[earlier[first]].end_s if first < len(earlier) else span.start_s,
            spans[later[stop]].start_s if stop < len(later) else span.end_s,
        )

    def settled_beside(self, screen: int, cells: Mask, step: int) -> int | None:
        """The nearest screen before (-1) or after (1) this look of those cells, in which they hold another."""
        span = self.span_of(screen, cells)
        for other in list(self.pictures)[::step]:
            time_s = self.screens.spans[other].start_s
            is_beyond = time_s >= span.end_s if step > 0 else time_s < span.start_s
            if is_beyond and (other == self.last or self.span_of(other, cells).duration_s >= HELD_S):
                return other
        return None

    def visit_of(self, screen: int) -> list[int]:
        """That screen and those around it that show the same page, in order."""
        if screen not in self._visits:
            self._visits[screen] = self.around(screen, partial(is_same_page, self.pictures[screen]))
        return self._visits[screen]

    def around(self, screen: int, test: Callable[[Picture], bool]) -> list[int]:
        """That screen and those before and after it, in order, for as long as their pictures pass the test."""
        screens = list(self.pictures)
        at = screens.index(screen)
        earlier, later = (
            list(takewhile(lambda other: test(self.pictures[other]), side))
            for side in (screens[:at][::-1], screens[at + 1 :])
        )
        return [*earlier[::-1], screen, *later]

    def screen_showing(self, span: Span) -> int | None:
        """The longest screen whose picture was taken in that time."""
        screens = self.screens
        during = range(screens.at(span.start_s), screens.at(span.end_s) + 1)
        taken = [screen for screen in during if screen in self.pictures and span.contains(screens.shown_s[screen])]
        return max(taken, key=lambda screen: screens.spans[screen].duration_s, default=None)

    def has_shown(self, line: Line) -> bool:
        """Whether the run showed those words, with whatever numbers: anywhere, or in that place as several lines."""
        if self._words.has_nearly(line.text):
            return True
        texts = {track.text for track in self.text.tracks}
        for picture in self.pictures.values():
            texts.add(" ".join(each.text for each in sorted(picture.lines_in(line.box), key=lambda each: each.box.x)))
        sought = letters_key(line.text)
        return bool(sought) and any(is_nearly_in(sought, letters_key(text)) for text in texts)

    @cached_property
    def _words(self) -> Vocabulary:
        return Vocabulary([self.text], lambda _: False)

    def is_typing(self, span: Span) -> bool:
        """Whether something came and went while a text was being typed."""
        return any(each.start_s <= span.start_s and span.end_s <= each.end_s for each in self._typing)

    @cached_property
    def counting(self) -> set[int]:
        """The `id` of each track that is a passing step of a counter, such as a progress figure or a countdown."""
        chains = self._chains(lambda one, other: numberless_key(one) == numberless_key(other))
        chains = [chain for chain in chains if len({text_key(track.text) for track in chain}) >= _MIN_STEPS]
        return {id(track) for chain in chains for track in chain[:-1] if track.span.duration_s <= _MAX_STEP_S}

    @cached_property
    def _typing(self) -> list[Span]:
        keys = (each for each in self._activity.inputs if each.kind == "key")
        spans = [Span(key.start_s, key.end_s + _RESULTS_LAG_S) for key in keys]
        for chain in self._chains(_is_typed_on):
            typed = chain if chain[0].span.duration_s <= _MAX_STEP_S else chain[1:]
            if any(starmap(_has_grown, combinations(typed, 2))):
                # A blinking caret has the whole text read again and again.
                whole = max(typed, key=lambda track: len(text_key(track.text)))
                spans.append(Span(typed[0].span.start_s - _FIRST_KEY_S, whole.span.start_s + _RESULTS_LAG_S))
        return merge_spans(spans)

    def _chains(self, follows: Callable[[str, str], bool]) -> list[list[TextTrack]]:
        """Lines that take one another's place in quick succession."""
        open_chains: list[list[TextTrack]] = []
        closed: list[list[TextTrack]] = []
        for track in self.text.tracks:
            start_s, box = track.places[0]
            closed += [chain for chain in open_chains if chain[-1].span.end_s < start_s - SETTLED_S]
            open_chains = [chain for chain in open_chains if chain[-1].span.end_s >= start_s - SETTLED_S]
            for chain in open_chains:
                last = chain[-1]
                is_next = last.span.end_s <= start_s and share_place(last.places[-1][1], box)
                if (
                    is_next
                    and (len(chain) == 1 or last.span.duration_s <= _MAX_STEP_S)
                    and follows(last.text, track.text)
                ):
                    chain.append(track)
                    break
            else:
                open_chains.append([track])
        return closed + open_chains

    def ignored_at(self, time_s: float) -> list[Box]:
        covered = (box.grown(CELL // 2, CELL // 2) for box in self._secrets_at(time_s))
        return [*self._regions, *self._activity.masks_at(time_s), *covered]

    def _secrets_at(self, time_s: float) -> list[Box]:
        return sorted(self._blackout.boxes_at(time_s)) if self._blackout else []

    def _load(self, screen: int) -> Planes:
        return fill_boxes(self.screens.planes(screen), self._secrets_at(self.screens.shown_s[screen]))

    def _ignored_in(self, screen: int) -> list[Box]:
        time_s = self.screens.shown_s[screen]
        counters = [track.box_at(time_s) for track in self.text.on_screen(time_s) if id(track) in self.counting]
        return [*self.ignored_at(time_s), *counters]

    def _holds(self, screen: int, changed: Mask) -> tuple[FloatArray, FloatArray]:
        """Since when and until when each cell of `changed` looks as it does in that screen."""
        spans = self.screens.spans
        edges_s = np.array([*(span.start_s for span in spans), spans[-1].end_s])
        # Every cell changes as the first screen begins, which here stands for the end too.
        later = np.concatenate([changed[screen + 1 :], changed[:1]])
        return edges_s[screen - changed[screen::-1].argmax(axis=0)], edges_s[screen + 1 + later.argmax(axis=0)]

    @cached_property
    def _changed(self) -> Mask:
        """For each screen, the cells that changed as it began, with the faint changes that start no screen."""
        factor, (rows, columns) = self.screens.cell_side // CELL, self.pictures[self.last].grid
        changed: Mask = self.screens.changed.repeat(factor, axis=1).repeat(factor, axis=2)[:, :rows, :columns]
        for (_, before), (screen, picture) in pairwise(self.pictures.items()):
            changed[screen] |= faintly_differing(picture, before)
        return changed


def _has_grown(earlier: TextTrack, later: TextTrack) -> bool:
    """Whether a line gained letters at its end, unlike one that slides into view. A caret is read as an l."""
    before, after = (text_key(each.text).removesuffix(text_key("l")) for each in (earlier, later))
    is_in_place = abs(earlier.places[0][1].x - later.places[0][1].x) <= BOX_SLACK
    return is_in_place and len(after) > len(before) > 1 and after.startswith(before[:-1])


def _is_typed_on(earlier: str, later: str) -> bool:
    """Whether a line is the earlier one with a few more letters. The caret and an icon before it may be misread."""
    before, after = text_key(earlier), text_key(later)
    is_tick = len(after) == len(before) and after != before and numberless_key(earlier) == numberless_key(later)
    return not is_tick and 0 <= len(after) - len(before) <= _MAX_KEYS_AT_ONCE and before[1:-1] in after
