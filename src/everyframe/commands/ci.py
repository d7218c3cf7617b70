import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from everyframe.capture import (
    RecordingFile,
    find_recordings,
    find_traces_without_video,
    is_one_file,
    pair_with_trace,
    read_trace,
)
from everyframe.commands._baselines import BaselineOptions, Baselines, Patterns, TestName
from everyframe.commands._checking import CiTask, check_recording, check_recordings, choose_rules
from everyframe.commands._ci_results import CiResult, CiSuiteResult, summarize_suite
from everyframe.commands._registry import Category, command
from everyframe.core import (
    ArgumentError,
    InputFile,
    InputFiles,
    OneOrMore,
    OutputPath,
    Placeholder,
    Query,
    Region,
    StepSeconds,
    StrPath,
    limits,
)
from everyframe.reports import RecordingReport, folder_beside
from everyframe.system import check_writable, write_text

if TYPE_CHECKING:
    from everyframe.reports import Review


@command(Category.GATE, "test-results --html report/index.html --junit report/junit.xml")
def ci(
    path: InputFiles,
    *,
    rules: InputFile | None = None,
    baselines: Baselines | None = None,
    name: TestName | None = None,
    ignore: Sequence[Region] = (),
    ignore_text: Patterns = (),
    kinds: Annotated[Sequence[Annotated[Query, Placeholder("KIND")]], OneOrMore] = (),
    allow: Annotated[Sequence[Query], OneOrMore] = (),
    trace: InputFile | None = None,
    html: OutputPath | None = None,
    md: OutputPath | None = None,
    junit: OutputPath | None = None,
    github: bool = False,
    jobs: Annotated[int, Field(ge=1, le=limits.MAX_WORKERS)] | None = None,
    step: StepSeconds | None = None,
    cache: bool = True,
) -> CiResult | CiSuiteResult:
    """Check every frame of one recording, or of many, for UI faults, against approved runs, or against rules.

    With no rules it looks for what is wrong in any application, such as error text, a flash or flicker. With
    baselines it also fails a run that shows what no approved run showed, or lacks what all of them held.

    Args:
        path: The video. Or several, a glob, or a folder such as Playwright's test-results.
        rules: The rules, in JSON or YAML. Without baselines, they take the place of the check for UI faults.
        baselines: The folder that `approve` wrote, or one file of it.
        name: With baselines, take all the videos as runs of this one test.
        ignore: With baselines, a region to leave out, as x,y,w,h. Repeat it for more.
        ignore_text: With baselines, leave out every line that matches this regular expression. Repeat it for more.
        kinds: Look only for this kind of UI fault, as the rule `no_ui_faults` names them. Repeat it for more.
        allow: A line that holds this text is no UI fault. Repeat it for more.
        trace: The Playwright trace of one video. By default it is looked for beside each video.
        html: Also write a report here, as one HTML page with the video. For many recordings it is their index,
            and with baselines the page on which to review their changes.
        md: Also write a Markdown report here, with the failing frames in a folder beside it.
        junit: Also write JUnit XML here: a suite for each recording, and a case for each rule.
        github: Also print GitHub Actions annotations on standard error, and add to the step's summary.
        jobs: How many recordings to check at once. By default one to a core, up to 8.
        step: Look only at multiples of this many seconds, not at every frame.
        cache: Use and keep stored measurements.
    """
    is_single = isinstance(path, str) and is_one_file(path)
    if trace is not None and not is_single:
        raise ArgumentError("trace", "it is for one video; name each trace trace.zip or VIDEO.trace.zip, beside it")
    inputs = [path] if isinstance(path, str | os.PathLike) else path
    options = None if baselines is None else BaselineOptions.of(inputs, baselines, name, ignore, ignore_text, rules)
    for argument, value in ("name", name), ("ignore", ignore), ("ignore_text", ignore_text):
        if value and options is None:
            raise ArgumentError(argument, "it is for the comparison with baselines; give --baselines too")
    recordings = find_recordings(inputs)
    if is_single:
        # Its test is named as in a folder, so that it finds the same baseline.
        found = recordings[0]
        recordings = [
            RecordingFile(found.name if found.named_test else found.path.name, found.path, None, found.test_name)
        ]
    loaded_rules = choose_rules(
        rules, [kind for each in kinds for kind in each.split(",")], allow, has_baselines=options is not None
    )
    if not is_single:
        recordings += find_traces_without_video(inputs)
    elif trace is None and (html or any(rule.needs_trace for rule in loaded_rules)):
        recordings = [pair_with_trace(recordings[0])]
    report_paths = _check_outputs(html=html, md=md, junit=junit)
    # GitHub's step summary can show no picture from a file.
    md_with_images = None if md == os.environ.get("GITHUB_STEP_SUMMARY") else md
    report_with_images = md_with_images or junit
    frames_folder = folder_beside(report_with_images) if report_with_images else None
    task = CiTask(
        recordings[0],
        loaded_rules,
        step,
        cache,
        frames_folder,
        Path(html) if html else None,
        baselines=options,
        is_reviewed=bool(md or github or (html and not is_single)),
    )
    unused = None
    if is_single:
        reports = [check_recording(task, None if trace is None else read_trace(trace, inputs[0]))]
    else:
        reports = check_recordings(task, recordings, jobs)
        if options:
            from everyframe.checks.baselines import unused_baselines

            unused = unused_baselines(options.place, (name or recording.test_name for recording in recordings))
    review = None
    if options and task.is_reviewed:
        from everyframe.reports import Review

        review = Review(reports, options.approval_words([]), unused or [])
    if html is not None and not is_single:
        _write_index(html, reports, review, inputs, rules)
    if md is not None or junit is not None or github:
        _write_summaries(reports, review, is_single, md, junit, github, md_has_images=md_with_images is not None)
    if is_single:
        return CiResult(**dict(reports[0].checked or ()), **report_paths)
    return summarize_suite(reports, report_paths, unused)


def _check_outputs(**named: StrPath | None) -> dict[str, Any]:
    """Checks the report paths again, now that the videos and traces are known, and returns those that were given."""
    given = {key: os.fspath(name) for key, name in named.items() if name is not None}
    for name in given.values():
        check_writable(name)
    return given


def _write_index(
    html: StrPath,
    reports: list[RecordingReport],
    review: "Review | None",
    inputs: Sequence[StrPath],
    rules: StrPath | None,
) -> None:
    from everyframe.reports import write_ci_index

    title = (Path(inputs[0]).name or Path.cwd().name) + (f" and {len(inputs) - 1} more" if len(inputs) > 1 else "")
    write_ci_index(html, reports, title, {"Rules": Path(rules).name} if rules else {}, review)


def _write_summaries(
    reports: list[RecordingReport],
    review: "Review | None",
    is_single: bool,
    md: StrPath | None,
    junit: StrPath | None,
    github: bool,
    *,
    md_has_images: bool,
) -> None:
    from everyframe.reports import (
        approval_lines,
        junit_suite,
        recording_markdown,
        report_to_github,
        review_lines,
        suite_markdown,
        write_junit,
    )

    def markdown(file: Path | None) -> str:
        folder = file and file.parent
        if is_single:
            return recording_markdown(reports[0], folder, approval_lines(review) if review else ())
        return suite_markdown(reports, folder, review_lines(review, file) if review else ())

    if md is not None:
        write_text(md, markdown(Path(md) if md_has_images else None))
    if junit is not None:
        write_junit(junit, "everyframe ci", [junit_suite(report) for report in reports])
    if github:
        report_to_github(reports, markdown(None))
