"""Checking recordings for `ci`, and writing the evidence for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from everyframe.capture.trace import Trace, read_trace
from everyframe.core.cores import usable_cores
from everyframe.core.errors import EveryframeError, describe
from everyframe.core.values import StrPath
from everyframe.files import limits
from everyframe.files.names import file_stem
from everyframe.files.recordings import Found
from everyframe.measures.base import Measure
from everyframe.reports.recordings import Report
from everyframe.rules.base import Rule
from everyframe.rules.checking import Examination, examine


@dataclass(frozen=True)
class Task:
    recording: Found
    rules: list[Rule]
    step: float | None
    cache: bool
    pictures: Path | None
    """The folder for the frames at which rules break."""
    page: Path | None
    index: Path | None = None
    """The page that lists this one."""


def folder_beside(report: StrPath) -> Path:
    return Path(report).parent / f"{Path(report).stem}-files"


def check(task: Task, trace: Trace | None = None) -> Report:
    report, examination = _examined(task, trace)
    return _with_evidence(report, examination, task)


def check_all(model: Task, recordings: Sequence[Found], jobs: int | None) -> list[Report]:
    """Each is checked as `model` says, and the page that it names becomes their index."""
    from everyframe.commands._workers import in_workers

    def task_for(found: Found) -> Task:
        page = model.page and folder_beside(model.page) / f"{file_stem(found.name)}.html"
        return replace(model, recording=found, page=page, index=model.page)

    # The largest go first, so that no core is left alone with a long one at the end.
    queue = sorted(recordings, key=lambda found: -found.path.stat().st_size if found.path.is_file() else 0)
    count = jobs or min(usable_cores(), limits.MAX_DEFAULT_WORKERS)
    reports = dict(
        zip(queue, in_workers(_check_among_others, list(map(task_for, queue)), count, _crashed), strict=True)
    )
    return [reports[found] for found in recordings]


def _check_among_others(task: Task) -> Report:
    """Whatever goes wrong is this recording's result. A failure stands even if its evidence cannot be written."""
    report = Report(task.recording.name, task.recording.path, trace=task.recording.trace)
    try:
        report, examination = _examined(task, None)
        return _with_evidence(report, examination, task)
    except Exception as error:
        return replace(report, error=describe(error))


def _crashed(task: Task, cause: str) -> Report:
    found = task.recording
    error = f"the process that checked {found.path} ended with {cause}; if memory ran out, lower --jobs"
    return Report(found.name, found.path, error=error, trace=found.trace)


def _examined(task: Task, trace: Trace | None) -> tuple[Report, Examination]:
    found, trace_error = task.recording, None
    if trace is None and found.trace and (task.page or any(rule.needs_trace for rule in task.rules)):
        try:
            trace = read_trace(found.trace, page=found.page)
        except EveryframeError as error:
            # A test that is killed leaves a broken trace, and the rules that need none can still judge its video.
            trace_error = str(error)
    also: list[Measure[Any]] = []
    if task.page:
        from everyframe.reports.html.checked import ci_measures

        also = ci_measures(task.rules)
    examination = examine(found.path, task.rules, trace=trace, also=also, step=task.step, cache=task.cache)
    return Report(found.name, found.path, examination.checked, trace=found.trace, trace_error=trace_error), examination


def _with_evidence(report: Report, examination: Examination, task: Task) -> Report:
    if task.pictures:
        from everyframe.reports.rule_pictures import save_rule_pictures

        stem = task.pictures / file_stem(task.recording.name)
        report = replace(report, pictures=save_rule_pictures(report, examination, stem))
    if task.page:
        from everyframe.reports.html.checked import ci_page
        from everyframe.reports.html.page import write_page

        page = ci_page(examination, title=report.name, index=task.index, cache=task.cache)
        report = replace(report, page=task.page, thumbnail=write_page(task.page, page))
    return report
