"""The command line as a person or a CI job meets it."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from support.media import flat, panning, with_text, write_video
from support.needs import posix_only
from support.running import PROGRAM

import everyframe


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    """Long enough to be caught in the act: 200 transport streams, end to end."""
    part = write_video(tmp_path_factory.mktemp("long") / "part.ts", panning(50))
    path = part.with_name("long [red].ts")
    path.write_bytes(part.read_bytes() * 200)
    return path


def on_a_terminal(*words):
    """The running command, and the far end of its standard error."""
    screen, terminal = os.openpty()
    environment = {key: value for key, value in os.environ.items() if key != "CI"} | {"TERM": "xterm", "COLUMNS": "99"}
    run = subprocess.Popen([PROGRAM, *words], stdout=subprocess.PIPE, stderr=terminal, env=environment)
    os.close(terminal)
    return run, screen


def read_until(screen, marker=None):
    shown = b""
    with suppress(OSError):
        while (marker is None or marker not in shown) and (more := os.read(screen, 4096)):
            shown += more
    return shown


@posix_only
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_terminal_shows_progress_and_an_interrupt_exits_2(stop, long_video):
    Path("rules.yaml").write_text("rules: [{type: max_freeze_s, seconds: 1}]")
    run, screen = on_a_terminal("ci", long_video, "--rules", "rules.yaml", "--md", "summary.md")
    assert b"Measuring long [red].ts" in read_until(screen, b"%")
    run.send_signal(stop)
    rest = read_until(screen)
    os.close(screen)
    assert (run.communicate()[0], run.returncode) == (b"", 2)
    assert rest.endswith(b"everyframe: interrupted\r\n")
    assert b"\x1b[?25h" in rest, "the cursor is shown again"
    assert [path.name for path in Path().iterdir()] == ["rules.yaml"]


@posix_only
def test_progress_stays_out_of_the_answer(props, cli):
    run, screen = on_a_terminal("timing", props / "clip.mp4")
    read_until(screen)
    os.close(screen)
    assert run.communicate()[0] == cli.here("timing", props / "clip.mp4").stdout


@posix_only
def test_an_interrupt_during_an_import_is_only_an_interrupt(props, cli):
    """The stand-in does what NumPy's and OpenCV's compiled modules do when they are interrupted as they load."""
    Path("cv2.py").write_text(
        "import os, signal, sys, time, traceback\n"
        "try:\n"
        "    os.kill(os.getpid(), signal.SIGINT)\n"
        "    time.sleep(0.1)\n"
        "except KeyboardInterrupt:\n"
        "    traceback.print_exc()\n"
        "    raise ImportError('failed to import') from None\n"
        "sys.path.remove(os.path.dirname(__file__))\n"
        "del sys.modules['cv2']\n"
        "import cv2\n"
    )
    search_path = os.pathsep.join(filter(None, [str(Path.cwd()), os.environ.get("PYTHONPATH")]))
    answer = cli("report", props / "clip.mp4", "--no-cache", env=os.environ | {"PYTHONPATH": search_path})
    assert answer.error == "everyframe: interrupted\n"


@posix_only
def test_closed_streams(props, cli):
    assert "standard output is closed" in cli("probe", props / "clip.mp4", preexec_fn=lambda: os.close(1)).error
    unheard = cli("probe", "missing.mp4", preexec_fn=lambda: os.close(2))
    assert (unheard.exit, unheard.stdout) == (2, b"")


@posix_only
def test_a_closed_pipe_is_not_a_failed_check(props):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([PROGRAM, "probe", props / "clip.mp4"], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (2, b"")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("wehn clip.mp4", "did you mean 'when'?"),
        ("probe", "PATH is missing"),
        ("approve clip.mp4", "--baselines is missing"),
        ("ci clip.mp4 --rules", "--rules requires an argument"),
        ("when clip.mp4 Payment failed", "unexpected 'failed'; put quotes around"),
        ("probe clip.mp4 --nocache", "Did you mean --no-cache?"),
        ("when clip.mp4 x --step 0", "--step: input should be greater than or equal to 0.001"),
        ("ocr clip.mp4 --at 1,5", "--at: '1,5' is not a time"),
        ("ocr clip.mp4 --at nan", "--at: 'nan' is not a time"),
        ("diff clip.mp4 --golden a.png --ssim-min 95", "--ssim-min: input should be less than or equal to 1"),
        ("diff clip.mp4 --golden a.png --ignore 1,2,3", "--ignore: '1,2,3' is not a region"),
        ("shot clip.mp4 --out a.png --at-text=", "--at-text: the text is empty"),
    ],
)
def test_an_error_names_what_was_typed(words, message, cli):
    assert message in cli.here(*words.split()).error


@pytest.mark.parametrize("typed", ["1.5", "1.5s", "1500ms", "0:01.5", "00:00:01.500", " 1.5 S"])
def test_the_ways_to_write_a_time(typed, props, cli):
    assert cli.here("shot", props / "clip.mp4", "--at", typed, "--out", "a.png").json["at_s"] == 1.5


def test_help_says_what_each_value_is(cli):
    page = cli.here("diff", "--help").stdout.decode()
    assert not [part for part in ("--golden FILE", "--at SECONDS", "--ignore X,Y,W,H") if part not in page]


def test_version(cli):
    assert cli.here("--version").stdout.decode().strip() == everyframe.__version__


def test_one_word_for_a_list_is_a_list_of_one(props, cli):
    scored = cli.here("score", props / "moving.mp4", "--criteria", "motion_quality").json
    assert list(scored["criteria"]) == ["motion_quality"]


def test_a_typed_text_survives_an_ascii_locale(cli):
    write_video("é.mp4", [with_text(flat(250), "Don't go")] * 3)
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    curly = "don\N{RIGHT SINGLE QUOTATION MARK}t go"
    assert cli("when", "é.mp4", curly, env=ascii_only).json["query"] == curly
    assert cli("redact", "é.mp4", "--text", curly, "--out", "è.mp4", env=ascii_only).json["match_count"] == 1


def test_an_invisible_character_in_a_name_is_spelled_out(cli):
    """Windows puts this one before a path that is copied from a file's properties."""
    write_video("run.mp4", [flat(250)])
    assert "\\u202arun.mp4: no such file" in cli.here("probe", "\u202arun.mp4").error


@pytest.mark.parametrize("words", ["trends", "drift", "ab encoder v1 v2", "what-if --floor 0.5"])
def test_a_missing_extra_is_told_before_a_missing_database(words, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "dbos", None)
    assert 'pip install "everyframe[server]"' in cli.here(*words.split(), "--data-dir", "absent").error


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("words", ["probe run.mp4", "probe absent.mp4", "--version", "probe --help"])
def test_a_log_on_a_full_disk_exits_2(words, unbuffered):
    write_video("run.mp4", [flat(250)])
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with Path("/dev/full").open("wb") as log:
        assert subprocess.run([PROGRAM, *words.split()], stdout=log, stderr=log, env=environment).returncode == 2
