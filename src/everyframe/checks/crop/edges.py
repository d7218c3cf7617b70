"""Edge maps, and finding one within another by their normalised cross-correlation.

A search tries many templates on a scene, and a scan the same templates on many scenes. So the Fourier transform of
each is kept, where `cv2.matchTemplate` would take both again for every pair.
"""

import math

import cv2
import numpy as np

from everyframe.checks.crop.geometry import Size
from everyframe.checks.crop.pyramid import image_size
from everyframe.core.arrays import FloatArray, ImageArray

# In an edge map, an edge of this contrast counts half as much as the strongest. Empirical.
_HALF_EDGE_LEVELS = 3
# A part of a scene whose variance is far under this is flat, and what it correlates with is only rounding error.
_FLAT_VARIANCE = 1e-7


def edge_map(plane: ImageArray) -> FloatArray:
    """A band-pass of the plane, compressed so that strong and faint edges count much alike."""
    levels = plane.astype(np.float32)
    band = cv2.GaussianBlur(levels, (3, 3), 0) - cv2.blur(levels, (7, 7))
    compressed: FloatArray = band / (np.abs(band) + _HALF_EDGE_LEVELS)
    return compressed


class EdgeTemplate:
    """The edges of a plane, to be looked for in scenes of one size, which is no smaller."""

    def __init__(self, plane: ImageArray, scene: Size) -> None:
        edges = edge_map(plane)
        mean, deviation = (each.item() for each in cv2.meanStdDev(edges))
        self.size, self.is_flat = image_size(plane), deviation == 0
        self.spectrum = _transform((edges - mean) / ((deviation or 1) * math.sqrt(edges.size)), scene)


class EdgeScene:
    def __init__(self, plane: ImageArray) -> None:
        self.size, self._edges = image_size(plane), edge_map(plane)
        self._spectrum = _transform(self._edges, self.size)
        self._sums, self._squares = cv2.integral2(self._edges, sdepth=cv2.CV_64F)
        self._norms: dict[Size, FloatArray] = {}

    def find(self, template: EdgeTemplate) -> tuple[float, tuple[int, int]]:
        """The highest correlation, and the template's corner there. A flat template fits anywhere."""
        if template.is_flat:
            return 1.0, (0, 0)
        norms = self._norms_under(template.size)
        spectrum = cv2.mulSpectrums(self._spectrum, template.spectrum, 0, conjB=True)
        products = cv2.idft(spectrum, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE, nonzeroRows=len(norms))
        _, correlation, _, (x, y) = cv2.minMaxLoc(products[: norms.shape[0], : norms.shape[1]] / norms)
        return correlation, (x, y)

    def _norms_under(self, size: Size) -> FloatArray:
        """For each place of a template of that size, the norm of the edges under it, less their mean."""
        if size not in self._norms:
            (width, height), pixels = size, math.prod(size)
            columns = (table[height:] - table[:-height] for table in (self._sums, self._squares))
            sums, squares = (each[:, width:] - each[:, :-width] for each in columns)
            self._norms[size] = np.sqrt((squares - sums * sums / pixels + _FLAT_VARIANCE * pixels).astype(np.float32))
        return self._norms[size]


def _transform(edges: FloatArray, scene: Size) -> FloatArray:
    padded = np.zeros([cv2.getOptimalDFTSize(side) for side in scene[::-1]], np.float32)
    padded[: edges.shape[0], : edges.shape[1]] = edges
    return cv2.dft(padded, nonzeroRows=len(edges))
