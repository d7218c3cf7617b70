"""`--format text`, `--help` and shell completion."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from contract.cases._history import write_history
from support.needs import needs, posix_only
from support.running import PROGRAM

from everyframe.commands import _registry as registry
from everyframe.core.findings import Finding
from everyframe.core.result import Result
from everyframe.core.spans import Span
from everyframe.surfaces.cli.arguments import typed_name
from everyframe.surfaces.cli.summary import summarize


class Anything(Result, extra="allow"):
    pass


def text_of(full=False, **keys):
    return [(line.lead + line.body).plain.rstrip() for line in summarize(Anything(**keys), full=full)]


def on_a_terminal(words, **settings):
    """All that a program shows on an 80-column terminal."""
    screen, terminal = os.openpty()
    environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
    environment |= {"TERM": "xterm", "COLUMNS": "80"} | settings
    with subprocess.Popen(words, stdin=terminal, stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        try:
            while more := os.read(screen, 4096):
                shown += more
        except OSError:
            os.close(screen)
    return shown.decode()


def test_a_gate_gives_its_verdict_and_each_failure_with_its_time(props, cli):
    Path("rules.yaml").write_text("rules: [{type: no_blank_frames}, {type: max_freeze_s, seconds: 0.5, name: Moves}]")
    answer = cli.here("ci", props / "clip.mp4", "--rules", "rules.yaml", "--format", "text")
    verdict, _, failure, held, _, again, *_ = answer.stdout.decode().splitlines()
    assert (answer.exit, verdict) == (1, "FAIL  rules: 1 failed, 1 passed")
    assert failure.startswith("  FAIL  Moves  0.00-1.00 s  ")
    assert held.startswith("  pass  no_blank_frames  ")
    assert again.startswith("  1.00-2.00 s  ")


def test_a_failure_with_only_figures_names_the_limit(props, cli):
    shown = cli.here("load", props / "clip.mp4", "--settled-by", "0.5", "--format=text").stdout.decode()
    assert shown.startswith("FAIL  with --settled-by 0.5\n")
    assert "settled_s=1 " in shown


def test_a_result_of_any_shape_is_summed_up():
    steps = [{"title": f"Step {number}", "outcome": "pass"} for number in range(20)]
    steps[7] |= {"outcome": "fail", "reason": "No receipt.", "at_s": 3.5}
    keys = {"verdict": "soft_fail", "summary": "It stalls.", "steps": steps, "cost": {"usd": 0.00123}, "tags": []}
    assert text_of(outcome="fail", **keys) == [
        "FAIL  soft_fail  It stalls.",
        "",
        "  FAIL  Step 7  3.50 s  No receipt.",
        "  pass  19 more",
        "",
        "  cost  usd=0.0012",
    ]


def test_long_lists_are_cut_unless_full():
    findings = [Finding.during(Span(second, second + 1), "blank", "Blank.") for second in range(50)]
    assert text_of(findings=findings)[-2:] == ["  9.00-10.00 s  Blank.", "  and 40 more; --full lists them"]
    assert text_of(findings=findings, full=True)[-1] == "  49.00-50.00 s  Blank."


def test_every_text_is_made_harmless():
    odd = "[red]\x1b[2J\r\n\u202e"
    rows = [{odd: odd, "b": [odd]}]
    shown = text_of(summary=odd, verdict=odd, rows=rows, **{odd: {odd: odd}}, checks=[{"name": odd, "pass": False}])
    assert all(map(str.isprintable, shown))
    assert " ".join(shown).count("[red]\\x1b[2J \\u202e") == 9


def test_a_wrong_format_is_refused(cli):
    assert 'Choose from: "json", "text"' in cli.here("doctor", "--format", "xml").error


@posix_only
def test_colour_is_for_a_terminal_that_wants_it(props, cli):
    words = ["probe", props / "clip.mp4", "--format", "text"]
    assert "\x1b[1;32mPASS" in on_a_terminal([PROGRAM, *words])
    plain = on_a_terminal([PROGRAM, *words], NO_COLOR="1").partition("PASS")[2]
    assert "\x1b" not in plain
    assert max(map(len, plain.splitlines())) <= 80
    assert b"\x1b" not in cli.here(*words).stdout


@posix_only
def test_an_ascii_locale_and_a_closed_pipe(props, cli):
    words = ["shot", props / "clip.mp4", "--at", "0", "--out", "é.png", "--format", "text"]
    assert b"out=\\xe9.png" in cli(*words, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
    reader, writer = os.pipe()
    os.close(reader)
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    done = subprocess.run([PROGRAM, *words], stdout=writer, stderr=subprocess.PIPE, env=buffered, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (2, b"")


def test_help_fits_80_columns_and_each_example_can_be_pasted(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    page = cli.here("--help").stdout.decode()
    assert max(map(len, page.splitlines())) <= 80
    lines = [line.strip() for line in page.replace("\\\n", "").splitlines()]
    examples = [shlex.split(line)[2:] for line in lines if line.startswith("$ everyframe")]
    for command in registry.load_all_commands():
        assert shlex.split(f"{typed_name(command.name)} {command.example}") in examples
        assert command.category in lines


def test_help_starts_with_five_commands(cli):
    first = cli.here("--help").stdout.decode().split("Start with\n")[1].split("\n\n")[0]
    assert [line.split()[0] for line in first.splitlines()] == ["ci", "approve", "verify", "score", "when"]


BASH = """
source ./script; COMP_LINE=$1; COMP_POINT=${#1}; read -ra COMP_WORDS <<<"$1"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
$(complete -p everyframe | awk '{print $(NF-1)}') everyframe "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""
ZSH = """
zmodload zsh/zpty; zpty shell zsh -f
zpty -w shell 'autoload -U compinit; compinit -u -D; source ./script'
zpty -w shell 'show() { print "<$BUFFER>done" }; zle -N show; bindkey "^T" show; print re""ady'
zpty -r shell seen '*ready*'; zpty -n -w shell "$1"$'\\t\\C-t'; zpty -r shell seen '*<everyframe*>done*' || exit
print -r -- ${${seen##*<}%%>done*}
"""
SHELLS = {
    "bash": ["bash", "--norc", "-c", BASH, "bash"],
    "zsh": ["zsh", "-f", "-c", ZSH, "zsh"],
    "fish": ["fish", "--no-config", "-c", "source script; complete -C $argv[1]"],
}
COMPLETIONS = {
    "everyframe rund": "rundiff",
    "everyframe cache cl": "clear",
    "everyframe ci --jun": "--junit",
    "everyframe ci run.w": "run.webm",
    "everyframe ci --rules shop.y": "shop.yaml",
    "everyframe when --format te": "text",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion_in_a_real_shell(shell, cli):
    needs(os.name == "posix" and shutil.which(shell), shell)
    Path("script").write_bytes(cli.here("completion", shell).stdout)
    for name in "run.webm", "shop.yaml":
        Path(name).touch()
    for typed, expected in COMPLETIONS.items():
        home = {"HOME": str(Path.cwd()), "TERM": "xterm"}
        done = subprocess.run(
            [*SHELLS[shell], typed], capture_output=True, text=True, timeout=120, env=os.environ | home
        )
        assert expected in done.stdout.split(), done


def test_a_table_shows_the_figures_that_are_grouped_in_its_rows(cli):
    write_history(None)
    words = "trends", "--figure", "sharpness_ratio", "--by", "encoder", "--data-dir", "data"
    first = cli.here(*words, "--full").json["groups"][0]
    rows = [line.split() for line in cli.here(*words, "--format", "text").stdout.decode().splitlines()]
    heading, row = rows[rows.index(["groups"]) + 1 :][:2]
    assert float(row[heading.index("p50")]) == first["distribution"]["p50"]
