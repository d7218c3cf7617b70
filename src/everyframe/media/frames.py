"""Decoded frames, rotated and scaled as a player shows them."""

import struct
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import cv2
import numpy as np
from av import VideoFrame
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from everyframe.core import Box, Finding
from everyframe.core.arrays import ImageArray
from everyframe.media.colour import SDR, ColourSpace, Planes
from everyframe.media.sizes import StoredSize

# OpenCV's codes, by whether x and y are flipped.
_FLIP_CODES = {(True, False): 1, (False, True): 0, (True, True): -1}
# A grey against which both white and black text can be read.
_OVERLAY_BACKDROP = 96
# Lettering fills about a third of its bounding box, and a disc over three quarters.
_MAX_LETTERING_COVERAGE = 0.6
# A grey level, and the fraction of an outline that must reach it. Empirical.
_NEARLY_WHITE = 224
_MIN_WHITE_OUTLINE = 0.2
# Rows of HDR that are converted at once, which bounds the memory that their floats take.
_TONE_MAPPED_ROWS = 32


@dataclass(frozen=True)
class Orientation:
    """The display matrix as steps: swap the axes, then flip."""

    transposed: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_frame(cls, frame: VideoFrame) -> Self:
        # `frame.rotation` cannot tell a mirror from a half turn.
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    @property
    def is_mirrored(self) -> bool:
        """Each step is a reflection, so an odd number of them is no rotation."""
        return self.transposed ^ self.flip_x ^ self.flip_y

    def apply(self, pixels: ImageArray) -> ImageArray:
        if self.transposed:
            pixels = cv2.transpose(pixels)
        if self.flip_x or self.flip_y:
            pixels = cv2.flip(pixels, _FLIP_CODES[self.flip_x, self.flip_y])
        return pixels


@dataclass(frozen=True)
class Display:
    """The player's window, wide and high enough that no frame is shrunk. Smaller frames are scaled up to it."""

    width: int
    height: int
    orientation: Orientation

    @classmethod
    def from_first_frame(
        cls, frame: VideoFrame, pixel_aspect: Fraction | None, later_sizes: Iterable[StoredSize] = ()
    ) -> Self:
        """The first frame sets the orientation, and the largest frame the size."""
        orientation = Orientation.from_frame(frame)
        first = StoredSize(frame.width, frame.height, pixel_aspect)
        sizes = [first, *(size for size in later_sizes if (size.width, size.height) != (first.width, first.height))]
        width = max(1, *(round(size.width * (size.pixel_aspect or 1)) for size in sizes))
        height = max(size.height for size in sizes)
        return cls(height, width, orientation) if orientation.transposed else cls(width, height, orientation)

    @property
    def unrotated_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation.transposed else (self.width, self.height)


class _Converters(threading.local):
    """Pixel converters for each thread. Setting one up costs more than running it, and they cannot be shared."""

    def __init__(self) -> None:
        self.to_planes = VideoReformatter()
        self.to_rgb = VideoReformatter()


_converters = _Converters()
# The same pixels on every processor.
_EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.BITEXACT


