"""Groups candidate pixels, which may be new text, into patches for the detector. All lengths are half-size pixels."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import Mask
from everyframe.measures.ocr.indexer.frame_views import (
    LUMA,
    FrameViews,
    mask_above,
    ringing,
    stroke_contrast,
    to_full,
    to_half,
)

# The least room that the detector needs around a line. These values are all empirical.
_MARGIN_X, _MARGIN_Y = 6, 5
# Kernels that bridge the gaps between words: in a mask of edges, and in the sparser mask of strokes.
_WORD_GAP = np.ones((1, 7), np.uint8)
_STROKE_GAP = np.ones((3, 11), np.uint8)
# Only a huge letter has a straight side as long as a panel or a table's rule does. This fraction of it is still bent.
_RULE_LENGTH = 65
_MIN_TIP_FRACTION = 0.2
_RULE_KERNELS = np.ones((1, _RULE_LENGTH), np.uint8), np.ones((_RULE_LENGTH, 1), np.uint8)
_THICKER_THAN_A_RULE = np.ones((5, 5), np.uint8)
# In a word, strokes fill at least this fraction of a window of this width and height.
_WORD_DENSITY = 0.3
_WORD_WINDOW = 15, 5
# A row through a word crosses this many edges of this many levels.
_MIN_CROSSINGS = 7
_CROSSING_LEVEL = 30
# The smallest legible character.
MIN_CANDIDATE_PIXELS = 3
_MIN_WIDTH, _MIN_HEIGHT = 3, 4
# The detector's fixed cost for each call, as the number of pixels that cost the same, and its mean padding on a side.
_CALL_COST = 1000
_PADDING = 8
# A patch of this many pixels is split if its parts cost less than this fraction of it. The smallest character has this
# many pixels of strokes, and what has none is examined at this scale.
_MIN_AREA_TO_SPLIT = 40_000
_MAX_SPLIT_COST = 0.9
_MIN_CHARACTER_STROKE_PIXELS = 8
_BROAD_SHAPES_SCALE = 0.25
# A letter has a bar: a stroke of at least this length and less than this width, at full size. The tip of a round
# shape has none. Letters with broader strokes need a patch at least this high.
_MIN_BAR_LENGTH = 5
_MAX_BAR_WIDTH = 19
_MIN_BROAD_LINE_HEIGHT = 40


@dataclass(frozen=True, eq=False)
class Patch:
    """A crop of the frame for the detector."""

    area: Box
    candidates: Mask
    """The size of the area. Only a line that holds some of these pixels is of interest."""
    holds_whole_lines: bool
    """False if a line may run on past the area's sides."""
    scale: float = 1.0
    """Less than 1 if only large text is looked for."""

    @property
    def cost(self) -> int:
        """The detector's work, in pixels."""
        return round(self.area.grown(_PADDING, _PADDING).area * self.scale**2) + _CALL_COST


