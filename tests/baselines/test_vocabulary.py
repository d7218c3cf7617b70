"""Which lines may read differently from run to run."""

import pytest

from everyframe.checks.baselines.differences import varying_boxes
from everyframe.checks.baselines.pictures import Line, Picture
from everyframe.checks.baselines.vocabulary import Vocabulary
from everyframe.core import Box, Span
from everyframe.measures.ocr import TextIndex, TextTrack

BOX = Box(20, 40, 200, 16)


def vocabulary(texts):
    """Of a run for each text."""
    tracks = (TextTrack(text=text, confidence=1, span=Span(0, 2), places=[(0, BOX)]) for text in texts)
    return Vocabulary([TextIndex(tracks=[track]) for track in tracks], lambda _: False)


@pytest.mark.parametrize(
    ("approved", "shown", "varies"),
    [
        (["2 minutes ago"], "3 minutes_ago", True),
        (["2 minutes ago"], "14minutesago", True),
        (["2 minutes ago"], "3 minules ago", True),
        (["Kit added a label now"], "Kit added a label 1 minute ago", True),
        (["Saved 2 minutes ago"], "Saved just now", True),
        (["Buy now"], "Buy now", False),
        (["Selected plan: pay now"], "Selected plan: pay 3 March 2027", False),
        (["Updated 09:41"], "Updated 7", False),
        (["Delivery in 3 days"], "Delivery in 2 days", True),
        (["Delivery in 3 days", "Delivery in 3 days"], "Delivery in 3 weeks", False),
        (["Request 81-4f-07-c2-93-55", "Request 20-9b-63-1e-48-7a"], "Request ab-7c-1d-ef-40-92", True),
        (["Request 81-4f-07-c2-93-55", "Request 20-9b-63-1e-48-7a"], "Request failed with status 502", False),
    ],
)
def test_a_line_varies(approved, shown, varies):
    assert vocabulary(approved).varies(shown, BOX) == varies


@pytest.mark.parametrize(
    ("approved", "is_left_out"), [("Just now", False), ("Just now B", False), ("2 days ago", True)]
)
def test_a_time_that_reads_the_same_hides_no_icon_beside_it(approved, is_left_out):
    new, old = (Picture(BOX, None, [Line(text, BOX, 1)]) for text in ("Just now", approved))
    assert any(varying_boxes(new, old, vocabulary([approved, "Just now"]))) == is_left_out
