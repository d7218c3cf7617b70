from fractions import Fraction
from itertools import chain, count
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

FPS = 25
RATE = 48000


def flat(colour, size=(320, 240)):
    return np.full((size[1], size[0], 3), colour, np.uint8)


def texture(seed=0, size=(320, 240)):
    """Coloured detail at several scales, as in footage."""
    dice = np.random.default_rng(seed)
    layers = [
        weight
        * cv2.resize(
            dice.normal(size=(size[1] // cell + 2, size[0] // cell + 2, channels)), size, interpolation=cv2.INTER_CUBIC
        ).reshape(size[1], size[0], -1)
        for cell, weight, channels in ((64, 35, 3), (16, 25, 1), (4, 15, 1))
    ]
    return np.clip(128 + layers[0] + layers[1] + layers[2], 0, 255).astype(np.uint8)


def panning(frames, seed=0, size=(320, 240), speed=2):
    wide = texture(seed, (size[0] + speed * frames, size[1]))
    return [wide[:, speed * index : speed * index + size[0]].copy() for index in range(frames)]


def with_text(picture, text, at=(20, 20), size=20, colour=(0, 0, 0), font=None):
    image = Image.fromarray(picture)
    face = ImageFont.truetype(font, size) if font else ImageFont.load_default(size)
    ImageDraw.Draw(image).multiline_text(at, text, colour, face, spacing=size // 3)
    return np.array(image)


def tone(seconds, level=0.25, hertz=997):
    return (level * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)).astype(np.float32)


def write_image(path, picture):
    Image.fromarray(picture).save(path)
    return Path(path)


def _frames(pictures, pix_fmt):
    """A picture that is held is converted once, which halves the cost of recording a still page."""
    reformatter, held, frame = av.video.reformatter.VideoReformatter(), None, None
    for picture in pictures:
        if picture is not held:
            rgb = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            held, frame = picture, reformatter.reformat(rgb, format=pix_fmt)
        yield frame


def write_video(
    path,
    pictures,
    *,
    fps=FPS,
    times=None,
    sound=None,
    codec="libx264",
    pix_fmt="yuv420p",
    options=None,
    prepare=None,
    **muxing,
):
    """`times` gives each frame's start, `prepare` may alter the stream before it opens.

    `sound` is at RATE: mono, or two rows for stereo.
    """
    pictures = iter(pictures)
    first = next(pictures)
    tick = Fraction(1, 1000) if times else 1 / Fraction(fps)
    with av.open(str(Path(path).absolute()), "w", **muxing) as container:
        defaults = {"crf": "18", "preset": "veryfast"} if codec == "libx264" else {}
        video = container.add_stream(codec, fps, defaults | (options or {}), time_base=tick)
        video.height, video.width, video.pix_fmt = *first.shape[:2], pix_fmt
        video.thread_count = 1
        if prepare:
            prepare(video)
        layout = "stereo" if np.ndim(sound) == 2 else "mono"
        audio = (
            None if sound is None else container.add_stream("libopus" if "vp" in codec else "aac", RATE, layout=layout)
        )
        stamps = (round(time / tick) for time in times) if times else count()
        for frame, stamp in zip(_frames(chain([first], pictures), pix_fmt), stamps, strict=False):
            frame.pts, frame.time_base = stamp, tick
            container.mux(video.encode(frame))
        container.mux(video.encode())
        if audio:
            samples = av.AudioFrame.from_ndarray(np.asarray(sound, np.float32).T.reshape(1, -1), "flt", layout)
            samples.sample_rate, samples.pts = RATE, 0
            container.mux([*audio.encode(samples), *audio.encode()])
    return Path(path)
