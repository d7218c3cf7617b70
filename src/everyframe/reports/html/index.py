"""One page that lists many results, the worst first."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from everyframe.core.errors import EveryframeError
from everyframe.core.geometry import Box
from everyframe.core.result import Outcome, worst_first
from everyframe.core.values import StrPath
from everyframe.files.access import readable, write_text
from everyframe.reports.html.limits import MAX_INDEX_THUMBNAILS
from everyframe.reports.html.links import link_to
from everyframe.reports.html.rendering import WORDS, render


@dataclass(frozen=True)
class Row:
    name: str
    outcome: Outcome
    reason: str = ""
    link: StrPath | None = None
    """The path of its own page."""
    thumbnail: bytes | None = None
    """A JPEG."""
    labels: Sequence[str] = ()


def write_index(
    name: StrPath, rows: Sequence[Row], *, command: str, title: str, facts: Mapping[str, str] | None = None
) -> None:
    ordered = sorted(rows, key=lambda row: worst_first(row.outcome))
    counts = Counter(row.outcome for row in ordered)
    text = render(
        "index.html",
        styles=["index.css"],
        scripts=["common.js", "index.js"],
        command=command,
        title=title,
        facts=facts or {},
        outcome=Outcome.worst(counts),
        counts=counts,
        reason=_reason(counts),
        rows=[(row, None if row.link is None else link_to(row.link, name)) for row in ordered],
        pictured=MAX_INDEX_THUMBNAILS if any(row.thumbnail for row in rows) else 0,
    )
    write_text(name, text)


def _reason(counts: Counter[Outcome]) -> str:
    parts = [f"{counts[outcome]:,} {word.lower()}" for outcome, word in WORDS.items() if counts[outcome]]
    if len(parts) == 1 and counts.total() > 1:
        return f"All {parts[0]}."
    return f"{', '.join(parts) or 'No results'}."


def thumbnail_of(path: StrPath, at_s: float | None = None, box: Box | None = None) -> bytes | None:
    """For a row that has no page of its own. A video that cannot be read has none."""
    from everyframe.media.stills import picture_at
    from everyframe.reports.html.pictures import thumbnail

    try:
        return thumbnail(picture_at(Path(readable(path)), at_s), box)
    except EveryframeError:
        return None
