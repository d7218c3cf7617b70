import json
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from enum import IntEnum
from functools import wraps
from pathlib import Path

import anyio
import numpy as np
import pytest
from support.agent import connected, images_in, installed
from support.media import flat, panning, write_image, write_video
from support.needs import posix_only
from support.running import PROGRAM

import everyframe
from everyframe.commands import _registry as registry
from everyframe.core import limits
from everyframe.core.errors import EveryframeError
from everyframe.core.progress import report_progress
from everyframe.media.images import save_image
from everyframe.surfaces.mcp.server import _cancel_at_a_signal, build_server
from everyframe.system.paths import atomic_write, check_readable, check_readable_folder, confine_paths, write_text

OUTSIDE = "outside the server's --root"


@pytest.fixture(scope="module")
def agent():
    with connected(build_server()) as agent:
        yield agent


@pytest.fixture(autouse=True)
def root(props, own_folders):
    """The props are in the working folder, and again in this one below it."""
    shutil.copytree(props, Path.cwd(), dirs_exist_ok=True)
    return Path(shutil.copytree(props, Path("root").absolute()))


@pytest.fixture
def probe_first(monkeypatch):
    """Gives `probe` something to do before its own work."""
    command = registry.load_command("probe")

    def change(action, **fields):
        @wraps(command.function)
        def function(**arguments):
            action()
            return command.function(**arguments)

        monkeypatch.setitem(registry._commands, "probe", replace(command, function=function, **fields))

    return change


@pytest.mark.parametrize(("words", "mode"), [(["everyframe-mcp"], "legacy"), (["everyframe", "mcp"], "auto")])
def test_the_installed_server_shows_a_frame_and_keeps_to_its_root(words, mode, root):
    write_video(root / "red.mp4", [flat((200, 30, 30))] * 5)
    heard = []

    async def hear(progress, total, message):
        heard.append((progress, total, message))

    with connected(installed(*words, "--root", "root"), mode=mode) as agent:
        assert set(agent.tools) == set(registry.command_names())
        agent.call("timing", path="red.mp4", progress_callback=hear)
        answer = agent.call("shot", path="red.mp4", at="80ms", out="seen/red.png")
        assert OUTSIDE in agent.refusal("probe", path="../clip.mp4")
    assert heard[-1] == (1, 1, "Measuring red.mp4")
    assert answer.structured_content is None
    assert json.loads(answer.content[0].text)["at_s"] == 0.08
    assert answer.content[1].text == f"{Path('seen/red.png')}, 320x240"
    assert images_in(answer)[0].getpixel((9, 9)) == pytest.approx((200, 30, 30), abs=4)
    assert (root / "seen/red.png").exists()


def test_a_root_that_is_no_folder_stops_the_server(cli):
    for name in ("absent", "clip.mp4", ""):
        assert "no such folder" in cli.here("mcp", "--root", name).error
    assert "--alow-exec" in cli.here("mcp", "--alow-exec").error


@posix_only
@pytest.mark.parametrize("ending", [None, signal.SIGTERM])
def test_the_server_ends_with_its_input_or_at_a_signal(ending):
    with subprocess.Popen([PROGRAM, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as server:
        server.stdin.write(b'{"jsonrpc":"2.0","id":1,"method":"ping"}\n')
        assert json.loads(server.stdout.readline())["id"] == 1
        server.send_signal(ending) if ending else server.stdin.close()
        assert server.wait(30) == (2 if ending else 0)


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("shoot", {}, "did you mean 'shot'?"),
        ("scenes", {"path": "clip.mp4", "treshold": 9}, "did you mean 'threshold'?"),
        ("scenes", {"path": "clip.mp4", "treshold": None}, "no argument 'treshold'"),
        ("probe", {}, "path is missing"),
        ("probe", {"path": "absent.mp4"}, "absent.mp4: no such file"),
        ("probe", {"path": "a\0b.mp4"}, "null character"),
        ("probe", {"path": "clip.mp4", "full": "no"}, "true or false"),
        ("shot", {"path": "clip.mp4", "at": "soon", "out": "a.png"}, "'soon' is not a time"),
    ],
)
def test_an_error_can_be_read(tool, arguments, message, agent):
    assert message in agent.refusal(tool, **arguments)


def test_null_is_the_same_as_leaving_an_argument_out(agent):
    assert agent.call("scenes", path="clip.mp4", threshold=None, full=None) == agent.call("scenes", path="clip.mp4")


