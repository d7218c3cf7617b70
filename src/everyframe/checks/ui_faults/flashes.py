"""A page that shows in the wrong style for a moment: with no style sheet, or light when it is dark."""

import re
from collections.abc import Iterator

from everyframe.checks.ui_faults.error_wording import is_code
from everyframe.checks.ui_faults.evidence import Evidence
from everyframe.checks.ui_faults.faults import UiFault, format_period
from everyframe.checks.ui_faults.screen_text import Line, pair_lines
from everyframe.core import Span
from everyframe.measures import LightSpell, PlainPage
from everyframe.measures.signals import SETTLED_S

# All empirical. A light page that stays longer than the first was chosen. The second holds where a test may have
# switched the theme unseen, and for a flash with nothing in it.
_LONGEST_FLASH_S, _BLINK_S = 1.5, 0.65
# A browser holds the old picture over a quick reload, and goes blank only in a slower one. Only a trace tells that
# from a flash.
_QUICKEST_RELOAD_S = 0.3
# One page in two themes has this fraction of its lines in both. Two pages of one site share fewer.
_SAME_PAGE_FRACTION = 0.6

# Two pages have the same words if they share this many, and this fraction of those of the one with fewer.
_MIN_SHARED_WORDS, _MIN_SHARED_FRACTION = 4, 0.4
# A line is restyled if its width changes by this fraction, as in another font. Of the lines that both pages have, this
# many, and this fraction, must be restyled and in another place.
_RESIZED, _MIN_RESTYLED, _MIN_RESTYLED_FRACTION = 0.05, 3, 0.5
# With no style sheet, this fraction of the rows begin at the margin, or as near to it as a list's items do.
_MIN_STACKED_FRACTION, _INDENT_HEIGHTS = 0.6, 3
# With no links to tell, this many rows and this fraction of them begin at the body's margin, which is under this many
# heights of a line. A designer leaves more room than that. The other rows are controls, lists and tables.
_MIN_EDGE_ROWS, _MIN_EDGE_FRACTION, _BODY_MARGIN = 4, 0.5, 0.6
# A full plain page that goes this soon was not meant to be seen, whatever its words.
_UNSEEN_S = 1.0


def find_light_flashes(run: Evidence) -> Iterator[UiFault]:
    for spell in run.events.light_spells:
        if themed := spell.themed or _shows_same_words(run, spell):
            longest_s = _LONGEST_FLASH_S if spell.follows_dark or run.activity else _BLINK_S
            if themed.duration_s <= longest_s and not run.follows_input(themed.end_s):
                message = (
                    f"The dark page shows in a light theme {format_period(themed)}. "
                    "Set the theme before the first paint."
                )
                yield UiFault.severe("light_flash", themed, spell.box, message)
        # Between two pages, or in a reload, a blank is the browser's.
        elif spell.interrupts and spell.span.duration_s <= _BLINK_S and not run.is_navigating(spell.span):
            message = f"The dark page flashes light {format_period(spell.span)}. Give what showed a dark background."
            is_sure = spell.spares_part or run.activity is not None or spell.span.duration_s <= _QUICKEST_RELOAD_S
            yield (UiFault.severe if is_sure else UiFault.warning)("light_flash", spell.span, spell.box, message)


def _shows_same_words(run: Evidence, spell: LightSpell) -> Span | None:
    """When the light part had the words of the dark page that followed. A theme may also lay them out otherwise."""
    light, dark = (
        [line for line in lines if spell.box.contains(line.box)]
        for lines in (run.text.lines_before(spell.span.end_s), run.text.lines_at(spell.span.end_s + SETTLED_S / 2))
    )
    shared = pair_lines(light, dark)
    if len(shared) < max(_MIN_SHARED_WORDS, _SAME_PAGE_FRACTION * max(len(light), len(dark))):
        return None
    return Span(max(spell.span.start_s, min(line.track.span.start_s for line, _ in shared)), spell.span.end_s)


def find_unstyled_flashes(run: Evidence) -> Iterator[UiFault]:
    began_s: dict[float, float] = {}
    for page in run.events.plain_pages:
        # A page that is still arriving is laid out more than once.
        span = Span(began_s.get(page.span.start_s, page.span.start_s), page.span.end_s)
        if page.has_plain_links:
            began_s[span.end_s] = span.start_s
        plain, styled = run.text.lines_before(page.span.end_s), run.text.lines_at(page.next_s)
        # A designer may choose that blue too, so the next page is plain only if it is laid out so.
        if not styled or (page.next_has_plain_links and _is_stacked(styled, page)):
            continue
        # Icons that have no size yet may push nearly all words off the screen, so a glimpse need share none.
        is_glimpse = page.fills_screen and page.span.duration_s <= _UNSEEN_S and not run.leaves_page(page.span)
        if page.has_plain_links:
            is_rearranged = _share_words(plain, styled) and not _keeps_layout(plain, styled)
            is_unstyled = is_rearranged or (is_glimpse and _is_stacked(plain, page))
        else:
            is_bare = is_glimpse and _hugs_edge(plain, page) and not _keeps_layout(plain, styled)
            is_unstyled = _is_stacked(plain, page) and (is_bare or _is_restyled(plain, styled))
        if is_unstyled:
            message = (
                f"The page shows without its styles {format_period(span)}. Load the style sheet before the first paint."
            )
            yield UiFault.severe("unstyled_flash", span, run.events.page, message)


def _share_words(one: list[Line], other: list[Line]) -> bool:
    words, others = ({*re.findall(r"\w{3,}", " ".join(line.text for line in each).casefold())} for each in (one, other))
    return len(words & others) >= max(_MIN_SHARED_WORDS, _MIN_SHARED_FRACTION * min(len(words), len(others)))


def _is_stacked(lines: list[Line], page: PlainPage) -> bool:
    """Whether the lines begin at the margin, one under another. A line beside another is in that one's row."""
    firsts = _first_in_rows(lines)
    at_margin = [line for line in firsts if line.box.x <= page.margin + _INDENT_HEIGHTS * line.box.height]
    return len(at_margin) >= _MIN_STACKED_FRACTION * len(firsts)


def _hugs_edge(lines: list[Line], page: PlainPage) -> bool:
    """Whether words begin as near to the window's edge as a browser puts them. Raw JSON and source code do too."""
    firsts = _first_in_rows(lines)
    at_edge = [
        line
        for line in firsts
        if max(page.margin, line.box.x) <= _BODY_MARGIN * line.box.height and not is_code(line.text)
    ]
    return len(at_edge) >= max(_MIN_EDGE_ROWS, _MIN_EDGE_FRACTION * len(firsts))


def _first_in_rows(lines: list[Line]) -> list[Line]:
    return [line for line in lines if not any(other.is_left_of(line) for other in lines)]


def _keeps_layout(one: list[Line], other: list[Line]) -> bool:
    pairs = pair_lines(one, other)
    unmoved = [old for old, new in pairs if max(abs(old.box.x - new.box.x), abs(old.box.right - new.box.right)) <= 2]
    return len(unmoved) >= max(1, _MIN_RESTYLED_FRACTION * len(pairs))


def _is_restyled(one: list[Line], other: list[Line]) -> bool:
    pairs = pair_lines(one, other)
    restyled = [
        old
        for old, new in pairs
        if abs(old.box.width - new.box.width) > max(3, _RESIZED * old.box.width)
        and max(abs(old.box.x - new.box.x), abs(old.box.y - new.box.y)) > old.box.height
    ]
    enough = max(_MIN_RESTYLED, _MIN_RESTYLED_FRACTION * len(pairs))
    return len(restyled) >= enough and _share_words(one, other)
