"""`report` should cost little more than decoding, and its memory should not grow with length."""

from footage import capture
from harness import Bench


def run(bench: Bench) -> None:
    video = capture(bench)
    decoding, report = bench.decoding(video), bench.everyframe("report", video)
    bench.show("Decoding 30 s of 1080p60", decoding)
    bench.show("`report`", report, {"decoding": decoding.wall_s} | bench.time_peer("report", video))
    longer = bench.everyframe("report", capture(bench, 300), runs=1)
    bench.show("`report` on 300 s", longer, {"30 s": report.wall_s})