def test_a_tool_that_can_return_pictures_has_structured_content_only_without_them(agent):
    plain, masked = (agent.call("diff", path="frame.png", golden="frame.png", mask_out=out) for out in (None, "m.png"))
    assert (plain.structured_content["outcome"], images_in(plain)) == ("pass", [])
    assert (masked.structured_content, len(images_in(masked))) == (None, 1)


def test_a_tool_that_can_spend_money_is_not_read_only(agent):
    hints = {name: tool.annotations for name, tool in agent.tools.items()}
    for name in ("ask", "judge"):
        assert (hints[name].read_only_hint, hints[name].destructive_hint) == (False, False)
    assert hints["probe"].read_only_hint
    assert hints["shot"].destructive_hint


def test_a_scenario_reads_the_json_beside_a_picture():
    scenario = {
        "tools": {"shot": {"mcp": [str(PROGRAM), "mcp"]}},
        "steps": [{"tool": "shot", "args": {"path": "clip.mp4", "at": 0, "out": "seen.png"}}],
        "gates": [{"type": "video_judge", "tool": "shot", "video": "out", "threshold": 0}],
    }
    Path("scenario.json").write_text(json.dumps(scenario), "utf-8")
    assert everyframe.scenario("scenario.json").scenarios[0].gates[0].video == "seen.png"


def test_the_server_outlives_a_crash(agent, probe_first):
    probe_first(lambda: 1 / 0)
    assert "internal error (ZeroDivisionError" in agent.refusal("probe", path="clip.mp4")
    assert not agent.call("timing", path="clip.mp4").is_error


