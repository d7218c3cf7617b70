"""What the pixels of a user interface showed. These are observations: `checks/ui_faults` says which are faults."""

from typing import Literal

from everyframe.core import Box, Model, Span


class LightSpell(Model):
    """A time for which a dark page, or much of it, was light."""

    span: Span
    box: Box
    themed: Span | None
    """The part of it that showed the content of the dark page that followed, in inverted tones."""
    follows_dark: bool
    interrupts: bool
    """Whether it had no content of its own, and came within one page: the same picture or menu outlasted it."""
    spares_part: bool
    """Whether a dark header or menu showed throughout, as none does while a browser loads a page."""


class PlainPage(Model):
    """A page that might have no style sheet: it has a browser's own background, and content at its left margin."""

    span: Span
    margin: int
    """Where its content begins."""
    fills_screen: bool
    has_plain_links: bool
    """Whether it has the blue in which a browser draws a link."""
    next_s: float
    """When the page that replaced it had settled."""
    next_has_plain_links: bool
    """Whether that page has the same blue, on a browser's own background."""


class Alternation(Model):
    """A place that went back and forth between exactly two looks."""

    box: Box
    times: list[float]
    """The first few changes."""
    end_s: float
    """The last change."""
    count: int
    accompanied: int
    """How many times something else made progress meanwhile."""
    vanishes: bool
    """Whether one of the looks is far emptier than the other."""


class Spinner(Model):
    """A ring that is still turning as the recording ends, or any small animation in the middle of a bare area."""

    span: Span
    box: Box


class EmptyPanel(Model):
    """A large area that lost its content, and got none in its place before the recording ended."""

    span: Span
    box: Box
    is_whole_page: bool


MarkKind = Literal["broken_image", "tangled_line", "cut_line", "cut_end"]


class Mark(Model):
    """Something small that held still and looks wrong."""

    kind: MarkKind
    span: Span
    box: Box


class UiEventsResult(Model):
    page: Box
    """The frame, less the recorder's padding at its end."""
    states: list[Span]
    """The settled states. The gaps between them are transitions."""
    light_spells: list[LightSpell]
    plain_pages: list[PlainPage]
    alternations: list[Alternation]
    spinners: list[Spinner]
    empty_panel: EmptyPanel | None
    marks: list[Mark]
