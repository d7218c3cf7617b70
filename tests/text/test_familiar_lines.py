"""A line that an approved run showed is known by its pixels, and no other line is taken for it."""

from functools import partial

import cv2
import numpy as np
import pytest
from support.media import flat, with_text

from everyframe.core import Box
from everyframe.measures.ocr import ReadPicture
from everyframe.measures.ocr.indexer.familiar import FamiliarPictures

PLACE = Box(8, 8, 200, 24)
DIMMED = 0.4


def page(text, size, gain=1.0):
    """With the noise of a codec."""
    luma = with_text(flat((240, 240, 240), (224, 40)), text, (12, 10), size)[..., 0]
    coded = cv2.imencode(".jpg", (luma * gain).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 70])[1]
    return cv2.imdecode(coded, cv2.IMREAD_GRAYSCALE)


def reading(approved, shown, size, gain):
    """Given the approved line as it is and as it looks behind a dialog."""
    pictures = [ReadPicture(partial(page, approved, size, each), [(approved, PLACE, 1.0)]) for each in (DIMMED, 1.0)]
    known = FamiliarPictures(pictures).known_reading(page(shown, size, gain), PLACE)
    return known and known.text


@pytest.mark.parametrize("gain", [1.0, 0.7, DIMMED])
def test_words_are_known_however_far_they_are_dimmed(gain):
    assert reading("Received payments", "Received payments", 14, gain) == "Received payments"


@pytest.mark.parametrize("gain", [1.0, 0.7, DIMMED])
@pytest.mark.parametrize("size", [12, 14, 18])
@pytest.mark.parametrize(
    ("approved", "shown"),
    [
        ("Received payments", "Recieved payments"),
        ("Save", "Sane"),
        ("Not found", "Hot found"),
        ("Total 36", "Total 38"),
    ],
)
def test_another_letter_or_digit_is_never_known(approved, shown, size, gain):
    assert reading(approved, shown, size, gain) is None
