"""`--html` should add at most a fifth to the analysis."""

import json

from footage import dashboard
from harness import Bench

from suites.text import RULES


def run(bench: Bench) -> None:
    (bench.scratch / "rules.json").write_text(json.dumps({"rules": RULES}), "utf-8")
    words = "ci", dashboard(bench), "--rules", "rules.json"
    plain = bench.everyframe(*words)
    bench.show("`ci` on 60 s of a dashboard, 720p25", plain)
    bench.show("the same with `--html`", bench.everyframe(*words, "--html", "page.html"), {"no page": plain.wall_s})
