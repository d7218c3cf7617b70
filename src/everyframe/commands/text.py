from collections import defaultdict
from collections.abc import Sequence

from everyframe.commands._registry import Category, command
from everyframe.commands._results import MeasuredResult
from everyframe.core import (
    Box,
    InputFile,
    Model,
    Query,
    Sampling,
    Span,
    StepSeconds,
    described_field,
    list_ranks,
    optional_field,
)
from everyframe.measures import Visibility, scan
from everyframe.measures.ocr import NearestText, NormalizedText, SoughtText, TextSearch, TextTrack

# A line that shows for no longer than this in all is marked `toast`.
_LONGEST_TOAST_S = 2.5


class TextLine(Model):
    text: str = described_field("As it was read.")
    first_s: float = described_field("When it first shows.")
    box: Box = described_field("Where it first shows.")
    intervals: list[Span] = described_field("Every time that it shows.")
    total_s: float = described_field("For how long in all.")
    toast: bool = described_field("Whether that is at most 2.5 s.")


class TextResult(MeasuredResult):
    line_count: int = described_field("How many different lines there are.")
    lines: list[TextLine] = described_field("In order of appearance.")
    nearest: NearestText | None = optional_field("If `--contains` matches nothing, the text most like it.")
    sampled: int = described_field("How many frames were looked at.")
    step_s: float = described_field("The step given, or else the median frame time.")


@list_ranks.register
def _rank_lines(result: TextResult) -> dict[str, list[int]]:
    """Ranks a line by how many before it had its letters in its place, so that a running clock gives way first."""
    places: dict[str, dict[Box, int]] = defaultdict(dict)
    ranks = []
    for line in result.lines:
        counts = places["".join(filter(str.isalpha, line.text.casefold()))]
        place = next((box for box in counts if box.overlaps(line.box)), line.box)
        ranks.append(counts.get(place, 0))
        counts[place] = ranks[-1] + 1
    return {"lines": ranks}


@command(Category.SEARCH, "run.webm --contains failed")
def text(
    path: InputFile,
    *,
    contains: Query | None = None,
    step: StepSeconds | None = None,
    cache: bool = True,
    language: Sequence[Query] = (),
) -> TextResult:
    """Every line of text that the screen showed, with its times.

    Args:
        path: The video.
        contains: List only the lines that hold this text, and fail if there are none.
        step: Look only at multiples of this many seconds, not at every frame.
        cache: Use and keep stored measurements.
        language: Also read this script: `cyrillic`, `greek`, `vietnamese`, `korean`, `arabic`, `hebrew`, `thai`,
            `devanagari` or `custom`, or a language such as `ru`. Repeat it for more.
    """
    sought = SoughtText(contains or "", languages=tuple(language))
    measured = scan(path, [sought.measure], cache=cache)
    sampling, search = Sampling(measured.timeline, step), TextSearch(measured[sought.measure])
    tracks = measured[sought.measure].tracks if contains is None else search.tracks_holding(contains)
    alike: dict[str, list[TextTrack]] = defaultdict(list)
    for track in tracks:
        alike[NormalizedText.of(track.text).letters].append(track)
    lines = [line for group in alike.values() if (line := _line(group, sampling))]
    result = TextResult(
        line_count=len(lines),
        lines=sorted(lines, key=lambda line: line.first_s),
        nearest=None if lines or contains is None else search.nearest(contains),
        sampled=sampling.count,
        step_s=sampling.step_s,
    )
    visibility = Visibility.of(measured, [] if contains is None else [sought])
    return result.with_search_outcome(bool(lines) or contains is None, visibility)


def _line(tracks: list[TextTrack], sampling: Sampling) -> TextLine | None:
    spans = sampling.seen(track.span for track in tracks)
    if not spans:
        return None
    first_s, total_s = spans[0].start_s, round(sum(span.duration_s for span in spans), 6)
    return TextLine(
        text=max(tracks, key=lambda track: track.span.duration_s).text,
        first_s=first_s,
        box=next(track for track in tracks if track.span.overlaps(spans[0])).box_at(first_s),
        intervals=spans,
        total_s=total_s,
        toast=total_s <= _LONGEST_TOAST_S,
    )
