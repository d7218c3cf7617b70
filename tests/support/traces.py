"""Traces as each version of Playwright lays them out."""

import json
import zipfile
from pathlib import Path

WALL_MS = 1_700_000_000_000
PAGE = "page@1"


def write_trace(path, members):
    """`members` maps each name to its events, or to its bytes."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            lines = content if isinstance(content, bytes) else "".join(json.dumps(event) + "\n" for event in content)
            archive.writestr(name, lines)
    return Path(path)


def opening(version=8):
    """The trace starts at 1000 ms and the page at 1900. Its first frame shows at 2000 and is logged at 2080."""
    clock = {"wallTime": WALL_MS + 1000} | ({"monotonicTime": 1000} if version > 6 else {})
    swap = {"frameSwapWallTime": WALL_MS + 2000} if version > 6 else {}
    return [
        {"type": "context-options", "version": version, **clock},
        {"type": "event", "time": 1900, "class": "BrowserContext", "method": "page", "params": {"pageId": PAGE}},
        {"type": "screencast-frame", "pageId": PAGE, "timestamp": 2080, **swap},
    ]


def call(name, method, start_s, end_s, selector=None, error=None, **fields):
    """Times are on the clock of the video that goes with `opening`."""
    before = {"type": "before", "callId": name, "startTime": 2000 + 1000 * start_s, "class": "Frame", "method": method}
    before |= {"params": {"selector": selector} if selector else {}} | fields
    if end_s is None:
        return [before]
    after = {"type": "after", "callId": name, "endTime": 2000 + 1000 * end_s}
    return [before, after | ({"error": {"message": error}} if error else {})]


def library_trace(path, *steps):
    """Each step is the arguments of `call`, less its name."""
    calls = [event for number, step in enumerate(steps) for event in call(f"call@{number}", *step)]
    return write_trace(path, {"trace.trace": opening() + calls})
