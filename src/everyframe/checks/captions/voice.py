"""Stretches of speech, from the voice detector's probabilities."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from everyframe.core import Span
from everyframe.core.arrays import FloatArray, np, true_runs
from everyframe.measures import VoiceResult

# Probabilities. A fault rests on speech that is surely there, or on a silence in which there surely is none.
_LIKELY, _SURE, _POSSIBLE = 0.5, 0.85, 0.25
# A shorter gap is a consonant, and a shorter sound is no word.
_MIN_PAUSE_S = 0.2
_MIN_WORD_S = 0.1
# A sound is background if it rises by less than this share of the way from the background's level to the speaker's.
# That tells nothing unless the two are this many decibels apart.
_BACKGROUND_RISE = 0.4
_MIN_SEPARATION_DB = 6


@dataclass(frozen=True)
class Speaking:
    step_s: float
    probability: FloatArray
    spans: list[Span]
    possible_spans: list[Span]
    level_db: FloatArray

    @classmethod
    def of(cls, voice: VoiceResult) -> Self:
        probability, step_s = voice.percent / 100, voice.step_s
        spans = _find_spans(probability, step_s, _LIKELY, _SURE)
        return cls(step_s, probability, spans, _find_spans(probability, step_s, _POSSIBLE, _POSSIBLE), voice.level_db)

    def sureness(self, span: Span) -> float:
        """The share of the speech in that time that surely is speech."""
        steps = self.probability[self._steps(span)]
        return float((steps >= _SURE).sum() / max(1, (steps >= _LIKELY).sum()))

    def is_background(self, span: Span) -> bool:
        """Whether a voice there is hardly louder than the sound between the words, as one in the music is."""
        steps = self._steps(span)
        levels = self.level_db[steps][self.probability[steps] >= _LIKELY]
        return bool(levels.size and np.median(levels) < self._background_db)

    @cached_property
    def _background_db(self) -> float:
        speech, rest = self.level_db[self.probability >= _SURE], self.level_db[self.probability < _POSSIBLE]
        if not (speech.size and rest.size):
            return 0.0
        high, low = float(np.median(speech)), float(np.median(rest))
        return low + _BACKGROUND_RISE * (high - low) if high - low >= _MIN_SEPARATION_DB else 0.0

    def _steps(self, span: Span) -> slice:
        first = max(0, round(span.start_s / self.step_s))
        return slice(first, max(first + 1, round(span.end_s / self.step_s)))

    def onsets(self) -> tuple[FloatArray, FloatArray]:
        """When each stretch begins, and the pause before it. The first follows a long one."""
        starts, ends = np.array([[span.start_s, span.end_s] for span in self.spans]).reshape(-1, 2).T
        return starts, starts - np.concatenate([[-np.inf], ends[:-1]])


def overlapping(spans: Sequence[Span], span: Span) -> Sequence[Span]:
    """Those that overlap the span, of spans that are in order and apart."""
    first = bisect_right(spans, span.start_s, key=lambda each: each.end_s)
    return spans[first : bisect_left(spans, span.end_s, key=lambda each: each.start_s)]


def _find_spans(probability: FloatArray, step_s: float, level: float, peak: float) -> list[Span]:
    """The runs above the level that reach the peak, joined across short gaps."""
    spans: list[Span] = []
    for first, stop in true_runs(probability >= level):
        if probability[first:stop].max() >= peak:
            start_s = round(first * step_s, 3)
            if spans and start_s - spans[-1].end_s < _MIN_PAUSE_S:
                start_s = spans.pop().start_s
            spans.append(Span(start_s, round(stop * step_s, 3)))
    return [span for span in spans if span.duration_s >= _MIN_WORD_S]
