"""Draws a finding as a tile, with frames or with lanes along the video's time, and lays tiles out on a sheet."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps, PngImagePlugin

import everyframe
from everyframe import Box, Finding

COLOURS = {"severe": "#c9202c", "warning": "#b35900", "info": "#57606a"}
INK, RULE, PAPER, BLUE = "#1d2733", "#c8ccd4", "#f3f5f8", "#3b6fb6"
TITLE_FONT, FONT, SMALL_FONT = (ImageFont.truetype("DejaVuSans.ttf", size) for size in (15, 13, 11))
WIDTH, GAP, TITLE_HEIGHT, LINE_HEIGHT = 500, 12, 24, 17


class Tile(NamedTuple):
    kind: str
    message: str
    picture: Image.Image
    severity: str = "severe"

    @classmethod
    def of(cls, finding: Finding, picture: Image.Image) -> "Tile":
        return cls(finding.kind, finding.message, picture, finding.severity)


def first_of(kind: str, findings: Sequence):
    """A picture is never made of another finding than the one that was planted."""
    for finding in findings:
        if finding.kind == kind:
            return finding
    raise LookupError(f"no {kind} among {[(each.kind, each.message) for each in findings]}")


def outlined(picture: Image.Image, box: Sequence[int] | None, colour: str = "#ff2d20") -> Image.Image:
    if box:
        around = Box(*box).grown(5, 5).intersection(Box(0, 0, picture.width - 1, picture.height - 1))
        width = max(2, picture.height // 90)
        ImageDraw.Draw(picture).rectangle((around.x, around.y, around.right, around.bottom), None, colour, width)
    return picture


def frame_at(video: str | Path, time_s: float, box: Sequence[int] | None = None) -> Image.Image:
    everyframe.shot(video, at=max(time_s, 0), out="frame.png")
    return outlined(Image.open("frame.png").convert("RGB"), box)


def scaled(picture: Image.Image, width: int) -> Image.Image:
    return picture.resize((width, round(picture.height * width / picture.width)), Image.Resampling.LANCZOS)


def side_by_side(pictures: dict[str, Image.Image], width: int = WIDTH, height: int = 140) -> Image.Image:
    """Each picture under its label."""
    page, each = Image.new("RGB", (width, height + LINE_HEIGHT), PAPER), width // len(pictures)
    for place, (label, picture) in enumerate(pictures.items()):
        fitted = ImageOps.contain(picture, (each - 2, height), Image.Resampling.LANCZOS)
        page.paste(fitted, (place * each + (each - fitted.width) // 2, LINE_HEIGHT + (height - fitted.height) // 2))
        ImageDraw.Draw(page).text(((place + 0.5) * each, 2), label, INK, SMALL_FONT, "ma")
    return page


def decoded(video: str | Path) -> tuple[list[float], list[np.ndarray]]:
    """The time and the picture of each frame."""
    with av.open(str(video)) as container:
        frames = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
    return [time_s for time_s, _ in frames], [picture for _, picture in frames]


def sound_of(video: str | Path, rate: int = 48000) -> np.ndarray:
    with av.open(str(video)) as container:
        mono = av.AudioResampler("flt", "mono", rate)
        return np.concatenate(
            [part.to_ndarray()[0] for each in container.decode(audio=0) for part in mono.resample(each)]
        )


class Lanes:
    """Rows along one axis of time, over which a finding's span is marked."""

    LEFT = 72

    def __init__(self, end_s: float, width: int = WIDTH) -> None:
        self.end_s, self.top = end_s, 6
        self.page = Image.new("RGB", (width, 600), PAPER)
        self.pen = ImageDraw.Draw(self.page)

    def x(self, time_s: float) -> int:
        return self.LEFT + round((self.page.width - self.LEFT - 14) * min(max(time_s, 0), self.end_s) / self.end_s)

    def _add(self, label: str, height: int) -> tuple[int, int]:
        top, self.top = self.top, self.top + height + 5
        self.pen.text((self.LEFT - 6, top + height // 2), label, INK, SMALL_FONT, "rm")
        return top, top + height

    def frames(self, video: str | Path, label: str = "frames", end_s: float | None = None, height: int = 38) -> "Lanes":
        """Each thumbnail is the frame at its own middle."""
        top, _ = self._add(label, height)
        last, first = self.x(end_s or self.end_s), frame_at(video, 0)
        step = round(height * first.width / first.height)
        for left in range(self.LEFT, last, step + 1):
            width = min(step, last - left)
            time_s = self.end_s * (left + width / 2 - self.LEFT) / (self.x(self.end_s) - self.LEFT)
            self.page.paste(scaled(frame_at(video, time_s), step).crop((0, 0, width, height)), (left, top))
            self.pen.rectangle((left, top, left + width, top + height), None, RULE)
        return self

    def curve(self, label: str, times: Iterable[float], values: Sequence[float], height: int = 40) -> "Lanes":
        top, bottom = self._add(label, height)
        heights = np.interp(values, (min(values), max(values)), (bottom - 2, top + 2))
        self.pen.line([(self.x(time_s), y) for time_s, y in zip(times, heights, strict=True)], BLUE, 2)
        return self

    def motion(self, video: str | Path) -> "Lanes":
        times, pictures = decoded(video)
        changes = np.abs(np.diff(np.array([picture[::2, ::2, 1] for picture in pictures], np.int16), axis=0))
        return self.curve("motion", times[1:], np.sqrt((changes > 12).mean(axis=(1, 2))))

    def waveform(self, video: str | Path, label: str = "sound", height: int = 34, full: float | None = None) -> "Lanes":
        """`full` is the level that fills the lane: by default the loudest sample."""
        (top, bottom), rate = self._add(label, height), 8000
        levels = np.abs(sound_of(video, rate))[: round(self.end_s * rate)]
        for x, part in enumerate(np.array_split(levels, self.x(len(levels) / rate) - self.LEFT), self.LEFT):
            reach = height / 2 * min(1, part.max() / (full or levels.max()))
            self.pen.line((x, (top + bottom) / 2 - reach, x, (top + bottom) / 2 + reach), BLUE)
        return self

    def bars(self, label: str, spans: Iterable[tuple[float, float, str]]) -> "Lanes":
        """A bar that would overlap the one before it goes in a second row."""
        top, bottom = self._add(label, 18)
        busy_until = 0.0
        for start_s, end_s, text in spans:
            y = top if start_s >= busy_until else bottom + 5
            self.top, busy_until = max(self.top, y + 23), max(busy_until, end_s)
            left, right = self.x(start_s), self.x(end_s)
            self.pen.rectangle((left, y, right, y + 18), "white", "#6b7686")
            while text and SMALL_FONT.getlength(text) > right - left - 4:
                text = text[:-2] + "\u2026" if len(text) > 2 else ""
            self.pen.text((left + 3, y + 9), text, INK, SMALL_FONT, "lm")
        return self

    def marked(self, start_s: float | None = None, end_s: float | None = None, severity: str = "severe") -> Image.Image:
        self.pen.line((self.LEFT, self.top, self.x(self.end_s), self.top), "#6b7686")
        for second in range(0, int(self.end_s) + 1, 1 + int(self.end_s // 9)):
            self.pen.line((self.x(second), self.top, self.x(second), self.top + 3), "#6b7686")
            self.pen.text((self.x(second), self.top + 4), f"{second} s", "#57606a", SMALL_FONT, "ma")
        if start_s is not None:
            self.pen.rectangle((self.x(start_s) - 1, 2, self.x(end_s) + 1, self.top), None, COLOURS[severity], 2)
        return self.page.crop((0, 0, self.page.width, self.top + 20))

    def tile(self, finding: Finding) -> Tile:
        return Tile.of(finding, self.marked(finding.start_s, finding.end_s, finding.severity))


def wrapped(text: str, width: int) -> list[str]:
    lines = [""]
    for word in text.split():
        if FONT.getlength(f"{lines[-1]} {word}") > width:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".strip()
    return lines


def sheet(tiles: Sequence[Tile], columns: int) -> Image.Image:
    """Each tile has its kind on a band in the colour of its severity, then its picture, and then its sentence."""
    width = max(tile.picture.width for tile in tiles)
    page, top = Image.new("RGB", (columns * (width + GAP) + GAP, 600 * len(tiles)), "white"), GAP
    pen = ImageDraw.Draw(page)
    for first in range(0, len(tiles), columns):
        row = tiles[first : first + columns]
        texts = [wrapped(tile.message, width - 12) for tile in row]
        text_top = top + TITLE_HEIGHT + max(tile.picture.height for tile in row)
        bottom = text_top + LINE_HEIGHT * max(map(len, texts)) + 10
        for place, (tile, lines) in enumerate(zip(row, texts, strict=True)):
            left = GAP + place * (width + GAP)
            pen.rectangle((left, top, left + width, text_top), PAPER)
            page.paste(tile.picture, (left + (width - tile.picture.width) // 2, top + TITLE_HEIGHT))
            pen.rectangle((left - 1, top, left + width, bottom), None, RULE)
            pen.rectangle((left - 1, top, left + width, top + TITLE_HEIGHT - 1), COLOURS[tile.severity])
            pen.text((left + 6, top + 3), tile.kind, "white", TITLE_FONT)
            for number, line in enumerate(lines):
                pen.text((left + 6, text_top + 5 + number * LINE_HEIGHT), line, INK, FONT)
        top = bottom + GAP
    return page.crop((0, 0, page.width, top))


def save(picture: Image.Image, path: Path, kinds: Sequence[str] = ()) -> None:
    """The file's comment lists the kinds that it shows, from which a test knows that none is missing."""
    if path.suffix == ".png":
        info = PngImagePlugin.PngInfo()
        info.add_text("comment", " ".join(kinds))
        picture.convert("RGB").quantize(128, dither=Image.Dither.NONE).save(path, optimize=True, pnginfo=info)
    else:
        picture.save(path, quality=72, optimize=True, progressive=True, comment=" ".join(kinds))
