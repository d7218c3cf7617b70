"""Sound as one channel at a given rate."""

from collections.abc import Iterator

import av
import numpy as np
from numpy.typing import NDArray

from everyframe.media.sound import Sound


class MonoResampler:
    def __init__(self, rate: int) -> None:
        self._resampler = av.AudioResampler("flt", "mono", rate)

    def convert(self, sound: Sound | None) -> Iterator[NDArray[np.float32]]:
        """None gives what was held back."""
        frame = None
        if sound:
            frame = av.AudioFrame.from_ndarray(sound.samples.mean(axis=0, keepdims=True), "flt", "mono")
            frame.sample_rate = sound.rate
        for converted in self._resampler.resample(frame):
            yield converted.to_ndarray()[0].astype(np.float32)
