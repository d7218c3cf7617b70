import os

import pytest


def needs(present, what):
    """Skips the test on a machine without the part, but never in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