class Frame:
    """A frame and its time. Pixels are converted on first use, and not at all where the decoder's own will do."""

    def __init__(self, decoded: VideoFrame, display: Display, index: int, time_s: float) -> None:
        self.index = index
        self.time_s = time_s
        self.width = display.width
        self.height = display.height
        self.is_key = decoded.key_frame
        self.damage: list[Finding] = []
        """Set on a frame that was asked for by its time. A whole pass has damage in its timeline instead."""
        self.decoded = decoded
        self._display = display
        self._planes: Planes | None = None

    @property
    def planes(self) -> Planes:
        if self._planes is None:
            frame = self.decoded
            if (
                frame.format.name != "yuv420p"
                or frame.color_range == ColorRange.JPEG
                or (frame.width, frame.height) != self._display.unrotated_size
            ):
                frame = self._convert(_converters.to_planes, "yuv420p", _EXACT, dst_color_range=ColorRange.MPEG)
            self._planes = Planes(*(self._display.orientation.apply(plane_array(plane)) for plane in frame.planes))
        return self._planes

    @property
    def luma(self) -> ImageArray:
        """The Y plane, from 16 to 235. It is read-only, since every meter shares it."""
        view = self.planes.y.view()
        view.flags.writeable = False
        return view

    @property
    def colour_space(self) -> ColourSpace:
        return ColourSpace.of(self.decoded)

    def crop(self, region: Box) -> "Frame":
        """A view of the region, as if the video held nothing else."""
        return _CroppedFrame(self, region)

    def rgb(self) -> ImageArray:
        """A new array of height, width and three channels, in full range. HDR is tone-mapped."""
        if (space := self.colour_space).is_hdr:
            deep = self._convert(_converters.to_rgb, "rgb48le", Interpolation.BICUBIC).to_ndarray()
            shown = np.empty(deep.shape, np.uint8)
            for top in range(0, len(deep), _TONE_MAPPED_ROWS):
                rows = slice(top, top + _TONE_MAPPED_ROWS)
                shown[rows] = np.rint(255 * space.convert_rgb(deep[rows] / np.float32(0xFFFF), SDR))
            return self._display.orientation.apply(shown)
        # FFmpeg's default conversion, so that a golden taken with other tools has the same colours at its edges.
        frame = self._convert(_converters.to_rgb, "rgb24", Interpolation.BICUBIC)
        return self._display.orientation.apply(np.array(frame.to_ndarray()))

    def _convert(self, converter: VideoReformatter, pix_fmt: str, method: Interpolation, **colour: Any) -> VideoFrame:
        width, height = self._display.unrotated_size
        return converter.reformat(self.decoded, width, height, pix_fmt, interpolation=method, threads=1, **colour)


def flatten_transparency(frame: VideoFrame) -> VideoFrame:
    """The image over white, as a browser shows it, or over grey if white would hide it."""
    if not frame.format.has_palette and not any(part.is_alpha for part in frame.format.components):
        return frame
    rgba = frame.to_ndarray(format="rgba")
    if rgba[..., 3].min() == 255:
        return frame
    if _is_white_lettering(rgba):
        opacity = rgba[..., 3:].astype(np.float32) / 255
        blend = rgba[..., :3] * opacity + _OVERLAY_BACKDROP * (1 - opacity)
        return VideoFrame.from_ndarray(np.rint(blend).astype(np.uint8), "rgb24")
    darkness = cv2.multiply(255 - rgba[..., :3], cv2.merge([rgba[..., 3]] * 3), scale=1 / 255)
    return VideoFrame.from_ndarray((255 - darkness).astype(np.uint8), "rgb24")


def _is_white_lettering(rgba: ImageArray) -> bool:
    """Whether the opaque pixels are strokes, not a card or a window, and much of their outline is nearly white."""
    opaque = (rgba[..., 3] > 127).astype(np.uint8)
    _, _, width, height = cv2.boundingRect(opaque)
    if cv2.countNonZero(opaque) >= _MAX_LETTERING_COVERAGE * width * height:
        return False
    outline = rgba[opaque > cv2.erode(opaque, np.ones((3, 3), np.uint8))]
    return bool((outline[:, :3].min(axis=1) >= _NEARLY_WHITE).mean() >= _MIN_WHITE_OUTLINE)


def plane_array(plane: VideoPlane) -> ImageArray:
    rows = np.frombuffer(memoryview(plane), np.uint8, plane.height * plane.line_size)
    return rows.reshape(plane.height, plane.line_size)[:, : plane.width]


def crop_planes(planes: Planes, region: Box) -> Planes:
    """Views of the region."""
    colour = Box(region.x // 2, region.y // 2, (region.width + 1) // 2, (region.height + 1) // 2)
    return Planes(planes.y[region.slices], planes.u[colour.slices], planes.v[colour.slices])


class _CroppedFrame(Frame):
    def __init__(self, whole: Frame, region: Box) -> None:
        vars(self).update(vars(whole))
        self.width, self.height = region.width, region.height
        self._whole, self._region = whole, region

    @property
    def planes(self) -> Planes:
        return crop_planes(self._whole.planes, self._region)

    def rgb(self) -> ImageArray:
        return self._whole.rgb()[self._region.slices].copy()
