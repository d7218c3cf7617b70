"""One decode, and a cache that can cost time but never an answer."""

import os
import shutil
import signal
import stat
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.needs import posix_only
from support.running import PROGRAM

import everyframe
from everyframe.checks.rules.registry import RULE_TYPES
from everyframe.core import limits
from everyframe.measures.blanks import BlankFrames, BlankMeter
from everyframe.measures.cache import cache_folder
from everyframe.measures.change import FrameChanges
from everyframe.measures.ocr.index import Text
from everyframe.measures.ocr.text_contrast import TextContrast
from everyframe.measures.scanner import scan
from everyframe.media.reader import MediaReader

EVERY_KIND_OF_RULE = """
rules:
  - {type: expect_text, text: Order confirmed}
  - {type: forbid_text, builtin: error_pages}
  - {type: expect_template, file: template.png}
  - {type: max_freeze_s, seconds: 2}
  - {type: no_blank_frames}
  - {type: format, size: 320x180}
  - {type: loudness, target_lufs: -20, tolerance_lu: 20}
  - {type: no_defects, kinds: [blank]}
  - {type: no_flashes}
  - {type: no_hang}
  - {type: no_secrets}
  - {type: no_ui_faults}
  - {type: text_at_end, text: Order confirmed}
  - {type: text_count, text: Order confirmed, times: 1}
  - {type: text_duration, text: Your basket, max_s: 2}
  - {type: text_gone, text: Your basket}
  - {type: text_order, texts: [Your basket, Order confirmed]}
  - {type: text_within, text: Order confirmed, seconds: 2, of_text: Your basket}
  - {type: captions, subtitles: clip.srt, burned: true, voice: false, faces: false}
  - {type: min_contrast}
"""


@pytest.fixture(autouse=True)
def files(props, own_folders):
    shutil.copytree(props, ".", dirs_exist_ok=True)


@pytest.fixture
def decodes(monkeypatch):
    """Grows by one whenever a video is played. Opening one also walks its keyframes' headers, which decodes nothing."""
    played, real_play = [], MediaReader.play

    def counting(reader, **streams):
        if not reader.info.is_image:
            played.append(reader.path)
        return real_play(reader, **streams)

    monkeypatch.setattr(MediaReader, "play", counting)
    return played


def entries():
    return sorted(cache_folder().iterdir())


def test_all_rules_share_one_decode_but_for_contrast_and_later_questions_take_none(decodes):
    Path("clip.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nYour basket\n")
    Path("all.yaml").write_text(EVERY_KIND_OF_RULE)
    # Both measure the contrast of text that has first been read.
    Path("most.yaml").write_text(EVERY_KIND_OF_RULE.partition("  - {type: captions")[0])
    assert everyframe.ci("clip.mp4", rules="most.yaml").passed
    assert len(decodes) == 1
    for _ in range(2):
        result = everyframe.ci("clip.mp4", rules="all.yaml")
        assert (result.passed, len(decodes)) == (True, 2)
    assert sorted(entry.rule["type"] for entry in result.rules) == sorted(RULE_TYPES.names(plugins=False))
    assert everyframe.when("clip.mp4", "your basket").first_s == 0
    assert everyframe.when("clip.mp4", template="template.png", threshold=0.9).first_s == 1
    assert everyframe.text("clip.mp4", step=0.5).line_count == 2
    assert everyframe.timing("clip.mp4").freeze_count == 2
    assert len(decodes) == 2


@pytest.mark.parametrize("cache", [True, False])
def test_a_measure_is_taken_one_decode_after_what_it_needs(cache, decodes):
    measured = scan("clip.mp4", [TextContrast(), BlankFrames()], cache=cache)
    assert len(measured[TextContrast()].lines) == len(measured[Text()].tracks) == 2
    assert len(decodes) == 2


def test_a_new_version_of_what_a_measure_needs_measures_both_again(decodes, monkeypatch):
    scan("clip.mp4", [TextContrast()])
    monkeypatch.setattr(Text, "version", Text.version + 1)
    scan("clip.mp4", [TextContrast()])
    assert len(decodes) == 4


def test_a_keeper_gets_its_frames_from_a_decode_and_none_from_the_cache():
    kept = []
    keeper = SimpleNamespace(choose_times=lambda timeline: timeline.times[::10], keep=kept.append)
    for _ in range(2):
        scan("clip.mp4", [BlankFrames()], keeper=keeper)
        assert [frame.time_s for frame in kept] == [0, 1]


def test_report_takes_one_decode(decodes):
    everyframe.report("clip.mp4", cache=False)
    assert len(decodes) == 1


def test_an_answer_does_not_depend_on_what_was_asked_before():
    alone = [command("clip.mp4", cache=False) for command in (everyframe.audio, everyframe.probe, everyframe.report)]
    everyframe.timing("clip.mp4")
    report = everyframe.report("clip.mp4")
    assert [everyframe.audio("clip.mp4"), everyframe.probe("clip.mp4"), report] == alone


