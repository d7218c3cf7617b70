"""Makes the manual's pictures of findings: it plants each fault, asks everyframe for it, and draws the answer.

Name some pictures, such as `rules.png`, to make only those. It needs the `test` extra, Chromium and espeak-ng on PATH,
and for the words of captions a Whisper model in EVERYFRAME_TEST_WHISPER, which `tests/support/whisper.py` makes.
"""

import runpy
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import everyframe

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from galleries import browser, captions, crops, footage  # noqa: E402
from galleries.drawing import save, sheet  # noqa: E402

# By picture: what gives its tiles, and how many stand in a row.
GALLERIES = {
    "rules.png": (browser.broken_rules, 3),
    "ui-faults.png": (browser.ui_faults, 2),
    "baselines.png": (browser.regressions, 2),
    "divergences.png": (browser.divergences, 2),
    "defects.jpg": (footage.defects, 2),
    "flashes.png": (footage.flashes, 2),
    "delivery.jpg": (footage.delivery_faults, 2),
    "subjects.jpg": (footage.wrong_subjects, 2),
    "verify.jpg": (crops.bad_crops, 2),
    "allowed-edits.jpg": (crops.allowed_edits, 2),
    "bad-framing.jpg": (crops.bad_framing, 2),
    "subtitles.png": (captions.mistimed_cues, 2),
    "burned.jpg": (captions.badly_burned_cues, 4),
}


def redacted(out: str) -> None:
    everyframe.redact("payment.mp4", builtin=["emails", "cards"], out="safe.mp4")
    everyframe.shot("safe.mp4", at=0.3, crop=(480, 70, 480, 330), out=out)


# The pictures that a command writes itself.
OUTPUTS = {
    "rundiff.png": lambda out: everyframe.rundiff("main.webm", "branch.webm", side_by_side=out),
    "strip.png": lambda out: everyframe.strip("run.webm", changes=True, from_=5.5, out=out),
    "redact.png": redacted,
}

with TemporaryDirectory() as folder, chdir(folder):
    runpy.run_path(str(ROOT / "examples/make.py"))["make"](Path(folder))
    for name in sys.argv[1:] or [*GALLERIES, *OUTPUTS]:
        if name in GALLERIES:
            make_tiles, columns = GALLERIES[name]
            tiles = list(make_tiles())
            save(sheet(tiles, columns), ROOT / "docs/pictures" / name, [tile.kind for tile in tiles])
        else:
            OUTPUTS[name](name)
            picture = Image.open(name)
            picture.thumbnail((1200, 1200))
            save(picture, ROOT / "docs/pictures" / name)
