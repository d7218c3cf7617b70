"""Small sources, and renditions cut from them with a known window."""

import cv2
import numpy as np

from support.media import FPS, RATE, texture

SIZE = 256, 144
TALL = 80, 144
FRAMES = 30
VERIFIED, FLAGGED, FAILED = "VERIFIED_SPATIAL_CROP", "DELIVERED_WITH_QUALITY_FLAGS", "VERIFICATION_FAILED"


def footage(seed=0, frames=FRAMES, size=SIZE):
    """Two layers that drift different ways, so that no frame is a shifted copy of another."""
    width, height = size
    back, front = texture(seed, (width + 2 * frames, height)), texture(seed + 1000, (width, height + 2 * frames))
    blends = (
        cv2.addWeighted(back[:, 2 * index : 2 * index + width], 0.7, front[2 * index : 2 * index + height], 0.7, -50)
        for index in range(frames)
    )
    return [cv2.GaussianBlur(blend, (0, 0), 0.8) for blend in blends]


def noise(seconds=FRAMES / FPS, seed=0):
    white = np.random.default_rng(seed).normal(size=round(seconds * RATE))
    return (0.5 * np.convolve(white, np.ones(24) / 24, "same")).astype(np.float32)


def cut(picture, window=(100, 0, *TALL), size=None):
    x, y, width, height = window
    part = picture[y : y + height, x : x + width].copy()
    return part if size is None else cv2.resize(part, size, interpolation=cv2.INTER_CUBIC)


def with_sticker(picture, box=(20, 40, 24, 24)):
    x, y, width, height = box
    picture = picture.copy()
    picture[y : y + height, x : x + width] = 255, 0, 255
    return picture


def statuses(result):
    return {name: check.status for name, check in result.tests.items() if check.status != "pass"}
