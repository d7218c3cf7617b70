"""`defects` follows the motion in every frame for a few times the cost of decoding, and `score` reuses its work."""

from footage import capture
from harness import Bench


def run(bench: Bench) -> None:
    video = capture(bench)
    decoding = bench.decoding(video)
    bench.show("Decoding 30 s of 1080p60", decoding)
    for command in "defects", "flashes":
        bench.show(f"`{command}`", bench.everyframe(command, video), {"decoding": decoding.wall_s})
    bench.show("`score`, cached", bench.everyframe("score", video, warm=True))
