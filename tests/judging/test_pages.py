"""What the three commands put on a page. The pages themselves are tested with the reports."""

import json
import re
from pathlib import Path

import everyframe

MARKUP = "<script>alert(1)</script>"


def page():
    text = Path("page.html").read_text("utf-8")
    assert MARKUP not in text
    return text


def test_a_score_of_a_url_is_shown_with_its_reasons(website):
    result = everyframe.score(f"{website}/glitch.mp4?token=hush", prompt=MARKUP, threshold="ship", html="page.html")
    assert result.html == "page.html"
    assert result.recommendation in page()
    assert "glitch.mp4" in page()
    assert "hush" not in page()


def test_a_storyboard_shows_every_scene_even_one_with_no_video(server, website):
    parts = "overall_score", "visual_accuracy", "style_consistency", "technical_quality", "narrative_fit"
    server.script = [dict.fromkeys(parts, 61) | {"issues": [MARKUP], "suggestions": ["Add stepping stones."]}]
    videos = {"Dawn": f"{website}/good.mp4", "Noon": "glitch.mp4", "Dusk": "notes.mp4"}
    scenes = [{"title": title, "description": "A fox.", "video": video} for title, video in videos.items()]
    Path("board.json").write_text(json.dumps(scenes), "utf-8")
    everyframe.review(storyboard="board.json", html="page.html")
    wanted = *videos, "Add stepping stones.", "notes.mp4", "Scenes to regenerate"
    assert [words for words in wanted if words not in page()] == []


def test_scenarios_show_the_video_that_was_judged_though_a_later_one_replaced_it(clips):
    copy = "import shutil, sys; print(shutil.copy(sys.argv[1], 'out.mp4'))"
    for name in ("good", "square", "absent"):
        scenario = {
            "tools": {"make": {"command": ["${python}", "-S", "-c", copy, f"{name}.mp4"]}},
            "steps": [{"tool": "make"}],
            "gates": [{"type": "video_judge", "tool": "make", "threshold": "smoke"}],
        }
        Path(f"{name}.json").write_text(json.dumps(scenario), "utf-8")
    everyframe.scenario(["good.json", "square.json", "absent.json"], html="page.html")
    shown = page().replace(" ", "")
    assert [words for words in ('"width":320', '"width":180', "FileNotFoundError") if words not in shown] == []


def test_a_failed_scenario_leads_with_the_gate_that_failed(clips):
    gates = [{"type": "video_judge", "tool": "make", "threshold": bar, "name": f"at {bar}"} for bar in (0.1, 1)]
    tools = {"make": {"command": ["${python}", "-S", "-c", "print('good.mp4')"]}}
    Path("two.json").write_text(json.dumps({"tools": tools, "steps": [{"tool": "make"}], "gates": gates}), "utf-8")
    everyframe.scenario("two.json", html="page.html")
    reason = re.search(r'class="reason">(.*?)<', page())[1]
    assert re.fullmatch(r"at 1: The overall score is 0\.\d+, under the threshold of 1\.", reason)
