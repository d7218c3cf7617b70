"""Whether outputs carry their source's audio, in sync: each half second is looked for by cross-correlation."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat, zip_longest

import numpy as np

from everyframe.checks.crop.records import AudioMatch
from everyframe.core import Finding, Span, Timeline
from everyframe.core.arrays import FloatArray, Mask, Samples
from everyframe.media import AudioChunk, MediaReader, channel_for_cancelled_mix

# Viewers notice audio beyond these offsets, and early audio sooner than late (ITU-R BT.1359-1, detectability).
MAX_EARLY_S, MAX_LATE_S = 0.045, 0.125
# Frames that are this many times longer are of a lower rate, and not just rounded differently.
_LOWER_RATE_FACTOR = 1.1

# Audio is compared at this sample rate, in blocks of this length.
_RATE, _BLOCK_S = 16000, 0.5
_BLOCK_SAMPLES = int(_RATE * _BLOCK_S)
# A block is looked for in its context: the output's block of the same time, and this many on either side.
_REACH_BLOCKS = 2
_CONTEXT_BLOCKS = 2 * _REACH_BLOCKS + 1
_MIDDLE_BLOCK = slice(_REACH_BLOCKS * _BLOCK_SAMPLES, (_REACH_BLOCKS + 1) * _BLOCK_SAMPLES)
# The first power of two that holds a context.
_FFT_SAMPLES = 1 << 16

# The levels and correlations below are empirical.
# A block under -60 dBFS is silent, and a context under a quarter of that is a pause.
_SILENT_RMS = 10 ** (-60 / 20)
_PAUSE_RMS = _SILENT_RMS / 4
# Anything over -35 dBFS in a pause was added.
_ADDED_RMS = 10 ** (-35 / 20)
# Audio that is 30 dB quieter than the source's is muted.
_MUTED_GAIN = 10 ** (-30 / 20)
# A block is found where it correlates at least this well, and within this fraction of its best.
_MIN_CORRELATION, _NEAR_BEST_FRACTION = 0.7, 0.9
# Under other sound, it is found where the correlation of the whitened signals peaks at this many deviations. Chance
# reaches about five. A block that should make up less than this fraction of the output's level may go unheard.
_MIN_PEAK_DEVIATIONS, _MASKED_FRACTION = 9, 0.3

# Containers round timestamps; only a larger jump is a real gap.
_GAP_S = 0.02
# A jump back by more than this begins a joined recording, which has its own count. A player carries on.
_RESTART_S = 1.0
# Earlier than any sample.
_LONG_AGO_S = -1e9


class AudioTrack:
    """A file's audio as blocks, with a row for each channel. `on_chunk` sees what is decoded.

    Times are on the video's clock, with `offset_s` added.
    """

    BLOCK_S = _BLOCK_S

    def __init__(self, reader: MediaReader, on_chunk: Callable[[AudioChunk], None], offset_s: float = 0.0) -> None:
        self._reader, self._on_chunk, self.offset_s = reader, on_chunk, offset_s
        self.has_stream = reader.info.audio is not None
        self.end_s = 0.0
        """The end of the audio that was read so far."""

    def damage(self) -> list[Finding]:
        """Where the audio that was read so far could not be decoded."""
        return self._reader.timeline().audio_damage if self.has_stream else []

    def contexts(self) -> Iterator[Samples]:
        """Yields each block between its neighbours."""
        silence = np.zeros((1, _BLOCK_SAMPLES))
        held = deque([silence] * _REACH_BLOCKS, maxlen=_CONTEXT_BLOCKS)
        for block in chain(self.blocks(), repeat(silence, _REACH_BLOCKS)):
            held.append(block)
            if len(held) == _CONTEXT_BLOCKS:
                yield np.hstack(np.broadcast_arrays(*held))

    def blocks(self) -> Iterator[Samples]:
        """Resamples through the signal's running integral, which averages each sample and makes a gap silent."""
        if not self.has_stream:
            return
        # The integral is known at these times: one long ago, and then the samples of each run that is held.
        times, integrals = [np.array([_LONG_AGO_S])], [np.zeros((1, 1))]
        block_start_s = 0.0
        for run in self._runs():
            channels, count = run.samples.shape
            if len(times) == 1:
                integrals = [np.zeros((channels, 1))]
            sums = np.hstack([np.zeros((channels, 1)), np.cumsum(run.samples, axis=1, dtype=float)])
            times.append(run.time_s + np.arange(count + 1) / run.rate)
            integrals.append(integrals[-1][:, -1:] + sums / run.rate)
            while run.end_s >= block_start_s + _BLOCK_S:
                yield _differentiate(times, integrals, block_start_s)
                times, integrals = [times[0], times[-1]], [integrals[-1][:, :1], integrals[-1]]
                block_start_s += _BLOCK_S
        if self.end_s > block_start_s:
            yield _differentiate(times, integrals, block_start_s)

    def _runs(self) -> Iterator[AudioChunk]:
        """The chunks at the times when a player sounds them, joined up to each gap and each end of a block."""
        held: list[AudioChunk] = []
        is_first, run_start_s, restart_offset_s = True, 0.0, self.offset_s
        for chunk in self._reader.audio_chunks():
            self._on_chunk(chunk)
            if not is_first and chunk.time_s + restart_offset_s < self.end_s - _RESTART_S:
                restart_offset_s = self.end_s - chunk.time_s
            start_s = chunk.time_s + restart_offset_s
            if not is_first and start_s < self.end_s + _GAP_S:
                start_s = self.end_s
            if chunk.end_s + restart_offset_s < start_s or not chunk.samples.size:
                continue
            if held and start_s != self.end_s:
                yield _join(held, run_start_s)
                held = []
            run_start_s = run_start_s if held else start_s
            held.append(chunk)
            is_first, self.end_s = False, start_s + chunk.samples.shape[1] / chunk.rate
            if self.end_s // _BLOCK_S > run_start_s // _BLOCK_S:
                yield _join(held, run_start_s)
                held = []
        if held:
            yield _join(held, run_start_s)


