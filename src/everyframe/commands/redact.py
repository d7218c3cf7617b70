import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from everyframe.checks.secrets import BuiltinSecretKind, builtin_matcher
from everyframe.commands._registry import Category, command
from everyframe.commands._results import MeasuredResult
from everyframe.core import (
    Box,
    EveryframeError,
    InputFile,
    Model,
    Outcome,
    OutputPath,
    Query,
    Region,
    Span,
    described_field,
    first_reason,
    optional_field,
)
from everyframe.measures.ocr import SoughtText, literal_matcher, regex_matcher
from everyframe.system import atomic_write


class RedactedMatch(Model):
    by: str = described_field(
        "What matched, and never the text itself: `text 1`, `pattern 2`, `secrets`, `emails` or `cards`."
    )
    start_s: float = described_field("Its first frame.")
    end_s: float = described_field("The first frame without it.")
    box: Box = described_field("Where it is in its first frame.")


class RedactResult(MeasuredResult):
    out: str | None = described_field(
        "The file written. It is null if a match was still legible, or a text cannot be read."
    )
    regions: list[Box] = described_field("The regions that are black in every frame.")
    match_count: int | None = optional_field("How many matches were covered. A wrapped one counts once for each line.")
    matches: list[RedactedMatch] | None = optional_field("Those matches, in order of time.")
    unmatched: list[str] | None = optional_field(
        "Each `--text` or `--pattern` that was never seen. It flags the outcome."
    )
    verified: bool | None = optional_field("Whether the output was read again and held no match.")
    legible: list[RedactedMatch] | None = optional_field("If it did hold some, when and where.")
    has_sound: bool = described_field("Whether the sound was kept. Nothing in it is redacted.")


class _StillLegibleError(Exception):
    """Leaves the block that would give the draft its name."""


@command(
    Category.EVIDENCE,
    "payment.mp4 --builtin secrets --builtin emails --builtin cards --out safe.mp4",
    takes_secrets=True,
)
def redact(
    path: InputFile,
    *,
    out: OutputPath,
    region: Sequence[Region] = (),
    text: Sequence[Query] = (),
    pattern: Sequence[Query] = (),
    builtin: Sequence[BuiltinSecretKind] = (),
    sound: bool = True,
) -> RedactResult:
    """Black out regions, or text wherever it goes, so that a recording can be shared.

    Tags, chapters and subtitles are dropped. After covering text it reads its own output, and fails without writing
    if a match is still legible. The text is never printed or cached.

    Args:
        path: The video.
        out: The file to write. Its ending sets the format: .mp4, .webm or .gif.
        region: Fill this region in every frame, as x,y,w,h. Repeat it for more.
        text: Cover this text. Case, spacing and line breaks do not matter. Repeat it for more.
        pattern: Cover what this regular expression matches, ignoring case. Repeat it for more.
        builtin: Cover `secrets` (keys, tokens and passwords), `emails` or `cards`. Repeat it for more.
        sound: Keep the sound.
    """
    from everyframe.checks.secrets import write_redacted
    from everyframe.media import video_format

    if not (region or text or pattern or builtin):
        raise EveryframeError("say what to hide, with --region, --text, --pattern or --builtin")
    video_format(out)
    named = [literal_matcher(f"text {number}", words) for number, words in enumerate(text, 1)]
    named += [regex_matcher(f"pattern {number}", source) for number, source in enumerate(pattern, 1)]
    matchers = named + [builtin_matcher(kind) for kind in dict.fromkeys(builtin)]
    regions = [Box(*sides) for sides in region]
    if doubt := _unreadable(text, pattern):
        return RedactResult(
            outcome=Outcome.INCONCLUSIVE, error=doubt, out=None, regions=regions, verified=False, has_sound=False
        )
    with suppress(_StillLegibleError), atomic_write(out) as draft:
        done = write_redacted(Path(path), draft, regions, matchers, sound=sound)
        if done.legible:
            raise _StillLegibleError
    result = RedactResult(out=None if done.legible else os.fspath(out), regions=regions, has_sound=done.copy.has_audio)
    if matchers:
        seen = {name for name, _, _ in done.covered}
        unmatched = [matcher.name for matcher in named if matcher.name not in seen]
        findings = {
            "outcome": Outcome.FAIL if done.legible else Outcome.FLAGGED if unmatched else Outcome.PASS,
            "match_count": len(done.covered),
            "matches": _matches(done.covered),
            "unmatched": unmatched,
            "verified": not done.legible,
            "legible": _matches(done.legible) or None,
        }
        result = result.model_copy(update=findings)
    return result.with_damage(done.copy.damage)


def _unreadable(texts: Sequence[str], patterns: Sequence[str]) -> str | None:
    """Why one of them could not be found even where it shows. A copy would then only look safe."""
    sought = [
        SoughtText(text, kind == "pattern", f"{kind} {number}", remedy="cover its place with --region")
        for kind, given in (("text", texts), ("pattern", patterns))
        for number, text in enumerate(given, 1)
    ]
    return first_reason(spot for text in sought if (spot := text.blind_spot()))


def _matches(places: Iterable[tuple[str, Span, Box]]) -> list[RedactedMatch]:
    return [RedactedMatch(by=name, start_s=span.start_s, end_s=span.end_s, box=box) for name, span, box in places]
