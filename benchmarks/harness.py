"""Times whole programs, start-up included, as their users meet them."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import NamedTuple

from support.running import PROGRAM

# A child's peak memory starts at its parent's, so a small process stands between. It needs Linux or macOS.
_STOPWATCH = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
wall_s, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([wall_s, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024 ** (1 + (sys.platform == "darwin"))]))
sys.exit(code)
"""
_DECODE = """
import av, itertools, sys
containers = [av.open(name) for name in sys.argv[1:]]
for container in containers:
    container.streams.video[0].thread_type = "AUTO"
for frames in itertools.zip_longest(*(container.decode() for container in containers)):
    pass
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float

    @classmethod
    def median(cls, costs: Iterable[Sequence[float]]) -> "Cost":
        return cls(*map(median, zip(*costs, strict=True)))


@dataclass(frozen=True)
class Bench:
    scratch: Path
    """The programs' working folder."""
    media_folder: Path
    peer: Path | None
    runs: int

    def media(self, name: str, make: Callable[[Path], object]) -> Path:
        """The file of that name, which `make` writes if it is not there yet."""
        path = self.media_folder / name
        if not path.exists():
            self.media_folder.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f"draft-{name}")
            make(draft)
            draft.replace(path)
        return path

    def everyframe(self, *words: object, warm: bool = False, runs: int | None = None) -> Cost:
        """With an empty cache, or if `warm` with one that the same command has filled."""
        cache = mkdtemp(dir=self.scratch) if warm else None
        if warm:
            self.program(PROGRAM, *words, cache=cache, runs=1)
        return self.program(PROGRAM, *words, cache=cache, runs=runs)

    def decoding(self, *videos: Path) -> Cost:
        """Decoding picture and sound on all cores, of all the videos in step, and doing nothing with them."""
        return self.program(sys.executable, "-c", _DECODE, *videos)

    def program(self, *words: object, cache: str | None = None, runs: int | None = None) -> Cost:
        costs = []
        for _ in range(runs or self.runs):
            done = subprocess.run(
                [sys.executable, "-c", _STOPWATCH, *map(str, words)],
                cwd=self.scratch,
                env=os.environ | {"EVERYFRAME_CACHE_DIR": cache or mkdtemp(dir=self.scratch)},
                capture_output=True,
                text=True,
                check=False,
            )
            if done.returncode not in (0, 1) or "Traceback" in done.stderr:
                sys.exit(f"{' '.join(map(str, words))} gave no answer: {done.stderr}")
            costs.append(json.loads(done.stdout))
        return Cost.median(costs)

    def show(self, what: str, cost: Cost, against: dict[str, float] | None = None) -> None:
        """One row. `against` names the times, in seconds, to which its wall time is compared."""
        ratios = "; ".join(f"{cost.wall_s / wall_s:.2f} of {name}" for name, wall_s in (against or {}).items())
        self.row(what, cost, ratios)

    def row(self, what: str, cost: Cost, ratio: str) -> None:
        print(f"| {what} | {cost.wall_s:.2f} | {cost.cpu_s:.2f} | {cost.peak_mb:.0f} | {ratio} |", flush=True)

    def time_peer(self, *words: object) -> dict[str, float]:
        """Runs vidqa once, if it was named, and gives its time in the form that `show` takes."""
        return {f"vidqa {words[0]}": self.program(self.peer, *words, runs=1).wall_s} if self.peer else {}