class AudioComparison:
    """Gathers one output's `AudioMatch`, block by block. `video_lag_s` is how late the output shows each frame.

    Only the output's times in `kept` hold the source. In `faded`, its level says nothing.
    """

    def __init__(
        self,
        track: AudioTrack,
        source: Timeline,
        output: Timeline,
        video_lag_s: float,
        kept: Span | None,
        faded: Sequence[Span],
    ) -> None:
        self.track = track
        self._video_lag_s = video_lag_s
        self._max_early_s = _allowed_early_s(source, output, video_lag_s)
        self._kept, *self._faded = (
            Span(span.start_s + track.offset_s, span.end_s + track.offset_s)
            for span in (kept or Span(-math.inf, math.inf), *faded)
        )
        self._is_audible = False
        self._audible_at_s: float | None = None
        self._differs_at_s: float | None = None
        self._mixed_at_s: float | None = None
        self._offset_s: float | None = None
        self._gain = 1.0

    def process_block(self, time_s: float, block: Samples, context: Samples, *, is_pause: bool) -> None:
        """Takes a block of the source, and the output's context at that time.

        Their mixes are compared, so that the layouts may differ. Where the source's mix cancels, its loudest channel
        is looked for in each of the output's, in either polarity.
        """
        span = Span(time_s, time_s + _BLOCK_S)
        if not self._kept.contains(time_s + _BLOCK_S / 2):
            return
        block, context = self._silence_cut(block, time_s), self._silence_cut(context, time_s - _REACH_BLOCKS * _BLOCK_S)
        channel = channel_for_cancelled_mix(np.atleast_2d(np.cov(block)))
        expected = block.mean(axis=0) if channel is None else block[channel]
        source_rms, output_rms = _rms(expected), _rms(context[:, _MIDDLE_BLOCK])
        self._is_audible |= output_rms > _SILENT_RMS * _MUTED_GAIN
        if source_rms <= _SILENT_RMS:
            if is_pause and output_rms > _ADDED_RMS:
                self._note_mix(time_s)
            return
        if self._audible_at_s is None:
            self._audible_at_s = time_s
        rows = [context.mean(axis=0)] if channel is None else list(context)
        in_step = self._correlation_in_step(expected, rows[0])
        if in_step >= _NEAR_BEST_FRACTION:
            # No search could find a better offset.
            self._offset_s, self._gain = self._offset_s or 0.0, in_step * output_rms / source_rms
            return
        found = [_cross_correlate(expected, row) for row in rows]
        correlations = found[0] if channel is None else np.abs(found).max(axis=0)
        if (best := float(correlations.max())) >= _MIN_CORRELATION:
            # A steady tone or a loop fits at many offsets, so take the least of those that fit.
            self._note_found(correlations >= max(_NEAR_BEST_FRACTION * best, _MIN_CORRELATION))
            self._gain = best * output_rms / source_rms
            return
        peaks = np.max([_whitened_peaks(expected, row) for row in rows], axis=0)
        is_faded = any(span.overlaps(fade) for fade in self._faded)
        if peaks.max() >= _MIN_PEAK_DEVIATIONS and output_rms > source_rms * _MUTED_GAIN:
            self._note_found(peaks >= _NEAR_BEST_FRACTION * peaks.max())
            self._gain = float(abs(correlations[peaks.argmax()])) * output_rms / source_rms
        elif not is_faded and self._gain * source_rms > _MASKED_FRACTION * output_rms and self._differs_at_s is None:
            self._differs_at_s = time_s
        if not is_faded:
            self._note_mix(time_s)

    def finish(self, source: AudioTrack) -> AudioMatch:
        if self._offset_s is None and self._audible_at_s is not None:
            # Neither music nor a fade excuses sound that is never found.
            self._differs_at_s = self._mixed_at_s = self._audible_at_s
        return AudioMatch(
            is_source_audible=self._audible_at_s is not None,
            has_stream=self.track.has_stream,
            is_audible=self._is_audible,
            differs_at_s=self._differs_at_s,
            mixed_at_s=self._mixed_at_s,
            offset_s=self._offset_s,
            is_in_sync=self._fraction_of_limit(self._offset_s or 0.0) <= 1,
            longer_s=min(self.track.end_s, self._kept.end_s) - min(source.end_s, self._kept.end_s),
            damage=self.track.damage(),
        )

    def _correlation_in_step(self, block: Samples, context: Samples) -> float:
        """Of the block and the output where its picture is, or 0 if that is all but muted."""
        start = _MIDDLE_BLOCK.start + round(self._video_lag_s * _RATE)
        there = context[start : start + _BLOCK_SAMPLES]
        energies = float(block @ block), float(there @ there)
        return (
            float(block @ there) / math.sqrt(math.prod(energies)) if energies[1] > energies[0] * _MUTED_GAIN**2 else 0
        )

    def _silence_cut(self, samples: Samples, start_s: float) -> Samples:
        """The samples, without those before or after the part that was kept."""
        if self._kept.start_s <= start_s and start_s + samples.shape[1] / _RATE <= self._kept.end_s:
            return samples
        times = start_s + np.arange(samples.shape[1]) / _RATE
        kept: Samples = samples * ((times >= self._kept.start_s) & (times < self._kept.end_s))
        return kept

    def _note_found(self, fits: Mask) -> None:
        offsets = (np.flatnonzero(fits) - _REACH_BLOCKS * _BLOCK_SAMPLES) / _RATE - self._video_lag_s
        nearest_s = float(offsets[np.abs(offsets).argmin()])
        self._offset_s = max(self._offset_s or 0.0, nearest_s, key=self._fraction_of_limit)

    def _fraction_of_limit(self, offset_s: float) -> float:
        return offset_s / MAX_LATE_S if offset_s > 0 else -offset_s / self._max_early_s

    def _note_mix(self, time_s: float) -> None:
        if self._mixed_at_s is None:
            self._mixed_at_s = time_s


