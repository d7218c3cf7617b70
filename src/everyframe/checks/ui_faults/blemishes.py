"""What is drawn wrong and stays so: a broken image, and text that overlaps or is clipped."""

from collections.abc import Iterator

from everyframe.checks.ui_faults.evidence import Evidence
from everyframe.checks.ui_faults.faults import UiFault, format_period, quotable
from everyframe.checks.ui_faults.screen_text import Line, share_column, share_row, vertical_gap
from everyframe.measures import Mark

# All empirical. What shows for less long may be a frame of an animation on a machine that drops frames.
_LASTING_S = 0.7
# Icons and other scripts may look like damaged letters, so OCR must read this many Latin ones, as most of the line.
_MIN_LETTERS, _LATIN_FRACTION = 4, 0.6
# A line of which OCR can read a scrap at most must be this many times as long as it is high, and one of few such.
_SCRAP_CONFIDENCE, _MIN_UNREAD_ASPECT, _MOST_UNREAD = 0.8, 8, 2
# In pixels: how far apart the ends of lines are that one edge cuts.
_EDGE_SLACK = 3


def find_broken_images(run: Evidence) -> Iterator[UiFault]:
    for mark in run.events.marks:
        if mark.kind != "broken_image":
            continue
        # A browser writes the image's alternative text straight after the icon.
        after = mark.box.grown(mark.box.width // 2, 0)
        lines = _lines_around(run, mark)
        alt = next((line for line in lines if line.box.overlaps(after) and share_row(line.box, mark.box)), None)
        text, box = (quotable(alt.text), mark.box.union(alt.box)) if alt else ("", mark.box)
        subject = f'The image "{text}"' if text else "An image"
        message = f"{subject} did not load: the browser's icon shows {format_period(mark.span)}."
        yield UiFault.warning("broken_image", mark.span, box, message, text)


def find_overlapping_text(run: Evidence) -> Iterator[UiFault]:
    for mark, lines, text in _damaged_text(run, "tangled_line"):
        place = f': they read "{text}"' if text else _landmark(mark, lines)
        message = f"Two texts are printed over each other {format_period(mark.span)}{place}."
        yield UiFault.warning("overlapping_text", mark.span, mark.box, message, text)


def find_clipped_text(run: Evidence) -> Iterator[UiFault]:
    cuts: list[Mark] = []
    for mark, lines, text in _damaged_text(run, "cut_line"):
        # One edge may cut several labels of a row.
        is_known = any(cut.span.overlaps(mark.span) and share_row(cut.box, mark.box) for cut in cuts)
        if not is_known and not _has_scrolled(mark, lines):
            cuts = [*(cut for cut in cuts if cut.span.end_s > mark.span.start_s), mark]
            place = f': it reads "{text}"' if text else _landmark(mark, lines)
            message = f"A line of text is cut through {format_period(mark.span)}{place}. Give it more height."
            yield UiFault.warning("clipped_text", mark.span, mark.box, message, text)
    for mark, lines, text in _damaged_text(run, "cut_end"):
        if text and not _ends_with_others(mark, lines):
            message = f'A line of text is cut short {format_period(mark.span)}: it reads "{text}". Give it more width.'
            yield UiFault.warning("clipped_text", mark.span, mark.box, message, text)


def _damaged_text(run: Evidence, kind: str) -> Iterator[tuple[Mark, list[Line], str]]:
    """Each lasting mark that is on text, with the lines of its screen, and its own reading if it has one."""
    marks = [mark for mark in run.events.marks if mark.kind == kind and mark.span.duration_s >= _LASTING_S]
    unread = [mark for mark in marks if not _readings(mark, _lines_around(run, mark))]
    for mark in marks:
        lines = _lines_around(run, mark)
        if latin := [line for line in _readings(mark, lines) if _is_latin(line.text)]:
            line = max(latin, key=lambda each: each.box.intersection(mark.box).area)
            # Of large or dimmed letters, a few strokes may be taken for a line of their own. A cut line is low too.
            if kind == "cut_line" or 2 * mark.box.height > line.box.height:
                yield mark, lines, quotable(line.text)
        elif mark in unread and _is_illegible_line(mark, lines, unread):
            yield mark, lines, ""


def _lines_around(run: Evidence, mark: Mark) -> list[Line]:
    return run.text.lines_at((mark.span.start_s + mark.span.end_s) / 2)


def _readings(mark: Mark, lines: list[Line]) -> list[Line]:
    """The lines that OCR read where the mark is, less any scraps."""
    there = (line for line in lines if 3 * line.box.intersection(mark.box).area > min(line.box.area, mark.box.area))
    return [line for line in there if _is_latin(line.text) or line.track.confidence >= _SCRAP_CONFIDENCE]


def _is_latin(text: str) -> bool:
    letters = sum(letter.isascii() and letter.isalnum() for letter in text)
    return letters >= max(_MIN_LETTERS, _LATIN_FRACTION * len(text))


def _is_illegible_line(mark: Mark, lines: list[Line], unread: list[Mark]) -> bool:
    """Whether it is long, and beside lines that OCR can read. A page in a script that it cannot read has many such."""
    has_neighbour = any(
        share_column(line.box, mark.box) and vertical_gap(line.box, mark.box) <= 3 * line.box.height
        for line in lines
        if _is_latin(line.text) and line.track.confidence >= _SCRAP_CONFIDENCE
    )
    is_rare = sum(other.span.overlaps(mark.span) for other in unread) <= _MOST_UNREAD
    return mark.box.width >= _MIN_UNREAD_ASPECT * mark.box.height and has_neighbour and is_rare


def _ends_with_others(mark: Mark, lines: list[Line]) -> bool:
    """Whether other lines end where it does, as at the edge of a pane that scrolls sideways."""
    return any(
        abs(line.box.right - mark.box.right) <= _EDGE_SLACK for line in lines if not share_row(line.box, mark.box)
    )


def _has_scrolled(mark: Mark, lines: list[Line]) -> bool:
    """Whether the lines above or below it came there by moving up, as when it slides under a header of one colour."""
    near = [
        line
        for line in lines
        if share_column(line.box, mark.box) and vertical_gap(line.box, mark.box) <= 2 * line.box.height
    ]
    return any(line.track.places[0][1].y > line.box.y + line.box.height for line in near)


def _landmark(mark: Mark, lines: list[Line]) -> str:
    """Names the nearest line above, since the damaged one cannot be quoted."""
    labels = [line for line in lines if len(line.text) >= _MIN_LETTERS]
    above = [line for line in labels if share_column(line.box, mark.box) and line.box.bottom <= mark.box.y]
    return f', under "{quotable(max(above, key=lambda line: line.box.y).text)}"' if above else ""
