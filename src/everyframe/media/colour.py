"""What a frame's samples stand for, and converting between colour spaces, with HDR tone-mapped for an SDR screen.

The matrices are those of ITU-R BT.601, BT.709 and BT.2020; PQ and HLG are those of BT.2100. Light is counted in
multiples of reference white, which is 203 nits in HDR (BT.2408).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple, Self

import cv2
import numpy as np
from av import VideoFrame

from everyframe.core.arrays import FloatArray, ImageArray, IntArray

Matrix = Literal["BT.601", "BT.709", "BT.2020"]
Transfer = Literal["SDR", "PQ", "HLG"]

# By FFmpeg's numbers for the tags.
_MATRICES: dict[int, Matrix] = {1: "BT.709", 5: "BT.601", 6: "BT.601", 9: "BT.2020", 10: "BT.2020"}
_TRANSFERS: dict[int, Transfer] = {16: "PQ", 18: "HLG"}
_BT2020_PRIMARIES, _UNTAGGED = 9, 2
# The weights of red and of blue in luma.
_LUMA_WEIGHTS = {"BT.601": (0.299, 0.114), "BT.709": (0.2126, 0.0722), "BT.2020": (0.2627, 0.0593)}
# Linear RGB, from BT.709's primaries to BT.2020's (BT.2087).
_TO_WIDE_GAMUT = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
_BLACK, _SPAN = np.array([16, 128, 128], np.float32), np.array([219, 224, 224], np.float32)

_GAMMA = 2.4
_WHITE_NITS, _PQ_PEAK_NITS, _HLG_PEAK_NITS, _HLG_SYSTEM_GAMMA = 203, 10_000, 1000, 1.2
_PQ_M1, _PQ_M2, _PQ_C1, _PQ_C2, _PQ_C3 = 0.1593017578125, 78.84375, 0.8359375, 18.8515625, 18.6875
_HLG_A, _HLG_B, _HLG_C = 0.17883277, 0.28466892, 0.55991073
# Tone mapping keeps light up to this as it is, and rolls the rest off towards white.
_KNEE = 0.6

# A `ColourTable` is computed at this spacing in levels, and interpolated between.
_TABLE_STEP = 8
_TABLE_POINTS = 256 // _TABLE_STEP + 1
# It is listed in full at this spacing of luma, in 16 MB, once it meets chroma planes of this many pixels.
_LISTED_LUMA_STEP, _MIN_LISTED_PIXELS = 4, 50_000


class Planes(NamedTuple):
    """Eight-bit 4:2:0 in video range: black is 16 and white is 235. They are shared, so never write to them."""

    y: ImageArray
    u: ImageArray
    v: ImageArray


@dataclass(frozen=True)
class ColourSpace:
    """Colours are arrays whose last axis is R, G and B from 0 to 1, or Y, U and V in the levels of `Planes`."""

    matrix: Matrix | None = "BT.709"
    """None if it is not tagged. FFmpeg then takes BT.601."""
    transfer: Transfer = "SDR"
    is_wide_gamut: bool = False

    @classmethod
    def of(cls, frame: VideoFrame) -> Self:
        transfer = _TRANSFERS.get(frame.color_trc, "SDR")
        is_implied = transfer != "SDR" and frame.color_primaries == _UNTAGGED
        return cls(_MATRICES.get(frame.colorspace), transfer, is_implied or frame.color_primaries == _BT2020_PRIMARIES)

    @property
    def is_hdr(self) -> bool:
        return self.transfer != "SDR"

    def __str__(self) -> str:
        return f"HDR ({self.transfer})" if self.is_hdr else self.matrix or "untagged SDR"

    def to_rgb(self, yuv: FloatArray) -> FloatArray:
        rgb: FloatArray = ((yuv - _BLACK) / _SPAN) @ np.linalg.inv(self._rgb_to_yuv).T
        return rgb.clip(0, 1)

    def to_yuv(self, rgb: FloatArray) -> FloatArray:
        yuv: FloatArray = rgb @ self._rgb_to_yuv.T * _SPAN + _BLACK
        return yuv

    def convert_yuv(self, yuv: FloatArray, target: "ColourSpace") -> FloatArray:
        return target.to_yuv(self.convert_rgb(self.to_rgb(yuv), target))

    def convert_rgb(self, rgb: FloatArray, target: "ColourSpace") -> FloatArray:
        """The values that look the same in the target, as far as it can show them."""
        if (self.transfer, self.is_wide_gamut) == (target.transfer, target.is_wide_gamut):
            return rgb
        light = _to_light(rgb, self.transfer)
        if self.is_wide_gamut != target.is_wide_gamut:
            gamut = _TO_WIDE_GAMUT if target.is_wide_gamut else np.linalg.inv(_TO_WIDE_GAMUT)
            light = (light @ gamut.T.astype(np.float32)).clip(0)
        if self.is_hdr and not target.is_hdr:
            light = _roll_off(light)
        return _from_light(light, target.transfer).clip(0, 1)

    @property
    def _rgb_to_yuv(self) -> FloatArray:
        red, blue = _LUMA_WEIGHTS[self.matrix or "BT.601"]
        luma = np.array([red, 1 - red - blue, blue])
        return np.array([luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)], np.float32)


SDR = ColourSpace()


class ColourTable:
    """A smooth function of Y, U and V, tabulated so that it takes about a millisecond on a frame.

    What it does to the luma of colours with the chroma `pivot` is applied to every pixel, and the rest at the size of
    the chroma planes.
    """

    def __init__(self, function: Callable[[FloatArray], FloatArray], pivot: tuple[float, float] = (128, 128)) -> None:
        levels, points = np.arange(256, dtype=np.float32), np.arange(_TABLE_POINTS, dtype=np.float32) * _TABLE_STEP
        self._curve = _to_levels(function(np.column_stack([levels, np.tile(pivot, (256, 1))]))[:, 0])
        y, v, u = np.meshgrid(points, points, points, indexing="ij")
        coarse = function(np.stack([y, u, v], axis=-1)).astype(np.float32)
        below, fraction = np.arange(256) // _TABLE_STEP, (levels % _TABLE_STEP / _TABLE_STEP).reshape(-1, 1, 1, 1)
        table = coarse[below] + np.diff(coarse, axis=0)[below] * fraction
        table[..., 0] = table[..., 0].clip(0, 255) + 128 - self._curve.reshape(-1, 1, 1)
        # A square of U and V for each level of Y, one under the other, in which `remap` interpolates.
        # It is quickest with four channels.
        self._squares = cv2.cvtColor(_to_levels(table).reshape(-1, _TABLE_POINTS, 3), cv2.COLOR_RGB2RGBA)

    def curve_at(self, u: int, v: int) -> ImageArray:
        """What it does to the luma of colours with that chroma."""
        levels = np.arange(256, dtype=np.uint8).reshape(1, -1)
        return self.apply(Planes(levels, np.full_like(levels, u), np.full_like(levels, v))).y.ravel()

    def apply(self, planes: Planes) -> Planes:
        y, u, v = planes
        small_y = cv2.resize(y, u.shape[::-1], interpolation=cv2.INTER_LINEAR)
        rest, u, v, _ = cv2.split(self._interpolate(small_y, u, v))
        rest = cv2.resize(rest, y.shape[::-1], interpolation=cv2.INTER_LINEAR)
        return Planes(cv2.addWeighted(cv2.LUT(y, self._curve), 1, rest, 1, -128), u, v)

    def apply_quickly(self, planes: Planes) -> Planes:
        """For comparing large frames: as `apply` to within about a level, except at sharp edges of colour.

        It interpolates nothing. A sample of chroma counts alike for its four of luma, as in FFmpeg's conversions.
        """
        y, u, v = planes
        if u.size < _MIN_LISTED_PIXELS or y.shape != (2 * u.shape[0], 2 * u.shape[1]):
            return self.apply(planes)
        steps = cv2.resize(y, u.shape[::-1], interpolation=cv2.INTER_LINEAR) // _LISTED_LUMA_STEP
        # Merging is several times slower from rows that have gaps between them.
        indices = cv2.merge([u.copy(), v.copy(), steps, np.zeros_like(steps)]).view("<i4")
        rest, u, v, _ = cv2.split(self._listed.take(indices, mode="clip").view(np.uint8))
        y, rest = cv2.LUT(y.view(np.uint16), self._curve_of_pairs).view(np.uint8), cv2.merge([rest, rest])
        capped = cv2.threshold(rest, 128, 0, cv2.THRESH_TRUNC)[1]
        raised, lowered = (rest - capped).reshape(len(u), -1), (128 - capped).reshape(len(u), -1)
        for rows in y[::2], y[1::2]:
            cv2.subtract(cv2.add(rows, raised, rows), lowered, rows)
        return Planes(y, u, v)

    def _interpolate(self, y: ImageArray, u: ImageArray, v: ImageArray) -> ImageArray:
        """Four channels: 128 more than what is added to the curve's luma, U, V, and one that is unused."""
        rows = cv2.addWeighted(y, _TABLE_POINTS, v, 1 / _TABLE_STEP, 0, dtype=cv2.CV_32F)
        return cv2.remap(self._squares, u * np.float32(1 / _TABLE_STEP), rows, cv2.INTER_LINEAR)

    @cached_property
    def _listed(self) -> IntArray:
        """The four channels as one number, for every U and V in the middle of each step of Y."""
        v, u = np.indices((256, 256), np.uint8)
        middles = range(_LISTED_LUMA_STEP // 2, 256, _LISTED_LUMA_STEP)
        return np.stack([self._interpolate(np.full_like(u, y), u, v) for y in middles]).view(np.uint32).ravel()

    @cached_property
    def _curve_of_pairs(self) -> IntArray:
        """The curve for two pixels at a time."""
        return self._curve[np.arange(1 << 16, dtype=np.uint16).view(np.uint8)].view(np.uint16)


@cache
def conversion_table(source: ColourSpace, target: ColourSpace) -> ColourTable:
    return ColourTable(lambda yuv: source.convert_yuv(yuv, target))


def _to_levels(values: FloatArray) -> ImageArray:
    levels: ImageArray = np.rint(values).clip(0, 255).astype(np.uint8)
    return levels


def _to_light(rgb: FloatArray, transfer: Transfer) -> FloatArray:
    light: FloatArray
    if transfer == "PQ":
        root = rgb ** (1 / _PQ_M2)
        light = ((root - _PQ_C1).clip(0) / (_PQ_C2 - _PQ_C3 * root)) ** (1 / _PQ_M1) * (_PQ_PEAK_NITS / _WHITE_NITS)
    elif transfer == "HLG":
        scene = np.where(rgb <= 0.5, rgb * rgb / 3, (np.exp((rgb - _HLG_C) / _HLG_A) + _HLG_B) / 12)
        light = scene * _luminance(scene) ** (_HLG_SYSTEM_GAMMA - 1) * (_HLG_PEAK_NITS / _WHITE_NITS)
    else:
        light = rgb**_GAMMA
    return light


def _from_light(light: FloatArray, transfer: Transfer) -> FloatArray:
    rgb: FloatArray
    if transfer == "PQ":
        power = (light * (_WHITE_NITS / _PQ_PEAK_NITS)) ** _PQ_M1
        rgb = ((_PQ_C1 + _PQ_C2 * power) / (1 + _PQ_C3 * power)) ** _PQ_M2
    elif transfer == "HLG":
        shown = light * (_WHITE_NITS / _HLG_PEAK_NITS)
        scene = shown * _luminance(shown).clip(1e-9) ** (1 / _HLG_SYSTEM_GAMMA - 1)
        rgb = np.where(scene <= 1 / 12, np.sqrt(3 * scene), _HLG_A * np.log((12 * scene - _HLG_B).clip(1e-9)) + _HLG_C)
    else:
        rgb = light ** (1 / _GAMMA)
    return rgb


def _luminance(light: FloatArray) -> FloatArray:
    red, blue = _LUMA_WEIGHTS["BT.2020"]
    luminance: FloatArray = light @ np.array([[red], [1 - red - blue], [blue]], np.float32)
    return luminance


def _roll_off(light: FloatArray) -> FloatArray:
    """Reinhard's curve above the knee. All three channels are scaled as the brightest is, which keeps the hue."""
    brightest = np.maximum(np.maximum(light[..., :1], light[..., 1:2]), light[..., 2:]).clip(_KNEE)
    over = brightest - _KNEE
    rolled: FloatArray = light * ((_KNEE + over * (1 - _KNEE) / (over + 1 - _KNEE)) / brightest)
    return rolled
