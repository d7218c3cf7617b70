"""The command line, Python and MCP have the same commands, options and results."""

import inspect
import json
import os
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from support.agent import connected, images_in

import everyframe
from contract.case import every_case
from contract.test_answers import run_and_collect
from everyframe.commands import _registry as registry
from everyframe.core import limits
from everyframe.core.values import PathRole
from everyframe.files.access import confined_to
from everyframe.surfaces.cli_arguments import typed_name
from everyframe.surfaces.mcp.server import build_server
from everyframe.surfaces.printing import printed


@pytest.fixture(scope="module")
def agent():
    with connected(build_server(allow_exec=True)) as agent:
        yield agent


def for_a_tool(arguments):
    return {key.rstrip("_"): value for key, value in arguments.items()}


def test_the_same_commands(agent, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    functions = {name for name in dir(everyframe) if inspect.isfunction(getattr(everyframe, name))}
    functions -= everyframe._HOMES.keys()
    assert set(agent.tools) == functions == set(registry.names())
    overview = cli.here("--help").stdout.decode()
    assert not [name for name in [*functions, "mcp"] if f" {typed_name(name)} " not in overview]


@pytest.mark.parametrize("name", registry.names())
def test_the_same_options(name, agent):
    """`test_descriptions` holds the help page to the same signature."""
    tool, parameters = agent.tools[name], for_a_tool(inspect.signature(getattr(everyframe, name)).parameters)
    Draft202012Validator.check_schema(tool.input_schema)
    Draft202012Validator.check_schema(tool.output_schema)
    assert not re.search(r'"[gl][et]":', json.dumps(tool.input_schema))
    described = tool.input_schema["properties"]
    assert list(described) == [*parameters, "full"]
    assert all(entry["description"] for entry in described.values())
    required = [key for key, parameter in parameters.items() if parameter.default is parameter.empty]
    assert tool.input_schema.get("required", []) == required
    for key in parameters.keys() - set(required):
        assert described[key]["default"] == json.loads(json.dumps(parameters[key].default))
    refusal = agent.refusal(name, no_such_option=1)
    assert refusal.startswith(f"{name} has no ")
    assert ("no_such_option" in refusal) != registry.load(name).takes_secrets


@pytest.mark.parametrize(("name", "case"), every_case())
def test_the_same_results(name, case, props, cli, agent):
    Draft202012Validator(agent.tools[name].input_schema).validate(for_a_tool(case.arguments))
    with case.staged(props):
        typed, typed_files = run_and_collect(cli.here, case.words(name))
        result, called_files = run_and_collect(lambda: getattr(everyframe, name)(**case.arguments), [])
        served, served_files = run_and_collect(lambda: agent.call(name, **for_a_tool(case.arguments)), [])
    assert (result.exit_code(), served.is_error) == (typed.exit, typed.exit == 2)
    assert json.loads(served.content[0].text) == served.structured_content
    assert typed.json.keys() == json.loads(printed(result)).keys() == served.structured_content.keys()
    assert typed_files.keys() == called_files.keys() == served_files.keys()
    pictures = [path for path in served_files if path.suffix in (".png", ".jpg")]
    assert len(images_in(served)) == min(len(pictures), limits.MAX_MCP_IMAGES)
    assert not (served_files and agent.tools[name].annotations.read_only_hint)
    if case.deterministic:
        assert typed.stdout.decode().strip() == printed(result) == served.content[0].text
        assert typed_files == called_files == served_files


@pytest.mark.skipif(os.name != "posix", reason="making links takes special rights")
@pytest.mark.parametrize(("name", "case"), every_case())
def test_no_file_is_reached_through_a_link_out_of_the_root(name, case, props, agent, tmp_path_factory):
    """Each input, and each name that the command writes, given or derived, is made to lead outside."""
    outside, command = tmp_path_factory.mktemp("outside"), registry.load(name)

    def call():
        return agent.call(name, **for_a_tool(case.arguments))

    def assert_refused():
        answer, _ = run_and_collect(call, [])
        assert answer.is_error
        assert "outside the server's --root" in answer.content[0].text

    with case.staged(props), confined_to([Path.cwd()]):
        answer, written = run_and_collect(call, [])
        assert answer.structured_content, answer.content[0].text
        for source in map(Path, command.paths(case.arguments, PathRole.INPUT)):
            moved = source.rename(outside / source.name)
            source.symlink_to(moved)
            assert_refused()
            moved.replace(source)
        for target in sorted(written)[:6]:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            target.symlink_to(outside / target.name)
            assert_refused()
            target.unlink()
    assert not list(outside.iterdir())