def test_the_key_is_the_content_and_not_the_name_or_date(decodes):
    assert everyframe.timing("clip.mp4").freeze_count == 2
    assert everyframe.timing(shutil.copy("clip.mp4", "renamed.mp4")).freeze_count == 2
    assert len(decodes) == 1
    before = Path("clip.mp4").stat()
    os.utime(shutil.copy("moving.mp4", "clip.mp4"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert everyframe.timing("clip.mp4").freeze_count == 0


def test_a_new_version_of_a_measure_measures_again(decodes, monkeypatch):
    everyframe.timing("clip.mp4")
    monkeypatch.setattr(FrameChanges, "version", FrameChanges.version + 1)
    everyframe.timing("clip.mp4")
    assert len(decodes) == 2


def test_a_cached_answer_loads_no_heavy_library(cli):
    everyframe.ci("clip.mp4", rules="rules.yaml")
    everyframe.report("clip.mp4")
    for words in (["when", "clip.mp4", "basket"], ["ci", "clip.mp4", "--rules", "rules.yaml"], ["report", "clip.mp4"]):
        answer = cli(*words, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        loaded = {line.split("|")[-1].strip() for line in answer.stderr.splitlines()}
        assert answer.json
        assert "pydantic" in loaded
        assert not loaded & {"av", "cv2", "numpy", "onnxruntime", "PIL", "rich"}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:-12] + bytes([content[-12] ^ 1]) + content[-11:],
        lambda content: b'{"times": []}',
    ],
)
def test_a_spoilt_entry_is_measured_again_and_mended(spoil, decodes):
    right = everyframe.timing("clip.mp4")
    for entry in entries():
        entry.write_bytes(spoil(entry.read_bytes()))
        assert everyframe.timing("clip.mp4") == everyframe.timing("clip.mp4") == right
    assert len(decodes) == 3


def test_a_cache_that_cannot_be_written_is_no_error(monkeypatch):
    right = everyframe.timing("clip.mp4")
    for entry in entries():
        entry.unlink()
        entry.mkdir()
    assert everyframe.timing("clip.mp4") == right
    monkeypatch.setenv("EVERYFRAME_CACHE_DIR", "clip.mp4/cache")
    assert everyframe.timing("clip.mp4") == right
    assert everyframe.cache_clear().removed_entries == 0


def test_parallel_runs_agree_and_leave_a_sound_cache(decodes):
    runs = [subprocess.Popen([PROGRAM, "timing", "clip.mp4"], stdout=subprocess.PIPE) for _ in range(3)]
    assert len({run.communicate()[0] for run in runs}) == 1
    assert [run.returncode for run in runs] == [0] * 3
    assert everyframe.timing("clip.mp4").freeze_count == 2
    assert (decodes, len(entries())) == ([], 2)


@posix_only
def test_a_run_that_is_killed_while_it_stores_leaves_no_entry(decodes):
    script = "import os, everyframe; os.replace = lambda *_: os.kill(os.getpid(), 9); everyframe.timing('clip.mp4')"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    assert everyframe.timing("clip.mp4").freeze_count == 2
    assert len(decodes) == 1
    assert everyframe.cache_clear().removed_entries == 3


def test_the_least_recently_used_entries_go_first(decodes, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CACHE_ENTRIES", 4)
    everyframe.timing("clip.mp4")
    everyframe.timing("other.mp4")
    for entry in entries():
        os.utime(entry, (1, 1))
    for name in ("clip.mp4", "moving.mp4", "clip.mp4"):
        everyframe.timing(name)
    assert (len(decodes), len(entries())) == (3, 4)
    monkeypatch.setattr(limits, "MAX_CACHE_BYTES", 500)
    everyframe.timing("other.mp4")
    assert 0 < sum(entry.stat().st_size for entry in entries()) <= 500


@posix_only
def test_the_cache_is_private(decodes, monkeypatch):
    cache_folder().mkdir(0o755, parents=True)
    everyframe.timing("clip.mp4")
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (cache_folder(), *entries())} == {0}
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    everyframe.timing("clip.mp4")
    everyframe.timing("other.mp4")
    assert (len(decodes), len(entries())) == (3, 2)


def test_clearing_removes_our_entries_and_nothing_else(cli, monkeypatch):
    monkeypatch.setenv("EVERYFRAME_CACHE_DIR", ".")
    everyframe.timing("clip.mp4")
    (cache_folder() / "results.json.gz").write_bytes(b"a user's own")
    assert cli.here("cache", "clear").json["removed_entries"] == 2
    assert [entry.name for entry in entries()] == ["results.json.gz"]
    assert Path("clip.mp4").exists()


def test_a_file_that_is_still_being_written_is_not_cached():
    @dataclass(frozen=True)
    class Growing(BlankFrames):
        def meter(self, info):
            with Path("clip.mp4").open("ab") as file:
                file.write(bytes(8))
            return BlankMeter()

    with pytest.raises(everyframe.EveryframeError, match="changed while it was being read"):
        scan("clip.mp4", [Growing()])
    assert not cache_folder().exists()
