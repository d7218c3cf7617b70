import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from everyframe.capture import find_recordings
from everyframe.checks.rules import Rule, load_rules
from everyframe.commands._baselines import BaselineOptions, Patterns, TestName
from everyframe.commands._registry import Category, command
from everyframe.core import (
    ArgumentError,
    Finding,
    InputFile,
    InputFiles,
    Model,
    OneOrMore,
    Outcome,
    OutputFolder,
    Region,
    Result,
    Severity,
    describe_error,
    described_field,
    limits,
    optional_field,
    suggest_choice,
    worst_first,
)
from everyframe.reports import format_count
from everyframe.system import usable_cores

# More names than this would bury an error that lists them.
_MAX_LISTED_TESTS = 10


class ApprovedTest(Model):
    name: str = described_field("The test's name.")
    outcome: Outcome = described_field(
        "`flagged` if a run has a fault that would have failed it, and `inconclusive` if nothing was written."
    )
    message: str = described_field("What was done, or why not, in a sentence.")
    baseline: str | None = optional_field("The file that was written.")
    run_count: int | None = optional_field("How many runs it has now.")
    size_bytes: int | None = optional_field("Its size.")
    findings: list[Finding] = described_field(
        "The UI faults of the new runs, which are approved with them.", default=[]
    )


class ApproveResult(Result):
    summary: str = described_field("The counts, in a sentence.")
    tests: list[ApprovedTest] = described_field("The worst first, and then in order of path.")


@dataclass(frozen=True)
class _Task:
    test: str
    videos: list[Path]
    options: BaselineOptions
    replace: bool
    rules: list[Rule]
    cache: bool


@command(Category.GATE, "good-run --baselines baselines")
def approve(
    path: InputFiles,
    *,
    baselines: OutputFolder,
    name: TestName | None = None,
    only: Annotated[Sequence[TestName], OneOrMore] = (),
    replace: bool = False,
    ignore: Sequence[Region] = (),
    ignore_text: Patterns = (),
    rules: InputFile | None = None,
    jobs: Annotated[int, Field(ge=1, le=limits.MAX_WORKERS)] | None = None,
    cache: bool = True,
) -> ApproveResult:
    """Learn from good recordings what each test shows, for `ci --baselines` to compare later runs with.

    Approving a test again adds a run, and whatever differs among its runs is forgiven from then on. After a change
    that is meant, approve with `--replace`.

    Args:
        path: The video. Or several, a glob, or a folder such as Playwright's test-results.
        baselines: The folder of baselines, with one file for each test. Commit it.
        name: Take all the videos as runs of this one test. By default they are named as `ci` names them.
        only: Approve only the test of this name. Repeat it for more.
        replace: Forget each test's earlier runs. Its masks are kept, unless others are given.
        ignore: A region to leave out from now on, as x,y,w,h. Repeat it for more.
        ignore_text: Leave out, from now on, every line that matches this regular expression. Repeat it for more.
        rules: A rules file, whose `no_secrets` rules say what else to keep out of the baselines.
        jobs: How many tests to approve at once. By default one to a core, up to 8.
        cache: Use and keep stored measurements.
    """
    inputs = [path] if isinstance(path, str | os.PathLike) else path
    options = BaselineOptions.of(inputs, baselines, name, ignore, ignore_text, rules)
    loaded_rules = load_rules(rules) if rules else []
    videos: dict[str, list[Path]] = defaultdict(list)
    for recording in find_recordings(inputs):
        videos[name or recording.test_name].append(recording.path)
    for test in only:
        if test not in videos:
            hint = suggest_choice(test, videos) if len(videos) <= _MAX_LISTED_TESTS else "`ci --baselines` names them"
            raise ArgumentError("only", f"no recording is of the test {test!r}; {hint}")
    tasks = [
        _Task(test, runs, options, replace, loaded_rules, cache)
        for test, runs in videos.items()
        if not only or test in only
    ]
    if len(tasks) == 1:
        return _summarize([_approve_test(tasks[0])])
    from everyframe.commands._workers import map_in_workers

    worker_count = jobs or min(usable_cores(), limits.MAX_DEFAULT_WORKERS)
    return _summarize(map_in_workers(_approve_in_worker, tasks, worker_count, _report_crash))


def _approve_test(task: _Task) -> ApprovedTest:
    from everyframe.checks.baselines import approve_runs

    options = task.options
    approval = approve_runs(
        task.videos,
        options.place,
        task.test,
        replace=task.replace,
        masks=options.masks,
        rules=task.rules,
        cache=task.cache,
    )
    message = f"Added {format_count(approval.added_count, 'run')}; the baseline has {approval.run_count}."
    severe = [finding for finding in approval.accepted if finding.severity is Severity.SEVERE]
    return ApprovedTest(
        name=task.test,
        outcome=Outcome.FLAGGED if severe else Outcome.PASS,
        message=f"{message} This fault is approved with it: {severe[0].message}" if severe else message,
        baseline=os.fspath(approval.path),
        run_count=approval.run_count,
        size_bytes=approval.size_bytes,
        findings=approval.accepted,
    )


def _approve_in_worker(task: _Task) -> ApprovedTest:
    """One test that cannot be approved stops no other."""
    try:
        return _approve_test(task)
    except Exception as error:
        return ApprovedTest(name=task.test, outcome=Outcome.INCONCLUSIVE, message=describe_error(error))


def _report_crash(task: _Task, cause: str) -> ApprovedTest:
    message = f"the process that approved it ended with {cause}; if memory ran out, lower --jobs"
    return ApprovedTest(name=task.test, outcome=Outcome.INCONCLUSIVE, message=message)


def _summarize(tests: list[ApprovedTest]) -> ApproveResult:
    tests = sorted(tests, key=lambda test: worst_first(test.outcome))
    refused = [test for test in tests if test.baseline is None]
    summary = f"Approved {format_count(len(tests) - len(refused), 'test')}"
    return ApproveResult(
        outcome=tests[0].outcome,
        error=f"{refused[0].name}: {refused[0].message}" if refused else None,
        summary=f"{summary}; {len(refused)} could not be." if refused else f"{summary}.",
        tests=tests,
    )
