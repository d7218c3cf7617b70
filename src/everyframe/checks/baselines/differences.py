"""Compares two pictures by content: which blocks only moved, and which patches differ even so."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product

from everyframe.checks.baselines.pictures import (
    BOX_SLACK,
    CELL,
    Line,
    Picture,
    Shift,
    box_around,
    differing_cells,
    grow,
    has_same_strokes,
    is_only_caret,
    plainly_differing,
    touches,
)
from everyframe.checks.baselines.vocabulary import Vocabulary, share_place
from everyframe.checks.baselines.wording import is_time_with_icons, numberless_key, numbers_in, timeless_key
from everyframe.core import Box
from everyframe.core.arrays import Mask, cv2, np

# All empirical. How many blocks, each with a shift of its own, are looked for. A table has one for each column.
_MAX_MOVES = 12
# A block that moved by no more pixels than this is where it was.
_MAX_NUDGE = 3
# What is cut off by a pane's edge cannot be matched for this many pixels past the scroll.
_PANE_EDGE = 4 * CELL
# Fewer lines than this are no pane, and one line that is this many pixels off on both axes is another with its words.
_MIN_PANE_LINES, _MAX_DIAGONAL = 3, 100
# Cells that are this many columns and rows apart, or twice as many, are of one patch.
_PATCH_REACH = 2, 1
# A cell that only moved counts as this fraction of one that changed.
_MOVED_COST = 0.1
# How many pictures are compared in full, of those most alike in their cells and of those most alike in their text.
_CANDIDATES = 2
# A reading of this confidence is trusted to the digit.
_SURE_CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False)
class Patch:
    """Cells near one another that differ."""

    cells: Mask

    @cached_property
    def box(self) -> Box:
        return box_around(self.cells)

    @cached_property
    def size(self) -> int:
        return int(np.count_nonzero(self.cells))


@dataclass(frozen=True, eq=False)
class Move(Patch):
    """A block that is in both pictures, in different places. Its cells and lines are those of the new one."""

    shift: Shift
    lines: list[Line]

    @property
    def swept(self) -> Box:
        """Both places, and what the move brings into view or pushes out."""
        return self.box.grown(abs(self.shift[0]) + _PANE_EDGE, abs(self.shift[1]) + _PANE_EDGE)


@dataclass(frozen=True)
class Difference:
    new: Picture
    old: Picture
    patches: list[Patch]
    moves: list[Move]
    """Those that neither a scroll nor the width of a varying text explains."""
    excused_moves: list[Move]

    @property
    def parts(self) -> list[Patch]:
        return [*self.patches, *self.moves]

    @property
    def pushes(self) -> list[Move]:
        """The blocks that moved up or down, excused or not."""
        moves = [*self.moves, *self.excused_moves]
        return [move for move in moves if abs(move.shift[1]) > max(_MAX_NUDGE, abs(move.shift[0]))]

    @property
    def has_shifted(self) -> bool:
        return bool(self.moves or self.pushes)

    @property
    def cost(self) -> float:
        moved = sum(move.size for move in self.moves) + _MOVED_COST * sum(move.size for move in self.excused_moves)
        return sum(patch.size for patch in self.patches) + _MOVED_COST * moved

    @property
    def is_empty(self) -> bool:
        return not self.patches and not self.moves


def compare(
    new: Picture, old: Picture, words: Vocabulary, within: Mask | None = None, *, may_move: bool = False
) -> Difference:
    """How `new` differs from `old` in the cells `within`, apart from masks, varying text and carets."""
    differing = differing_cells(new, old) | new.cells_in(_renumbered_boxes(new, old))
    differing &= ~new.cells_in([*new.ignored, *old.ignored])
    varying = [box for box in varying_boxes(new, old, words) if touches(differing, box)]
    differing &= ~new.cells_in(varying)
    if not (differing if within is None else differing & within).any():
        return Difference(new, old, [], [], [])
    moves, rest = _find_moves(new, old, differing)
    scrolls = [
        move for move in moves if (may_move and _is_in_reach(move, words)) or _is_scroll(move, new, differing, words)
    ]
    nudges = [move for move in moves if _is_slight(move, varying)]
    excused = list(dict.fromkeys(scrolls + nudges))
    for move in excused:
        rest &= ~(_cells_beside(move, new) if move in nudges else _uncovered_cells(move, new, differing))
    for row, shift in _pushed_rows(new, old, words):
        if (cells := rest & new.cells_in([row])).any():
            came, went = _match_at_shift(new, old, cells, shift)
            recoloured = differing_cells(new, old, cells & ~grow(new.ink | old.ink), shift)
            rest &= ~cells | recoloured | (new.ink & ~came) | (old.ink & ~went)
    if within is not None:
        rest &= within
    return Difference(
        new,
        old,
        [patch for patch in split_into_patches(rest) if not is_only_caret(new, old, patch.cells)],
        [move for move in moves if move not in excused and (within is None or (move.cells & within).any())],
        excused,
    )


def most_alike(picture: Picture, others: Sequence[Picture], within: Mask | None = None) -> list[Picture]:
    """The few others that are worth comparing in full: the nearest in place, and those with the same words anywhere."""

    def distance(other: Picture) -> tuple[int, float]:
        cells = plainly_differing(picture, other)
        count = np.count_nonzero(cells if within is None else cells & within)
        return int(count), cv2.norm(picture.plane_means, other.plane_means, cv2.NORM_L1)

    nearest = sorted(others, key=distance)
    other_letters = {keys: sum(map(len, picture.keys ^ keys)) for keys in {other.keys for other in others}}
    by_text = sorted(nearest, key=lambda other: other_letters[other.keys])
    return list(dict.fromkeys([*nearest[:_CANDIDATES], *by_text[:_CANDIDATES]]))


def least_different(differences: Iterator[Difference]) -> Difference:
    best = next(differences)
    while not best.is_empty and (other := next(differences, None)):
        best = other if other.is_empty or other.cost < best.cost else best
    return best


def split_into_patches(cells: Mask) -> list[Patch]:
    count, labels = cv2.connectedComponents(grow(cells, *_PATCH_REACH).astype(np.uint8))
    return [Patch(cells & (labels == label)) for label in range(1, count)]


def _renumbered_boxes(new: Picture, old: Picture) -> Iterator[Box]:
    """The lines that hold another number than they did. A 3 and an 8 differ by less than a pixel's shift may."""
    twins = defaultdict(list)
    for other in old.lines:
        if other.confidence >= _SURE_CONFIDENCE:
            twins[numberless_key(other.text)].append(other)
    for line in new.lines:
        if line.confidence >= _SURE_CONFIDENCE and (numbers := numbers_in(line.text)):
            others = (other for other in twins[numberless_key(line.text)] if other.key != line.key)
            is_renumbered = any(share_place(line.box, each.box) and numbers != numbers_in(each.text) for each in others)
            if is_renumbered and not has_same_strokes(new, old, line.box):
                yield line.box


