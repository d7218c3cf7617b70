import os
from collections.abc import Sequence
from pathlib import Path

from everyframe.checks.health import Cell, Diff
from everyframe.commands._registry import Category, command
from everyframe.core import (
    Box,
    GreyLevel,
    InputFile,
    Outcome,
    OutputPath,
    Region,
    Result,
    Seconds,
    UnitFraction,
    require_overlap,
)

# Of 64. The perceptual hashes of unrelated images differ in about 32.
_SAME_SCENE_BITS = 20


class DiffResult(Diff, Result):
    pass


@command(Category.GATE, "rerun.webm --at 0.5 --golden checkout.png --ignore 0,0,960,58")
def diff(
    path: InputFile,
    *,
    golden: InputFile,
    at: Seconds | None = None,
    mask_out: OutputPath | None = None,
    ssim_min: UnitFraction = 0.95,
    cell_max: GreyLevel = 25.0,
    ignore: Sequence[Region] = (),
) -> DiffResult:
    """Compare a frame or an image with a golden picture.

    Fails past either limit, or if the sizes differ. A strong local change that is within the limits, such as one
    changed word, is flagged. Text drawn up to a pixel apart is not, nor is codec noise.

    Args:
        path: The video or image.
        golden: The picture that it should match.
        at: The time of the frame; the first by default.
        mask_out: Write a picture that is bright where the two differ.
        ssim_min: The lowest structural similarity that passes.
        cell_max: The highest mean colour error, from 0 to 255, allowed in any cell of an 8 by 8 grid.
        ignore: A region to leave out, such as a clock, as x,y,w,h. Repeat it for more.
    """
    from everyframe.media import (
        colour_error,
        find_local_changes,
        image_at,
        image_bounds,
        perceptual_hash,
        save_image,
        structural_similarity,
        worst_cell,
    )

    seen, wanted = image_at(Path(path), at), image_at(Path(golden))
    size, golden_size = image_bounds(seen)[2:], image_bounds(wanted)[2:]
    if size != golden_size:
        return DiffResult(
            outcome=Outcome.FAIL, passed=False, reason="size-mismatch", size=size, golden_size=golden_size
        )
    ignored = [Box(*region) for region in ignore]
    require_overlap(ignored, image_bounds(seen))
    for box in ignored:
        seen[box.slices] = wanted[box.slices]
    error = colour_error(seen, wanted)
    ssim, (row, col, mad) = structural_similarity(seen, wanted), worst_cell(error)
    distance = (perceptual_hash(seen) ^ perceptual_hash(wanted)).bit_count()
    if mask_out is not None:
        save_image(error, mask_out)
    passed = round(ssim, 6) >= ssim_min and mad <= cell_max
    changes = find_local_changes(seen, wanted) if passed else []
    return DiffResult(
        outcome=Outcome.FLAGGED if changes else Outcome.of(passed),
        passed=passed,
        size=size,
        golden_size=golden_size,
        ssim=ssim,
        worst_cell=Cell(row=row, col=col, mad=mad),
        phash_distance=distance,
        scene_match=distance <= _SAME_SCENE_BITS,
        mask=None if mask_out is None else os.fspath(mask_out),
        ignored=ignored or None,
        local_changes=changes or None,
    )
