import subprocess
import sys
from importlib.metadata import PackageNotFoundError
from importlib.util import find_spec
from pathlib import Path

from support.stand_ins import install_adb, install_presentmon

import everyframe
from everyframe.commands import doctor as module


def parts(result):
    return {part.name: part for part in result.parts}


def test_it_finds_programs_and_says_how_to_get_the_rest(monkeypatch):
    monkeypatch.setenv("PATH", "")
    for variable in ("ANDROID_HOME", "EVERYFRAME_PRESENTMON"):
        monkeypatch.delenv(variable, raising=False)
    bare = everyframe.doctor()
    statuses = [parts(bare)[name].status for name in ("video", "ocr", "cache", "adb", "presentmon")]
    assert (bare.outcome, statuses) == ("pass", ["ok", "ok", "ok", "missing", "missing"])
    assert parts(bare)["everyframe[speech]"].status == ("ok" if find_spec("faster_whisper") else "missing")
    assert all(bool(part.remedy) == (part.status != "ok") for part in bare.parts)

    tools = install_presentmon(monkeypatch)
    (tools / "PresentMon-2.10.0-x64.exe").touch()
    monkeypatch.setenv("PATH", str(tools))
    phone = install_adb(monkeypatch)
    found = parts(everyframe.doctor())
    assert (found["adb"].detail, found["presentmon"].detail) == (f"{phone}/adb", f"{tools}/PresentMon-2.10.0-x64.exe")


def test_an_extra_that_is_absent_or_too_old(monkeypatch):
    real = module.version

    def absent(name):
        if name == "faster-whisper":
            raise PackageNotFoundError(name)
        return real(name)

    monkeypatch.setattr(module, "version", absent)
    part = parts(everyframe.doctor())["everyframe[speech]"]
    assert (part.status, part.remedy) == ("missing", 'pip install "everyframe[speech]"')
    monkeypatch.setattr(module, "version", lambda name: "0.9" if name == "faster-whisper" else real(name))
    assert "faster-whisper 0.9 is installed, but" in parts(everyframe.doctor())["everyframe[speech]"].detail


def test_a_cache_that_cannot_be_written_is_flagged(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("EVERYFRAME_CACHE_DIR", "file/cache")
    result = everyframe.doctor()
    assert (result.outcome, parts(result)["cache"].status) == ("flagged", "broken")


def test_a_library_that_does_not_load_is_named_and_is_no_failed_check(cli, monkeypatch):
    Path("cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')", "utf-8")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    answer = cli("doctor")
    assert (answer.exit, answer.json["error"][:17]) == (2, "ocr does not work")
    assert "libGL" in answer.json["parts"][1]["detail"]


def test_it_contacts_nothing_and_runs_nothing():
    script = """
import sys, everyframe
events = []
watched = "socket.connect", "socket.getaddrinfo", "socket.sendto", "subprocess.Popen", "os.system"
sys.addaudithook(lambda event, details: event in watched and events.append((event, details)))
print(everyframe.doctor().outcome, events)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b"pass []"


def test_it_says_which_providers_are_set_up_and_shows_no_key(cli, monkeypatch):
    for variable in ("GOOGLE_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-secret-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://me:the-secret-word@127.0.0.1:1")
    monkeypatch.setenv("OPENAI_BASE_URL", "the-secret-in-the-wrong-place")
    answer = cli.here("doctor", "--full")
    found = {part["name"]: part for part in answer.json["parts"]}
    assert found["claude settings"]["detail"] == "claude at http://127.0.0.1:1, not contacted"
    assert (found["gemini settings"]["status"], found["openai settings"]["status"]) == ("missing", "broken")
    assert "GEMINI_API_KEY" in found["gemini settings"]["remedy"]
    assert b"secret" not in answer.stdout
