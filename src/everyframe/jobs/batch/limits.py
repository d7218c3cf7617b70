"""The stated limits of a batch."""

MAX_MANIFEST_BYTES = 64 * 1024**2
MAX_ROWS = 50_000
MAX_LINES_BEFORE_HEADER = 20
MAX_OPEN_JOBS = 1000
"""A batch has no more than this in the queue at once, which leaves room there for others."""
MAX_STALLED_SECONDS = 600
"""How long a batch waits with no live worker, or no database."""
