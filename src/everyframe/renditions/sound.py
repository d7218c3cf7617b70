"""Whether outputs carry their source's sound, half a second at a time."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, repeat, zip_longest
from pathlib import Path

import numpy as np

from everyframe.core.pixels import Pixels
from everyframe.media.reader import Reader, reading

# Two frames at 24 a second, and the priming of an AAC encoder.
SYNC_TOLERANCE_S = 0.125
_RATE = 16000
_BLOCK_S = 0.5
_BLOCK = int(_RATE * _BLOCK_S)
# Blocks either side in which a block is looked for.
_REACH = 2
_TRANSFORM = 1 << 16
_SILENT_RMS = 10 ** (-60 / 20)
_LOUD_RMS = 10 ** (-35 / 20)
_MUTED_GAIN = 10 ** (-30 / 20)
_SAME_CORRELATION = 0.7
# Containers round timestamps; only a larger jump is a real gap.
_GAP_S = 0.02
# Joined recordings each start their own count, and a player carries on.
_RESTART_S = 1.0


@dataclass
class SoundMatch:
    """Offsets are how much later the output's sound is than the source's, against the picture."""

    picture_lag_s: float
    has_stream: bool = False
    is_needed: bool = False
    is_heard: bool = False
    differs_at_s: float | None = None
    offset_s: float | None = None
    """The one furthest from zero."""
    longer_s: float = 0.0

    def compare(self, time_s: float, wanted: Pixels, around: Pixels, *, is_pause: bool) -> None:
        """Takes a block of the source, and the output from `_REACH` blocks before it to as many after."""
        level, here = _rms(wanted), _rms(around[_REACH * _BLOCK : (_REACH + 1) * _BLOCK])
        self.is_needed |= level > _SILENT_RMS
        self.is_heard |= here > _SILENT_RMS * _MUTED_GAIN
        if level <= _SILENT_RMS:
            if is_pause and here > _LOUD_RMS:
                self._differs(time_s)
            return
        products = np.fft.irfft(np.fft.rfft(around, _TRANSFORM) * np.fft.rfft(wanted, _TRANSFORM).conj())
        running = np.concatenate([[0], np.cumsum(around * around)])
        energies = np.maximum(running[_BLOCK:] - running[:-_BLOCK], _BLOCK * (level * _MUTED_GAIN) ** 2)
        correlations = products[: len(energies)] / np.sqrt(energies * _BLOCK) / level
        if (best := correlations.max()) < _SAME_CORRELATION:
            self._differs(time_s)
            return
        offsets = (np.arange(len(energies)) - _REACH * _BLOCK) / _RATE - self.picture_lag_s
        # A steady tone or a loop fits at many offsets, so take the least of those that fit.
        fitting = offsets[correlations >= max(0.9 * best, _SAME_CORRELATION)]
        self.offset_s = max(self.offset_s or 0.0, float(fitting[np.abs(fitting).argmin()]), key=abs)

    def _differs(self, time_s: float) -> None:
        self.differs_at_s = time_s if self.differs_at_s is None else self.differs_at_s


class _Track:
    """A file's sound as mono blocks on the picture's clock."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.end_s = 0.0

    def surroundings(self) -> Iterator[Pixels]:
        """Each block in turn, with its neighbours."""
        held = np.zeros((2 * _REACH + 1) * _BLOCK)
        for number, block in enumerate(chain(self._blocks(), repeat(np.zeros(_BLOCK), _REACH))):
            held = np.concatenate([held[_BLOCK:], block])
            if number >= _REACH:
                yield held

    def _blocks(self) -> Iterator[Pixels]:
        if self.reader.info.audio is None:
            return
        # The running sum of the samples, from which their mean over any stretch of time follows.
        times, sums, start_s = [np.array([-1e9])], [np.zeros(1)], 0.0
        restarts_s = 0.0
        for sound in self.reader.sounds():
            if len(times) > 1 and sound.time_s + restarts_s < self.end_s - _RESTART_S:
                restarts_s = self.end_s - sound.time_s
            at_s = sound.time_s + restarts_s
            if len(times) > 1 and at_s < self.end_s + _GAP_S:
                at_s = self.end_s
            if sound.end_s + restarts_s < at_s or not sound.samples.size:
                continue
            mono = np.concatenate([[0], sound.samples.mean(axis=0, dtype=float)])
            times.append(at_s + np.arange(len(mono)) / sound.rate)
            sums.append(sums[-1][-1] + np.cumsum(mono) / sound.rate)
            self.end_s = float(times[-1][-1])
            while self.end_s >= start_s + _BLOCK_S:
                yield _resampled(times, sums, start_s)
                times, sums, start_s = [times[0], times[-1]], [sums[-1][:1], sums[-1]], start_s + _BLOCK_S
        if self.end_s > start_s:
            yield _resampled(times, sums, start_s)


def compare_sound(source: Path, outputs: Sequence[tuple[Path, float]]) -> list[SoundMatch]:
    """Each output comes with how much later its picture is than the source's."""
    with ExitStack() as stack:
        original = _Track(stack.enter_context(reading(source)))
        copies = [_Track(stack.enter_context(reading(path))) for path, _ in outputs]
        matches = [SoundMatch(lag_s) for _, lag_s in outputs]
        silence = np.zeros((2 * _REACH + 1) * _BLOCK)
        tracks = (track.surroundings() for track in (original, *copies))
        for number, (wanted, *heard) in enumerate(zip_longest(*tracks, fillvalue=silence)):
            # The last moments are left to the comparison of lengths, since encoders trim and pad them.
            if number == 0 or (number + 0.5) * _BLOCK_S <= original.end_s:
                block, is_pause = wanted[_REACH * _BLOCK : (_REACH + 1) * _BLOCK], _rms(wanted) < _SILENT_RMS / 4
                for match, around in zip(matches, heard, strict=True):
                    match.compare(number * _BLOCK_S, block, around, is_pause=is_pause)
        for match, copy in zip(matches, copies, strict=True):
            match.has_stream = copy.reader.info.audio is not None
            match.longer_s = copy.end_s - original.end_s
    return matches


def _resampled(times: list[Pixels], sums: list[Pixels], start_s: float) -> Pixels:
    edges = start_s + np.arange(_BLOCK + 1) / _RATE
    means: Pixels = np.diff(np.interp(edges, np.concatenate(times), np.concatenate(sums))) * _RATE
    return means


def _rms(samples: Pixels) -> float:
    return float(samples.std())
