"""A run that ends before its page does: on a spinner, on the word "Loading", or on a panel that went empty."""

import re
from collections.abc import Iterator

from everyframe.checks.ui_faults.evidence import Evidence
from everyframe.checks.ui_faults.faults import UiFault, quotable
from everyframe.core import Span, format_seconds

# All empirical. Playwright holds the last frame for a second, so a test that ends as something starts shows that much.
_SPINNING_S, _WAITING_S = 2.5, 3.0
# A whole page is also blank for a moment between two others.
_EMPTY_PANEL_S, _EMPTY_PAGE_S = 1.4, 2.0
# A list says "Loading more" at its foot for as long as nobody scrolls there.
_WAITING = re.compile(r"\W{0,3}(?:Loading|Please wait)(?! more)(?: [a-z]+){0,3} ?(?:\.{2,}|\u2026)", re.IGNORECASE)


def find_stuck_spinners(run: Evidence) -> Iterator[UiFault]:
    spinners = [spinner for spinner in run.events.spinners if spinner.span.duration_s >= _SPINNING_S]
    for spinner in spinners:
        message = f"The run ends on a spinner that has turned {_since(spinner.span)}. What it waits for never came."
        yield UiFault.severe("stuck_spinner", spinner.span, spinner.box, message)
    for line in () if spinners else run.text.lines_before(run.end_s):
        if line.track.span.duration_s >= _WAITING_S and _WAITING.fullmatch(line.text):
            text = quotable(line.text)
            message = f'The run ends on "{text}", shown {_since(line.track.span)}. What it waits for never came.'
            yield UiFault.severe("stuck_spinner", line.track.span, line.box, message, text)


def find_empty_panel(run: Evidence) -> Iterator[UiFault]:
    panel = run.events.empty_panel
    if panel is None or panel.span.duration_s < (_EMPTY_PAGE_S if panel.is_whole_page else _EMPTY_PANEL_S):
        return
    # A spinner may be too faint to count as content, or between two pulses.
    if not any(spinner.box.overlaps(panel.box) for spinner in run.events.spinners):
        subject = "page" if panel.is_whole_page else "main panel"
        message = f"The {subject} lost its content, and the run ends with it empty {_since(panel.span)}."
        yield UiFault.severe("empty_panel", panel.span, panel.box, message)


def _since(span: Span) -> str:
    return f"since {format_seconds(span.start_s)}, for {format_seconds(span.duration_s)}"
