"""What the command line has besides the registry: the servers, and shell completion. None has a result."""

from collections.abc import Callable
from importlib import import_module

from everyframe.commands._registry import Job

SERVERS = {
    "mcp": ("everyframe.surfaces.mcp.launch", Job.UPKEEP),
    "serve": ("everyframe.surfaces.http.launch", Job.SCALE),
    "worker": ("everyframe.surfaces.http.launch", Job.SCALE),
}
UTILITIES = SERVERS | {"completion": ("everyframe.surfaces.completion", Job.UPKEEP)}
"""By name: the module that has a function of that name, and the heading under which it is listed."""


def utility(name: str) -> Callable[..., None]:
    function: Callable[..., None] = getattr(import_module(UTILITIES[name][0]), name)
    return function
