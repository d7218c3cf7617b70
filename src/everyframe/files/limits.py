"""The stated limits of checking many recordings."""

MAX_RECORDINGS = 10_000
MAX_PICTURED_RULES = 10
MAX_DEFAULT_WORKERS = 8
MAX_WORKERS = 256