def compare_audio(source: AudioTrack, comparisons: Sequence[AudioComparison]) -> None:
    """Reads the source and every output to its end, in step."""
    silence = np.zeros((1, _CONTEXT_BLOCKS * _BLOCK_SAMPLES))
    streams = source.contexts(), *(comparison.track.contexts() for comparison in comparisons)
    for number, (source_context, *contexts) in enumerate(zip_longest(*streams, fillvalue=silence)):
        # The last moments are left to the comparison of lengths, since encoders trim and pad them.
        if number == 0 or (number + 0.5) * _BLOCK_S <= source.end_s:
            block, is_pause = source_context[:, _MIDDLE_BLOCK], _rms(source_context) < _PAUSE_RMS
            for comparison, context in zip(comparisons, contexts, strict=True):
                comparison.process_block(number * _BLOCK_S, block, context, is_pause=is_pause)


def _join(chunks: Sequence[AudioChunk], start_s: float) -> AudioChunk:
    return replace(chunks[0], time_s=start_s, samples=np.hstack([chunk.samples for chunk in chunks]))


def _differentiate(times: list[FloatArray], integrals: list[FloatArray], start_s: float) -> Samples:
    """The block that begins then, from the integral of its signal."""
    edges = start_s + np.arange(_BLOCK_SAMPLES + 1) / _RATE
    known_times = np.concatenate(times)
    block: Samples = np.diff([np.interp(edges, known_times, row) for row in np.hstack(integrals)]) * _RATE
    return block


