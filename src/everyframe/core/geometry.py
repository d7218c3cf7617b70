"""Places in the picture."""

from collections.abc import Iterable
from typing import NamedTuple

from everyframe.core.errors import EveryframeError


class Box(NamedTuple):
    """A rectangle in displayed pixels, after rotation and pixel aspect."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def from_edges(cls, left: int, top: int, right: int, bottom: int) -> "Box":
        return cls(int(left), int(top), max(0, int(right - left)), max(0, int(bottom - top)))

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        """Rows and columns, to index a picture with."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def moved(self, dx: int, dy: int) -> "Box":
        return Box(self.x + dx, self.y + dy, self.width, self.height)

    def scaled(self, factor: float) -> "Box":
        return Box(*(round(value * factor) for value in self))

    def grown(self, dx: int, dy: int) -> "Box":
        return Box(self.x - dx, self.y - dy, self.width + 2 * dx, self.height + 2 * dy)

    def intersection(self, other: "Box") -> "Box":
        (x, y, w, h), (other_x, other_y, other_w, other_h) = self, other
        return Box.from_edges(
            max(x, other_x), max(y, other_y), min(x + w, other_x + other_w), min(y + h, other_y + other_h)
        )

    def union(self, other: "Box") -> "Box":
        (x, y, w, h), (other_x, other_y, other_w, other_h) = self, other
        return Box.from_edges(
            min(x, other_x), min(y, other_y), max(x + w, other_x + other_w), max(y + h, other_y + other_h)
        )

    def overlaps(self, other: "Box") -> bool:
        (x, y, w, h), (other_x, other_y, other_w, other_h) = self, other
        return y < other_y + other_h and other_y < y + h and x < other_x + other_w and other_x < x + w

    def contains(self, other: "Box") -> bool:
        (x, y, w, h), (other_x, other_y, other_w, other_h) = self, other
        return x <= other_x and y <= other_y and other_x + other_w <= x + w and other_y + other_h <= y + h


def fit_size(width: int, height: int, max_side: int) -> tuple[int, int]:
    """The size scaled down, in proportion, until neither side is over `max_side`."""
    scale = min(1.0, max_side / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def require_inside(box: Box, frame: Box, label: str = "", *, hint: str = "") -> Box:
    """Refuses a user's region unless all of it is in the frame. `label` opens the message, and `hint` ends it."""
    if not frame.contains(box):
        problem = f"{label} {_format_box(box)} is not inside the {frame.width}x{frame.height} frame".lstrip()
        raise EveryframeError(f"{problem}; {hint}" if hint else problem)
    return box


def require_overlap(ignored: Iterable[Box], *frames: Box, frames_name: str = "") -> None:
    """Refuses an `--ignore` region that touches none of the frames. It may reach over their edges."""
    for box in ignored:
        if not any(box.overlaps(frame) for frame in frames):
            name = frames_name or f"the {frames[0].width}x{frames[0].height} frame"
            raise EveryframeError(f"--ignore {_format_box(box)} is outside {name}")


def _format_box(box: Box) -> str:
    return ",".join(map(str, box))
