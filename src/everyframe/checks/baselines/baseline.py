"""What is known of a test from its approved runs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

from pydantic import Field, NonNegativeInt

from everyframe.checks.baselines.differences import Difference, Move, Patch, compare, least_different, most_alike
from everyframe.checks.baselines.pictures import (
    Picture,
    grow,
    is_part_of,
    is_same_page,
    is_shown_beside_line,
    is_shown_by,
    lines_at,
)
from everyframe.checks.baselines.vocabulary import Vocabulary
from everyframe.checks.ui_faults import FaultIdentity
from everyframe.core import Box, Model
from everyframe.core.arrays import FloatArray, Mask, np
from everyframe.measures.ocr import TextIndex, compile_line_pattern
from everyframe.media import Planes, crop_planes, unpack_pictures

HELD_STEP_S = 0.05
"""A checkpoint's times are multiples of this, up to `MAX_HELD_STEPS` times, so that each fits a byte."""
MAX_HELD_STEPS = 254
# Empirical.
_PASSING_S, _PASSING_IN_ONE_RUN_S = 0.5, 1.0


class Masks(Model):
    """What the user has said to leave out of the comparison."""

    regions: tuple[Box, ...] = ()
    patterns: tuple[str, ...] = ()
    """A line that matches one of these regular expressions is left out."""

    def __or__(self, other: "Masks") -> "Masks":
        return Masks(
            regions=tuple(dict.fromkeys(self.regions + other.regions)),
            patterns=tuple(dict.fromkeys(self.patterns + other.patterns)),
        )

    def line_predicate(self) -> Callable[[str], bool]:
        searches = [compile_line_pattern(pattern) for pattern in self.patterns]
        return lambda line: any(search(line) for search in searches)


class Still(Model):
    """A moment of an approved run whose picture is kept."""

    time_s: float
    ignored: list[Box] = Field(default=[])
    base: NonNegativeInt | None = None
    """A picture of an earlier run, if this one is stored only in the `patches` in which it differs from that."""
    patches: list[Box] = Field(default=[])


class ApprovedRun(Model):
    sha256: str
    text: TextIndex
    stills: list[Still]
    """Those that showed something which no earlier run had."""
    faults: list[FaultIdentity]


@dataclass
class Checkpoint:
    """A picture that every approved run came to, at least in part."""

    picture: int
    held_s: FloatArray
    """For each cell, the least time for which a run held it. It is 0 where the runs differ."""
    varying: Mask
    """The cells in which the runs each held something else, such as a chart of live data."""
    is_last: bool
    may_move: bool = False
    """Whether the runs had some of it in different places."""


@dataclass
class Baseline:
    test: str
    bounds: Box
    masks: Masks = field(default_factory=Masks)
    runs: list[ApprovedRun] = field(default_factory=list)
    streams: list[bytes] = field(default_factory=list)
    """The packed pictures of each run."""
    pictures: list[Picture] = field(default_factory=list)
    """Those of all the runs, in order."""
    checkpoints: list[Checkpoint] = field(default_factory=list)
    _nearest: dict[Picture, Difference] = field(default_factory=dict, repr=False)

    @cached_property
    def words(self) -> Vocabulary:
        return Vocabulary([run.text for run in self.runs], self.masks.line_predicate())

    @property
    def passing_s(self) -> float:
        """A look that is held for less may be a passing one: a stalled animation, a pressed control, a step of loading.

        One run may stall anywhere, but several hardly at the same step.
        """
        return _PASSING_S if len(self.runs) > 1 else _PASSING_IN_ONE_RUN_S

    def add_masks(self, masks: Masks) -> None:
        self.masks |= masks
        self._forget()

    def nearest(self, picture: Picture) -> Difference:
        """How the picture differs from the approved one that is most like it."""
        if picture not in self._nearest:
            alike = most_alike(picture, self.pictures)
            self._nearest[picture] = least_different(compare(picture, each, self.words) for each in alike)
        return self._nearest[picture]

    def varying_cells(self, picture: Picture) -> Mask:
        """Where the approved runs each held something else on the picture's page."""
        lines = [line.box for line in self.words.sort_lines(picture)[1]]
        cells = picture.cells_in(area for area in self.words.passages if any(map(area.overlaps, lines)))
        for checkpoint in self.checkpoints:
            if checkpoint.varying.any() and is_same_page(
                picture, self.pictures[checkpoint.picture], checkpoint.varying
            ):
                cells |= checkpoint.varying
        return cells

    def varies(self, picture: Picture, part: Patch) -> bool:
        return bool(2 * np.count_nonzero(self.varying_cells(picture) & part.cells) > part.size)

    def is_new(self, part: Patch, difference: Difference, is_there: Callable[[Picture], bool] | None = None) -> bool:
        """Whether the part looks as no approved run had it at any moment: on that page, or beside the same line.

        `is_there` narrows what counts as that page.
        """
        picture = difference.new
        if self.varies(picture, part):
            return False
        unlike = grow(picture.cells_in([]) | np.logical_or.reduce([each.cells for each in self.nearest(picture).parts]))
        if 2 * np.count_nonzero(unlike & part.cells) < part.size:
            return False
        if is_shown_by(filter(is_there or partial(is_part_of, picture), self.pictures), picture, part.cells):
            return False
        may_shift = bool(difference.pushes)
        return isinstance(part, Move) or not is_shown_beside_line(
            self.pictures, picture, part.cells, may_shift=may_shift
        )

    def add_run(self, run: ApprovedRun, stream: bytes) -> None:
        """Raises ValueError if the stream does not hold the run's stills."""
        earlier = list(self.pictures)
        for still, planes in zip(run.stills, unpack_pictures(stream, *self.bounds[2:]), strict=True):
            load = _loader(planes, still.patches, None if still.base is None else earlier[still.base])
            self.pictures.append(Picture(self.bounds, load, lines_at(run.text, still.time_s), still.ignored))
        self.runs.append(run)
        self.streams.append(stream)
        self._forget()

    def _forget(self) -> None:
        vars(self).pop("words", None)
        self._nearest.clear()


def pasted(patches: dict[Box, Planes], background: Planes) -> Planes:
    """A copy of the background, with those pixels in their boxes, whose corners are even."""
    planes = _copy(background)
    for box, patch in patches.items():
        for place, pixels in zip(crop_planes(planes, box), patch, strict=True):
            place[:] = pixels
    return planes


def _loader(stored: Planes, boxes: list[Box], base: Picture | None) -> Callable[[], Planes]:
    """A picture with small patches is put together on each use, which is quicker than finding memory to keep it."""
    if base and sum(box.area for box in boxes) < base.bounds.area // 2:
        patches = {box: _copy(crop_planes(stored, box)) for box in boxes}
        return lambda: pasted(patches, base.planes)
    whole = pasted({box: crop_planes(stored, box) for box in boxes}, base.planes) if base else stored
    return lambda: whole


def _copy(planes: Planes) -> Planes:
    return Planes(*(plane.copy() for plane in planes))
