"""The video itself: inline, uploaded, or converted first."""

import json
import signal
import subprocess
import tempfile
import threading
from fractions import Fraction
from pathlib import Path

import pytest
from support.media import panning, tone, write_video
from support.model_servers import serving
from support.needs import posix_only
from support.running import PROGRAM

import everyframe
from everyframe.core import limits
from everyframe.measures.scanner import scan


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Every test also shows that nothing is left behind, on either side."""
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with serving("gemini", monkeypatch) as server:
        yield server
    assert not server.api.files
    assert not list(scratch.iterdir())


def padded(props, size):
    """A real MP4 of that size: the rest is a box that players skip."""
    content = (props / "moving.mp4").read_bytes()
    rest = size - len(content)
    Path("größe.mp4").write_bytes(content + rest.to_bytes(4) + b"free" + bytes(rest - 8))
    return Path("größe.mp4")


@pytest.fixture
def large(props, monkeypatch):
    monkeypatch.setattr(limits, "MAX_INLINE_VIDEO_BYTES", 1)
    return props / "moving.mp4"


def ask(video):
    return everyframe.ask(video, "Is it?", model="gemini")


@pytest.mark.parametrize(("size", "uploads"), [(13_999_999, 0), (14_000_000, 1), (17_500_000, 1)])
def test_under_14_mb_is_inline_and_the_rest_is_uploaded(server, props, size, uploads):
    video = padded(props, size)
    assert ask(video).answer
    assert server.asked[0].video == video.read_bytes()
    assert len(server.api.deleted) == uploads


def test_one_upload_serves_a_whole_rubric_and_its_retries(server, large):
    items = [{"id": name, "question": name, "options": ["a", "b"], "fail": "b"} for name in "xyz"]
    Path("rubric.json").write_text(json.dumps({"items": items}), "utf-8")
    server.script = ["outage", {"answer": "a", "confidence": "low", "evidence": ""}]
    assert everyframe.judge(large, rubric="rubric.json", model="gemini").passed
    assert (len(server.asked), len(server.api.deleted)) == (4, 1)


@pytest.mark.parametrize(
    ("states", "step", "clue"),
    [
        (["ACTIVE"], "outage", "failing"),
        (["FAILED"], "", "could not process"),
        (["PROCESSING"], "", "still processing"),
    ],
)
def test_an_upload_is_deleted_after_a_failure(server, large, monkeypatch, states, step, clue):
    monkeypatch.setattr(limits, "MAX_PROCESSING_SECONDS", 0.1)
    server.api.states, server.script = states, [step]
    assert clue in ask(large).error
    assert len(server.api.deleted) == 1


def test_an_upload_whose_reply_is_lost_is_deleted_too(server, large, monkeypatch):
    respond, lost = server.respond, []

    def losing_one(method, path, *rest):
        response = respond(method, path, *rest)
        return lost.append(path) if path.startswith("/uploading") and not lost else response

    monkeypatch.setattr(server, "respond", losing_one)
    assert ask(large).answer
    assert len(server.api.deleted) == 2


def test_nothing_is_uploaded_if_the_question_cannot_be_paid_for(server, large):
    assert "was not asked" in everyframe.ask(large, "Is it?", model="gemini", max_cost="$0.001").error
    assert not server.api.deleted


@posix_only
def test_an_interrupt_deletes_the_upload(server, props):
    reached, over = threading.Event(), threading.Event()
    server.script = [lambda _: (reached.set(), over.wait(120), "hang_up")[-1]]
    words = [PROGRAM, "ask", padded(props, 18_000_000), "Is it?", "--model", "gemini"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        reached.wait(120)
        run.send_signal(signal.SIGTERM)
        assert run.communicate(timeout=120) == (b"", b"everyframe: interrupted\n")
    over.set()
    assert len(server.api.deleted) == 1


@pytest.mark.parametrize(
    ("name", "options", "sent_as"),
    [
        ("a.mov", {}, "video/mov"),
        ("a.webm", {"codec": "libvpx"}, "video/webm"),
        ("a.mkv", {"sound": tone(1)}, None),
        ("matroska.webm", {"format": "matroska"}, None),
        ("a.ts", {}, None),
        ("a.gif", {"codec": "gif", "pix_fmt": "rgb8"}, None),
        ("prores.mov", {"codec": "prores", "pix_fmt": "yuv422p10le"}, None),
    ],
)
def test_what_it_refuses_is_converted(server, name, options, sent_as):
    video = write_video(name, panning(10, size=(96, 64)), fps=10, **options)
    assert ask(video).answer
    (asked,) = server.asked
    assert (asked.mime_type, asked.video == video.read_bytes()) == (sent_as or "video/mp4", bool(sent_as))
    Path("received").write_bytes(asked.video)
    timeline = scan("received", []).timeline
    assert (len(timeline.times), timeline.end_s) == (10, pytest.approx(1))
    assert bool(timeline.info.audio) == ("sound" in options)


@pytest.mark.parametrize(("minutes", "resolution"), [(1, "MEDIA_RESOLUTION_HIGH"), (60, None)])
def test_frames_are_shown_at_high_resolution_if_they_fit_the_context(server, minutes, resolution):
    assert ask(write_video("long.mp4", panning(6 * minutes, size=(32, 32)), fps=Fraction(1, 10))).answer
    assert server.asked[0].body["generationConfig"].get("mediaResolution") == resolution


def test_a_picture_goes_as_a_picture(server, props):
    assert ask(props / "frame.png").answer
    assert server.asked[0].mime_type == "image/jpeg"
