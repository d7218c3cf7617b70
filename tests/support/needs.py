import os

import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, links, owners, terminals or shells")


def needs(present, what):
    """Skips the test on a machine without the part, but never in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