def _cross_correlate(block: Samples, context: Samples) -> FloatArray:
    """The normalised cross-correlation at each offset. Audio that is all but muted correlates with nothing."""
    rms = _rms(block)
    products = np.fft.irfft(np.fft.rfft(context) * np.fft.rfft(block, len(context)).conj())
    sums = np.concatenate([[0], np.cumsum(context * context)])
    energies = np.maximum(sums[_BLOCK_SAMPLES:] - sums[:-_BLOCK_SAMPLES], _BLOCK_SAMPLES * (rms * _MUTED_GAIN) ** 2)
    correlations: FloatArray = products[: len(energies)] / np.sqrt(energies * _BLOCK_SAMPLES) / rms
    return correlations


def _whitened_peaks(block: Samples, context: Samples) -> FloatArray:
    """The correlation at each offset with every frequency weighted alike (GCC-PHAT), in standard deviations.

    Music and a voice fill different frequencies from moment to moment, so the block stands out even under louder music.
    """
    spectrum = np.fft.rfft(context, _FFT_SAMPLES) * np.fft.rfft(block * np.hanning(len(block)), _FFT_SAMPLES).conj()
    products = np.fft.irfft(spectrum / (np.abs(spectrum) + 1e-12))[: len(context) - len(block) + 1]
    peaks: FloatArray = np.abs(products) / (products.std() + 1e-12)
    return peaks


def _allowed_early_s(source: Timeline, output: Timeline, video_lag_s: float) -> float:
    """Lowering the frame rate delays the video, as `ffmpeg -r` does. Up to one output frame of that is allowed."""
    frame_s = output.median_frame_s()
    if frame_s < _LOWER_RATE_FACTOR * source.median_frame_s():
        return MAX_EARLY_S
    return MAX_EARLY_S + min(max(0.0, video_lag_s), frame_s)


def _rms(samples: Samples) -> float:
    """The level of the loudest channel, less any constant offset."""
    return float(samples.std(axis=-1).max())
