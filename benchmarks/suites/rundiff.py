"""`rundiff` should cost a small multiple of decoding both runs."""

from pathlib import Path

import cv2
from footage import capture
from harness import Bench
from support.media import write_video
from support.shop import Screen, checkout


def run(bench: Bench) -> None:
    good = bench.media("checkout-good.webm", lambda path: _record(path, checkout(pace=4, wait_s=4)))
    slow = bench.media("checkout-slow.webm", lambda path: _record(path, checkout(pace=4.5, wait_s=6)))
    changed = Screen(total="Total 48.80")
    wrong = bench.media("checkout-wrong.webm", lambda path: _record(path, checkout(changed, pace=4.5, wait_s=6)))
    for what, other in (("two 720p runs of 20 s that agree", slow), ("two that differ, with OCR", wrong)):
        decoding_s = bench.decoding(good).wall_s + bench.decoding(other).wall_s
        against = {"decoding both": decoding_s} | bench.time_peer("rundiff", good, other)
        bench.show(f"`rundiff` on {what}", bench.everyframe("rundiff", good, other), against)
    moving = capture(bench)
    against = {"decoding both": 2 * bench.decoding(moving).wall_s}
    cost = bench.everyframe("rundiff", moving, moving, runs=1)
    bench.show("`rundiff` on 30 s of moving 1080p60 and itself", cost, against)


def _record(path: Path, screens: list[Screen]) -> None:
    pictures = (cv2.resize(screen.picture(), (1280, 720), interpolation=cv2.INTER_CUBIC) for screen in screens)
    write_video(
        path, pictures, codec="libvpx", options={"deadline": "realtime", "cpu-used": "8", "crf": "8", "b": "1M"}
    )
