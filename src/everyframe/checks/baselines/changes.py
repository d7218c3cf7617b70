"""A change as it is reported: its finding, the approved picture, and a signature by which other tests share it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from hashlib import sha256
from textwrap import shorten

from everyframe.checks.baselines.departures import Departure
from everyframe.checks.baselines.merging import goes_with
from everyframe.checks.baselines.pictures import CELL, Picture, Shift
from everyframe.checks.baselines.wording import anonymous_key
from everyframe.checks.secrets import HIDDEN, Secrets
from everyframe.checks.ui_faults import UiFault, format_period
from everyframe.core import Box, Finding, Severity
from everyframe.core.arrays import ImageArray, np
from everyframe.media import planes_to_rgb

_MAX_QUOTED_CHARACTERS = 90
# Levels of red, green or blue. A background that differs by less is not what changed.
_OTHER_COLOUR_LEVEL = 12


@dataclass(frozen=True)
class Change:
    finding: Finding
    at_s: float
    """The frame of the recording that shows it best."""
    approved_box: Box | None
    old_text: str | None
    new_text: str | None
    signature: str
    approved: Picture | None = field(repr=False)
    secrets: Secrets = field(repr=False)

    def approved_picture(self) -> ImageArray | None:
        """The whole frame in RGB, without the lines that are secret by today's rules."""
        if self.approved is None:
            return None
        rgb = planes_to_rgb(self.approved.planes)
        for line in self.approved.lines:
            if _hide(line.text, self.secrets) != line.text:
                rgb[line.box.grown(2, 2).intersection(self.approved.bounds).slices] = 0
        return rgb


def fault_of(departure: Departure, faults: Sequence[UiFault], bounds: Box) -> list[UiFault]:
    """The UI faults that are this same change."""
    return [each for each in faults if goes_with(departure, each.finding.span, each.finding.box or bounds)]


def describe(departure: Departure, faults: Sequence[UiFault], secrets: Secrets) -> Change:
    """A fault that is the same change names it, since that says what is wrong and not only what is new."""
    old, new = _hide(departure.old_text, secrets), _hide(departure.new_text, secrets)
    finding = Finding.during(departure.span, departure.kind, _sentence(departure, old, new), box=departure.box)
    if departure.doubt:
        message = f"{finding.message} {departure.doubt}"
        finding = finding.model_copy(update={"message": message, "severity": Severity.WARNING})
    for fault in (each.finding for each in faults):
        is_cause = fault.box and fault.box.grown(CELL, CELL).overlaps(departure.box) and fault.kind != "layout_shift"
        if fault.severity is Severity.SEVERE or is_cause:
            finding = fault.model_copy(update={"message": secrets.mask(fault.message), "severity": Severity.SEVERE})
            break
    subject = (anonymous_key(old), anonymous_key(new)) if old or new else tuple(departure.box)
    return Change(
        finding,
        departure.at_s,
        _approved_box(departure),
        old or None,
        new or None,
        sha256(ascii((finding.kind, subject)).encode()).hexdigest()[:12],
        departure.approved,
        secrets,
    )


def _approved_box(departure: Departure) -> Box | None:
    """What to outline in the approved picture."""
    picture, box = departure.approved, departure.box
    if picture is None or departure.kind == "new_screen":
        return None
    if departure.kind == "moved" and departure.shift:
        return box.moved(*(-each for each in departure.shift)).intersection(picture.bounds)
    if departure.kind == "changed_text":
        return reduce(Box.union, (line.box for line in picture.lines_in(box) if line.text == departure.old_text), box)
    return box


def _hide(text: str, secrets: Secrets) -> str:
    """An approved line may hold a secret that the recording does not, so the matchers look at it afresh."""
    for matcher, _ in secrets.known:
        if parts := [part for part in matcher.find(text) if not matcher.is_allowed(text[slice(*part)])]:
            text = f"{text[: min(parts)[0]]}{HIDDEN}{text[max(stop for _, stop in parts) :]}"
    return secrets.mask(text)


def _sentence(departure: Departure, old_text: str, new_text: str) -> str:
    old, new = (f'"{_shorten(text)}"' for text in (old_text, new_text))
    period, shift = format_period(departure.span), departure.shift
    if departure.kind == "moved" and shift:
        return f"The block with {old} is {_distance(shift)} from where the approved runs had it, {period}."
    sentences = {
        "new_screen": f"The screen looks like none of the approved runs {period}.",
        "new_text": f"{new} is on screen {period}. No approved run showed it there.",
        "changed_text": f"{new} stands where the approved runs had {old}, {period}.",
        "missing_text": f"{old} is missing {period}. Every approved run held it.",
        "missing_element": f"Something that every approved run held is missing {period}.",
        "new_element": f"Something that no approved run showed is on screen {period}.",
        "changed_look": f"{old if old_text else 'A part of the screen'} looks different {period}{_colours(departure)}.",
        "wrong_ending": f"Every approved run ended on {f'the screen with {old}' if old_text else 'another screen'}. "
        f"This one stays as it is {period}.",
    }
    return sentences[departure.kind] + (f" It moves a block {_distance(shift)}." if shift else "")


def _shorten(text: str) -> str:
    short = shorten(text, _MAX_QUOTED_CHARACTERS, placeholder="...")
    return short if short != "..." else f"{text[:_MAX_QUOTED_CHARACTERS]}..."


def _distance(shift: Shift) -> str:
    ways = ("left", "right"), ("up", "down")
    return " and ".join(f"{abs(px)} px {way[px > 0]}" for px, way in zip(shift, ways, strict=True) if abs(px) > 1)


def _colours(departure: Departure) -> str:
    """Says so if the patch is mostly of another colour."""
    if departure.kind != "changed_look" or not departure.new or not departure.approved:
        return ""
    new, old = (
        np.median(planes_to_rgb(picture.planes)[departure.box.slices], axis=(0, 1)).astype(int)
        for picture in (departure.new, departure.approved)
    )
    if np.abs(new - old).max() < _OTHER_COLOUR_LEVEL:
        return ""
    return ": it is #{:02x}{:02x}{:02x} where the approved runs had #{:02x}{:02x}{:02x}".format(*new, *old)
