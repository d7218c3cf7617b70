import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from everyframe.checks.crop import Rendition
from everyframe.checks.judges import Budget, MaxCost, Price, Usage, create_judge
from everyframe.checks.scenarios import (
    GateServices,
    ScenarioRun,
    VerifyGate,
    compare_with_baseline,
    load_scenario_baseline,
    load_scenarios,
    run_scenario,
    summarize_scenarios,
)
from everyframe.commands._kept_videos import keep_videos
from everyframe.commands._registry import Category, command
from everyframe.commands.verify import verify
from everyframe.core import EveryframeError, InputFile, OneOrMore, OutputPath, Placeholder, UnitFraction, optional_field
from everyframe.core.limits import MAX_SCENARIOS
from everyframe.reports import write_scenarios_junit
from everyframe.system import check_writable, write_text


class ScenarioRunResult(ScenarioRun):
    results: str | None = optional_field("The results file, if one was written.")
    junit: str | None = optional_field("The JUnit report, if one was written.")
    html: str | None = optional_field("The HTML report, if one was written.")


@command(Category.JUDGE, "scenario/drift.yaml --baseline before.json --only-if-better", runs_programs=True)
def scenario(
    files: Annotated[Sequence[InputFile], OneOrMore, Field(min_length=1, max_length=MAX_SCENARIOS)],
    *,
    var: Annotated[Sequence[str] | Mapping[str, Any], OneOrMore, Placeholder("NAME=VALUE")] = (),
    model: str | None = None,
    results: OutputPath | None = None,
    baseline: InputFile | None = None,
    margin: UnitFraction = 0.05,
    only_if_better: bool = False,
    junit: OutputPath | None = None,
    html: OutputPath | None = None,
    max_cost: MaxCost | None = None,
    price: Price | None = None,
    cache: bool = True,
) -> ScenarioRunResult:
    """Run the steps that make a video, and then the gates that judge it. Fails if a gate does.

    A step is a command, a Python function or an MCP tool. A gate is `video_judge`, `ci` or `verify`. A scenario whose
    step or judge breaks down is inconclusive: it is counted apart and exits 0, or 2 with `--strict`.

    Args:
        files: The scenarios, in YAML or JSON. They run programs, so read one before you run it. A small one is
            `{vars: {prompt: a dog}, tools: {make: {command: [python, make.py, "${vars.prompt}"]}}, steps: [{tool:
            make}], gates: [{type: video_judge, tool: make, threshold: ship}]}`, where make.py prints its video's path.
        var: Set one of the scenarios' `vars`, as name=value. Repeat it for more. Python and MCP also take a mapping.
        model: The judge of every `video_judge` gate, in place of its own.
        results: Write the whole result here, for a later `--baseline`.
        baseline: The results of an earlier run, to compare each criterion with.
        margin: A score that differs from the baseline's by no more than this is neither better nor worse.
        only_if_better: Pass only if every scenario does, something is better than the baseline, and nothing worse.
        junit: Also write a JUnit XML report here.
        html: Also write a report here, as one HTML page with the videos.
        max_cost: Spend at most this many US dollars on the judges.
        price: US dollars for a million tokens in and out, such as `3,15`, where the price is not known.
        cache: Use and keep stored measurements and answers.
    """
    if only_if_better and baseline is None:
        raise EveryframeError("--only-if-better needs --baseline, the --results of an earlier run")
    outputs = {"results": results, "junit": junit, "html": html}
    written = {key: os.fspath(name) for key, name in outputs.items() if name is not None}
    earlier = None if baseline is None else load_scenario_baseline(baseline)
    budget = Budget(max_cost)
    spent: list[Usage] = []
    services = GateServices(
        lambda own: create_judge(model or own, budget, price, cache=cache),
        partial(_verify, cache=cache),
        spent.append,
        cache,
    )
    scenarios = load_scenarios(files, var, services)
    # The scenarios have named more inputs.
    for name in written.values():
        check_writable(name)
    with keep_videos(html is not None) as keep:
        ran = [run_scenario(each, keep) for each in scenarios]
        if earlier is not None:
            ran = [compare_with_baseline(each, earlier.get(each.name), margin) for each in ran]
        run = summarize_scenarios(ran, spent, None if earlier is None else margin, only_if_better=only_if_better)
        if results is not None:
            write_text(results, run.as_stored())
        if junit is not None:
            write_scenarios_junit(junit, run)
        if html is not None:
            from everyframe.reports import scenarios_page, write_page

            write_page(html, scenarios_page(run, cache=cache))
    return ScenarioRunResult(**dict(run), **written)


def _verify(source: Path, output: Path, gate: VerifyGate, config: Path | None, *, cache: bool) -> Rendition:
    options = gate.model_dump(include={"ratio", "size", "allow", "max_overlay", "framing"}, exclude_none=True)
    return verify(source, [output], config=config, cache=cache, **options).renditions[0]
