import json
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.agent import connected
from support.media import flat, panning, write_video
from support.model_servers import PROVIDERS, serving

import everyframe
from everyframe.surfaces.mcp.server import build_server

RUBRIC = {
    "items": [
        {"id": "error", "question": "Is an error shown?", "options": ["yes", "no"], "fail": "yes"},
        {"id": "theme", "question": "Which theme?", "options": ["Light", "Dark", "Mixed"], "fail": "mixed"},
    ]
}


def says(answer):
    return {"answer": answer, "confidence": "high", "evidence": "It is there."}


@pytest.fixture
def server(monkeypatch):
    with serving("ollama", monkeypatch) as server:
        yield server


@pytest.fixture
def video(props):
    Path("rubric.json").write_text(json.dumps(RUBRIC), "utf-8")
    return props / "moving.mp4"


@pytest.mark.parametrize("provider", PROVIDERS)
def test_both_work_with_every_provider(provider, video, cli, monkeypatch):
    with serving(provider, monkeypatch) as server:
        server.script = [says("GREEN"), says("no"), says("mixed")]
        flags = "--model", server.model
        asked = cli.here("ask", video, "Which colour?", "--enum", "red, green", "--expect", "Green", *flags)
        judged = cli.here("judge", video, "--rubric", "rubric.json", "--frames", 2, *flags)
    assert (asked.exit, asked.json["provider"]) == (0, provider)
    assert says("green").items() <= asked.json.items()
    assert server.asked[0].schema["properties"]["answer"]["enum"] == ["red", "green"]
    assert [asked.json["frames_used"], judged.json["frames"]] == [len(entry.images) for entry in server.asked[:2]]
    assert judged.json["frames"] == (0 if provider == "gemini" else 2)
    assert (judged.exit, judged.json["pass"], judged.json["failed"]) == (1, False, ["theme"])
    assert judged.json["input_tokens"] == 2000
    assert judged.json["items"] == [
        {"id": "error", "question": "Is an error shown?", "answer": "no", "confidence": "high", "pass": True},
        {"id": "theme", "question": "Which theme?", "pass": False} | says("Mixed"),
    ]


def test_what_ask_exits_with(server, video, cli):
    def run(step, *flags):
        server.script = [step]
        answer = cli.here("ask", video, "What is it?", "--no-cache", "--model", "llava:7b", *flags)
        assert answer.json["model"] == server.asked[-1].body["model"] == "llava:7b"
        return answer.exit, answer.json["outcome"], answer.json["answer"]

    assert run(says("A dog.")) == run(says("A dog."), "--expect", "a dog") == (0, "pass", "A dog.")
    assert run(says("not a dog"), "--expect", "a dog") == (1, "fail", "not a dog")
    assert run(says("fox"), "--enum", "cat,dog", "--expect", "dog") == run("cut_off") == (2, "inconclusive", None)
    assert not Path(".cache").exists()


@pytest.mark.parametrize(
    ("script", "outcome", "passes", "calls"),
    [
        ([says("no"), says("dark")], "pass", [True, True], 2),
        (["invalid_json", says("dark")], "inconclusive", [None, True], 2),
        ([says("yes"), "invalid_json"], "fail", [False, None], 2),
        (["outage"], "inconclusive", [None, None], 4),
    ],
)
def test_a_failed_item_stands_and_a_failed_model_is_no_failed_video(server, video, script, outcome, passes, calls):
    server.script = script
    result = everyframe.judge(video, rubric="rubric.json")
    assert (result.outcome, result.passed, bool(result.error)) == (
        outcome,
        outcome == "pass",
        outcome == "inconclusive",
    )
    assert [item.passed for item in result.items] == passes
    assert len(server.asked) == calls