def find_word_boxes(candidates: Mask, edges: Mask) -> list[Box]:
    """Grows the candidates along connected edges, to the whole words and lines that they are part of."""
    if cv2.countNonZero(candidates) < MIN_CANDIDATE_PIXELS:
        return []
    _, top, _, height = cv2.boundingRect(candidates)
    rows = slice(max(0, top - _RULE_LENGTH // 2), top + height + _RULE_LENGTH // 2)
    words = cv2.morphologyEx(_remove_rules(edges[rows]), cv2.MORPH_CLOSE, _WORD_GAP)
    boxes = _component_boxes(words, candidates[rows], MIN_CANDIDATE_PIXELS)
    boxes = [box for box in boxes if box.height >= _MIN_HEIGHT and box.width >= _MIN_WIDTH]
    boxes += _find_huge_characters(boxes, candidates[rows], edges[rows])
    return [box.moved(0, rows.start) for box in boxes]


def _find_huge_characters(words: list[Box], candidates: Mask, edges: Mask) -> list[Box]:
    """The whole shapes whose tips are among the words: the stem of a huge "1" is removed as if it were a rule."""
    tips = [word for word in words if word.height >= _MIN_TIP_FRACTION * _RULE_LENGTH and word.width < 2 * word.height]
    return [
        shape
        for shape in (_component_boxes(edges, candidates, _RULE_LENGTH) if tips else [])
        if shape.height >= max(_RULE_LENGTH, shape.width)
        and any(
            abs(tip.y - shape.y) <= 1 and tip.overlaps(shape) and tip.height >= _MIN_TIP_FRACTION * shape.height
            for tip in tips
        )
    ]


def keep_dense_strokes(strokes: Mask) -> Mask:
    """The strokes that stand as densely as a word's."""
    kept = np.zeros_like(strokes)
    if cv2.countNonZero(strokes) > _WORD_DENSITY * math.prod(_WORD_WINDOW):
        bounds = Box(0, 0, strokes.shape[1], strokes.shape[0])
        part = Box(*cv2.boundingRect(strokes)).grown(*_WORD_WINDOW).intersection(bounds).slices
        dense = mask_above(cv2.blur(strokes[part], _WORD_WINDOW), 255 * _WORD_DENSITY)
        if cv2.countNonZero(dense):
            kept[part] = cv2.bitwise_and(strokes[part], cv2.dilate(dense, np.ones(_WORD_WINDOW[::-1], np.uint8)))
    return kept


def crosses_many_edges(frame: FrameViews, area: Box) -> bool:
    """A row through a word does, and one through the sliver between two shapes does not."""
    luma = frame.plane(LUMA)[to_full(area).slices]
    if luma.shape[1] < 2 * _MIN_CROSSINGS:
        return False
    is_steep = cv2.absdiff(luma[:, 2:], luma[:, :-2]) > _CROSSING_LEVEL
    return int((is_steep[:, 1:] & ~is_steep[:, :-1]).sum(axis=1).max()) >= _MIN_CROSSINGS


def patches_around_clusters(candidates: Mask, min_pixels: int) -> list[Patch]:
    """For a busy background, where edges lead everywhere: each cluster of at least that many candidates."""
    if cv2.countNonZero(candidates) < min_pixels:
        return []
    clusters = _component_boxes(cv2.dilate(candidates, _STROKE_GAP), candidates, min_pixels)
    return patches_around_boxes(clusters, candidates)


def patches_around_boxes(boxes: list[Box], candidates: Mask, *, holds_whole_lines: bool = False) -> list[Patch]:
    """Adds a margin to each box, and merges those that then overlap."""
    bounds = Box(0, 0, candidates.shape[1], candidates.shape[0])
    areas = []
    for box in boxes:
        # Large letters stand further apart, and need more room around them.
        room = min(box.height, box.width, _RULE_LENGTH) // 3
        areas.append(box.grown(max(_MARGIN_X, room), max(_MARGIN_Y, room // 2)).intersection(bounds))
    return [Patch(area, candidates[area.slices], holds_whole_lines) for area in _merge_overlapping(areas)]


def split_by_detail(patch: Patch, frame: FrameViews) -> list[Patch]:
    """Spares the detector the broad shapes in a patch, such as a game's scenery, if that is much less work.

    Each cluster of strokes with a bar gets a patch of its own. Any other text is large, and is found scaled down.
    """
    area, planes = patch.area, frame.half_planes
    if not _has_bar(patch, frame):
        return [replace(patch, scale=_BROAD_SHAPES_SCALE)] if area.height >= _MIN_BROAD_LINE_HEIGHT else []
    if area.area < _MIN_AREA_TO_SPLIT:
        return [patch]
    candidates, strokes = np.zeros_like(planes[0]), np.zeros_like(planes[0])
    candidates[area.slices] = patch.candidates
    for pixels in (plane[area.slices] for plane in planes):
        strokes[area.slices] |= cv2.compare(stroke_contrast(pixels), ringing(pixels), cv2.CMP_GT)
    clusters = _component_boxes(cv2.dilate(strokes, _STROKE_GAP), strokes & candidates, _MIN_CHARACTER_STROKE_PIXELS)
    clusters = [box for box in clusters if _has_bar(patches_around_boxes([box], candidates)[0], frame)]
    parts = patches_around_boxes(clusters, candidates)
    parts.append(replace(patch, candidates=outside_patches(candidates, parts)[area.slices], scale=_BROAD_SHAPES_SCALE))
    return parts if sum(part.cost for part in parts) < _MAX_SPLIT_COST * patch.cost else [patch]


def outside_patches(mask: Mask, patches: list[Patch]) -> Mask:
    """The pixels that the patches do not deal with. Those in a patch's margin are of something that it cuts."""
    rest, (height, width) = mask.copy(), mask.shape
    for patch in patches:
        area, inner = patch.area, patch.area.grown(-_MARGIN_X, -_MARGIN_Y)
        # There is no margin at the edge of the frame.
        left, right = inner.x if area.x else 0, inner.right if area.right < width else width
        top, bottom = inner.y if area.y else 0, inner.bottom if area.bottom < height else height
        rest[top:bottom, left:right] = 0
    return rest


def _has_bar(patch: Patch, frame: FrameViews) -> bool:
    """Whether anything at the candidates stays narrow for some length, upright or level, in any plane."""
    # A broad shape would seem narrow where the patch cuts it.
    area = patch.area.grown(_MAX_BAR_WIDTH // 2, _MAX_BAR_WIDTH // 2).intersection(to_half(frame.bounds))
    inside = patch.area.moved(-area.x, -area.y).slices
    near = cv2.dilate(patch.candidates, np.ones((3, 3), np.uint8))
    planes = [frame.plane(LUMA)[to_full(area).slices], *(chroma[area.slices] for chroma in frame.half_planes[1:])]
    for pixels, step in zip(planes, (1, 2, 2), strict=True):
        noise = ringing(pixels)
        across = np.ones((1, _MAX_BAR_WIDTH // step), np.uint8)
        along = np.ones((math.ceil(_MIN_BAR_LENGTH / step), 1), np.uint8)
        for width, length in (across, along), (across.T, along.T):
            narrow = cv2.compare(stroke_contrast(pixels, width), noise, cv2.CMP_GT)
            # A bar that slants is widened first.
            bars = cv2.erode(cv2.dilate(narrow, length.T), length)
            halved = cv2.resize(bars, (area.width, area.height), interpolation=cv2.INTER_AREA)
            if cv2.countNonZero(cv2.bitwise_and(halved[inside], near)):
                return True
    return False


def _remove_rules(edges: Mask) -> Mask:
    """Takes out long, thin, straight edges, which would connect all the cells of a table."""
    rules = cv2.bitwise_or(*(cv2.morphologyEx(edges, cv2.MORPH_OPEN, kernel) for kernel in _RULE_KERNELS))
    if not cv2.countNonZero(rules):
        return edges
    # A long word is a long run of edges too, but a thick one.
    thick = cv2.morphologyEx(edges, cv2.MORPH_OPEN, _THICKER_THAN_A_RULE)
    return cv2.subtract(edges, cv2.subtract(rules, cv2.dilate(thick, _WORD_GAP, iterations=2)))


def _component_boxes(mask: Mask, candidates: Mask, min_pixels: int) -> list[Box]:
    """The bounding boxes of the mask's connected components that hold at least that many candidates."""
    area = Box(*cv2.boundingRect(mask))
    if not area.area:
        return []
    count, labels = cv2.connectedComponents(mask[area.slices])
    counts = np.bincount(labels[candidates[area.slices] > 0], minlength=count)
    # OpenCV's statistics of components take several times as long as their outlines, of which the outer is the largest.
    boxes: dict[int, Box] = {}
    for outline in cv2.findContours(mask[area.slices], cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y = outline[0, 0]
        if counts[label := int(labels[y, x])] >= min_pixels:
            box = Box(*cv2.boundingRect(outline)).moved(area.x, area.y)
            boxes[label] = max(box, boxes.get(label, box), key=lambda each: each.area)
    return [boxes[label] for label in sorted(boxes)]


def _merge_overlapping(areas: list[Box]) -> list[Box]:
    """Replaces overlapping boxes by the box around them, until none overlap."""
    merged: list[Box] = []
    for area in areas:
        while overlapping := [other for other in merged if other.overlaps(area)]:
            for other in overlapping:
                merged.remove(other)
                area = area.union(other)
        merged.append(area)
    return merged
