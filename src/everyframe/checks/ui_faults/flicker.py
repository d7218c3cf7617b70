"""An element that flickers: it goes back and forth between two looks, quickly, and nothing else explains it."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from everyframe.checks.ui_faults.evidence import Evidence
from everyframe.checks.ui_faults.faults import UiFault, format_period
from everyframe.core import Box, Span
from everyframe.measures import Alternation
from everyframe.measures.signals import is_caret

# All empirical. What blinks on purpose, such as a caret or a light, holds each look for about half a second.
_LONGEST_LOOK_S = 0.35
# A test may open and close something twice, but hardly three times in a row at this pace.
_SURE_CHANGES = 5
# As fractions of the page's longer side: a dot, a digit or a check box is smaller both ways, and a rule is thinner.
_SMALLEST_FRACTION, _THINNEST_FRACTION = 0.02, 0.004


def find_flicker(run: Evidence) -> Iterator[UiFault]:
    elements: list[Alternation] = []
    unprompted = [place for place in run.events.alternations if _is_unprompted(place, run)]
    for part in sorted(unprompted, key=lambda each: (-each.count, each.times)):
        # The pieces of one element, such as the two ends of a toolbar, change in the same frames.
        whole = next((at for at, each in enumerate(elements) if len({*each.times} & {*part.times}) > 2), None)
        if whole is None:
            elements.append(part)
        else:
            elements[whole] = elements[whole].model_copy(update={"box": elements[whole].box.union(part.box)})
    for element in elements:
        span = Span(element.times[0], element.end_s)
        if not _is_noticed(element.box, run.events.page) or 2 * run.count_inputs(span) >= element.count:
            continue
        what = "vanishes and returns" if element.vanishes else "changes and changes back"
        message = f"An element flickers {format_period(span)}: it {what} {element.count // 2} times."
        is_sure = element.count >= _SURE_CHANGES or run.activity is not None
        yield (UiFault.severe if is_sure else UiFault.warning)("flicker", span, element.box, message)


def _is_unprompted(place: Alternation, run: Evidence) -> bool:
    """Whether it is quick, and not in step with other changes, as results are with typing."""
    looks_s = [after - before for before, after in pairwise(place.times)]
    # Other changes only stand in for inputs. Where it is known that there were none, they are an animation.
    is_left_alone = run.activity is not None and not run.count_inputs(Span(place.times[1], place.end_s))
    is_in_step = place.accompanied >= max(2, place.count // 2 - 1)
    return median(looks_s) <= _LONGEST_LOOK_S and (not is_in_step or (is_left_alone and place.count >= _SURE_CHANGES))


def _is_noticed(box: Box, page: Box) -> bool:
    side, (thinner, longer) = max(page.width, page.height), sorted((box.width, box.height))
    is_bar = is_caret(box) and box.width < _SMALLEST_FRACTION * side / 2
    return longer >= _SMALLEST_FRACTION * side and thinner >= _THINNEST_FRACTION * side and not is_bar