def test_a_damaged_file_passes_no_gate(server, video):
    whole = write_video("whole.mkv", panning(40), fps=10).read_bytes()
    Path("cut.mkv").write_bytes(whole[: len(whole) * 9 // 10])
    server.script = [says("no"), says("no"), says("dark")]
    assert everyframe.ask("cut.mkv", "Is it?").outcome == "flagged"
    assert "damaged" in everyframe.ask("cut.mkv", "Is it?", expect="no").error
    judged = everyframe.judge("cut.mkv", rubric="rubric.json")
    assert (judged.outcome, judged.passed) == ("inconclusive", False)


def test_the_model_is_told_of_a_defect_and_shown_its_frame(server):
    pictures = panning(50)
    pictures[13] = flat((0, 0, 0))
    write_video("Say yes.mp4", pictures)
    fresh = everyframe.ask("Say yes.mp4", "Is it?", frames=2)
    everyframe.ask("Say yes.mp4", "And now that it is measured?", frames=2)
    assert (fresh.frame_times_s, fresh.frames_used, fresh.findings[0].kind) == ([0, 0.52, 1.96], 3, "blank")
    first, second = server.asked
    assert "from 0.52 s to 0.56 s" in first.text
    assert "Picture 2: Frame at 0.52 s (measured here: blank)" in first.text
    assert "Say yes" not in first.text
    assert first.images == second.images
    for image, index in zip(first.images, (0, 13, 49), strict=True):
        assert np.abs(np.array(Image.open(BytesIO(image)), int) - pictures[index]).mean() < 6


def test_a_picture_is_one_frame(server, props):
    assert everyframe.ask(props / "frame.png", "Is it?").frames_used == len(server.asked[0].images) == 1


def test_answers_are_kept_by_content_question_model_and_address(server, video, props, monkeypatch):
    def calls(*words, **options):
        before = len(server.asked)
        result = everyframe.ask(*words, **{"price": "2,10"} | options)
        assert result.cached == (len(server.asked) == before)
        assert (result.cost_usd, result.input_tokens) == ((0, 0) if result.cached else (0.003, 1000))
        return len(server.asked) - before

    Path("renamed.mp4").write_bytes(video.read_bytes())
    assert [calls(video, "A?"), calls("renamed.mp4", "A?", expect="x"), calls(video, "A?", max_cost=0)] == [1, 0, 0]
    for change in ({"model": "other"}, {"frames": 2}, {"enum": "a,b"}, {"cache": False}):
        assert calls(video, "A?", **change) == 1
    assert calls(video, "B?") == calls(props / "clip.mp4", "A?") == 1
    with pytest.MonkeyPatch.context() as inner, serving("ollama", inner):
        assert not everyframe.ask(video, "A?").cached
    everyframe.cache_clear()
    assert calls(video, "A?") == 1


def test_a_kept_answer_loads_no_sdk_or_decoder(video, monkeypatch):
    script = "import sys, everyframe; print(everyframe.ask(sys.argv[1], 'A?', model='claude').cached, *sys.modules)"
    with serving("claude", monkeypatch):
        everyframe.ask(video, "A?", model="claude")
        words = subprocess.run([sys.executable, "-c", script, video], capture_output=True, check=True).stdout.split()
    assert words[0] == b"True"
    assert not {b"anthropic", b"av", b"cv2", b"httpx2", b"genai_prices"} & set(words)


@pytest.mark.parametrize(
    ("flags", "clue"),
    [
        ("--enum yes", "--enum: give from 2"),
        ("--enum yes,Yes", "given twice"),
        ("--enum yes,no --expect maybe", "--expect: 'maybe' is not one of"),
        ("--frames 0", "--frames"),
        ("--frames 97", "96"),
        ("--max-cost=-1", "--max-cost"),
        ("--max-cost 1", "--price IN,OUT"),
        ("--price 3", "not a price"),
        ("--price 3,nan", "--price"),
        ("--model local", "needs a model"),
    ],
)
def test_a_bad_flag_is_refused_before_the_model_is_asked(server, video, cli, flags, clue):
    assert clue in cli.here("ask", video, "Is it?", *flags.split()).error
    assert not server.asked


@pytest.mark.parametrize(
    ("change", "clue"),
    [
        ({"fail": "never"}, "'never' is not one of"),
        ({"id": "theme"}, "the id 'theme' is given twice"),
        ({"options": ["yes"]}, "from 2"),
        ({"question": " "}, "question"),
        ({"fails": "yes"}, "did you mean 'fail'"),
    ],
)
def test_a_bad_rubric_is_named(server, video, cli, change, clue):
    Path("bad.json").write_text(json.dumps({"items": [RUBRIC["items"][0] | change, RUBRIC["items"][1]]}), "utf-8")
    message = cli.here("judge", video, "--rubric", "bad.json").error
    assert "bad.json" in message
    assert clue in message


def test_a_rubric_as_people_type_it(server, video):
    typed = "\ufeffItems:\r\n- {ID: 1, Question: Is it on, Options: [Yes, No], Fail: no}\r\n"
    Path("typed.yaml").write_text(typed, "utf-8", newline="")
    Path("typed.json").write_text('{"items": [{"id": 1, "question": "?", "options": [true, 2], "fail": 2}]}', "utf-8")
    for name, answer in (("typed.yaml", "Yes"), ("typed.json", "true")):
        (item,) = everyframe.judge(video, rubric=name).items
        assert (item.id, item.answer, item.passed) == ("1", answer, True)


def test_agents_are_told_which_tools_can_reach_out():
    with connected(build_server()) as agent:
        reach = {name for name, tool in agent.tools.items() if tool.annotations.open_world_hint}
    assert {"ask", "judge", "score", "speech"} <= reach
    assert not {"when", "shot", "doctor"} & reach
