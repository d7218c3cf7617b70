"""Image pyramids of frames, and resampling the pixels under a window."""

import cv2
import numpy as np

from everyframe.checks.crop.geometry import CropRect, Size
from everyframe.core import Box
from everyframe.core.arrays import FloatArray, ImageArray
from everyframe.media import Frame


class ImagePyramid:
    """A frame's luma at each half size. Levels are made on first use, and every output shares those of the source.

    `offset_s` is what is added to the frame's time to get the source's.
    """

    def __init__(self, frame: Frame, end_s: float, offset_s: float = 0.0) -> None:
        self.frame = frame
        self.time_s, self.end_s, self.offset_s = frame.time_s, end_s, offset_s
        self.size = frame.width, frame.height
        self._levels: list[ImageArray] = []

    def lag_s(self, source: "ImagePyramid") -> float:
        """How much later this output frame begins than the source frame: 0 if it lies within that frame's time."""
        latest_s, time_s = max(source.time_s, source.end_s - (self.end_s - self.time_s)), self.time_s + self.offset_s
        return time_s - min(max(time_s, source.time_s), latest_s)

    def crop(self, box: Box) -> "ImagePyramid":
        return ImagePyramid(self.frame.crop(box), self.end_s, self.offset_s)

    def mirror(self) -> "ImagePyramid":
        """Only the levels are mirrored, and not the frame."""
        mirrored = ImagePyramid(self.frame, self.end_s, self.offset_s)
        mirrored._levels = [cv2.flip(self.frame.luma, 1)]
        return mirrored

    def level(self, level: int) -> ImageArray:
        """The luma after that many halvings."""
        if not self._levels:
            self._levels.append(self.frame.luma)
        while len(self._levels) <= level:
            last = self._levels[-1]
            width, height = max(1, last.shape[1] // 2), max(1, last.shape[0] // 2)
            self._levels.append(
                cv2.resize(last[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
            )
        return self._levels[level]


def image_size(image: ImageArray) -> Size:
    return image.shape[1], image.shape[0]


def sample_grid(plane: ImageArray, x: float, y: float, step_x: float, step_y: float, size: Size) -> ImageArray:
    """Bilinear samples on a grid whose first point is at `x`, `y`. A pixel's centre has whole coordinates."""
    if x >= 0 and y >= 0 and step_x >= 1 and step_y >= 1 and not (x % 1 or y % 1 or step_x % 1 or step_y % 1):
        # Whole pixels need none of their neighbours, which are slow to fetch from a frame that is not in the cache.
        inside = plane[int(y) :: int(step_y), int(x) :: int(step_x)][: size[1], : size[0]]
        if inside.shape == size[::-1]:
            return inside.copy()
    matrix = np.array([[step_x, 0, x], [0, step_y, y]], float)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(plane, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def pixels_at(plane: ImageArray, x: FloatArray, y: FloatArray) -> ImageArray:
    """The pixels at those coordinates. A point outside takes the nearest."""
    return cv2.remap(plane, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def extract_window(plane: ImageArray, window: CropRect, size: Size) -> ImageArray:
    """The pixels under the window, resampled to that size."""
    box = window.box
    if window.is_on_pixels and image_size(inside := plane[box.slices]) == window.size:
        return resize(inside, size)
    step_x, step_y = window.width / box.width, window.height / box.height
    x, y = window.x + step_x / 2 - 0.5, window.y + step_y / 2 - 0.5
    return resize(sample_grid(plane, x, y, step_x, step_y, window.size), size)


def resize(image: ImageArray, size: Size) -> ImageArray:
    """Shrinks by area averaging, and enlarges bicubically."""
    if size == image_size(image):
        return image
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC)


def resize_output(plane: ImageArray, size: Size) -> ImageArray:
    """Bicubic in both directions: an enlarged output has no detail to alias, and averaging would soften it."""
    return plane if size == image_size(plane) else cv2.resize(plane, size, interpolation=cv2.INTER_CUBIC)