def test_a_failed_check_is_an_answer_and_an_inconclusive_one_is_an_error(agent):
    whole = write_video("whole.mkv", panning(50), options={"g": "10"}).read_bytes()
    Path("cut.mkv").write_bytes(whole[: len(whole) // 2])
    answers = [agent.call("when", path=path, template="template.png") for path in ("whole.mkv", "cut.mkv")]
    outcomes = [(answer.structured_content["outcome"], answer.is_error) for answer in answers]
    assert outcomes == [("fail", False), ("inconclusive", True)]


def test_a_long_result_is_cut_as_on_the_command_line(agent, cli):
    write_video("stutter.mkv", [flat(shade % 2 * 200, (32, 32)) for shade in range(500)], fps=2)
    for full in (False, True):
        answer = agent.call("timing", path="stutter.mkv", full=full)
        assert answer.structured_content == cli.here("timing", "stutter.mkv", *["--full"] * full).json
        assert ("omitted" in answer.structured_content) == (len(answer.content[0].text) < 4096) == (not full)


def test_programs_run_only_when_allowed(agent, probe_first):
    probe_first(Path("ran").touch, runs_programs=True)
    assert "--allow-exec" in agent.refusal("probe", path="clip.mp4")
    assert not Path("ran").exists()
    with connected(build_server(allow_exec=True)) as trusted:
        assert not trusted.call("probe", path="clip.mp4").is_error
    assert Path("ran").exists()


def test_pictures_are_bounded_in_number_and_size(agent, probe_first):
    noise = np.random.default_rng(0).integers(0, 256, (1000, 2000, 3), np.uint8)
    probe_first(lambda: [save_image(noise, f"{number}.bmp") for number in range(6)])
    answer = agent.call("probe", path="clip.mp4")
    images = images_in(answer)
    assert len(images) == limits.MAX_MCP_IMAGES
    assert sum(len(block.data) for block in answer.content if block.type == "image") < 1_000_000
    assert answer.content[1].text == f"0.bmp, 2000x1000, shown at {images[0].width}x{images[0].height}"
    assert answer.content[-1].text == "2 more written and not shown, starting with 4.bmp"


def test_a_page_under_a_picture_s_name_does_not_spoil_the_answer(agent, probe_first):
    probe_first(lambda: write_text("page.png", "words"))
    answer = agent.call("probe", path="clip.mp4")
    assert (answer.is_error, answer.content[-1].text) == (False, "page.png was written, but cannot be shown")


def test_a_file_that_was_written_as_a_draft_is_told_only_by_its_final_name(agent):
    answer = agent.call("bugpack", path="clip.mp4", at=0.2, out="bug")
    assert [block.text.split(",")[0] for block in answer.content[1:] if block.type == "text"] == [
        str(Path("bug/frame.png"))
    ]


def test_the_server_starts_where_not_every_signal_can_be_caught(monkeypatch):
    """On Windows, `Signals` also lists two console events, which `getsignal` refuses."""
    listed = {each.name: each.value for each in signal.Signals} | {"CTRL_C_EVENT": 0}
    monkeypatch.setattr(signal, "Signals", IntEnum("Signals", listed))
    handled = []
    monkeypatch.setattr(signal, "signal", lambda number, _: handled.append(number))

    async def start():
        handled.clear()
        _cancel_at_a_signal(anyio.CancelScope())
        assert signal.SIGINT in handled

    anyio.run(start)


def test_progress_only_rises_over_several_stages(agent, probe_first):
    heard, arrived = [], threading.Semaphore(0)

    async def hear(progress, total, message):
        heard.append((progress, total, message))
        arrived.release()

    def stages():
        for task, done in (("first", 0.5), ("first", 1), ("second", 0.25)):
            report_progress(task, done)
            assert arrived.acquire(timeout=30)

    probe_first(stages)
    agent.call("probe", path="clip.mp4", progress_callback=hear)
    assert heard[:3] == [(0.5, 1, "first"), (1, 1, "first"), (1.25, 2, "second")]


def test_a_cancelled_call_stops_and_leaves_no_file(agent, probe_first):
    started = threading.Event()

    def endless():
        with atomic_write("out/half.txt") as draft:
            draft.touch()
            started.set()
            for _ in range(3000):
                report_progress("working", 0.5)
                threading.Event().wait(0.01)

    probe_first(endless)
    call = agent.portal.start_task_soon(agent.client.call_tool, "probe", {"path": "clip.mp4"})
    assert started.wait(30)
    call.cancel()
    assert not agent.call("timing", path="clip.mp4").is_error
    assert not list(Path("out").iterdir())


def test_the_root_holds_for_every_way_of_naming_a_path(agent, root):
    Path("root-beside").mkdir()
    write_image("root-beside/frame.png", flat(0))
    with confine_paths([root]):
        for path in ("clip.mp4", "absent.mp4", "root/../clip.mp4", "root-beside/frame.png", root.parent / "clip.mp4"):
            assert OUTSIDE in agent.refusal("probe", path=str(path))
        assert OUTSIDE in agent.refusal("shot", path="root/clip.mp4", at=0, out="root/new/../../frame2.png")
        assert not agent.call("probe", path=str(root / "clip.mp4")).is_error
        with ThreadPoolExecutor() as pool, pytest.raises(EveryframeError, match=OUTSIDE):
            pool.submit(check_readable, "clip.mp4").result()
    with confine_paths([root, "root-beside"]):
        assert not agent.call("shot", path="root/clip.mp4", at=0, out="root-beside/new.png").is_error
    assert check_readable("clip.mp4")


def test_the_root_holds_for_a_file_named_in_rules(agent, root, monkeypatch):
    monkeypatch.chdir(root)
    Path("rules.yaml").write_text("rules: [{type: expect_template, file: ../template.png}]", "utf-8")
    with confine_paths([root]):
        assert OUTSIDE in agent.refusal("ci", path="clip.mp4", rules="rules.yaml")
    assert agent.call("ci", path="clip.mp4", rules="rules.yaml").structured_content["outcome"] == "pass"


@posix_only
def test_links_are_judged_by_where_they_lead(agent, root):
    Path("elsewhere").mkdir()
    for link, target in {"door": "../elsewhere", "loop": "loop", "inner.mp4": "clip.mp4", "../alias": "root"}.items():
        (root / link).symlink_to(target)
    with confine_paths(["alias"]):
        for out in ("root/door/a.png", "root/door/../a.png", "root/loop/../door/a.png"):
            assert OUTSIDE in agent.refusal("shot", path="root/clip.mp4", at=0, out=out)
        assert not agent.call("probe", path="alias/inner.mp4").is_error
        with pytest.raises(EveryframeError, match=f"door is {OUTSIDE}"):
            check_readable_folder("root")
    assert not list(Path("elsewhere").iterdir())


def test_the_argument_names_of_vidqa(agent):
    write_video("red.mp4", [flat((200, 30, 30))] * 10)
    assert not agent.call("clip", path="red.mp4", start=0, end=0.2, out="cut.mp4").is_error
    assert not agent.call("redact", path="red.mp4", regions=[[0, 0, 16, 16]], out="hidden.mp4").is_error
    assert not agent.call("diff", candidate="red.mp4", golden=str(write_image("red.png", flat((200, 30, 30))))).is_error
    assert "only one" in agent.refusal("locate", path="red.mp4", fail_text="a", text="b")
