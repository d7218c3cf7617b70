"""Input past a stated limit is refused at once. Each command runs with little memory and little processor time."""

import json
import os
import re
import signal
import struct
import subprocess
import time
import zipfile
import zlib
from pathlib import Path

import pytest
from support.media import flat, panning, tone, with_text, write_image, write_video
from support.running import PROGRAM

from everyframe.core import limits

resource = pytest.importorskip("resource")

GREY = flat((128, 128, 128), (64, 48))
HOUR_S = 3600
FREEZE = {"type": "max_freeze_s", "seconds": 1}


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (8, 8))
    resource.setrlimit(resource.RLIMIT_DATA, (1024**3, 1024**3))


def padded(path, size):
    """The zeros take no room on the disk, and would take minutes to read."""
    Path(path).touch()
    os.truncate(path, size)
    return path


def vast_picture():
    content = bytearray(write_image("vast.png", GREY).read_bytes())
    struct.pack_into(">II", content, 16, 20_000, 20_000)
    struct.pack_into(">I", content, 29, zlib.crc32(content[12:29]))
    Path("vast.png").write_bytes(content)
    return "vast.png"


def vast_film(name="vast.mp4", **options):
    options = options or {"options": {"preset": "ultrafast"}}
    return padded(write_video(name, [flat((0, 0, 0), (8208, 8208))], **options), 200 * 1024**3)


def vast_raw_film():
    Path("vast.y4m").write_bytes(b"YUV4MPEG2 W8208 H8208 F25:1 C420jpeg\nFRAME\n")
    return padded("vast.y4m", 200 * 1024**3)


def lasting(hours, name="long.mkv", **options):
    return write_video(name, [GREY] * 4, times=[0, 0.1, hours * HOUR_S / 2, hours * HOUR_S], **options)


def gated_by(text):
    Path("rules.yaml").write_text(text, "utf-8")
    return "ci", write_video("a.mp4", [with_text(flat((255, 255, 255)), "a" * 26 + "!")] * 2), "--rules", "rules.yaml"


def aliases():
    return "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 20))


def swelling_trace():
    with zipfile.ZipFile("trace.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("0.trace", b"\n")
        archive.getinfo("0.trace").file_size = 2 * limits.MAX_TRACE_BYTES
    return "trace.zip"


PAST_A_LIMIT = {
    "frame size": lambda: ("report", vast_picture()),
    "frame size, in a large file": lambda: ("report", vast_film()),
    "frame size, which the decoder wipes": lambda: ("report", vast_film("vast.mov", codec="mjpeg", pix_fmt="yuvj420p")),
    "frame size, of raw frames": lambda: ("report", vast_raw_film()),
    "stated length": lambda: ("report", lasting(49), "--html", "page.html"),
    "stated length, in a large file": lambda: (
        "defects",
        padded(lasting(49, "long.mp4", options={"bf": "0"}), 200 * 1024**3),
    ),
    "length that is not stated": lambda: ("defects", lasting(5000, container_options={"live": "1"})),
    "length that is not stated, undecoded": lambda: ("probe", lasting(5000, container_options={"live": "1"})),
    "file size": lambda: ("report", padded(lasting(1), limits.MAX_MEDIA_BYTES + 1)),
    "document size": lambda: ("ci", lasting(1), "--rules", padded("rules.json", 200 * 1024**3)),
    "nesting": lambda: gated_by("rules: " + "[" * 100_000),
    "aliases": lambda: gated_by(aliases()),
    "rule count": lambda: gated_by(json.dumps({"rules": [FREEZE] * (limits.MAX_RULES + 1)})),
    "archive size": lambda: ("trace", swelling_trace()),
    "frame log size": lambda: ("frametimes", padded("log.csv", limits.MAX_FRAME_LOG_BYTES + 1)),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_the_refusal_is_quick_and_names_the_limit(name, cli):
    assert re.search(r"(the limit of|at most) \d", cli(*PAST_A_LIMIT[name](), preexec_fn=capped).error)


def test_a_slow_regular_expression_is_given_up(cli):
    rule = {"type": "expect_text", "pattern": r"^(a|a|a|aa)+\1b$"}
    answer = cli(*gated_by(json.dumps({"rules": [rule]})), preexec_fn=capped)
    assert answer.exit == 2
    assert "takes" in answer.stderr + answer.stdout.decode()


def test_a_large_file_that_is_no_video_is_not_read_through(cli):
    assert "is not a video" in cli("report", padded("disk.img", 200 * 1024**3), preexec_fn=capped).error


def test_a_long_video_costs_only_its_frames(cli):
    report = cli("report", lasting(47, sound=tone(0.2)), preexec_fn=capped).json
    assert report["probe"]["duration_s"] == pytest.approx(47 * HOUR_S, abs=1)


def test_a_frame_too_long_for_mp4_has_a_remedy(cli):
    words = "redact", lasting(14), "--region", "0,0,8,8", "--out"
    assert "write a .webm" in cli.here(*words, "out.mp4").error
    assert cli.here(*words, "out.webm").exit == 0


@pytest.mark.parametrize("output", ["out.mp4", "out.gif"])
def test_ctrl_c_while_writing_keeps_the_old_file(output):
    video = write_video("a.mp4", panning(30, size=(640, 480)) * 20, options={"preset": "ultrafast"})
    Path(output).write_bytes(b"the last run's")
    run = subprocess.Popen([PROGRAM, "redact", video, "--region", "0,0,8,8", "--out", output], stderr=subprocess.PIPE)
    while not list(Path().glob(".*.part.*")) and run.poll() is None:
        time.sleep(0.005)
    run.send_signal(signal.SIGINT)
    assert (run.communicate()[1], run.returncode) == (b"everyframe: interrupted\n", 2)
    assert Path(output).read_bytes() == b"the last run's"
    assert {path.name for path in Path().iterdir()} <= {"a.mp4", output, ".cache"}