def varying_boxes(new: Picture, old: Picture, words: Vocabulary) -> Iterator[Box]:
    """The lines that may read differently. One that has simply gone is not among them, unless it is masked."""
    fixed, theirs = words.sort_lines(old)
    # A place may vary on one page, and hold a fixed line on another. A line that reads the same is compared like any
    # other, since its box may take in an icon beside it.
    ours = [
        line
        for line in words.sort_lines(new)[1]
        if words.is_masked(line.text)
        or not (_is_unchanged(line, theirs) or any(share_place(line.box, each.box) for each in fixed))
    ]
    yield from (line.box.grown(line.box.height // 2, BOX_SLACK) for line in ours)
    for line in theirs:
        has_successor = any(
            share_place(line.box, other.box) or timeless_key(line.text) == timeless_key(other.text) for other in ours
        )
        if has_successor or words.is_masked(line.text):
            yield line.box.grown(line.box.height // 2, BOX_SLACK)


def _is_unchanged(line: Line, approved: list[Line]) -> bool:
    others = (each for each in approved if each.key.startswith(line.key) and share_place(each.box, line.box))
    return any(each.key == line.key or is_time_with_icons(each.text, line.text) for each in others)


def _pushed_rows(new: Picture, old: Picture, words: Vocabulary) -> Iterator[tuple[Box, Shift]]:
    """Where a varying line that is longer or shorter pushes what stands beside it, such as an icon, and how far."""
    for ours, theirs in product(words.sort_lines(new)[1], words.sort_lines(old)[1]):
        if not share_place(ours.box, theirs.box):
            continue
        left, right = ours.box.x - theirs.box.x, ours.box.right - theirs.box.right
        # A line's box may take in a little of its neighbour, so the pixels at its end decide.
        row, reach = ours.box.grown(0, ours.box.height // 2), ours.box.height
        end = ours.box._replace(width=min(row.width, 2 * reach))
        if abs(left) > 1:
            yield Box.from_edges(0, row.y, row.right, row.bottom), _refine_shift(new, old, end, (left, 0), reach)
        if abs(right) > 1:
            shift = _refine_shift(new, old, end.moved(row.width - end.width, 0), (right, 0), reach)
            yield row._replace(width=new.bounds.width), shift


def _match_at_shift(new: Picture, old: Picture, cells: Mask, shift: Shift) -> tuple[Mask, Mask]:
    """Those of the cells whose ink came there by that shift, and those whose old ink went away by it."""
    near = grow(cells, 1, 0) & new.cells_in([box_around(cells)])
    came = cells & ~grow(differing_cells(new, old, near & new.ink, shift), 1, 0)
    went = cells & ~grow(differing_cells(old, new, near & old.ink, (-shift[0], -shift[1])), 1, 0)
    return came, went


def _find_moves(new: Picture, old: Picture, differing: Mask) -> tuple[list[Move], Mask]:
    """Tries the shifts that the lines suggest. Returns those that hold, and the cells that none explains."""
    moves: list[Move] = []
    found_in_old, found_in_new = np.zeros_like(differing), np.zeros_like(differing)
    for shift, lines in _suggest_shifts(new, old, differing):
        lines = [line for line in lines if not any(line in move.lines for move in moves)]
        if len(lines) < (2 if min(map(abs, shift)) > _MAX_DIAGONAL else 1) or len(moves) == _MAX_MOVES:
            continue
        shift = _refine_shift(new, old, max(lines, key=lambda line: line.box.width).box, shift)
        # In a table whose cells repeat, a column that moved sideways also matches the rows above and below.
        if all(shift) and all(_has_moved(new, old, line.box, (shift[0], 0)) for line in lines):
            shift = shift[0], 0
        lines = [line for line in lines if _has_moved(new, old, line.box, shift)]
        if not lines:
            continue
        came, went = _match_at_shift(new, old, differing, shift)
        block = came & new.ink & ~found_in_old & _reach_of(lines, came & new.ink, new)
        if block.any():
            moves.append(Move(block, shift, lines))
        found_in_old |= came
        found_in_new |= went
    if not moves:
        return [], differing
    return moves, differing & ((new.ink & ~found_in_old) | (old.ink & ~found_in_new))


def _reach_of(lines: list[Line], cells: Mask, picture: Picture) -> Mask:
    """The lines' own cells, and the patches that touch them."""
    own = picture.cells_in([reduce(Box.union, (line.box for line in lines))])
    _, labels = cv2.connectedComponents((grow(cells, *_PATCH_REACH) | own).astype(np.uint8))
    return np.asarray(labels == labels[own][0])


def _suggest_shifts(new: Picture, old: Picture, differing: Mask) -> list[tuple[Shift, list[Line]]]:
    """The shifts between equal lines, each with its lines. Those with the most letters come first."""

    def displaced(picture: Picture) -> list[Line]:
        return [line for line in picture.lines if line.key and touches(differing, line.box)]

    twins = defaultdict(list)
    for line in displaced(old):
        twins[line.key].append(line.box)
    lines_by_shift: dict[Shift, list[Line]] = {}
    for line in displaced(new):
        for box in twins[line.key]:
            dx, dy = line.box.x - box.x, line.box.y - box.y
            if max(abs(dx), abs(dy)) > 1 and abs(line.box.width - box.width) <= 2 * BOX_SLACK:
                near = (each for each in lines_by_shift if max(abs(each[0] - dx), abs(each[1] - dy)) <= 1)
                lines_by_shift.setdefault(next(near, (dx, dy)), []).append(line)
    ranked = sorted(
        lines_by_shift.items(), key=lambda item: (-sum(len(line.key) for line in item[1]), sum(map(abs, item[0])))
    )
    return ranked[: 3 * _MAX_MOVES]


def _refine_shift(new: Picture, old: Picture, box: Box, shift: Shift, sideways: int = BOX_SLACK) -> Shift:
    area = box.moved(-shift[0], -shift[1]).grown(sideways, BOX_SLACK).intersection(old.bounds)
    if area.width < box.width or area.height < box.height:
        return shift
    x, y = cv2.minMaxLoc(cv2.matchTemplate(old.planes.y[area.slices], new.planes.y[box.slices], cv2.TM_SQDIFF))[2]
    return box.x - area.x - x, box.y - area.y - y


def _has_moved(new: Picture, old: Picture, box: Box, shift: Shift) -> bool:
    """Whether most of the line's cells match at that shift."""
    cells = new.cells_in([box])
    return bool(2 * np.count_nonzero(differing_cells(new, old, cells, shift)) < np.count_nonzero(cells))


def _is_scroll(move: Move, picture: Picture, differing: Mask, words: Vocabulary) -> bool:
    """Whether the block is on a way that it took in the approved runs.

    They may have been seen to scroll it. If it only jumped, it must be the whole page but for its bars, since a block
    also jumps when a picture above it loads.
    """
    middle = Box(move.box.x, 0, move.box.width, picture.bounds.height).grown(0, -picture.bounds.height // 5)
    is_whole_page = all(touches(differing, line.box) for line in picture.lines_in(middle))

    def is_expected(line: Line) -> bool:
        seen = words.range_of(line.text)
        if seen is None:
            return False
        seen = seen.grown(_MAX_NUDGE, _MAX_NUDGE)
        is_on_way = words.has_scrolled(line.text) or (is_whole_page and seen.y <= line.box.y)
        return is_on_way and seen.x <= line.box.x <= seen.right and line.box.y <= seen.bottom

    return 2 * sum(len(line.key) for line in move.lines if is_expected(line)) > sum(
        len(line.key) for line in move.lines
    )


def _is_in_reach(move: Move, words: Vocabulary) -> bool:
    """Whether the block moved only up or down, or the approved runs had it in different columns too."""
    ranges = filter(None, (words.range_of(line.text) for line in move.lines))
    return abs(move.shift[0]) <= _MAX_NUDGE or any(seen.width > _MAX_NUDGE for seen in ranges)


def _is_slight(move: Move, varying: list[Box]) -> bool:
    """Whether the move is too small to see, or is sideways and within what a longer date or name would push.

    That stands in its rows or, if the block is the head of a table, just under them.
    """
    (across, down), height = map(abs, move.shift), move.lines[0].box.height
    is_pushed = any(box.y < move.box.bottom + 3 * height and box.bottom > move.box.y for box in varying)
    reach = 5 * height if is_pushed else _MAX_NUDGE
    return down <= _MAX_NUDGE and across <= reach


def _uncovered_cells(move: Move, picture: Picture, differing: Mask) -> Mask:
    """What a scroll brings into view and pushes out: a band at either end of what differs in its pane."""
    (dx, dy), bounds = move.shift, picture.bounds
    if abs(dx) > abs(dy) or len(move.lines) < _MIN_PANE_LINES:
        return picture.cells_in([move.swept]) & ~picture.cells_in([move.box])
    pane = box_around(differing & picture.cells_in([move.box.grown(move.box.width, bounds.height)]))
    return picture.cells_in([pane]) & ~picture.cells_in([pane.grown(0, -min(pane.height // 2, abs(dy) + _PANE_EDGE))])


def _cells_beside(move: Move, picture: Picture) -> Mask:
    """The ends of the borders and backgrounds that a small move stretches."""
    reach = abs(move.shift[0]) + 2 * CELL, abs(move.shift[1]) + CELL
    return picture.cells_in([move.box.grown(*reach)]) & ~picture.cells_in(line.box for line in picture.lines)
