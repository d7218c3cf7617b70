from pathlib import Path

import pytest
from support.stand_ins import install_presentmon

import everyframe
from everyframe import EveryframeError
from everyframe.capture import presentmon


@pytest.fixture
def folder(monkeypatch):
    return install_presentmon(monkeypatch)


def test_a_capture_is_measured_and_its_log_gives_the_same_figures(folder, cli):
    answer = cli.here("live", "game", "--seconds", 3, "--out", "log.csv", "--min-fps", 60)
    figures = [answer.json[key] for key in ("process", "capture_seconds", "frame_count", "skipped_rows", "fps_avg")]
    assert (answer.exit, figures) == (1, ["game", 3, 150, 0, 50])
    assert answer.json["frame_time_ms"] == {"p50": 20, "p95": 20, "p99": 20, "max": 20}
    assert cli.here("frametimes", "log.csv", "--min-fps", 60).json.items() <= answer.json.items()
    assert (folder / "presentmon.words").read_text().startswith("--process_name game ")


@pytest.mark.parametrize("time", ["2.5", "0:02.5", "2.5s"])
def test_the_length_is_any_time_and_is_rounded_up(time, folder, cli):
    assert cli.here("live", "game", "--seconds", time).json["capture_seconds"] == 3
    assert "--timed 3 " in (folder / "presentmon.words").read_text()


def test_a_number_is_a_process_id(folder):
    assert everyframe.live("7").swap_chain.application == "Game.exe"
    assert (folder / "presentmon.words").read_text().startswith("--process_id 7 ")


def test_it_is_found_by_flag_then_by_variable(monkeypatch):
    program = install_presentmon(monkeypatch, "my tool") / "my tool"
    monkeypatch.setenv("PATH", "")
    with pytest.raises(EveryframeError, match=r"PresentMon was not found; .*MangoHud"):
        everyframe.live("game")
    monkeypatch.setenv("EVERYFRAME_PRESENTMON", "absent.exe")
    with pytest.raises(EveryframeError, match=r"names absent\.exe, which is not a program"):
        everyframe.live("game")
    Path("here").symlink_to(program)
    assert everyframe.live("game", presentmon="here").frame_count == 500
    monkeypatch.setenv("EVERYFRAME_PRESENTMON", str(program))
    assert everyframe.live("game").frame_count == 500
    program.chmod(0o644)
    with pytest.raises(EveryframeError, match="cannot run"):
        everyframe.live("game", presentmon=program)


@pytest.mark.parametrize(
    ("says", "exits", "message"),
    [
        ("error: failed to start trace session: access denied.", 6, "Performance Log Users"),
        ("error: failed to start session (error=5).", 6, "Performance Log Users"),
        ("error: unrecognized option", 1, "exit code 1: error: unrecognized option"),
        ("warning: PresentMon requires elevated privilege in order to query processes", 0, "drew no frame in 10 s"),
    ],
)
def test_a_failure_is_explained(says, exits, message, folder, monkeypatch):
    for variable, value in {"SAYS": says, "EXITS": exits, "FRAMES": 0}.items():
        monkeypatch.setenv(variable, str(value))
    with pytest.raises(EveryframeError, match=message):
        everyframe.live("game")


def test_a_program_that_stops_drawing_passes_no_gate(folder, monkeypatch):
    monkeypatch.setenv("FRAMES", "200")
    assert everyframe.live("game").outcome == "flagged"
    result = everyframe.live("game", max_frame_ms=50)
    assert (result.outcome, result.error[:32]) == ("inconclusive", "frames cover only 4.0 of 10 s; t")


def test_a_presentmon_that_never_stops_is_ended(folder, monkeypatch):
    monkeypatch.setenv("HANGS", "1")
    monkeypatch.setattr(presentmon, "_OVERTIME_S", -1)
    with pytest.raises(EveryframeError, match="did not stop"):
        everyframe.live("game", seconds=1)
