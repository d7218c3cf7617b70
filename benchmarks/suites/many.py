"""A folder of recordings should keep every core busy."""

import shutil
from pathlib import Path

from harness import Bench

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "checkout"
_COUNT = 8


def run(bench: Bench) -> None:
    for number in range(_COUNT):
        (test := bench.scratch / "test-results" / f"test-{number}").mkdir(parents=True)
        shutil.copy(EXAMPLE / "checkout.webm", test / "video.webm")
    rules = "--rules", EXAMPLE / "rules.yaml"
    # The copies would share their stored measurements.
    alone = bench.everyframe("ci", "test-results/test-0/video.webm", *rules, "--no-cache")
    together = bench.everyframe("ci", "test-results", *rules, "--no-cache")
    bench.show(f"`ci` on a folder of {_COUNT} recordings", together, {"one after another": _COUNT * alone.wall_s})
    bench.show("the same, cached", bench.everyframe("ci", "test-results", *rules, warm=True))
