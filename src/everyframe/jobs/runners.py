"""Warm child processes that run the commands, so that a crash, a hang or a cancellation costs one job."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil

from everyframe.core.cores import ONE_THREAD_EACH
from everyframe.jobs.orders import Answer, Task
from everyframe.jobs.settings import SECRET_VARIABLE, TOKEN_VARIABLE, Settings
from everyframe.jobs.store.opening import DATABASE_VARIABLE

_MB = 1024**2
_SECRETS = (DATABASE_VARIABLE, SECRET_VARIABLE, TOKEN_VARIABLE, "PGPASSWORD")


class Runner:
    """One child process. It is sent a task as a line of JSON, and answers with another."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "everyframe.jobs.running"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=ONE_THREAD_EACH | {name: value for name, value in os.environ.items() if name not in _SECRETS},
        )
        self._gauge = psutil.Process(self._process.pid)
        self._stopped_because: str | None = None
        self.busy_since: float | None = None

    @property
    def usable(self) -> bool:
        return self._stopped_because is None and self._process.poll() is None

    @property
    def memory_mb(self) -> float:
        try:
            # On Windows a virtual environment's python.exe only starts the real one.
            started = self._gauge.children() if sys.platform == "win32" else []
            return sum(each.memory_info().rss for each in (self._gauge, *started)) / _MB
        except psutil.Error:
            return 0

    def run(self, task: Task) -> Answer:
        assert self._process.stdin
        assert self._process.stdout
        self.busy_since = time.monotonic()
        with suppress(OSError):
            self._process.stdin.write(json.dumps(task.model_dump()).encode() + b"\n")
            self._process.stdin.flush()
        line = self._process.stdout.readline()
        self.busy_since = None
        if line.endswith(b"\n"):
            return Answer(**json.loads(line))
        return Answer(error=self._stopped_because or _crash(self._process.wait()))

    def stop(self, reason: str) -> None:
        """From any thread. The reason becomes the error of the task that is running."""
        self._stopped_because = self._stopped_because or reason
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


def _crash(code: int) -> str:
    how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    return f"the process that ran the job crashed ({how}); the file may be malformed, or the machine out of memory"


class Runners:
    """As many runners as jobs may run at once."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Linux ends a runner when the thread that started it ends, so one lasting thread starts them all.
        self._starter = ThreadPoolExecutor(1, "runner-starter")
        self._lock = threading.Lock()
        self._all: set[Runner] = set()
        self._closed = False
        # The last used is the warmest. Only the first is started before it is needed.
        self._idle = [self._start()]
        self._places = threading.Semaphore(settings.concurrency)
        self.waiting = 0

    @contextmanager
    def lent(self, within_s: float | None = None) -> Iterator[Runner | None]:
        """Waits until one is free, or gives None."""
        with self._lock:
            self.waiting += 1
        has_place = self._places.acquire(timeout=within_s)
        with self._lock:
            self.waiting -= 1
            runner = self._idle.pop() if has_place and self._idle else None
        if not has_place:
            yield None
            return
        try:
            # What earlier jobs left in memory must not count against this one.
            if runner and (not runner.usable or runner.memory_mb > self._settings.job_memory_mb / 2):
                self._retire(runner)
                runner = None
            runner = runner or self._start()
            yield runner
        finally:
            if runner:
                self._idle.append(runner)
            self._places.release()

    def enforce_limits(self) -> None:
        seconds, megabytes = self._settings.job_timeout_s, self._settings.job_memory_mb
        with self._lock:
            runners = list(self._all)
        for runner in runners:
            if (since := runner.busy_since) is None:
                continue
            if time.monotonic() - since > seconds:
                runner.stop(f"the job ran for more than {seconds:g} s; if it needs longer, raise --job-timeout")
            elif runner.memory_mb > megabytes:
                runner.stop(f"the job used more than {megabytes} MB; if it needs more, raise --job-memory-mb")

    def stop(self) -> None:
        """Ends every task, now and from now on."""
        with self._lock:
            self._closed = True
            for runner in self._all:
                runner.stop("the worker is stopping")

    def close(self) -> None:
        for runner in list(self._all):
            self._retire(runner)
        self._starter.shutdown()

    def _start(self) -> Runner:
        runner = self._starter.submit(Runner).result()
        with self._lock:
            self._all.add(runner)
            if self._closed:
                runner.stop("the worker is stopping")
        return runner

    def _retire(self, runner: Runner) -> None:
        with self._lock:
            self._all.discard(runner)
        runner.close()
