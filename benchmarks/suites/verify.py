"""`verify` should cost twice the decoding of its source, or three times for two outputs, and declared edits half as
much again. Its memory should not grow with length. It must decode the outputs too, so that is timed as its floor.

With its measurements cached, another threshold or a report should take under 0.2 of the first run. `--framing` should
at most double it, on footage in which every frame differs.
"""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import cv2
import numpy as np
from footage import LOOP_S, capture, looped
from harness import Bench
from support.media import FPS, tone, write_video
from support.renditions import cut, footage, noise, with_sticker
from support.running import PROGRAM

from everyframe.media.reader import open_media

EDITS = [f"--allow={kind}" for kind in ("overlay", "pad", "grade", "trim", "intro", "fade")]


def _publish(picture: np.ndarray) -> np.ndarray:
    picture = cv2.convertScaleAbs(picture, alpha=0.9, beta=20)
    picture[96:156, 24:164] = 224, 36, 94
    return cv2.putText(picture, "Summer sale", (100, 840), cv2.FONT_HERSHEY_DUPLEX, 2, (255, 255, 255), 4)


def _panning_crop(bench: Bench, seconds: int, width: int, *, is_edited: bool = False) -> Path:
    def write(path: Path) -> None:
        with open_media(capture(bench, seconds)) as reader:
            lefts = (
                (frame, round((1920 - width) / 4 * (1 + math.sin(frame.time_s / 2))) * 2) for frame in reader.frames()
            )
            pictures = (frame.rgb()[:, x : x + width] for frame, x in lefts)
            write_video(path, map(_publish, pictures) if is_edited else pictures, fps=60, sound=tone(seconds))

    return bench.media(f"{'edited' if is_edited else 'crop'}-{width}-{seconds}s.mp4", write)


def _small_pair(bench: Bench, seconds: int, *, is_edited: bool) -> tuple[Path, Path]:
    """A source and its crop, small enough to be long."""

    def write(path: Path, change: Callable[[np.ndarray], np.ndarray]) -> None:
        write_video(path, map(change, footage(frames=FPS * LOOP_S, size=(320, 180))), sound=noise(LOOP_S))

    def crop(picture: np.ndarray) -> np.ndarray:
        tall = cut(picture, (110, 0, 102, 180))
        return with_sticker(cv2.convertScaleAbs(tall, alpha=0.9, beta=20)) if is_edited else tall

    return (
        looped(bench, "small", partial(write, change=np.asarray), seconds),
        looped(bench, f"small-{'edited' if is_edited else 'crop'}", partial(write, change=crop), seconds),
    )


def run(bench: Bench) -> None:
    source, tall, square = capture(bench), _panning_crop(bench, 30, 608), _panning_crop(bench, 30, 1080)
    decoding, verify = bench.decoding(source), bench.everyframe("verify", source, tall)
    bench.show("Decoding 30 s of 1080p60", decoding)
    bench.show("Decoding it and a 9:16 crop", bench.decoding(source, tall), {"decoding": decoding.wall_s})
    bench.show("`verify`, a panning 9:16 crop", verify, {"decoding": decoding.wall_s})
    bench.program(PROGRAM, "download-models", runs=1)
    framing = bench.everyframe("verify", source, tall, "--framing")
    bench.show("`verify --framing`, the same crop", framing, {"plain `verify`": verify.wall_s})
    cache = mkdtemp(dir=bench.scratch)
    bench.program(PROGRAM, "verify", source, tall, cache=cache, runs=1)
    questions = {
        "another threshold, with flags and a plan": "--min-sharpness-ratio 0.9 --flags-dir flags --plan-out plan.json",
        "a report": "--html report.html",
        "the worst frame": "--shots shots",
    }
    for what, flags in questions.items():
        cached = bench.program(PROGRAM, "verify", source, tall, *flags.split(), cache=cache)
        bench.show(f"cached: {what}", cached, {"the first run": verify.wall_s})
    floor, both = bench.decoding(source, tall, square), bench.everyframe("verify", source, tall, square)
    bench.show("Decoding the source and both crops", floor, {"decoding": decoding.wall_s})
    bench.show("`verify`, that and a 1:1 crop", both, {"decoding": decoding.wall_s})
    edited = bench.everyframe("verify", source, _panning_crop(bench, 30, 608, is_edited=True), *EDITS)
    bench.show("`verify`, the 9:16 crop with a grade, a logo and a caption", edited, {"the plain crop": verify.wall_s})
    for what, flags in ("plain", []), ("edited", EDITS):
        short, long = (
            bench.everyframe("verify", *_small_pair(bench, seconds, is_edited=bool(flags)), *flags, runs=1)
            for seconds in (30, 300)
        )
        growth = (
            f"{long.wall_s / short.wall_s:.1f} of the time of 30 s, {long.peak_mb / short.peak_mb:.2f} of its memory"
        )
        bench.row(f"`verify`, 300 s of 180p25, {what}", long, growth)
