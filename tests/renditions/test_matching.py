"""The short cuts that make a comparison quick give the same answers as the long way."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.media import texture

from everyframe.checks.crop import sharpness
from everyframe.checks.crop.edges import EdgeScene, EdgeTemplate, edge_map
from everyframe.checks.crop.foreign import find_foreign_boxes
from everyframe.checks.crop.geometry import CropRect
from everyframe.checks.crop.masks import FrameMask
from everyframe.checks.crop.matching import AlignedPlanes, match_pixels
from everyframe.checks.crop.recolouring import UNCHANGED
from everyframe.core import Box
from everyframe.media import ColourSpace, Planes, conversion_table

SIZE = 608, 1080


@pytest.fixture(scope="module")
def planes():
    y, v, u = cv2.split(cv2.cvtColor(texture(0, SIZE), cv2.COLOR_RGB2YCrCb))
    return Planes(y, u[::2, ::2].copy(), v[::2, ::2].copy())


def cropped(planes, width, height):
    return Planes(planes.y[:height, :width], *(each[: (height + 1) // 2, : (width + 1) // 2] for each in planes[1:]))


def aligned(expected, actual, index=0):
    height, width = actual.y.shape
    return AlignedPlanes(expected, actual, SimpleNamespace(width=width, height=height, index=index))


def by_the_formula(expected, actual):
    """The mismatch and the excess, as the reference page defines them."""
    floor, square = np.clip(round(expected.y[::4].std() / 4), 2, 4), np.ones((3, 3), np.uint8)
    (height, width), found = expected.y.shape, []
    for one, other, scale in zip(expected, actual, (1, 2, 2), strict=True):
        low, high, value = (each.astype(np.int16) for each in (cv2.erode(one, square), cv2.dilate(one, square), other))
        is_wrong = abs(value - one) > np.rint(floor + (high - low) / 2)
        both = np.array([is_wrong, np.maximum(value - high, low - value).clip(0)], np.uint8)
        found.append(both.repeat(scale, 1).repeat(scale, 2)[:, :height, :width])
    return np.max(found, axis=0)


@pytest.mark.parametrize("size", [(607, 701), (81, 45), (4, 4), (1, 4), (3, 1)], ids=str)
@pytest.mark.parametrize("noise", [0, 1.4, 2, 9], ids=["exact", "few wrong", "few wrong beside edges", "many wrong"])
@pytest.mark.parametrize("is_drawn_on", [False, True], ids=["clean", "drawn on"])
def test_every_pixel_is_judged_by_the_formula(planes, size, noise, is_drawn_on):
    dice, expected = np.random.default_rng(0), cropped(planes, *size)
    actual = Planes(
        *((each + dice.normal(0, noise, each.shape)).clip(0, 255).round().astype("u1") for each in expected)
    )
    if is_drawn_on:
        actual.y[:12, :12], actual.y[-9:, -30:] = 255, 0
        actual.y[200:300, 100:400:3], actual.y[500:530, 300:304] = 0, 255
        actual.u[-4:, :4], actual.v[40:90, 50:150], actual.v[300:301, 200:201] = 0, 255, 255
    is_wrong, excess = by_the_formula(expected, actual)
    match = match_pixels(expected, aligned(expected, actual), None)
    assert np.array_equal(match.mismatch.image, 255 * is_wrong)
    assert match.foreign == find_foreign_boxes(excess * is_wrong, size)
    assert match.rate == pytest.approx(1 - is_wrong.mean(), abs=1e-12)

    ignored = Box(95, 83, 121, 150)
    if Box(0, 0, *size).contains(ignored):
        is_wrong[ignored.grown(2, 2).slices] = 0
        match = match_pixels(expected, aligned(expected, actual), FrameMask([ignored], size))
        assert match.foreign == find_foreign_boxes(excess * is_wrong, size)
        assert match.rate == pytest.approx(1 - is_wrong.sum() / (is_wrong.size - ignored.grown(2, 2).area), abs=1e-12)


def test_over_some_frames_the_sharpness_of_every_row_counts(planes, monkeypatch):
    def ratio(indices):
        how = {"is_size_requested": False, "is_padded": False}
        source, window = SimpleNamespace(luma=planes.y), CropRect(0, 0, *SIZE)
        energies = [
            sharpness.gradient_energies(source, window, aligned(planes, soft, index), UNCHANGED, [None], **how)[0]
            for index in indices
        ]
        return sharpness.Energies(*np.mean(energies, axis=0)).sharpness_ratio

    soft = planes._replace(y=planes.y.copy())
    soft.y[100:350] = cv2.GaussianBlur(planes.y, (0, 0), 3)[100:350]
    in_bands = ratio(range(26))
    monkeypatch.setattr(sharpness, "_BANDED_PIXELS", planes.y.size)
    assert in_bands == pytest.approx(ratio([0]), abs=0.01)
    assert in_bands < 0.9


@pytest.mark.parametrize("size", [(600, 400), (599, 401)], ids=str)
@pytest.mark.parametrize("space", [ColourSpace("BT.601"), ColourSpace("BT.2020", "PQ", is_wide_gamut=True)], ids=str)
def test_large_frames_are_recoloured_as_small_ones_are(planes, space, size):
    table, part = conversion_table(ColourSpace(), space), cropped(planes, *size)
    for quick, smooth in zip(table.apply_quickly(part), table.apply(part), strict=True):
        differences = cv2.absdiff(quick, smooth)
        assert (differences.mean() < 0.5, np.percentile(differences, 99) <= 2) == (True, True)


def test_edges_are_found_where_opencv_finds_them(planes):
    scene, template = planes.y[:67, :121].copy(), planes.y[20:56, 70:90] // 2
    scene[:, :40] = 16
    _, best, _, corner = cv2.minMaxLoc(cv2.matchTemplate(edge_map(scene), edge_map(template), cv2.TM_CCOEFF_NORMED))
    assert EdgeScene(scene).find(EdgeTemplate(template, (121, 67))) == (pytest.approx(best, abs=1e-4), corner)
    assert corner == (70, 20)
    assert EdgeScene(np.full_like(scene, 16)).find(EdgeTemplate(template, (121, 67)))[0] == pytest.approx(0, abs=1e-3)
