import json
from pathlib import Path

import pytest
from PIL import Image
from support.media import flat, write_video
from support.traces import WALL_MS, call, library_trace, opening, write_trace

from everyframe import EveryframeError, trace
from everyframe.core import limits

FAILURE = "\x1b[31mExpected Green\x1b[39m\nCall log:\n  - waiting"


def runner_trace(version, video=b""):
    """A test with a hook, a group, an error that it catches and one that it does not."""
    runner, browser = [], opening(version)

    def step(number, kind, title, start_s, end_s, parent=None, method=None, selector=None, error=None):
        name = f"{kind}@{number}" if version < 10 else f"abcd@{number}"
        wall = {"wallTime": WALL_MS + 2000 + 1000 * start_s} if version == 6 else {}
        label = {"apiName" if version < 8 else "title": title} | wall
        fields = {"class": "Test", "parentId": parent} | label
        runner.extend(call(name, "step" if version < 8 else kind, start_s, end_s, None, error, **fields))
        if method:
            link = label if version == 6 else {"stepId": name} if version < 10 else {}
            own = name if version >= 10 else f"call@{number}"
            browser.extend(call(own, method, start_s + 0.01, end_s - 0.01, selector, error and "Timeout", **link))
        return name

    hook = step(1, "hook", "Before Hooks", -1, 0.3)
    step(2, "pw:api", "Launch browser", -0.9, -0.5, hook)
    step(3, "pw:api", "Navigate", -0.05, 0.3, hook, "goto")
    step(4, "pw:api", "Click", 0.4, 0.6, None, "click", "#cookies", "Timeout 200ms")
    group = step(5, "test.step", "Pay", 0.7, 1.5, error=FAILURE)
    step(6, "expect", "Expect text", 0.8, 1.5, group, "expect", "#status", FAILURE)
    hook = step(7, "hook", "After Hooks", 1.6, 1.9)
    place = {"file": "attachments/v"} if version > 8 else {"sha1": "v"}
    runner[-1]["attachments"] = [{"name": "video", "contentType": "video/webm", **place}]
    step(8, "pw:api", "Screenshot", 1.7, 1.8, hook, "screenshot")
    if version > 6:
        runner = [opening(version)[0], *runner, {"type": "error", "message": FAILURE}]
    members = {"0-trace.trace": browser, "test.trace": runner, place.get("file", "resources/v"): video}
    return write_trace("trace.zip", members)


@pytest.fixture
def video():
    return write_video("run.mp4", [flat((255, 0, 0))] * 25 + [flat((0, 0, 255))] * 25)


def is_blue(path):
    return Image.open(path).getpixel((5, 5))[2] > 200


@pytest.mark.parametrize("version", [6, 7, 8, 9, 10, 11])
def test_the_test_runner(version, video):
    answer = trace(runner_trace(version, video.read_bytes()), at_failure=True, out="failure.png")
    assert [(step.title, step.selector, step.depth, bool(step.error), step.failed) for step in answer.steps] == [
        ("Navigate", None, None, False, None),
        ("Click", "#cookies", None, True, None),
        ("Pay", None, None, True, None),
        ("Expect text", "#status", 1, True, True),
        ("Screenshot", None, None, False, None),
    ]
    assert (answer.clock, answer.steps[0].start_s, answer.step.error) == ("video", 0, "Expected Green")
    # Format 6 has only the time at which the first frame was logged.
    assert answer.failed_step.end_s == answer.shot.at_s == pytest.approx(1.5, abs=0.08 if version == 6 else 0)
    assert is_blue("failure.png")


def test_a_remote_browser_has_its_own_clock():
    def later(event):
        return event | {key: event[key] + 9e6 for key in ("monotonicTime", "time", "timestamp") if key in event}

    runner = [opening()[0], *call("test.step@1", "test.step", 1, 2, title="Pay")]
    (step,) = trace(write_trace("t.zip", {"test.trace": runner, "0-trace.trace": map(later, opening())})).steps
    assert (step.start_s, step.end_s) == (1, 2)


