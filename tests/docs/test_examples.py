"""Each page's examples are run as written and in order. None may end in an error."""

import ast
import asyncio
import re
import shlex
from pathlib import Path

import pytest
import yaml
from support.manual import PAGES, blocks
from support.stand_ins import install_adb, install_presentmon
from support.whisper import model_folder

from everyframe.files.documents import load
from everyframe.renditions.plans import load_plan
from everyframe.scenarios.loading import ScenarioFile
from everyframe.surfaces.utilities import SERVERS

# By a key that only that kind of file has: the name that the examples give it, or else a command that reads it.
NAMED = {"items": "rubric.yaml", "scene_id": "river.yaml", "scenes": "film.yaml"}
READ_BY = {
    "rules": "ci run.webm --rules",
    "min_pixel_match_rate": "verify master.mp4 tall.mp4 --config",
    "criteria": "score clip.mp4 --model claude --criteria-file",
}
# These describe media and tools that are the reader's own.
LOADED_BY = {
    "windows": lambda path: load_plan(path, (1920, 1080)),
    "tools": lambda path: load(path, ScenarioFile),
}


def command_lines(page):
    """Blocks that need a database or a running service are left to the service's tests."""
    for block in blocks(page, "sh", "console", "yaml"):
        if "postgresql://" not in block and ":8470" not in block:
            for line in re.findall(r"(?:^|\$ |&& |- |  )everyframe (.*)", block.replace("\\\n", ""), re.MULTILINE):
                yield shlex.split(re.split(r" \| | && ", line)[0], comments=True)


def documents(page):
    """Those that are ours, and not a CI system's."""
    for block in blocks(page, "yaml"):
        if "everyframe ci" not in block:
            (key,) = set(yaml.safe_load(block)) & {*NAMED, *READ_BY, *LOADED_BY}
            yield key, block


def answer(cli, words):
    given = cli.here(*words)
    assert given.stdout, f"{shlex.join(words)}: {given.stderr}"
    return given


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if any(command_lines(page))])
def test_commands(name, desk, cli, monkeypatch):
    for key, text in documents(PAGES[name]):
        if key in NAMED:
            Path(NAMED[key]).write_text(text, "utf-8")
    for words in command_lines(PAGES[name]):
        match words[0]:
            case "live":
                install_presentmon(monkeypatch)
            case "record-android":
                install_adb(monkeypatch)
            case "speech":
                words += "--model", model_folder(), "--language", "en"
            case "init":
                Path(words[words.index("--out") + 1]).unlink(missing_ok=True)
            case "cache":
                monkeypatch.setenv("EVERYFRAME_CACHE_DIR", "own-cache")
            case "scenario" if "--baseline" in words and not Path(words[words.index("--baseline") + 1]).exists():
                answer(cli, [*words[:2], "--results", words[words.index("--baseline") + 1]])
            case server if server in SERVERS:
                flags = {word for word in words if word.startswith("--")}
                assert flags <= set(re.findall(r"--[\w-]+", answer(cli, [server, "--help"]).stdout.decode()))
                continue
        assert answer(cli, words).exit in (0, 1), words


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if any(documents(page))])
def test_files(name, desk, cli):
    for key, text in documents(PAGES[name]):
        Path("example.yaml").write_text(text, "utf-8")
        if key in READ_BY:
            assert answer(cli, [*READ_BY[key].split(), "example.yaml"]).json["outcome"]
        elif key in LOADED_BY:
            assert LOADED_BY[key]("example.yaml")


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if blocks(page, "python")])
def test_python(name, desk):
    import everyframe

    for block in blocks(PAGES[name], "python"):
        if "request_body" in block:
            continue
        scope = {"everyframe": everyframe, "pytest": pytest}
        if running := eval(compile(block, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), scope):
            asyncio.run(running)
        for test in re.findall(r"^def (test_\w+)\(\)", block, re.MULTILINE):
            scope[test]()
