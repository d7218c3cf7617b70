"""What every command prints and writes."""

import json
import os
import shutil
from pathlib import Path

import pytest

from contract.case import every_case
from everyframe.commands import _registry as registry
from everyframe.core.values import PathRole


def files():
    """Everything in the working folder, but for the cache."""
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.parts[0] != ".cache"}


def run_and_collect(run, words):
    """The answer, and the files that it wrote, which are then removed."""
    before, entries = files(), set(Path().iterdir())
    answer = run(*words)
    written = {path: content for path, content in files().items() if path not in before}
    for entry in set(Path().iterdir()) - entries - {Path(".cache")}:
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    return answer, written


def has_only_four_places(text):
    return "e" not in text and len(text.partition(".")[2]) <= 4


@pytest.mark.parametrize(("name", "case"), every_case())
def test_one_compact_object_and_the_same_bytes_every_time(name, case, props, cli):
    with case.staged(props):
        first, written = run_and_collect(cli, case.words(name))
        assert (first.exit, first.stderr) == (case.exit, "")
        assert len(first.stdout) <= 4096
        assert first.stdout.decode() == json.dumps(first.json, sort_keys=True, separators=(",", ":")) + "\n"
        floats = []
        json.loads(first.stdout, parse_float=floats.append, parse_constant=pytest.fail)
        assert all(map(has_only_four_places, floats))
        assert first.json["outcome"] in [("pass", "flagged"), ("fail", "flagged"), ("inconclusive",)][case.exit]
        assert not [path for path in written if ".part" in path.name]
        if not case.deterministic:
            return
        assert run_and_collect(cli.here, case.words(name)) == (first, written)
        if "cache" in registry.load(name).signature.parameters:
            shutil.rmtree(".cache", ignore_errors=True)
            assert run_and_collect(cli.here, case.words(name, cache=False)) == (first, written)
            assert not Path(".cache").exists()


def cases_that_write():
    def has(name, case, role):
        return any(registry.load(name).paths(case.arguments, role))

    return [entry for entry in every_case() if all(has(*entry.values, role) for role in PathRole)]


@pytest.mark.parametrize(("name", "case"), cases_that_write())
def test_no_output_lands_on_an_input(name, case, props, cli):
    """Each name that the command writes, given or derived, is made to stand for an input."""
    with case.staged(props):
        sources = [Path(path) for path in registry.load(name).paths(case.arguments, PathRole.INPUT)]
        _, written = run_and_collect(cli.here, case.words(name))
        assert written
        targets = sorted(written)[:6]
        trials = [(sources[0], target, os.link) for target in targets]
        trials += [(source, targets[0], os.symlink if os.name == "posix" else os.link) for source in sources]
        for source, target, link in trials:
            content = source.read_bytes()
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            link(source.absolute(), target)
            assert cli.here(*case.words(name)).error
            assert source.read_bytes() == target.read_bytes() == content
            target.unlink()
