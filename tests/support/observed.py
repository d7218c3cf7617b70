"""The public facts that only a run shows. Each observer runs the product in an empty folder, and yields what it saw."""

import json
import os
import re
import subprocess
import sys
from contextlib import chdir, suppress
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pytest

import everyframe
from support import faults, renditions
from support.agent import connected, installed
from support.media import flat, tone, with_text, write_image, write_video
from support.running import PROGRAM, Runner
from support.staging import stage
from support.subtitled import write_srt

MCP_ALIASES = {
    "clip": ["start", "end"],
    "diff": ["candidate"],
    "locate": ["fail_text"],
    "record_android": ["cmd"],
    "redact": ["regions"],
}
# The server refuses the port, once it has read its settings.
SERVE = "serve --port 70000"
VERIFY = "verify clip.mp4 clip.mp4"
# By variable: a value, and a command whose answer that value changes.
VARIABLES = {
    "ALLOW_HOSTS": ("not a host", SERVE),
    "CONCURRENCY": ("0", SERVE),
    "DATABASE": ("not a URL", "trends"),
    "DATA_DIR": ("clip.mp4", "trends"),
    "DEBUG": ("1", "probe absent.mp4"),
    "HEARTBEAT_S": ("0", SERVE),
    "JOB_MEMORY_MB": ("0", SERVE),
    "JOB_TIMEOUT_S": ("0", SERVE),
    "MAX_INPUT_MB": ("0", SERVE),
    "MAX_QUEUED": ("0", SERVE),
    "MIN_PIXEL_MATCH_RATE": ("0.91", VERIFY),
    "MIN_SHARPNESS_RATIO": ("0.76", VERIFY),
    "MODEL_DIR": ("clip.mp4", "download-models"),
    "OCR_RECOGNISER": ("absent.onnx", "ocr clip.mp4 --language custom"),
    "PIXEL_MATCH_RATE_FLOOR": ("0.71", VERIFY),
    "PRESENTMON": ("absent.exe", "live game.exe --seconds 1"),
    "RETENTION_DAYS": ("-1", SERVE),
    "ROOTS": ("absent", SERVE),
    "SHARPNESS_RATIO_FLOOR": ("0.61", VERIFY),
    "TOKEN": ("short", SERVE),
    "VISION_DEVICE": ("abacus", "download-models"),
    "WEBHOOK_RETRY_S": ("0", SERVE),
}
MANIFEST_ROWS = {
    "csv name": "path,name\nclip.mp4,one",
    "csv command": "path,command\nclip.mp4,defects",
    "csv label:": "path,label:take\nclip.mp4,1",
    "csv #": "path,#note\nclip.mp4,anything",
    "csv source outputs": "command,source,outputs\nverify,clip.mp4,clip.mp4|clip.mp4",
    "jsonl path": '{"path": "clip.mp4"}',
    "jsonl name": '{"path": "clip.mp4", "name": "one"}',
    "jsonl labels": '{"path": "clip.mp4", "labels": {"take": "1"}}',
    "jsonl inputs": '{"inputs": {"path": "clip.mp4"}}',
    "jsonl options": '{"path": "clip.mp4", "options": {"cache": false}}',
}
# Between them, these reach every `detail` key and every kind of finding that a rule has.
PAGE_RULES = """
rules:
  - {type: expect_text, text: Order confirmed, by_s: 0.1}
  - {type: expect_text, text: Order shipped}
  - {type: expect_template, file: template.png, by_s: 0.1}
  - {type: forbid_text, words: [Your basket]}
  - {type: text_order, texts: [Order confirmed, Your basket]}
  - {type: text_order, texts: [Your basket, Order shipped]}
  - {type: text_count, text: Order confirmed, times: 1}
  - {type: text_count, text: Order confirmed, times: 2}
  - {type: text_count, text: Order confirmed, times: 3}
  - {type: text_duration, text: Your basket, min_s: 5}
  - {type: text_duration, text: Your basket, max_s: 0.1}
  - {type: text_gone, text: Your basket, by_s: 0.5}
  - {type: text_at_end, text: Your basket}
  - {type: text_at_end, text: Order confirmed}
  - {type: text_within, text: Order confirmed, of_text: Your basket, seconds: 0.1}
  - {type: text_within, text: Order confirmed, of_text: Your basket, seconds: 9, nth: 3}
  - {type: text_within, text: Order shipped, of_text: Your basket, seconds: 0.1}
  - {type: text_within, text: Order confirmed, of_step: Pay, seconds: 1}
  - {type: no_secrets, kinds: [emails]}
  - {type: min_contrast, text: Order confirmed, ratio: 20}
  - {type: max_freeze_s, seconds: 0.5}
  - {type: no_blank_frames, after_first_paint: true}
  - {type: loudness, target_lufs: -40}
  - {type: captions, subtitles: page.srt, voice: false}
  - {type: format, ratio: "9:16", container: mp4}
"""
MOTION_RULES = "rules: [{type: no_hang, seconds: 0.5}, {type: no_defects}, {type: no_flashes}]"


