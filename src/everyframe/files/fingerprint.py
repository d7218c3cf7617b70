"""Identifying a file by what it holds."""

import hashlib
from pathlib import Path


def fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
