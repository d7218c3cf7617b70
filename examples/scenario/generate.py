"""Stands in for a video generator: a camera drifts over a landscape that the seed decides."""

from pathlib import Path

import av
import cv2
import numpy as np

WIDTH, HEIGHT, FRAMES, FPS = 320, 180, 36, 24


def generate(prompt: str, seed: int, shake: float) -> dict:
    """`shake` is how many pixels the camera jumps about. The prompt is only echoed."""
    dice = np.random.default_rng(seed)
    size = WIDTH + 2 * FRAMES + 40, HEIGHT + 40
    world = 128 + sum(
        weight
        * cv2.resize(dice.normal(size=(size[1] // cell, size[0] // cell, 3)), size, interpolation=cv2.INTER_CUBIC)
        for cell, weight in ((48, 35), (16, 20), (4, 12))
    )
    world = np.clip(world, 0, 255).astype(np.uint8)
    path = Path("out", "clip.mp4")
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, {"crf": "18"})
        stream.width, stream.height = WIDTH, HEIGHT
        for index in range(FRAMES):
            x, y = 20 + 2 * index + shake * np.sin(2.4 * index), 20 + shake * np.cos(2.9 * index)
            picture = cv2.getRectSubPix(world, (WIDTH, HEIGHT), (x + WIDTH / 2, y + HEIGHT / 2))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return {"prompt": prompt, "video": {"path": str(path)}}
