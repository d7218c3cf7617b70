from pathlib import Path

from contract.case import Case


def prepare(monkeypatch):
    Path("videos.csv").write_text("path,label:take\nmoving.mp4,1\n", "utf-8")


# The store's own files have new names on every run, so it is put with the cache, where the tests do not look.
CASES = [
    Case(
        {"manifest": "videos.csv", "command": "defects", "out": "results", "data_dir": ".cache/store"},
        media=("manifest",),
        deterministic=False,
        prepare=prepare,
    )
]