def test_a_test_that_runs_out_of_time():
    events = [opening()[0], *call("pw:api@1", "pw:api", 1, None, title="Click"), *call("hook@2", "hook", 4, 5)]
    events.append({"type": "error", "message": "Test timeout of 3000ms exceeded."})
    step = trace(write_trace("t.zip", {"test.trace": events, "0-trace.trace": opening()})).failed_step
    assert (step.title, step.unfinished, step.end_s) == ("Click", True, 5)


def test_in_the_library_only_a_last_error_is_the_failure():
    caught = ("click", 0, 1, "#cookies", "Timeout")
    assert trace(library_trace("t.zip", caught, ("click", 1, 2, "#pay"))).failed_step is None
    assert trace(library_trace("t.zip", caught, ("click", 1, 2, "#pay", "Timeout"))).failed_step.selector == "#pay"


@pytest.mark.parametrize(
    ("kept", "clock", "start_s"), [((0, 1, 2), "video", 1), ((0, 1), "page", 1.1), ((0, 2), "trace", 2)]
)
def test_it_says_what_time_zero_is(kept, clock, start_s):
    events = [opening()[index] for index in kept] + call("call@1", "click", 1, 2)
    answer = trace(write_trace("t.zip", {"trace.trace": events}))
    assert (answer.clock, answer.steps[0].start_s) == (clock, start_s)


def test_the_frame_at_a_step(video, cli):
    path = library_trace(
        "t.zip", ("fill", 0.2, 0.96, "#name"), ("click", 0.96, 1, "#Pay"), ("close", 2, 2.5), ("x", 8, 9)
    )

    def at(query):
        return cli.here("trace", path, "--video", video, "--at-step", query, "--out", f"{query}.png")

    assert (at("FILL").json["shot"]["at_s"], is_blue("FILL.png")) == (0.96, False)
    assert (at("pay").json["step"]["title"], is_blue("pay.png")) == ("frame.click", True)
    assert at("close").json["shot"]["at_s"] == 1.96
    assert "the same run" in at("frame.x").error
    assert (at("hover").exit, at("hover").json["found"], Path("hover.png").exists()) == (1, False, False)
    assert "--video" in cli.here("trace", path, "--at-step", "fill", "--out", "x.png").error
    assert "--at-step" in cli.here("trace", path, "--out", "x.png").error


def test_a_trace_that_was_zipped_again_or_cut_off():
    events = [*opening(), {"type": "new-kind", "time": []}, *call("1", "click", 1, 2)]
    lines = b"\xef\xbb\xbf" + "".join(json.dumps(event) + "\r\n\r\n" for event in events).encode() + b'{"type":"bef'
    path = write_trace("t.zip", {"run/trace.trace": lines, "__MACOSX/run/._trace.trace": b"\0\5\n"})
    assert [(step.start_s, step.end_s) for step in trace(path).steps] == [(1, 2)]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"index.html": b""}, "holds no .trace file"),
        ({"trace.trace": b""}, "holds no Playwright events"),
        ({"trace.trace": b"{}\nnonsense\n{}\n"}, "line 2 of trace.trace"),
        ({"trace.trace": b"[" * 100_000 + b"\n"}, "line 1 of trace.trace"),
        ({"trace.trace": [{"type": "before", "startTime": "soon"}]}, "startTime"),
        ({"trace.trace": [{"type": "before", "startTime": float("nan")}]}, "startTime"),
    ],
)
def test_what_is_not_a_trace(members, message):
    with pytest.raises(EveryframeError, match=message):
        trace(write_trace("t.zip", members))


def test_a_download_that_was_cut_short():
    path = library_trace("t.zip", ("click", 1, 2))
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(EveryframeError, match="cannot be read as a zip"):
        trace(path)


@pytest.mark.parametrize(("name", "limit"), [("BYTES", 100), ("LINE_BYTES", 20), ("EVENTS", 4), ("BYTES", 50_000)])
def test_the_limits(name, limit, monkeypatch):
    monkeypatch.setattr(limits, f"MAX_TRACE_{name}", limit)
    with pytest.raises(EveryframeError, match=f"limit of {limit:,} "):
        trace(runner_trace(10, bytes(60_000)), at_failure=True, out="x.png")
