from everyframe.commands._registry import Category, command
from everyframe.commands._results import MeasuredResult
from everyframe.core import Finding, InputFile, described_field, severe_first
from everyframe.measures import Flashes, FlashStandard, Visibility, scan


class FlashesResult(MeasuredResult):
    findings: list[Finding] = described_field(
        "Each span of `flash`, `red_flash`, `extended_flash`, `extended_red_flash`, `wcag_flash` or `wcag_red_flash`, "
        "the failures first."
    )
    failure_count: int = described_field(
        "How many of them fail. The rest are warnings: near the limit, or over it only by the other standard."
    )
    max_luminance_transitions: int = described_field(
        "The most in any one second, over the standard's area. Two make a flash, so seven fail."
    )
    max_red_transitions: int = described_field("The same for saturated red.")


@command(Category.GATE, "render.mp4")
def flashes(path: InputFile, *, standard: FlashStandard = "broadcast", cache: bool = True) -> FlashesResult:
    """Flashing that can cause seizures, in luminance and in saturated red. It is a screening, not a certification.

    Fails on more than three flashes in a second, or on four or more transitions a second for 4 s of any 5 s, over a
    quarter of the picture. A smaller area that breaks WCAG 2.3.1 is flagged.

    Args:
        path: The video.
        standard: What to fail by. `wcag` fails on more than three flashes in a second over a quarter of any
            10-degree field, which is 2.8% of the picture, and uses WCAG 2.2's test of red.
        cache: Use and keep stored measurements.
    """
    measured = scan(path, [Flashes()], cache=cache)
    flashing = measured[Flashes()].by_standard(standard)
    return FlashesResult(
        findings=severe_first(flashing.findings),
        failure_count=len(flashing.failures),
        max_luminance_transitions=flashing.luminance_transitions,
        max_red_transitions=flashing.red_transitions,
    ).with_fault_outcome(flashing.findings, Visibility.of(measured))
