from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from support.history import new_store, record_pipeline


@cache
def _database():
    with TemporaryDirectory() as folder:
        store = new_store(folder)
        record_pipeline(store, 130, days=3)
        store.dispose()
        return Path(folder, "jobs.sqlite").read_bytes()


def write_history(_):
    Path("data").mkdir()
    Path("data/jobs.sqlite").write_bytes(_database())
