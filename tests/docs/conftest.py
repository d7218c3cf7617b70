"""The folder that a reader makes with `examples/make.py`, and stand-ins for what no example can give."""

import os
import runpy
import shutil
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from filelock import FileLock
from support.history import new_store, record_pipeline
from support.manual import ROOT
from support.model_servers import PROVIDERS, serving


def write_readers_own(folder):
    """A history of jobs, an Android project, and the clone's examples."""
    store = new_store(folder / "data")
    record_pipeline(store, 200, days=20, start=datetime.now(UTC) - timedelta(days=20), drop_from=0.7)
    store.dispose()
    (folder / "gradlew").write_text("#!/bin/sh\n", "utf-8")
    (folder / "gradlew").chmod(0o755)
    shutil.copytree(ROOT / "examples", folder / "examples")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """It is made once, also for the several processes of xdist, whose own folders have one parent."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "demo"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            draft = tmp_path_factory.mktemp("draft")
            runpy.run_path(str(ROOT / "examples/make.py"))["make"](draft)
            write_readers_own(draft)
            draft.rename(folder)
    return folder


@pytest.fixture
def desk(demo, monkeypatch):
    shutil.copytree(demo, Path.cwd(), dirs_exist_ok=True)
    # The pages ask the same of the same few videos.
    monkeypatch.setenv("EVERYFRAME_CACHE_DIR", str(demo.with_name("demo-cache")))
    monkeypatch.setenv("EVERYFRAME_DATA_DIR", str(Path("data").absolute()))
    monkeypatch.delenv("EVERYFRAME_DATABASE", raising=False)
    with ExitStack() as servers:
        for provider in PROVIDERS:
            servers.enter_context(serving(provider, monkeypatch, with_vision=True))
        yield
