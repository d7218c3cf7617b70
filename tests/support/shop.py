"""Recordings of a small checkout, drawn frame by frame, whose timing and content a test can vary."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from support.media import FPS, write_video

SIZE = 480, 272
BUTTON = 30, 150, 120, 34
TOAST = 340, 20, 120, 36


@dataclass(frozen=True)
class Screen:
    typed: str = ""
    total: str = "Total 48.30"
    label: str = "Place order"
    colour: str = "#2563eb"
    ink: str = "#222222"
    focused: bool = False
    caret: bool = False
    spinner: int | None = None
    toast: str = ""
    opacity: float = 1.0
    progress: int = 0
    scroll: int = 0
    done: bool = False
    clock: str = ""

    def but(self, **changes):
        return replace(self, **changes)

    def picture(self):
        page = Image.new("RGB", (SIZE[0], 2 * SIZE[1]), "#f5f6f8")
        pen, font = ImageDraw.Draw(page), ImageFont.load_default(15)
        pen.text((30, 16), "Order confirmed" if self.done else "Your basket", "#222", ImageFont.load_default(22))
        pen.text((400, 240), self.clock, "#222", font)
        if not self.done:
            pen.rectangle((30, 60, 260, 92), "white", "#111" if self.focused else "#aaa", 1 + self.focused)
            pen.text((42, 67), self.typed, "#222", font)
            if self.caret:
                x = 43 + pen.textlength(self.typed, font)
                pen.line((x, 68, x, 84), "black")
            pen.text((30, 112), self.total, self.ink, font)
            x, y, width, height = BUTTON
            pen.rounded_rectangle((x, y, x + width - 1, y + height - 1), 6, self.colour)
            pen.text((x + width / 2, y + height / 2), self.label, "white", font, anchor="mm")
            for row, name in enumerate(("Walnut board", "Linen towels", "Brass hooks", "Two mugs", "Teapot")):
                pen.text((30, 220 + 40 * row), name, "#222", font)
        if self.spinner is not None:
            pen.arc((170, 155, 194, 179), 0, 360, "#ccd", 4)
            pen.arc((170, 155, 194, 179), self.spinner, self.spinner + 90, "#25e", 4)
            pen.text((204, 158), "Please wait", "#222", font)
        if self.progress:
            pen.rectangle((30, 196, 30 + self.progress, 206), "#2a6")
        window = page.crop((0, self.scroll, SIZE[0], self.scroll + SIZE[1]))
        if self.toast:
            toast = Image.new("RGB", TOAST[2:], "#163")
            ImageDraw.Draw(toast).text((12, 9), self.toast, "white", font)
            window.paste(toast, TOAST[:2], Image.new("L", TOAST[2:], round(255 * self.opacity)))
        return np.asarray(window)


def held(screen, seconds):
    return [screen] * round(seconds * FPS)


def blinking(screen, seconds):
    return [screen.but(focused=True, caret=frame // 13 % 2 == 0) for frame in range(round(seconds * FPS))]


def spinning(screen, seconds, phase=0):
    return [screen.but(spinner=phase + 17 * frame) for frame in range(round(seconds * FPS))]


def toasting(screen, text, seconds=1.0):
    fade = [screen.but(toast=text, opacity=frame / 6) for frame in range(1, 6)]
    return fade + held(screen.but(toast=text), seconds) + fade[::-1]


def checkout(screen=None, *, pace=1.0, wait_s=1.0, toast="Code applied", finish=True):
    """Typing, a wait, a toast and a last page. At this pace the toast is whole at 3.6 s, and the page at 5.4."""
    screen = screen or Screen()
    filled = screen.but(typed="WELCOME")
    frames = held(screen, 0.8 * pace)
    for letters in range(1, 6):
        frames += blinking(screen.but(typed="WELCOME"[:letters]), 0.08 * pace)
    frames += blinking(filled, 0.8 * pace) + spinning(filled, wait_s, round(100 * pace)) + held(filled, 0.4 * pace)
    frames += (toasting(filled, toast) if toast else []) + held(filled, 0.6 * pace)
    return frames + (held(screen.but(done=True), pace) if finish else [])


def record(path, screens, crf=23, **options):
    pictures = {screen: screen.picture() for screen in set(screens)}
    return write_video(path, map(pictures.get, screens), options={"crf": str(crf), "g": "60"}, **options)
