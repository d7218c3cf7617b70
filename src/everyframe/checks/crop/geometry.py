"""The shapes of a crop: windows of a source frame, those that an output's size allows, and aspect ratios."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator

from everyframe.core import Box

Size = tuple[int, int]

MAX_ZOOM = 4
"""The search covers windows down to this many times smaller than the largest that fits."""
# The ratio between sizes that a search tries; refinement closes the rest.
_ZOOM_STEP = 1.06
# Encoders need even sizes, so a side may be up to this far from the exact one.
_ROUNDING_PIXELS = 2

_NUMBER = r"(\d{1,6}(?:\.\d{1,6})?)"
_NUMBER_PAIR = re.compile(rf"{_NUMBER}\s*[:x\u00d7/]\s*{_NUMBER}", re.IGNORECASE)
_COMMON_RATIOS = "9:16", "1:1", "4:5", "16:9", "4:3", "3:4", "2:3", "3:2", "5:4", "21:9"


class CropRect(NamedTuple):
    """A window: the part of a source frame that an output frame shows, in the source's displayed pixels.

    A smooth pan or zoom puts its edges between pixels.
    """

    x: float
    y: float
    width: float
    height: float

    @property
    def size(self) -> Size:
        return max(1, round(self.width)), max(1, round(self.height))

    @property
    def box(self) -> Box:
        return Box(round(self.x), round(self.y), *self.size)

    @property
    def is_on_pixels(self) -> bool:
        return not (self.x % 1 or self.y % 1 or self.width % 1 or self.height % 1)

    def with_size(self, width: float, height: float) -> Self:
        """The centre stays where it is."""
        return type(self)(self.x + (self.width - width) / 2, self.y + (self.height - height) / 2, width, height)

    def interpolate(self, other: "CropRect", fraction: float) -> Self:
        """A fraction over 1 extrapolates past the other window."""
        return type(self)(*(mine + (theirs - mine) * fraction for mine, theirs in zip(self, other, strict=True)))

    def distance(self, other: "CropRect") -> float:
        """The largest distance between corresponding edges."""
        dx, dy = self.x - other.x, self.y - other.y
        return max(abs(dx), abs(dy), abs(dx + self.width - other.width), abs(dy + self.height - other.height))


@dataclass(frozen=True)
class Framing:
    """The sizes of a source and an output, and the windows that they allow."""

    source: Size
    output: Size

    @cached_property
    def largest_window(self) -> CropRect:
        """The largest window of the output's shape, centred."""
        scale = min(self.source[0] / self.output[0], self.source[1] / self.output[1])
        return CropRect(0, 0, *self.source).with_size(self.output[0] * scale, self.output[1] * scale)

    @cached_property
    def usual_sizes(self) -> list[Size]:
        """Most crops are not scaled at all, or else take the whole height or width of the source."""
        unscaled = [self.output] if self.output[0] <= self.source[0] and self.output[1] <= self.source[1] else []
        whole = [self.source] if self.allows_shape(CropRect(0, 0, *self.source)) else []
        return list(dict.fromkeys([*unscaled, *whole, self.largest_window.size]))

    @property
    def zoomed_sizes(self) -> list[Size]:
        largest = self.largest_window
        zooms = (_ZOOM_STEP**step for step in range(math.ceil(math.log(MAX_ZOOM, _ZOOM_STEP)) + 1))
        return [largest.with_size(largest.width / zoom, largest.height / zoom).size for zoom in zooms]

    def allows_shape(self, window: CropRect) -> bool:
        return abs(window.width - window.height * self._aspect) <= self._width_slack(window)

    def clamp(self, window: CropRect) -> CropRect:
        """The nearest window inside the source that is stretched no more than rounding to even pixels explains."""
        height = min(max(window.height, self.largest_window.height / (2 * MAX_ZOOM)), self.source[1])
        slack = self._width_slack(window)
        width = min(max(window.width, height * self._aspect - slack, 1), height * self._aspect + slack, self.source[0])
        height = min(height, (width + slack) / self._aspect)
        x, y, _, _ = window.with_size(width, height)
        return CropRect(min(max(x, 0), self.source[0] - width), min(max(y, 0), self.source[1] - height), width, height)

    def snap(self, window: CropRect, size: Size) -> CropRect:
        """The nearest window of that size whose edges lie on whole pixels."""
        width, height = min(size[0], self.source[0]), min(size[1], self.source[1])
        x, y, _, _ = window.with_size(width, height)
        x, y = min(max(round(x), 0), self.source[0] - width), min(max(round(y), 0), self.source[1] - height)
        return CropRect(x, y, width, height)

    @property
    def _aspect(self) -> float:
        return self.output[0] / self.output[1]

    def _width_slack(self, window: CropRect) -> float:
        """How far the rounding of either side, in the window or in the output, can move the window's width."""
        return _ROUNDING_PIXELS * max(1, self._aspect) * max(1, window.height / self.output[1])


def _normalise_ratio(text: str) -> str:
    parts = _NUMBER_PAIR.fullmatch(text.strip())
    if not parts or not all(map(Fraction, parts.groups())):
        raise ValueError(f"{text!r} is not a ratio; write width and height, as in 9:16")
    return ":".join(parts.groups())


def _normalise_size(text: str) -> str:
    parts = _NUMBER_PAIR.fullmatch(text.strip())
    if not parts or not all(part.isdigit() and int(part) for part in parts.groups()):
        raise ValueError(f"{text!r} is not a size; write width and height in pixels, as in 1080x1920")
    return "x".join(str(int(part)) for part in parts.groups())


RatioText = Annotated[str, AfterValidator(_normalise_ratio)]
SizeText = Annotated[str, AfterValidator(_normalise_size)]


def has_ratio(size: Size, ratio: str) -> bool:
    """Whether the size has the aspect ratio exactly, or with one side rounded to an even number of pixels."""
    across, down = map(Fraction, ratio.split(":"))
    width, height = size
    return min(abs(width - height * across / down), abs(height - width * down / across)) < _ROUNDING_PIXELS


def format_ratio(size: Size) -> str:
    """The common aspect ratio that the size has, such as 9:16, or else its exact one."""
    exact = Fraction(*size)
    common = (ratio for ratio in _COMMON_RATIOS if has_ratio(size, ratio))
    return next(common, f"{exact.numerator}:{exact.denominator}")
