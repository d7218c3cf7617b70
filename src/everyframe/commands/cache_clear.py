from everyframe.commands._registry import Job, command
from everyframe.core.model import about
from everyframe.core.result import Result
from everyframe.scan.cache import Cache


class CacheClearResult(Result):
    folder: str = about("Where the cache is.")
    removed_entries: int = about("How many stored measurements and answers were removed.")
    removed_bytes: int = about("Their size.")


@command(Job.UPKEEP, "")
def cache_clear() -> CacheClearResult:
    """Remove all stored measurements and models' answers, and with them the text that was read from screens."""
    cache = Cache()
    sizes = cache.clear()
    return CacheClearResult(folder=str(cache.folder), removed_entries=len(sizes), removed_bytes=sum(sizes))
