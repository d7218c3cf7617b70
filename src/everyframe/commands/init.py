import os
from collections.abc import Sequence
from pathlib import Path

from everyframe.commands._registry import Category, command
from everyframe.core import (
    ArgumentError,
    EveryframeError,
    InputFile,
    Outcome,
    OutputPath,
    Result,
    StrPath,
    described_field,
    optional_field,
)
from everyframe.system import check_writable, write_text


class InitResult(Result):
    out: str = described_field("The rules file written.")
    rule_count: int = described_field("How many rules it holds.")
    rules: list[str] = described_field("What reports call each of them.")
    left_out: list[str] = described_field(
        "What the runs do against a usual rule, which is then a comment. It flags the outcome."
    )
    schema_out: str | None = optional_field("The JSON Schema, if it was written.")


@command(Category.GATE, "main.webm --also rerun.webm --out checkout.rules.yaml")
def init(
    path: InputFile,
    *,
    out: OutputPath = "everyframe.rules.yaml",
    also: Sequence[InputFile] = (),
    schema_out: OutputPath | None = None,
    force: bool = False,
    cache: bool = True,
) -> InitResult:
    """Draft a rules file for `ci` from a good run, which that run and a healthy rerun both pass.

    Args:
        path: The recording of a good run.
        out: The YAML file to write.
        also: Another good run; only what it shows too is required. Repeat it for more.
        schema_out: Also write the JSON Schema of rules files here, and point editors to it.
        force: Replace files that exist.
        cache: Use and keep stored measurements.
    """
    from everyframe.checks.rules import draft_rules, draft_to_yaml, rule_label, rules_schema_text
    from everyframe.reports import link_to

    if Path(out).suffix.lower() == ".json":
        raise ArgumentError("out", "the draft is YAML, for the sake of its comments; end the name in .yaml")
    _require_free(out, schema_out, force=force)
    drafted = draft_rules([path, *also], cache=cache)
    proposals = [*drafted.of_this_test, *drafted.of_any_test]
    rules = [rule_label(proposal.rule) for proposal in proposals if not proposal.objection]
    left_out = list(dict.fromkeys(proposal.objection for proposal in proposals if proposal.objection))
    _require_free(out, schema_out, force=force)
    if schema_out is not None:
        write_text(schema_out, rules_schema_text())
    names = [Path(video).name for video in (path, *also)]
    write_text(out, draft_to_yaml(drafted, names, None if schema_out is None else link_to(schema_out, out)))
    return InitResult(
        outcome=Outcome.FLAGGED if left_out else Outcome.PASS,
        out=os.fspath(out),
        rule_count=len(rules),
        rules=rules,
        left_out=left_out,
        schema_out=None if schema_out is None else os.fspath(schema_out),
    )


def _require_free(*names: StrPath | None, force: bool) -> None:
    for name in names:
        if name is not None and check_writable(name).exists() and not force:
            raise EveryframeError(f"{name} exists; choose another name, or replace it with --force")
