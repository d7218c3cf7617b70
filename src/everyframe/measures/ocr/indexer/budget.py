"""Limits the detector's work that finds no text. All lengths are half-size pixels."""

from everyframe.core import Box
from everyframe.measures.ocr.indexer.patches import Patch

# A line that is found pays back this many times its area, with a margin. Empirical.
_REFUND_FACTOR = 4
_REFUND_MARGIN = 12


class DetectionBudget:
    """A token bucket of pixels, which may be overdrawn once.

    It fills with the video's time and never with the clock's, so the result is the same on every run.
    """

    def __init__(self, *, per_second: float, capacity: float) -> None:
        self._per_second, self._capacity = per_second, capacity
        self._balance = capacity
        self._paid_for: set[Patch] = set()

    @property
    def is_spent(self) -> bool:
        return self._balance <= 0

    def refill(self, seconds: float) -> None:
        self._balance = min(self._capacity, self._balance + seconds * self._per_second)

    def pay(self, patch: Patch) -> None:
        self._balance -= patch.cost
        self._paid_for.add(patch)

    def refund(self, patch: Patch, lines: list[Box]) -> None:
        """Takes the lines that were found in a patch, which another budget may have paid for."""
        if patch in self._paid_for:
            self._paid_for.remove(patch)
            area = sum(line.grown(_REFUND_MARGIN, _REFUND_MARGIN).area for line in lines)
            self._balance += min(patch.cost, _REFUND_FACTOR * area)
