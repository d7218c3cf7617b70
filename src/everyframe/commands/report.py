import os

from everyframe.checks.health import HEALTH_MEASURES, Diff, HealthReport, check_health
from everyframe.commands._job_results import Arguments, JobResult
from everyframe.commands._registry import Category, command
from everyframe.commands.diff import diff
from everyframe.core import (
    EveryframeError,
    InputFile,
    OutputPath,
    Seconds,
    optional_field,
)
from everyframe.measures import scan
from everyframe.reports import ReportPage, page_measures, report_page, write_page


class ReportResult(HealthReport, JobResult):
    html: str | None = optional_field("The HTML report, if one was written.")

    main_metrics = "timing.dup_ratio", "timing.fps_effective", "timing.longest_freeze_s", "timing.stutter.event_count"

    def headline(self) -> str:
        return f"Issues: {', '.join(self.verdict.issues)}." if self.verdict.issues else "No issue was found."

    def page(self, arguments: Arguments) -> ReportPage:
        measured = scan(arguments["path"], page_measures(HEALTH_MEASURES, text=True), cache=arguments["cache"])
        return report_page(self, measured, arguments["at"])

    def thumbnail(self, arguments: Arguments) -> bytes | None:
        return self._thumbnail_at_finding(arguments["path"], self.findings)


@command(Category.GATE, "master.mp4")
def report(
    path: InputFile,
    *,
    golden: InputFile | None = None,
    at: Seconds | None = None,
    html: OutputPath | None = None,
    cache: bool = True,
) -> ReportResult:
    """A health check that needs no rules: `probe`, `timing`, `scenes` and `audio` in one pass.

    Fails on damage, a freeze, stutter, over 5% repeated frames, clipping, a silence over 2 s, or a failed golden.

    Args:
        path: The video.
        golden: A picture that one frame must match, as in `diff`.
        at: The time of that frame.
        html: Also write a report here, as one HTML page with the video.
        cache: Use and keep stored measurements.
    """
    if at is not None and golden is None:
        raise EveryframeError("--at chooses the frame for --golden; give both")
    compared = None if golden is None else diff(path, golden=golden, at=at)
    measured = scan(path, HEALTH_MEASURES if html is None else page_measures(HEALTH_MEASURES, text=True), cache=cache)
    health = check_health(measured, compared and Diff(**dict(compared)))
    result = ReportResult(**dict(health), html=None if html is None else os.fspath(html))
    if html is not None:
        write_page(html, report_page(result, measured, at))
    return result
