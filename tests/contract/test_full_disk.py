"""A disk that fills leaves each output whole or absent, and is never taken for a failed check."""

from contextlib import contextmanager
from pathlib import Path

import pytest

from contract.case import every_case
from everyframe.commands import _registry as registry
from everyframe.core.values import PathRole

resource = pytest.importorskip("resource")


@contextmanager
def room_for(size):
    """No file can grow past the size. Python ignores the signal, so a write fails as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.parts[0] != ".cache"}


def writes(name, case):
    command = registry.load(name)
    return case.deterministic and not command.runs_programs and any(command.paths(case.arguments, PathRole.OUTPUT))


@pytest.mark.parametrize(("name", "case"), [entry for entry in every_case() if writes(*entry.values)])
def test_a_full_disk(name, case, props, cli):
    with case.staged(props):
        given = files()
        cli.here(*case.words(name))
        whole = {path: content for path, content in files().items() if path not in given}
        for path in whole:
            path.unlink()
        with room_for(max(map(len, whole.values())) // 2):
            answer = cli.here(*case.words(name))
        assert "cannot write" in answer.error
        assert files().items() <= (given | whole).items()
