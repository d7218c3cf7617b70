"""Rules about whether a text is on screen: it must appear, must not, must go, or must be there at the end."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from everyframe.checks.rules.appearances import TextRule, continuous_spans, deadline_verdict, find_matches
from everyframe.checks.rules.base import Recording, Verdict, sought_text
from everyframe.checks.rules.key_types import (
    Regex,
    TextPattern,
    TextPatterns,
    line_predicate,
    quote_pattern,
    without_matches,
)
from everyframe.core import (
    ANY_CASE,
    PRINTED_PRECISION_S,
    SAME_MOMENT_S,
    Finding,
    Seconds,
    described_field,
    format_seconds,
    merge_spans,
)
from everyframe.measures import Measure
from everyframe.measures.ocr import Text, TextMatch

ERROR_PAGES = (
    "404 not found",
    "page not found",
    "http error 404",
    "internal server error",
    "http error 500",
    "502 bad gateway",
    "bad gateway",
    "http error 502",
    "service unavailable",
    "service temporarily unavailable",
    "http error 503",
    "504 gateway time",
    "traceback (most recent call last)",
    "unhandled exception",
    "unhandled runtime error",
    "uncaught exception",
    "this site can't be reached",
    "err_connection",
    "err_name_not_resolved",
    "dns_probe_finished",
    "cannot get /",
    "cannot post /",
)


class ExpectText(TextRule):
    """The text must appear, for at least one frame."""

    title = "Must show"
    text: TextPattern = described_field("What must be on screen.")
    by_s: Seconds | None = described_field("It must appear by this time.", default=None)

    @property
    def expects_presence(self) -> bool:
        return True

    def check(self, recording: Recording) -> Verdict:
        if shown := self.appearances(recording, self.text):
            return deadline_verdict(self, quote_pattern(self.text), shown[0].span, shown[0].box, self.by_s)
        return self.missing_text_verdict(recording, self.text, self.by_s)


class ForbidText(TextRule):
    """None of these texts may appear, not even for one frame."""

    title = "Must not show"
    words: TextPatterns = described_field("The texts.", default=[])
    builtin: Annotated[Literal["error_pages"], ANY_CASE] | None = described_field(
        "`error_pages` adds HTTP 404 and 5xx pages, Python tracebacks, unhandled exceptions, Chromium's connection "
        "and name errors, and Express's missing route.",
        default=None,
    )
    allow: TextPatterns = described_field(
        "Texts within which a forbidden one is fine, such as `0 errors`. The rest of their line is still checked.",
        default=[],
    )

    @model_validator(mode="after")
    def _require_a_text(self) -> Self:
        if not self.words and not self.builtin:
            raise ValueError("give `words`, or `builtin: error_pages`")
        return self

    def needs(self) -> list[Measure[Any]]:
        return list(dict.fromkeys([*super().needs(), *(sought_text(each).measure for each in self._other_scripts())]))

    def matches_in_region(self, recording: Recording, pattern: str | Regex) -> list[TextMatch]:
        matches = super().matches_in_region(recording, pattern)
        allowed = {text for text in {match.text for match in matches} if self._is_allowed(text, pattern)}
        # The index in which the forbidden text was found may not be able to read the rest of its line.
        excuses = [
            match
            for each in self._other_scripts()
            for match in find_matches(recording, each)
            if self._is_allowed(match.text, pattern)
        ]
        return [match for match in matches if match.text not in allowed and not _is_covered(match, excuses)]

    def _other_scripts(self) -> list[str | Regex]:
        """The allowed texts that the bundled recogniser cannot read."""
        return [each for each in self.allow if sought_text(each).measure != Text()]

    def _is_allowed(self, line: str, forbidden: str | Regex) -> bool:
        parts = [line]
        for allowed in self.allow:
            parts = [rest for part in parts for rest in without_matches(part, allowed)]
        is_forbidden = line_predicate(forbidden)
        # A match that only the index's search can make out is not excused for want of being found here.
        return parts != [line] and is_forbidden(line) and not any(map(is_forbidden, parts))

    def check(self, recording: Recording) -> Verdict:
        # Keyed by start and line, so that a line that matches several words is one finding.
        found: dict[tuple[float, str], tuple[str, Finding]] = {}
        for pattern in [*self.words, *(ERROR_PAGES if self.builtin else ())]:
            word = pattern.regex if isinstance(pattern, Regex) else pattern
            for match in self.appearances(recording, pattern):
                start, duration = format_seconds(match.span.start_s), format_seconds(match.span.duration_s)
                message = f'"{match.text}" is on screen at {start}, for {duration}.'
                finding = Finding.during(match.span, "forbidden_text", message, box=match.box)
                found.setdefault((match.span.start_s, match.text), (word, finding))
        if not found:
            return Verdict.passed(f"No forbidden text appears{self.scope_phrase}.")
        first_word, first_finding = found[min(found)]
        findings = [found[key][1] for key in sorted(found)]
        return Verdict.failed(findings, {"at_s": first_finding.start_s, "word": first_word}).despite_blind_spots()


def _is_covered(match: TextMatch, others: list[TextMatch]) -> bool:
    """Whether the other matches stand in its place for as long as it shows."""
    spans = merge_spans(other.span for other in others if 2 * other.box.intersection(match.box).area > match.box.area)
    return any(span.start_s <= match.span.start_s and match.span.end_s <= span.end_s for span in spans)


class TextGone(TextRule):
    """The text, such as `Loading`, must be gone by a time and not come back. It need not appear at all."""

    title = "Must clear"
    text: TextPattern = described_field("What must go.")
    by_s: Seconds | None = described_field("When it must be gone. Without this, by the last frame.", default=None)

    def check(self, recording: Recording) -> Verdict:
        subject, end_s = quote_pattern(self.text), recording.timeline.end_s
        due_s = self.last_frame_span(recording).start_s if self.by_s is None else self.by_s
        shown = self.appearances(recording, self.text)
        gone_s = shown[-1].span.end_s if shown and shown[-1].span.end_s < end_s else None
        detail = {"gone_s": gone_s}
        overdue = [match for match in shown if match.span.end_s > due_s + PRINTED_PRECISION_S]
        if overdue:
            findings = [self._overdue_finding(match, due_s, end_s) for match in overdue]
            # Where frames are lost, the one before stays on screen, so the text may only seem to stay.
            damage = [recording.timeline.blind_spot_reason(finding.start_s, finding.start_s) for finding in findings]
            verdict = Verdict.failed(findings, detail).despite_blind_spots()
            return verdict.or_inconclusive(damage[0] if all(damage) else None)
        if not shown:
            return Verdict.passed(self.never_appears_message(self.text), detail).if_visible(from_s=due_s)
        if gone_s is None:
            reason = f"the video ends at {format_seconds(end_s)}, before {subject} has to be gone"
            return Verdict.inconclusive(reason, detail)
        return Verdict.passed(f"{subject} is gone at {format_seconds(gone_s)}.", detail).if_visible(from_s=due_s)

    def _overdue_finding(self, match: TextMatch, due_s: float, video_end_s: float) -> Finding:
        since = format_seconds(match.span.start_s)
        if self.by_s is None:
            message = f'"{match.text}" is still on screen at the end, since {since}.'
        else:
            until = "the end" if match.span.end_s >= video_end_s else format_seconds(match.span.end_s)
            deadline = format_seconds(self.by_s)
            message = f'"{match.text}" is on screen from {since} to {until}; it must be gone by {deadline}.'
        span, track = replace(match.span, start_s=max(due_s, match.span.start_s)), match.tracks[0]
        box = track.box_at(span.start_s) if span.start_s < track.span.end_s else match.box
        return Finding.during(span, "not_gone", message, box=box)


class TextAtEnd(TextRule):
    """The text must be in the last frame of the video or, with `before_s`, of the window."""

    title = "Must end with"
    text: TextPattern = described_field("What must be on screen.")

    @property
    def expects_presence(self) -> bool:
        return True

    def check(self, recording: Recording) -> Verdict:
        subject, last_frame = quote_pattern(self.text), self.last_frame_span(recording)
        matches = self.matches_in_region(recording, self.text)
        spans = [span for span in continuous_spans(recording, self.text, matches) if self.clip_to_window(span)]
        if not spans:
            return self.missing_text_verdict(recording, self.text)
        latest = spans[-1]
        if latest.overlaps(last_frame):
            message = f"{subject} is on screen from {format_seconds(latest.start_s)} to the end."
            # Where frames are lost, the one before stays on screen, so the text may only seem to stay.
            damage = recording.timeline.blind_spot_reason(
                self.window.end_s - SAME_MOMENT_S, max(last_frame.start_s, self.after_s)
            )
            return Verdict.passed(message, {"since_s": latest.start_s}).despite_blind_spots().or_inconclusive(damage)
        message = (
            f"{subject} goes at {format_seconds(latest.end_s)}, and is not in the last frame, "
            f"at {format_seconds(last_frame.start_s)}."
        )
        finding = Finding.during(last_frame, "missing", message, box=self.region_box)
        return Verdict.failed([finding], {"gone_s": latest.end_s}).if_visible(from_s=last_frame.start_s)
