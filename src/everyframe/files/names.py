"""Names for files that stand for something a user named."""

import re
from hashlib import sha256


def file_stem(name: str) -> str:
    """Safe on every file system and in every report, and the same on every run."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:60]
    return f"{readable}-{sha256(name.encode(errors='surrogatepass')).hexdigest()[:8]}".lstrip("-")
