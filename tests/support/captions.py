"""Recordings of a page on which lines of text come and go at known times."""

from functools import cache
from typing import NamedTuple

from support.media import FPS, flat, with_text, write_video


class Caption(NamedTuple):
    text: str
    start_s: float
    end_s: float
    at: tuple[int, int] = (20, 20)
    size: int = 20
    colour: str = "black"


def captioned(path, captions, seconds=None, **options):
    @cache
    def picture(shown):
        page = flat(250, (480, 272))
        for caption in shown:
            page = with_text(page, caption.text, caption.at, caption.size, caption.colour)
        return page

    def shown(frame):
        return tuple(one for one in captions if round(one.start_s * FPS) <= frame < round(one.end_s * FPS))

    frames = range(round(FPS * (seconds or max(caption.end_s for caption in captions))))
    return write_video(path, (picture(shown(frame)) for frame in frames), **options)
