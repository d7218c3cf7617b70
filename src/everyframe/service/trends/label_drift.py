"""Finds shifts in a series that mixes several kinds of job, such as three encoders, and tells which kind shifted.

A fall in one kind is diluted in the whole, where it is found late or never. So the jobs of each label's value are also
tested alone, against their own part of the baseline. Such a shift counts only if the other jobs did not share it.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from everyframe.core.arrays import FloatArray, Mask
from everyframe.service.trends.changepoint import ALARM_Z, WINDOWS, Shift, find_shifts, robust_deviation, trimmed_mean

# The fewest jobs against which a window of 20 can reach the alarm below with room to spare.
_MIN_BASELINE_JOBS = 30
# A chance alarm is some 25 times rarer at this z than at the whole's, which allows for as many label values.
_LABEL_ALARM_Z = 5.3
# A shift is a label's own if the other jobs moved by under this fraction of it, and by this many standard errors less.
_SHARED_FRACTION, _OWN_STANDARD_ERRORS = 0.6, 3
_MIN_OTHER_JOBS = 10


@dataclass(frozen=True)
class LabelledShift:
    shift: Shift
    """Its indices are those of the whole series."""
    label: str | None
    """As `key=value`, or None if it is not confined to one."""
    baseline_level: float
    jobs: int


class _JobGroup:
    """Some of the jobs, split at the baseline's end. If the baseline has too few of them, those that follow fill it."""

    def __init__(self, values: FloatArray, baseline: slice, jobs: Mask) -> None:
        indices = np.flatnonzero(jobs)
        first, stop = np.searchsorted(indices, [baseline.start, baseline.stop])
        stop = max(stop, first + _MIN_BASELINE_JOBS)
        self._values, self._before, self._later = values, values[indices[first:stop]], indices[stop:]

    @cached_property
    def _level(self) -> float:
        return float(trimmed_mean(self._before))

    @cached_property
    def _variance(self) -> float:
        return robust_deviation(self._before) ** 2

    def shifts(self, label: str | None, min_change: float, signs: Sequence[int]) -> Iterator[LabelledShift]:
        if len(self._later) < WINDOWS[0]:
            return
        alarm_z, at = ALARM_Z if label is None else _LABEL_ALARM_Z, self._later
        for shift in find_shifts(self._before, self._values[at], min_change, signs, alarm_z):
            count = (len(at) if shift.ended is None else shift.ended + 1) - shift.began
            ended = None if shift.ended is None else int(at[shift.ended])
            in_whole = replace(shift, began=int(at[shift.began]), detected=int(at[shift.detected]), ended=ended)
            yield LabelledShift(in_whole, label, self._level, count)

    def change_during(self, shift: Shift) -> tuple[float, float] | None:
        """How far these jobs moved the shift's way up to its detection, and the variance of that. None if too few."""
        first, stop = np.searchsorted(self._later, [shift.began, shift.detected + 1])
        during = self._values[self._later[first:stop]]
        if len(during) < _MIN_OTHER_JOBS:
            return None
        change = shift.sign * (float(trimmed_mean(during)) - self._level)
        return change, self._variance * (1 / len(self._before) + 1 / len(during))


def find_labelled_shifts(
    values: FloatArray, baseline: slice, labels: Mapping[str, Mask], min_change: float, signs: Sequence[int]
) -> list[LabelledShift]:
    """The shifts in order of detection. `labels` marks the jobs that have each label."""
    everyone = np.ones(len(values), bool)

    # A long series has many shifts but few groups, so each group is picked out once.
    @cache
    def group(having: str | None, lacking: frozenset[str] = frozenset()) -> _JobGroup:
        jobs = everyone if having is None else labels[having]
        for label in lacking:
            jobs = jobs & ~labels[label]
        return _JobGroup(values, baseline, jobs)

    candidates = [(label, each) for label in labels for each in group(label).shifts(label, min_change, signs)]
    found: list[LabelledShift] = []
    named: frozenset[str] = frozenset()
    # The largest comes first, since a label that merely overlaps the true one shows a weaker copy of its shift.
    for label, each in sorted(candidates, key=lambda pair: -abs(pair[1].shift.level - pair[1].baseline_level)):
        own = group(label) if label in named else group(label, named)
        if _is_own_shift(each.shift, own, others=group(None, frozenset([label]))):
            found.append(each)
            named |= {label}
    return sorted([*found, *group(None, named).shifts(None, min_change, signs)], key=lambda each: each.shift.detected)


def _is_own_shift(shift: Shift, jobs: _JobGroup, others: _JobGroup) -> bool:
    """Whether those jobs moved clearly further from their baseline than the others did."""
    ours, theirs = jobs.change_during(shift), others.change_during(shift)
    if ours is None or theirs is None:
        # With hardly any other jobs to go by, the shift is the whole's.
        return False
    (own, own_variance), (shared, shared_variance) = ours, theirs
    standard_error = math.sqrt(own_variance + shared_variance)
    return shared < _SHARED_FRACTION * own and own - shared > _OWN_STANDARD_ERRORS * standard_error
