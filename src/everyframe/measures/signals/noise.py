"""Codec noise: by how much two copies of the same picture may differ.

A codec rings around edges, so the limit for a pixel is a floor plus a fraction of the contrast around it. The table
in `Noise` has those two numbers for each comparison that everyframe makes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from everyframe.core.arrays import FloatArray, ImageArray, Mask, cv2
from everyframe.measures.signals.planes import local_range

if TYPE_CHECKING:
    from everyframe.media import Frame

# In pixels: the side of the square whose contrast counts, which is about as far as ringing reaches.
RINGING_WINDOW = 5
# After a keyframe. Empirical.
_RECOVERY_FRAMES = 2


class NoiseProfile(NamedTuple):
    floor: float
    """In levels of 255."""
    contrast_fraction: float

    def with_floor(self, floor: float) -> NoiseProfile:
        return self._replace(floor=floor)

    def limit(self, contrast: FloatArray) -> FloatArray:
        """The largest difference that is still noise, at each of these contrasts."""
        return self.floor + self.contrast_fraction * contrast

    def limit_image(self, contrast: ImageArray) -> ImageArray:
        """`limit` for an 8-bit image, rounded to 8 bits, which is several times quicker."""
        return cv2.convertScaleAbs(contrast, alpha=self.contrast_fraction, beta=self.floor)


class Noise:
    """The profiles. All values are empirical.

    They differ in what is compared, since halving or blurring averages noise out, and in which mistake costs more.
    """

    # Freezes, at half size. Noise that counts as a change hides a freeze, and a missed digit of a clock invents one.
    NEXT_FRAME = NoiseProfile(8, 0.16)
    NEXT_FRAME_CHROMA = NoiseProfile(14, 0.16)
    # Against the start of a still, or across a keyframe: the codec has sharpened the picture, or coded it afresh.
    RECODED = NoiseProfile(30, 0.16)
    SHARPENED_CHROMA = NoiseProfile(52, 0.16)
    KEYFRAME_CHROMA = NoiseProfile(80, 0.16)

    # The amount of motion between frames that are known to differ. Moving edges are the signal, so they cost less.
    MOTION = NoiseProfile(10, 0.1)

    # Screen states and page loads. One pixel marks a whole cell, and a false change adds a state or delays a load.
    CELL = NoiseProfile(24, 0.2)

    # Where OCR must look again, at half size. A false change costs only time, and a missed one loses text.
    TEXT_CHANGE = NoiseProfile(9, 0.2)
    TEXT_CHANGE_AT_KEYFRAME = NoiseProfile(32, 0.2)
    # Whether a line of text is still the same, lightly blurred. It is all edges, and a 6 must differ from an 8.
    TEXT_LINE = NoiseProfile(7, 0.25)
    # Added to that at a keyframe.
    TEXT_LINE_KEYFRAME_EXTRA = NoiseProfile(36, 0.1)

    # Two recordings, lightly blurred, each with noise of its own. The contrast is that of a whole 16-pixel tile.
    TWO_RECORDINGS = NoiseProfile(17, 0.05)
    TWO_RECORDINGS_CHROMA = NoiseProfile(8, 0.05)

    # A run against an approved one, lightly blurred, and already allowed a pixel's shift.
    TWO_RUNS = NoiseProfile(10, 0.12)
    TWO_RUNS_CHROMA = NoiseProfile(8, 0.3)

    # Where a template is sought again. A false change costs only time, so ringing is not allowed for.
    TEMPLATE_SEARCH = NoiseProfile(10, 0)

    # A copy against its source. Scaling shifts edges by part of a pixel, while flat areas survive almost exactly.
    RENDITION = NoiseProfile(4, 0.5)

    # Only people see the last two, so they do without the cost of contrast.
    # The area that `shot --zoom` enlarges, in blurred RGB. Only a plain change should widen it.
    ZOOM = NoiseProfile(24, 0)
    # A report's plot of motion, which should show faint changes too.
    PLOT = NoiseProfile(8, 0)


def exceeds_noise(now: ImageArray, then: ImageArray, profile: NoiseProfile) -> Mask:
    """A mask, 255 where two planes differ by more than codec noise."""
    mask = cv2.threshold(cv2.absdiff(now, then), profile.floor, 255, cv2.THRESH_BINARY)[1]
    if not profile.contrast_fraction:
        return mask
    # Contrast is costly, so it is found only around the pixels that are over the floor.
    x, y, width, height = cv2.boundingRect(mask)
    if width:
        margin = RINGING_WINDOW // 2
        part = slice(max(0, y - margin), y + height + margin), slice(max(0, x - margin), x + width + margin)
        mask[part] = cv2.threshold(excess_over_noise(now[part], then[part], profile), 0, 255, cv2.THRESH_BINARY)[1]
    return mask


def excess_over_noise(now: ImageArray, then: ImageArray, profile: NoiseProfile) -> ImageArray:
    """By how many levels each pixel differs more than codec noise explains."""
    contrast = cv2.min(local_range(now, RINGING_WINDOW), local_range(then, RINGING_WINDOW))
    return cv2.subtract(cv2.absdiff(now, then), profile.limit_image(contrast))


class KeyframeNoise:
    """Tracks when noise is at its worst: a keyframe codes the picture afresh, and the next few frames sharpen it."""

    def __init__(self) -> None:
        self._after_key = True
        self._frames_left = 0

    def affects(self, frame: Frame) -> bool:
        """Takes every frame in turn. Where all are keyframes, a still picture is coded the same way each time."""
        if frame.is_key and not self._after_key:
            self._frames_left = 1 + _RECOVERY_FRAMES
        is_affected = self._frames_left > 0
        self._after_key, self._frames_left = frame.is_key, max(0, self._frames_left - 1)
        return is_affected
