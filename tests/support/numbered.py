"""Clips whose frames carry their own number, so that a test can tell which frame it was given."""

import numpy as np

from support.media import panning

SIZE = 160, 120
_BITS, _BIT_WIDTH = 8, 20


def numbered(count):
    pictures = panning(count, size=SIZE)
    for number, picture in enumerate(pictures):
        for bit in range(_BITS):
            picture[:16, bit * _BIT_WIDTH : (bit + 1) * _BIT_WIDTH] = 255 * (number >> bit & 1)
    return pictures


def number_of(picture):
    return sum(int(np.mean(picture[8, bit * _BIT_WIDTH + 10]) > 128) << bit for bit in range(_BITS))