def write_clip():
    return write_video("clip.mp4", faults.footage(3))


def write_strobe(name, colour, frames_each, frames):
    dark, bright = flat(0, (64, 36)), flat(colour, (64, 36))
    return write_video(name, [bright if index // frames_each % 2 else dark for index in range(frames)])


def programs():
    package = distribution("everyframe")
    yield from package.entry_points.select(group="console_scripts").names


def pytest_options():
    def printed(flag):
        return subprocess.run([sys.executable, "-m", "pytest", flag], capture_output=True, text=True, check=True).stdout

    page = printed("--help")
    yield from (f"flag {flag}" for flag in re.findall(r"^  (--everyframe[\w-]*)", page, re.MULTILINE))
    yield from (f"ini {key}" for key in re.findall(r"^  (everyframe\w* \(\w+\))", page, re.MULTILINE))
    for marker, arguments in re.findall(r"@pytest\.mark\.(everyframe\w*)\((.*?)\):", printed("--markers")):
        yield from (f"marker {marker}({argument})" for argument in arguments.split(", "))


def mcp_tools():
    with connected(installed("everyframe-mcp", "--allow-exec")) as agent:
        yield from agent.tools
        for tool, aliases in MCP_ALIASES.items():
            # Each call lacks a required argument, so it does no work.
            unknown = agent.refusal(tool, no_such_name="1")
            for alias in aliases:
                refusal = agent.refusal(tool, **{alias: []})
                if refusal.split()[:3] != unknown.split()[:3]:
                    yield f"{tool} alias {alias}"


def variables():
    write_clip()
    cli = Runner()
    if cli.here("timing", "clip.mp4").stdout and any(Path(os.environ["EVERYFRAME_CACHE_DIR"]).rglob("*")):
        yield "EVERYFRAME_CACHE_DIR"
    usual = {command: cli.here(*command.split()) for command in {command for _, command in VARIABLES.values()}}
    for name, (value, command) in VARIABLES.items():
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setenv(f"EVERYFRAME_{name}", value)
            if cli.here(*command.split()) != usual[command]:
                yield f"EVERYFRAME_{name}"
    # A worker that ignored the secret would run for ever.
    with suppress(subprocess.TimeoutExpired):
        name = "EVERYFRAME_WEBHOOK_SECRET"
        done = subprocess.run([PROGRAM, "worker"], env=os.environ | {name: "?"}, capture_output=True, timeout=120)
        if name in done.stderr.decode():
            yield name


def manifest_keys():
    """Rows are checked in order before any runs. So a row was accepted if the error is about a bad row after it."""
    write_clip()
    for keys, rows in MANIFEST_ROWS.items():
        bad_row = '{"no_such_key": 1}'
        if keys.startswith("csv"):
            header, row = rows.splitlines()
            rows, bad_row = f"{header},no_such_key\n{row},", f"{row},1"
        Path("manifest.txt").write_text(f"{rows}\n{bad_row}\n", "utf-8")
        if "no_such_key" in Runner().here("batch", "manifest.txt", "--command", "defects").error:
            yield keys


def rule_results():
    white = flat(250, (320, 180))
    basket = with_text(with_text(white, "Your basket", size=24), "mara@example.com", (20, 120))
    confirmed = with_text(white, "Order confirmed", (60, 70), 24, (90, 90, 90))
    pages = [white] * 2 + [basket] * 10 + [confirmed] * 10 + [white] * 5 + [confirmed] * 10
    write_video("page.mp4", pages, fps=10, sound=tone(3.7))
    write_srt(
        "page.srt", [(0, 0.5, "A line that is far too long, and gone far too soon"), (0.2, 1, "Two"), (9, 10, "End")]
    )
    write_image("template.png", confirmed[66:106, 54:250])
    write_video("hang.mp4", faults.frozen(faults.footage(110, speed=4), 40, 30))
    write_strobe("strobe.mp4", 255, 2, 30)
    for video, rules in {"page.mp4": PAGE_RULES, "hang.mp4": MOTION_RULES, "strobe.mp4": MOTION_RULES}.items():
        Path("rules.yaml").write_text(rules, "utf-8")
        result = json.loads(everyframe.ci(video, rules="rules.yaml").model_dump_json())
        types = [entry["rule"]["type"] for entry in result["rules"]]
        for rule_type, entry in zip(types, result["rules"], strict=True):
            for key, value in entry["detail"].items():
                yield f"{rule_type} detail {key}"
                yield from (f"{rule_type} detail {key}.{inner}" for inner in value) if isinstance(value, dict) else ()
        yield from (f"{types[finding['rule']]} finding {finding['kind']}" for finding in result["findings"])


def finding_kinds():
    def kinds(command, findings):
        return [f"{command} {finding.kind}" for finding in findings]

    lengths = {"flicker": 12, "blank": 2, "blur": 8, "blocking": 8, "shake": 14, "glitch": 1, "color_shift": 10}
    for kind, frames in (lengths | {"warp": 18}).items():
        video = write_video(f"{kind}.mp4", faults.planted(faults.footage(), getattr(faults, kind), 14, frames))
        yield from kinds("defects", everyframe.defects(video).findings)
    frozen = write_video("frozen.mp4", faults.frozen(faults.footage(60), 14, 20), sound=np.zeros(48000 * 3))
    yield from kinds("defects", everyframe.defects(frozen).findings)
    yield from kinds("report", everyframe.report(frozen).findings)
    cut_short = faults.cut_short(write_video("cut.mkv", faults.footage(), options={"g": "5"}))
    yield from kinds("report", everyframe.report(cut_short).findings)
    for colour in (255, (255, 0, 0)):
        for frames_each, frames in ((2, 30), (5, 150)):
            strobe = write_strobe("strobe.mp4", colour, frames_each, frames)
            for standard in ("broadcast", "wcag"):
                yield from kinds("flashes", everyframe.flashes(strobe, standard=standard).findings)

    cat, cup, person = (stage((subject, 320)) for subject in ("cat", "cup", "person"))
    take = write_video("take.mp4", [faults.blend(cat, cup, at / 8) for at in range(9)] + [person] * 8, fps=10)
    for reference in (None, write_image("cat.png", cat)):
        scored = everyframe.score(take, model="vision", prompt="a tabby cat", reference=reference)
        yield from kinds("score", [*scored.subject_changes, *scored.off_prompt])

    source = renditions.footage(frames=10)
    soft = [cv2.GaussianBlur(renditions.cut(image), (0, 0), 4) for image in source]
    stickered = [renditions.with_sticker(renditions.cut(image)) for image in source]
    Path("plan.json").write_text('{"windows": [{"time_s": 0, "x": 0, "y": 0, "width": 80, "height": 144}]}', "utf-8")
    write_video("source.mp4", source)
    for frames, plans in ((soft, []), (stickered, []), (stickered, ["plan.json"])):
        result = everyframe.verify("source.mp4", [write_video("tall.mp4", frames)], crop_plan=plans)
        yield from kinds("verify", result.quality_flags)
        yield from (f"verify test {name}" for name in result.tests)


OBSERVERS = {
    "finding": finding_kinds,
    "manifest": manifest_keys,
    "mcp": mcp_tools,
    "program": programs,
    "pytest": pytest_options,
    "result": rule_results,
    "variable": variables,
}


def observe(topic):
    with TemporaryDirectory() as folder, chdir(folder), pytest.MonkeyPatch.context() as monkeypatch:
        for name in VARIABLES:
            monkeypatch.delenv(f"EVERYFRAME_{name}", raising=False)
        monkeypatch.setenv("EVERYFRAME_CACHE_DIR", str(Path(folder, "cache")))
        monkeypatch.setenv("EVERYFRAME_DATA_DIR", str(Path(folder, "data")))
        return {f"{topic} {fact}" for fact in OBSERVERS[topic]()}


def observe_all():
    return set().union(*map(observe, OBSERVERS))
