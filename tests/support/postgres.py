"""A real PostgreSQL of the test's own, on a free loopback port."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from support.needs import needs
from support.service import until

PASSWORD = "pg-pass/w0rd"


class Cluster:
    def __init__(self, programs, folder):
        # PostgreSQL refuses to run as root.
        self._as = {"user": "nobody", "cwd": folder} if os.geteuid() == 0 else {}
        self._programs, self._folder, self._numbers = programs, folder, count()
        (folder / "password").write_text(PASSWORD, "utf-8")
        if self._as:
            shutil.chown(folder, "nobody")
        words = ["-D", folder / "data", "-U", "tester", "-E", "UTF8", "--no-locale", "--no-sync", "-A", "password"]
        subprocess.run(
            [programs / "initdb", *words, "--pwfile", folder / "password"], check=True, capture_output=True, **self._as
        )
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]

    def start(self, *, fsync=False):
        settings = ["listen_addresses=127.0.0.1", f"port={self._port}", "unix_socket_directories=", f"fsync={fsync}"]
        self._process = subprocess.Popen(
            [self._programs / "postgres", "-D", self._folder / "data", *(f"--{each}" for each in settings)],
            stderr=subprocess.DEVNULL,
            **self._as,
        )
        until(self._answers, "PostgreSQL to start")

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait(60)

    def new_database(self):
        name = f"jobs_{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://tester:{PASSWORD.replace('/', '%2F')}@127.0.0.1:{self._port}/{name}"

    def _answers(self):
        assert self._process.poll() is None, "PostgreSQL has stopped"
        with suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
            return True
        return False


def programs():
    """The folder of PostgreSQL's programs, if it is installed."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *filter(None, [shutil.which("initdb")])]
    return Path(found[-1]).resolve().parent if found and os.name == "posix" else None


@contextmanager
def postgres(*, fsync=False):
    needs(programs(), "PostgreSQL's initdb and postgres")
    with TemporaryDirectory(prefix="everyframe-postgres-") as folder:
        cluster = Cluster(programs(), Path(folder))
        cluster.start(fsync=fsync)
        try:
            yield cluster
        finally:
            cluster.stop()
