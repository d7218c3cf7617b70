"""A picture of the screen with its lines of text, and the cells in which two pictures differ.

Two recordings of one page differ by codec noise, and by where each stroke falls between pixels. So a pixel differs only
if it lies outside the range of the other picture's pixels around it, after a light blur.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from everyframe.checks.baselines.wording import text_key
from everyframe.checks.secrets import HIDDEN
from everyframe.core import Box
from everyframe.core.arrays import ImageArray, Mask, cv2, np, true_runs
from everyframe.measures.ocr import TextIndex
from everyframe.measures.signals import RINGING_WINDOW, Noise, NoiseProfile, halve, is_caret, local_range
from everyframe.media import Planes, crop_planes

CELL = 8
"""The side of a cell, in pixels."""
BOX_SLACK = 2
"""Pixels by which the fitted boxes of one line differ between two readings."""
Shift = tuple[int, int]
NO_SHIFT = 0, 0

# All empirical. A cell differs if this many of its pixels do.
_MIN_PIXELS = 3
# The mean of a cell differs plainly, faintly, or perhaps, by more than this many levels.
_PLAIN_LEVEL, _FAINT_LEVEL, _SLIGHT_LEVEL = 10, 6, 3
# A cell holds ink, which is an edge or a stroke, if its levels span this many.
_INK_LEVEL = 20
# A stroke is what stands out from the mean of a square of this side, by more than this many levels.
_STROKE_WINDOW, _STROKE_LEVEL = (9, 9), 14
# Of a line's contrast. Codec noise stays under 0.2, and another digit differs by 0.3 to 0.8, or by 0.2 at 10 px.
# Between these two, the limit is this many times the median difference along the line.
_STROKE_NOISE_FRACTIONS, _PEAK_TO_MEDIAN = (0.15, 0.25), 5
# Two pictures agree in some cells if no more than this fraction of them differ. Where the second fraction
# plainly do, they are compared no further.
_SHOWN_FRACTION, _HOPELESS_FRACTION = 0.25, 0.8
# A tint moves the means by no more levels than this, and the strokes of no more than this fraction of its cells.
_TINT_LEVEL, _TINT_STRAY_FRACTION = 24, 0.2
_CARET_CELLS = 8
_MIN_ANCHOR_LETTERS = 3
_SAME_PAGE_FRACTION = 0.6
_AROUND, _RINGING = np.ones((3, 3), np.uint8), np.ones((RINGING_WINDOW, RINGING_WINDOW), np.uint8)


class Line(NamedTuple):
    text: str
    box: Box
    confidence: float

    @property
    def key(self) -> str:
        return text_key(self.text)


def lines_at(index: TextIndex, time_s: float) -> list[Line]:
    return [Line(track.text, track.box_at(time_s), track.confidence) for track in index.on_screen(time_s)]


@dataclass(eq=False)
class Picture:
    bounds: Box
    load: Callable[[], Planes]
    lines: list[Line]
    ignored: Sequence[Box] = ()
    """Where it was masked."""
    load_means: Callable[[], ImageArray] | None = None
    """A quicker way to `plane_means` than through its pixels."""

    @property
    def planes(self) -> Planes:
        return self.load()

    @cached_property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of cells."""
        return -(-self.bounds.height // CELL), -(-self.bounds.width // CELL)

    @cached_property
    def plane_means(self) -> ImageArray:
        """The mean Y, U and V of each cell, with one plane above the other."""
        if self.load_means:
            return self.load_means()
        return cv2.vconcat(list(map(_cell_means, self.planes, (CELL, CELL // 2, CELL // 2))))

    @cached_property
    def means(self) -> ImageArray:
        """The same as three channels."""
        return cv2.merge(np.split(self.plane_means, 3))

    @cached_property
    def ink(self) -> Mask:
        """For each cell, whether it holds an edge or a stroke."""
        return _count_in_cells(_above(local_range(halve(self.planes.y), 2), _INK_LEVEL), CELL // 2, self.grid) > 0

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(line.key for line in self.lines)

    @property
    def readable_lines(self) -> list[Line]:
        """Those whose pixels are all there, as they were recorded."""
        return [line for line in self.lines if self.bounds.contains(line.box) and HIDDEN not in line.text]

    def lines_in(self, box: Box) -> list[Line]:
        """The lines whose middle rows the box touches."""
        return [line for line in self.lines if line.box.grown(0, -line.box.height // 3).overlaps(box)]

    def cells_in(self, boxes: Iterable[Box]) -> Mask:
        cells = np.zeros(self.grid, bool)
        for box in boxes:
            cells[to_cells(box.intersection(self.bounds)).slices] = True
        return cells


def is_under(line: Box, masks: Iterable[Box]) -> bool:
    """Whether a mask covers some of the line's letters, and does not just graze its box."""
    return any(map(line.grown(-BOX_SLACK, -line.height // 4).overlaps, masks))


def to_cells(box: Box) -> Box:
    """The columns and rows of the cells that a box touches."""
    if not box.area:
        return Box(0, 0, 0, 0)
    return Box.from_edges(box.x // CELL, box.y // CELL, -(-box.right // CELL), -(-box.bottom // CELL))


def touches(cells: Mask, box: Box) -> bool:
    return bool(cells[to_cells(Box.from_edges(max(0, box.x), max(0, box.y), box.right, box.bottom)).slices].any())


def box_around(cells: Mask) -> Box:
    """In pixels. At the frame's edge it may reach a little past it."""
    return Box(*(CELL * side for side in cv2.boundingRect(cells.astype(np.uint8))))


def grow(cells: Mask, columns: int = 1, rows: int = 1) -> Mask:
    return cv2.dilate(cells.astype(np.uint8), np.ones((2 * rows + 1, 2 * columns + 1), np.uint8)) > 0


def plainly_differing(one: Picture, other: Picture) -> Mask:
    """A quick, rough answer: the cells whose means are far apart."""
    return _means_apart(one, other, _PLAIN_LEVEL)


def is_same_page(one: Picture, other: Picture, ignoring: Mask | None = None) -> bool:
    """Whether the two have most of their ink in common."""
    return is_part_of(one, other, ignoring) and is_part_of(other, one, ignoring)


def is_part_of(one: Picture, other: Picture, ignoring: Mask | None = None) -> bool:
    """Whether the other has most of the first one's ink, as a page has that of its half-painted self."""
    ink = one.ink if ignoring is None else one.ink & ~ignoring
    shared = np.count_nonzero(ink & other.ink & ~plainly_differing(one, other))
    return bool(shared >= _SAME_PAGE_FRACTION * np.count_nonzero(ink))


def faintly_differing(one: Picture, other: Picture) -> Mask:
    """The cells whose means are further apart than a codec moves them as it sharpens a picture."""
    return _means_apart(one, other, _FAINT_LEVEL)


def differing_cells(new: Picture, old: Picture, among: Mask | None = None, shift: Shift = NO_SHIFT) -> Mask:
    """Which of those cells of `new` differ from `old`, once that is moved by `shift`.

    A cell for which `old` has no pixels after the move differs.
    """
    cells = np.ones(new.grid, bool) if among is None else among.copy()
    if shift == NO_SHIFT:
        cells &= grow(_means_apart(new, old, _SLIGHT_LEVEL))
    seen = box_around(cells).grown(CELL, CELL).intersection(new.bounds).intersection(old.bounds.moved(*shift))
    # From a cell's corner, and with an even size.
    left, top = seen.x + -seen.x % CELL, seen.y + -seen.y % CELL
    part = Box.from_edges(left, top, seen.right - seen.right % 2, seen.bottom - seen.bottom % 2)
    if not part.area or not cells.any():
        return cells
    # Only the rows and columns near a doubtful cell are compared, and on most pages those are few.
    grid, source = to_cells(part).slices, part.moved(-shift[0], -shift[1])
    near = grow(cells)[grid]
    kept: tuple[Mask, Mask] = near.max(axis=1), near.max(axis=0)
    if not kept[0].any():
        return cells
    runs = list(map(true_runs, kept))
    noises = Noise.TWO_RUNS, Noise.TWO_RUNS_CHROMA, Noise.TWO_RUNS_CHROMA
    luma, *chroma = map(_differing_pixels, _packed(new.planes, part, *runs), _packed(old.planes, source, *runs), noises)
    shape = int(kept[0].sum()), int(kept[1].sum())
    counts = _count_in_cells(luma, CELL, shape), _count_in_cells(cv2.bitwise_or(*chroma), CELL // 2, shape)
    cells[grid][np.ix_(*kept)] &= np.maximum(*counts) >= _MIN_PIXELS
    return cells


def has_same_strokes(one: Picture, other: Picture, box: Box) -> bool:
    """A closer look at a line than `differing_cells` takes, which tells one digit from another."""
    ours, theirs = (cv2.GaussianBlur(each.planes.y[box.slices], (3, 3), 0) for each in (one, other))
    contrast = max(_INK_LEVEL, int(np.ptp(ours)), int(np.ptp(theirs)))
    gaps = np.sort(cv2.absdiff(ours, theirs).max(axis=0)) / contrast
    return bool(gaps[-1] <= np.clip(_PEAK_TO_MEDIAN * gaps[len(gaps) // 2], *_STROKE_NOISE_FRACTIONS))


def is_shown_by(others: Iterable[Picture], picture: Picture, cells: Mask) -> bool:
    """Whether the others, between them, look as the picture does in those cells, to the digit and but for a caret."""
    unlike = cells
    for other in others:
        rough = plainly_differing(picture, other) & unlike
        if np.count_nonzero(rough) > max(_CARET_CELLS, _HOPELESS_FRACTION * np.count_nonzero(unlike)):
            continue
        box = box_around(unlike)
        numbers = [
            line.box
            for line in picture.lines_in(box)
            if line.key not in other.keys and any(map(str.isdigit, line.text))
            if box.grown(CELL, CELL).contains(line.box) and not has_same_strokes(picture, other, line.box)
        ]
        differing = differing_cells(picture, other, unlike)
        if differing.any() and is_only_caret(picture, other, differing):
            differing[:] = False
        unlike = differing | (unlike & picture.cells_in(numbers))
        if _mostly_agree(unlike, picture, cells):
            return True
    return False


def is_shown_beside_line(others: Iterable[Picture], picture: Picture, cells: Mask, *, may_shift: bool) -> bool:
    """Whether another picture has the line that is nearest to those cells, and looks the same beside it.

    If it `may_shift`, the two may be higher or lower there.
    """
    box = box_around(cells)
    inside = picture.lines_in(box)
    around = [line for line in picture.lines if line not in inside and len(line.key) >= _MIN_ANCHOR_LETTERS]
    anchor = min(around, key=lambda line: line.box.union(box).area - line.box.area, default=None)
    if anchor is None:
        return False
    for other in others:
        if anchor.key not in other.keys or any(line.key not in other.keys for line in inside):
            continue
        for twin in (line.box for line in other.lines if line.key == anchor.key):
            down = anchor.box.y - twin.y
            if abs(anchor.box.x - twin.x) <= 1 and (may_shift or abs(down) <= 1):
                shift = 0, down if abs(down) > 1 else 0
                if _mostly_agree(differing_cells(picture, other, cells, shift), picture, cells):
                    return True
    return False


def _mostly_agree(unlike: Mask, picture: Picture, cells: Mask) -> bool:
    parts = cells, cells & picture.ink
    return all(np.count_nonzero(unlike & part) <= _SHOWN_FRACTION * np.count_nonzero(part) for part in parts)


def shows(other: Picture, picture: Picture, cells: Mask) -> bool:
    return is_shown_by([other], picture, cells)


def is_only_caret(one: Picture, other: Picture, cells: Mask) -> bool:
    box = box_around(cells).intersection(one.bounds)
    if box.width > 2 * CELL:
        return False
    difference = cv2.absdiff(one.planes.y[box.slices], other.planes.y[box.slices])
    return is_caret(Box(*cv2.boundingRect(_above(difference, int(difference.max()) // 2))), blurred=True)


def is_tint(one: Picture, other: Picture, cells: Mask) -> bool:
    """Whether those cells have the same strokes, if any, and are only a little lighter or darker."""
    if cv2.absdiff(one.means, other.means)[cells].max(axis=1).mean() > _TINT_LEVEL:
        return False
    box = box_around(cells).intersection(one.bounds)
    ours, theirs = (cv2.convertScaleAbs(_strokes(each.planes.y[box.slices]), beta=-128) for each in (one, other))
    stray = _above(cv2.max(_outweighing(ours, theirs), _outweighing(theirs, ours)), _STROKE_LEVEL)
    grid = to_cells(box)
    counts = _count_in_cells(stray, CELL, (grid.height, grid.width))[cells[grid.slices]]
    return bool(np.count_nonzero(counts >= _MIN_PIXELS) <= _TINT_STRAY_FRACTION * len(counts))


def _outweighing(strokes: ImageArray, others: ImageArray) -> ImageArray:
    """By how much each stroke is stronger than another colour could make those around it."""
    return cv2.subtract(strokes, cv2.convertScaleAbs(cv2.dilate(others, _AROUND), alpha=2))


def _strokes(luma: ImageArray) -> ImageArray:
    """Grey 128 where it is flat."""
    return cv2.addWeighted(cv2.blur(luma, (2, 2)), 1, cv2.blur(luma, _STROKE_WINDOW), -1, 128)


def is_only_resampled(one: Picture, other: Picture, cells: Mask) -> bool:
    """Whether those cells hold a hairline that falls otherwise between pixels: fainter and wider, but as heavy."""
    box = box_around(cells)
    if min(box.width, box.height) > CELL or one.lines_in(box) or other.lines_in(box):
        return False
    gaps = (one.means.astype(int) - other.means)[grow(cells)].sum(axis=0) / np.count_nonzero(cells)
    return bool(np.abs(gaps).max() <= _FAINT_LEVEL) and is_tint(one, other, cells)


def stray_cells(picture: Picture, others: Sequence[Picture], area: Box) -> Mask:
    """The cells in the area with strokes that are in none of the others, not even as a fade or a blend of them."""
    grid = to_cells(area.intersection(picture.bounds))
    part = Box(*(CELL * side for side in grid)).slices
    ours = _strokes(picture.planes.y[part])
    darkest = brightest = np.full_like(ours, 128)
    for theirs in (_strokes(other.planes.y[part]) for other in others):
        darkest, brightest = (
            cv2.min(darkest, cv2.erode(theirs, _AROUND)),
            cv2.max(brightest, cv2.dilate(theirs, _AROUND)),
        )
    stray = _above(cv2.max(cv2.subtract(ours, brightest), cv2.subtract(darkest, ours)), _STROKE_LEVEL)
    cells = np.zeros(picture.grid, bool)
    cells[grid.slices] = _count_in_cells(stray, CELL, (grid.height, grid.width)) >= _MIN_PIXELS
    return cells


def _packed(planes: Planes, box: Box, rows: list[tuple[int, int]], columns: list[tuple[int, int]]) -> list[ImageArray]:
    """Those runs of the box's rows and columns of cells, pushed together."""
    packed = []
    for plane, side in zip(crop_planes(planes, box), (CELL, CELL // 2, CELL // 2), strict=True):
        strip = cv2.vconcat([plane[side * start : side * stop] for start, stop in rows])
        packed.append(cv2.hconcat([strip[:, side * start : side * stop] for start, stop in columns]))
    return packed


def _differing_pixels(one: ImageArray, other: ImageArray, noise: NoiseProfile) -> Mask:
    ours, theirs = (cv2.GaussianBlur(plane, (3, 3), 0) for plane in (one, other))
    if cv2.norm(ours, theirs, cv2.NORM_INF) <= noise.floor:
        return np.zeros_like(ours)
    gaps, ranges = [], []
    for pixels, around in (ours, theirs), (theirs, ours):
        darkest, brightest = cv2.erode(around, _AROUND), cv2.dilate(around, _AROUND)
        gaps.append(cv2.max(cv2.subtract(pixels, brightest), cv2.subtract(darkest, pixels)))
        ranges.append(cv2.subtract(brightest, darkest))
    limit = noise.limit_image(cv2.dilate(cv2.max(*ranges), _RINGING))
    differing: Mask = cv2.compare(cv2.max(*gaps), limit, cv2.CMP_GT)
    return differing


def _means_apart(one: Picture, other: Picture, level: int) -> Mask:
    y, u, v = cv2.absdiff(one.plane_means, other.plane_means).reshape(3, *one.grid)
    apart: Mask = np.maximum(np.maximum(y, u), v) > level
    return apart


def _above(image: ImageArray, level: int) -> Mask:
    return cv2.threshold(image, level, 255, cv2.THRESH_BINARY)[1]


def _cell_means(plane: ImageArray, side: int) -> ImageArray:
    height, width = plane.shape
    if height % side or width % side:
        plane = cv2.copyMakeBorder(plane, 0, -height % side, 0, -width % side, cv2.BORDER_REPLICATE)
    while side > 1:
        plane, side = halve(plane), side // 2
    return plane


def _count_in_cells(mask: Mask, side: int, shape: tuple[int, int]) -> ImageArray:
    """How many pixels of each cell are set."""
    below, beside = shape[0] * side - mask.shape[0], shape[1] * side - mask.shape[1]
    padded = cv2.copyMakeBorder(mask, 0, below, 0, beside, cv2.BORDER_CONSTANT) if below or beside else mask
    return cv2.convertScaleAbs(_cell_means(padded, side), alpha=side * side / 255)
