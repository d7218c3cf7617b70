"""A narration with known times, music to go under it, subtitle files, and captions burned into footage."""

import shutil
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from support.media import RATE, panning, write_video
from support.needs import needs
from support.whisper import said

LINES = (
    "Welcome to our summer sale",
    "Everything is half price",
    "Please order before Friday",
    "Thank you very much",
    "We will not be open on Sunday",
    "See you soon",
)
PAUSES_S = 0.6, 0.5, 1.2, 0.7, 1.6, 0.9
TALL = 216, 384


@cache
def narration(count=6):
    """The samples, and a start, an end and a text for each line."""
    needs(shutil.which("espeak-ng"), "espeak-ng")
    pieces, cues = [], []
    for line, pause_s in zip(LINES[:count], PAUSES_S, strict=False):
        pieces += np.zeros(round(pause_s * RATE), np.float32), said(line, RATE)
        end = sum(map(len, pieces))
        cues.append((round((end - len(pieces[-1])) / RATE, 1), round(end / RATE, 1), line))
    return np.concatenate([*pieces, np.zeros(2 * RATE, np.float32)]), cues


def music(count, level=0.03):
    """Plucked notes over a drum, at about a third of the narration's level."""
    dice, times = np.random.default_rng(1), np.arange(count) / RATE
    pitch = 220 * 2 ** (dice.choice([0, 3, 5, 7, 10, 12], 999)[(times * 3).astype(int)] / 12)
    notes = sum(np.sin(2 * np.pi * pitch * times * partial) / partial for partial in range(1, 7))
    sound = notes * np.exp(-4 * (times % (1 / 3))) + dice.normal(size=count) * np.exp(-30 * (times % 0.5))
    return (level * sound / sound.std()).astype(np.float32)


def moved(cues, offset_s, rate=1):
    return [(start_s * rate + offset_s, end_s * rate + offset_s, text) for start_s, end_s, text in cues]


def write_srt(path, cues):
    def stamp(time_s):
        seconds, milliseconds = divmod(round(time_s * 1000), 1000)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02},{milliseconds:03}"

    blocks = (f"{at}\n{stamp(start)} --> {stamp(end)}\n{text}\n" for at, (start, end, text) in enumerate(cues, 1))
    Path(path).write_text("\n".join(blocks), "utf-8")
    return Path(path)


def with_caption(picture, text, y=0.6, size=19, colour="white", outline="black"):
    image = Image.fromarray(picture)
    at, font = (image.width / 2, image.height * y), ImageFont.load_default(size)
    ImageDraw.Draw(image).multiline_text(
        at, text, colour, font, "mm", align="center", stroke_width=2 if outline else 0, stroke_fill=outline
    )
    return np.array(image)


def write_burned(path, captions, pictures, **options):
    """At ten frames a second. A caption is a start, an end, a text and perhaps options for `with_caption`."""

    def frames():
        for index, picture in enumerate(pictures):
            for start_s, end_s, text, *style in captions:
                if round(10 * start_s) <= index < round(10 * end_s):
                    picture = with_caption(picture, text, **dict(*style))
            yield picture

    return write_video(path, frames(), fps=10, **options)


def write_short(folder):
    """short.mp4, whose second caption has a wrong word and whose third is too low, and short.srt."""
    voice, cues = narration(3)
    texts = "Welcome to our\nsummer sale", "Everything\nis full price", "Please order\nbefore Friday"
    captions = [(*cue[:2], text, {"y": y}) for cue, text, y in zip(cues, texts, (0.6, 0.6, 0.85), strict=True)]
    pictures = panning(10 * len(voice) // RATE, size=TALL, speed=1)
    write_srt(folder / "short.srt", cues)
    return write_burned(folder / "short.mp4", captions, pictures, sound=voice + music(len(voice)))
