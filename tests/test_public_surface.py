"""What a release offers is a promise. A line of public_surface.txt may be added, and never taken away."""

from support.surface import facts, pinned


def test_nothing_that_was_promised_is_gone():
    assert sorted(pinned() - set(facts())) == []


def test_nothing_is_public_by_accident():
    assert sorted(set(facts()) - pinned()) == [], "if this is meant, run `python tests/support/surface.py`"
