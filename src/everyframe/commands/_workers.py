"""One function over many tasks, in processes of their own, so that a crash loses only the task that caused it.

They are started as plain programs. `multiprocessing` would either fork, or import the caller's script again.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Lock
from typing import Any, TypeVar

from everyframe.core.cores import ONE_THREAD_EACH, share_cores, usable_cores
from everyframe.core.errors import is_debugging
from everyframe.core.progress import announce
from everyframe.files import access

T = TypeVar("T")
R = TypeVar("R")

_PROGRESS_EVERY_S = 0.2
_TIDYING_S = 5.0


def in_workers(function: Callable[[T], R], tasks: Sequence[T], count: int, crashed: Callable[[T, str], R]) -> list[R]:
    """The results in the tasks' order. `function` must be importable, and must turn its own errors into results."""
    count = min(count, len(tasks))
    cores, bounds = usable_cores(), access.bounds()
    workers = [_Worker((function, bounds, max(1, (cores + number) // count))) for number in range(count)]
    waiting, done = deque(enumerate(tasks)), dict[int, tuple[R, list[Any]]]()

    def feed(worker: _Worker) -> None:
        with suppress(IndexError):
            while True:
                place, task = waiting.popleft()
                done[place] = worker.ask(task) or (crashed(task, worker.cause_of_death), [])

    with ThreadPoolExecutor(count) as threads:
        try:
            feeding = [threads.submit(feed, worker) for worker in workers]
            while wait(feeding, _PROGRESS_EVERY_S, FIRST_EXCEPTION).not_done:
                announce(f"Checking {len(tasks)} recordings", len(done) / len(tasks))
                if any(future.done() and future.exception() for future in feeding):
                    break
            for future in filter(lambda future: future.done(), feeding):
                future.result()
        finally:
            waiting.clear()
            for worker in workers:
                worker.stop()
    access.note_outputs([path for place in sorted(done) for path in done[place][1]])
    return [done[place][0] for place in range(len(tasks))]


class _Worker:
    def __init__(self, setup: object) -> None:
        self._setup = setup
        self._process: subprocess.Popen[bytes] | None = None
        self._starting, self._stopped = Lock(), False
        self.cause_of_death = ""

    def ask(self, task: object) -> Any:
        """None if the process dies. The next task then starts another."""
        with self._starting:
            if self._stopped:
                return None
            messages = [task] if self._process else [self._setup, task]
            process = self._process = self._process or _started()
        assert process.stdin
        assert process.stdout
        try:
            process.stdin.write(b"".join(map(pickle.dumps, messages)))
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            with self._starting:
                self._process = None
            code = _ended(process)
            self.cause_of_death = f"signal {-code}" if code < 0 else f"exit code {code}"
            return None

    def stop(self) -> None:
        with self._starting:
            self._stopped, process = True, self._process
        if process:
            process.terminate()
            _ended(process)


def _started() -> subprocess.Popen[bytes]:
    # It finds modules where this process does, and so not in the working folder unless this one does.
    settings = {"PYTHONPATH": os.pathsep.join(sys.path)} | ONE_THREAD_EACH
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if is_debugging() else subprocess.DEVNULL,
        env=os.environ | settings,
    )


def _ended(process: subprocess.Popen[bytes]) -> int:
    try:
        process.wait(_TIDYING_S)
    except subprocess.TimeoutExpired:
        process.kill()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()
    return process.wait()


def _serve() -> None:
    # Ctrl-C reaches the parent too, which stops each worker once, so that it can remove a half-written file.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Whatever a library prints must not get among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(EOFError, KeyboardInterrupt, BrokenPipeError), answers:
        function, bounds, cores = pickle.load(sys.stdin.buffer)
        share_cores(cores)
        with access.within(bounds):
            while True:
                task = pickle.load(sys.stdin.buffer)
                with access.noting_outputs() as written:
                    result = function(task)
                answers.write(pickle.dumps((result, written)))
                answers.flush()


if __name__ == "__main__":
    _serve()
