"""Durability should cost little: 500 short jobs on two workers, against a plain pool of two processes.

Each job is `report` on a clip of its own, so nothing is answered from the cache. Both sides are warm before the clock
starts. The service's time runs from the first POST to the end of the last job, and its CPU time includes the API's.
"""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing import get_context
from pathlib import Path
from tempfile import mkdtemp

import psutil
from harness import Bench, Cost
from support.media import panning, tone, write_video
from support.postgres import postgres
from support.service import serving, until, working

import everyframe

JOBS = int(os.environ.get("BENCHMARK_JOBS", 500))
WARM_UP = 8
SIZE = 640, 360


def run(bench: Bench) -> None:
    # The service's cost is fixed for each job, so its share depends on how short the jobs are.
    for seconds in 2, 5:
        _compare(bench, seconds)


def _compare(bench: Bench, seconds: int) -> None:
    clips = _clips(bench, seconds)
    with postgres(fsync=True) as cluster:
        # In turns, so that a change in the machine's speed falls on all three.
        rounds = [
            (_pool(bench, clips), _service(bench, clips, None), _service(bench, clips, cluster.new_database()))
            for _ in range(bench.runs)
        ]
    pool, *services = map(Cost.median, zip(*rounds, strict=True))
    bench.show(f"{JOBS} `report` jobs on {seconds} s of 360p, in a pool of two", pool)
    for database, cost in zip(("SQLite", "PostgreSQL"), services, strict=True):
        share = f"{pool.wall_s / cost.wall_s:.2f} of the pool's throughput"
        bench.row(f"The same on two workers and {database}", cost, share)


def _clips(bench: Bench, seconds: int) -> list[Path]:
    """Copies of one clip, told apart by a box that players skip."""
    clip = bench.media(
        f"short-{seconds}s.mp4", lambda path: write_video(path, panning(25 * seconds, size=SIZE), sound=tone(seconds))
    )
    folder = Path(mkdtemp(dir=bench.scratch))
    clips = [folder / f"{number}.mp4" for number in range(WARM_UP + JOBS)]
    for number, path in enumerate(clips):
        path.write_bytes(clip.read_bytes() + b"\0\0\0\x0cfree" + number.to_bytes(4))
    return clips


def _set_up(cache: str) -> None:
    os.environ.update(EVERYFRAME_CACHE_DIR=cache)


def _report(clip: Path) -> str:
    return everyframe.report(clip).model_dump_json()


def _pool(bench: Bench, clips: list[Path]) -> Cost:
    # As the command line and the workers set them.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    with ProcessPoolExecutor(2, get_context("spawn"), _set_up, (mkdtemp(dir=bench.scratch),)) as pool:
        list(pool.map(_report, clips[:WARM_UP]))
        return _timed(lambda: list(pool.map(_report, clips[WARM_UP:])))


def _service(bench: Bench, clips: list[Path], database: str | None) -> Cost:
    folder = Path(mkdtemp(dir=bench.scratch))
    with ExitStack() as stack:
        server = stack.enter_context(serving(folder, "--no-worker", "--root", clips[0].parent, database=database))
        for worker in [stack.enter_context(working(folder, database=database)) for _ in range(2)]:
            worker.logged("working on")

        def listed(status: str) -> list[object]:
            return server.client.get("/api/jobs", params={"status": status, "limit": 1}).json()["jobs"]

        def finish(some: list[Path]) -> None:
            ids = [server.submit(inputs={"path": clip.name}) for clip in some]
            server.finished(ids[-WARM_UP // 2])
            until(lambda: not listed("queued") and not listed("running"), "the last jobs")

        finish(clips[:WARM_UP])
        cost = _timed(lambda: finish(clips[WARM_UP:]))
        assert not listed("error")
        return cost


def _timed(work) -> Cost:
    """Of this process and all below it. The memory is their sum at the end."""

    def used() -> tuple[float, float]:
        cpu_s = megabytes = 0.0
        for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                cpu_s += sum(process.cpu_times()[:4])
                megabytes += process.memory_info().rss / 1024**2
        return cpu_s, megabytes

    (cpu_before_s, _), start = used(), time.perf_counter()
    work()
    wall_s, (cpu_s, megabytes) = time.perf_counter() - start, used()
    return Cost(wall_s, cpu_s - cpu_before_s, megabytes)
