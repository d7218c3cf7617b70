"""Foreign pixels: the boxes in which many pixels lie far outside the range of the source around them."""

from collections.abc import Iterator
from functools import cache, reduce
from typing import NamedTuple

import cv2
import numpy as np

from everyframe.checks.crop.geometry import Size
from everyframe.core import Box
from everyframe.core.arrays import ImageArray, Mask


class _OutlierCluster(NamedTuple):
    """Pixels are foreign where a square of this `side` holds this many whose excess is over `levels`."""

    side: int
    pixels: int
    levels: int


# The values below are empirical, chosen on x264 crops of nine short clips.
# Small and stark, like lettering, or broad and faint, like a watermark. A codec's errors are small and faint.
_CLUSTERS = (
    _OutlierCluster(side=8, pixels=10, levels=40),
    _OutlierCluster(side=16, pixels=32, levels=24),
    _OutlierCluster(side=16, pixels=160, levels=14),
)
MIN_CLUSTER_PIXELS = min(cluster.pixels for cluster in _CLUSTERS)
MIN_CLUSTER_LEVELS = min(cluster.levels for cluster in _CLUSTERS)
# Clusters this close, like the letters of a caption, share one box.
_JOINED_PIXELS = 20


def find_foreign_boxes(excess: ImageArray, output: Size) -> list[Box]:
    """The bounding boxes of the clusters of outliers, in the output's pixels."""
    across, down = output[0] / excess.shape[1], output[1] / excess.shape[0]
    boxes = []
    for area in areas_with_outliers(excess):
        masks = [found for cluster in _CLUSTERS if (found := _find_clusters(excess[area.slices], cluster)) is not None]
        if not masks:
            continue
        outliers = reduce(cv2.max, masks)
        joined = cv2.dilate(outliers, _square(_JOINED_PIXELS))
        for contour in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            around = Box(*cv2.boundingRect(contour))
            box = Box(*cv2.boundingRect(outliers[around.slices])).moved(area.x + around.x, area.y + around.y)
            edges = box.x * across, box.y * down, box.right * across, box.bottom * down
            boxes.append(Box.from_edges(*(round(edge) for edge in edges)))
    return sorted(boxes)


def areas_with_outliers(excess: ImageArray) -> Iterator[Box]:
    """Split where so many rows have none that no box spans them, which spares the space between logo and caption."""
    runs: list[list[int]] = []
    for row in np.flatnonzero(excess.max(axis=1) > MIN_CLUSTER_LEVELS).tolist():
        if not runs or row >= runs[-1][1] + _JOINED_PIXELS:
            runs.append([row, row])
        runs[-1][1] = row + 1
    for top, bottom in runs:
        area = Box(*cv2.boundingRect(cv2.threshold(excess[top:bottom], MIN_CLUSTER_LEVELS, 1, cv2.THRESH_BINARY)[1]))
        if area.area >= MIN_CLUSTER_PIXELS:
            yield area.moved(0, top)


def _find_clusters(excess: ImageArray, cluster: _OutlierCluster) -> Mask | None:
    """The outliers that belong to a cluster of that kind, or None if none do."""
    _, outliers = cv2.threshold(excess, cluster.levels, 1, cv2.THRESH_BINARY)
    if cv2.countNonZero(outliers) < cluster.pixels:
        return None
    counts = cv2.boxFilter(outliers, -1, (cluster.side, cluster.side), normalize=False, borderType=cv2.BORDER_CONSTANT)
    _, centres = cv2.threshold(counts, cluster.pixels - 1, 1, cv2.THRESH_BINARY)
    if not cv2.hasNonZero(centres):
        return None
    return cv2.bitwise_and(outliers, cv2.dilate(centres, _square(cluster.side + 1)))


@cache
def _square(side: int) -> Mask:
    return np.ones((side, side), np.uint8)
