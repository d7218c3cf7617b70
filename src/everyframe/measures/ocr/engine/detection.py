"""Finds lines of text with a DBNet detector, which gives each pixel's probability of lying in the core of a line."""

import cv2
import numpy as np

from everyframe.core import Box
from everyframe.core.arrays import ImageArray
from everyframe.measures.ocr.engine.networks import DETECTOR, run_network

# Pixels: the network was trained on sides that are a multiple of this.
_STRIDE = 32
# DBNet's usual settings: the probability of a pixel in a core, the mean over a core, and the "unclip" ratio.
_MIN_PIXEL_PROBABILITY = 0.3
_MIN_CORE_PROBABILITY = 0.5
_UNCLIP_RATIO = 1.5
# Pixels: a thinner core is noise.
_MIN_CORE_SIDE = 3
# Two boxes are one line if they share a row, are of similar height and nearly touch. In heights of a box; empirical.
_MIN_ROW_OVERLAP = 0.8
_MIN_HEIGHT_RATIO = 0.6
_MAX_GAP = 0.45


def find_lines(image: ImageArray, scale: float = 1.0, *, multiple: int = _STRIDE) -> list[Box]:
    """The upright bounding box of each line, with a small margin.

    For the network the image is resized by `scale`, and its sides are padded to a `multiple`, itself one of 4.
    """
    bounds = Box(0, 0, image.shape[1], image.shape[0])
    if scale != 1:
        size = max(1, round(bounds.width * scale)), max(1, round(bounds.height * scale))
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    height, width = image.shape[:2]
    padded = cv2.copyMakeBorder(image, 0, -height % multiple, 0, -width % multiple, cv2.BORDER_REPLICATE)
    probability = run_network(DETECTOR, padded)[0, :height, :width]
    cores = cv2.dilate((probability > _MIN_PIXEL_PROBABILITY).astype(np.uint8), np.ones((1, 3), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cores)
    lines = []
    for label, (x, y, w, h, area) in enumerate(stats[1:].tolist(), 1):
        core = Box(x, y, w, h).slices
        if min(w, h) >= _MIN_CORE_SIDE and probability[core][labels[core] == label].mean() >= _MIN_CORE_PROBABILITY:
            # A core is smaller than its line by a margin in proportion to area over perimeter.
            margin = _UNCLIP_RATIO * area / (2 * (w + h))
            edges = x - margin, y - margin, x + w + margin, y + h + margin
            lines.append(Box.from_edges(*(round(edge / scale) for edge in edges)).intersection(bounds))
    return _join_along_rows(lines)


def _join_along_rows(boxes: list[Box]) -> list[Box]:
    """Merges neighbours in a row, since the detector breaks monospaced text at its wide spaces."""
    lines: list[Box] = []
    for box in sorted(boxes):
        for index, line in enumerate(lines):
            taller, shorter = max(line.height, box.height), min(line.height, box.height)
            overlap = min(line.bottom, box.bottom) - max(line.y, box.y)
            is_same_row = overlap >= _MIN_ROW_OVERLAP * shorter and shorter >= _MIN_HEIGHT_RATIO * taller
            if is_same_row and box.x - line.right <= _MAX_GAP * shorter:
                lines[index] = line.union(box)
                break
        else:
            lines.append(box)
    return lines
