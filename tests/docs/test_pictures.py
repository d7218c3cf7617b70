"""`scripts/pictures/findings.py` writes the kinds that a gallery shows into its file's comment."""

import re
from typing import get_args

import pytest
from PIL import Image
from support.manual import ROOT

from everyframe.checks.baselines.departures import DepartureKind

PICTURES = ROOT / "docs/pictures"
PINNED = (ROOT / "tests/public_surface.txt").read_text("utf-8").replace('"', "").splitlines()
# Two checks may have kinds of one name, such as `flicker`. So each line that pins a kind has its own galleries.
GALLERIES = {
    r"finding defects|(choice rule no_defects kinds|result no_defects finding)": ["defects.jpg"],
    r"finding flashes|result no_flashes finding": ["flashes.png"],
    r"finding report|result (format|loudness) finding": ["delivery.jpg"],
    r"finding score": ["subjects.jpg"],
    r"finding verify( test)?|choice json verify (renditions\.)?quality_flags.kind": ["verify.jpg", "bad-framing.jpg"],
    r"choice json verify (renditions\.)?edits.kind": ["allowed-edits.jpg"],
    r"choice json rundiff kind": ["divergences.png"],
    r"choice json captions findings.kind|result captions finding": ["subtitles.png", "burned.jpg"],
    r"choice rule no_ui_faults kinds|result no_ui_faults finding": ["ui-faults.png"],
    r"result \w+ finding": ["rules.png"],
}


def shown_kinds(name):
    with Image.open(PICTURES / name) as picture:
        comment = picture.info["comment"]
    return (comment if isinstance(comment, str) else comment.decode()).split()


def pinned_kinds():
    """Each kind, after the words that say whose it is."""
    for owner, _, kind in (line.rpartition(" ") for line in PINNED):
        if re.fullmatch(
            r"finding .*|result \w+ finding|choice json .*\bkind|choice rule no_(defects|ui_faults) kinds", owner
        ):
            # A quality test of `verify` is shown by its flag.
            yield owner, re.sub(r"test_[45]_", "", kind)


def test_every_pinned_kind_of_finding_has_a_picture():
    shown = {owners: {kind for name in names for kind in shown_kinds(name)} for owners, names in GALLERIES.items()}
    kinds = list(pinned_kinds())
    assert len(kinds) > 100
    assert not [
        (owner, kind)
        for owner, kind in kinds
        if kind not in next((shown[owners] for owners in shown if re.fullmatch(owners, owner)), ())
    ], "add a tile in scripts/pictures/galleries"


@pytest.mark.parametrize("kind", get_args(DepartureKind))
def test_every_kind_of_regression_has_a_picture(kind):
    assert kind in shown_kinds("baselines.png")
