import json
from pathlib import Path

import pytest
from support.model_servers import FAILURES, PROVIDERS, serving

import everyframe
from everyframe import EveryframeError


def marks(score=0.9, issues=(), **others):
    """Gives each criterion that the request asks about that score, or its own."""

    def answer(asked):
        names = asked.schema["properties"]["criteria"]["properties"]
        return {
            "criteria": {name: {"explanation": f"About {name}.", "score": others.get(name, score)} for name in names},
            "issues": [{"description": what, "at_s": at_s} for what, at_s in issues],
            "recommendation": "Hide the hands.",
            "pass": True,
        }

    return answer


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_provider_scores_a_clip_and_is_told_what_was_measured(provider, clips, monkeypatch, cli):
    with serving(provider, monkeypatch) as server:
        server.script = [marks(0.9, [("hand distorts", 0.5)], prompt_fidelity=0.4)]
        answer = cli.here("score", "glitch.mp4", "--prompt", "a dog", "--model", server.model, "--threshold", "ship")
    result, (asked,) = answer.json, server.asked
    assert (answer.exit, result["overall"], result["recommendation"]) == (1, 0.8, "Hide the hands.")
    assert result["criteria"]["prompt_fidelity"] == {"score": 0.4, "weight": 1, "explanation": "About prompt_fidelity."}
    measured = everyframe.defects("glitch.mp4").findings[0].message
    assert result["issues"] == [measured, "hand distorts at 0.5 s."]
    assert (result["input_tokens"], result["output_tokens"]) == (1000, 100)
    assert result["latency_s"] is not None
    assert (result["cost_usd"] is None) == (provider in ("ollama", "openai"))
    assert measured in asked.text
    assert "a dog" in asked.text
    assert bool(asked.video) == (provider == "gemini") != bool(asked.images)


@pytest.mark.parametrize("step", [*FAILURES, marks(8), marks(-0.1), marks(True), marks(None), {"criteria": {}}])
def test_a_failure_of_the_model_is_not_a_bad_clip(step, server):
    server.script = [step]
    result = everyframe.score("glitch.mp4", model="ollama", threshold="smoke")
    assert (result.outcome, result.exit_code(), result.overall) == ("inconclusive", 2, None)
    assert result.error
    assert "could not assess" not in result.error
    assert "at 0.2 s" in result.issues[0]


def test_own_criteria_are_asked_and_weighed_whatever_they_are_called(server):
    entries = [{"name": "copy", "description": "The words are legible.", "weight": 3}]
    entries += [{"name": "Étoile/logo", "description": "The star is whole."}]
    Path("criteria.json").write_text(json.dumps({"criteria": entries}), "utf-8")
    server.script = [marks(1, copy=0.2)]
    result = everyframe.score("good.mp4", model="ollama", criteria_file="criteria.json", criteria=["copy,étoile/logo"])
    assert {name: entry.score for name, entry in result.criteria.items()} == {"copy": 0.2, "étoile/logo": 1}
    assert result.overall == 0.4
    assert "The star is whole." in server.asked[0].text
    assert "motion_quality" not in server.asked[0].text


def test_with_no_prompt_fidelity_is_not_guessed(server):
    server.script = [marks(0.6)]
    result = everyframe.score("good.mp4", model="ollama", threshold=0.5)
    assert (result.outcome, result.criteria["prompt_fidelity"].score) == ("pass", None)
    with pytest.raises(EveryframeError, match="needs the prompt"):
        everyframe.score("good.mp4", model="ollama", criteria=["prompt_fidelity"])
    assert len(server.asked) == 1


def test_an_issue_gets_one_time_and_only_one_within_the_clip(server):
    server.script = [marks(issues=[("Too dark.", None), ("A tear", 99), ("It warps at 0.4 s", 0.4), (" ", 1)])]
    assert everyframe.score("good.mp4", model="ollama").issues == ["Too dark.", "A tear.", "It warps at 0.4 s."]


def test_a_new_threshold_needs_no_new_answer_and_a_new_prompt_does(server):
    server.script = [marks(0.6)]
    outcomes = [everyframe.score("good.mp4", model="ollama", threshold=bar).outcome for bar in ("smoke", "ship")]
    assert (outcomes, len(server.asked)) == (["pass", "fail"], 1)
    everyframe.score("good.mp4", model="ollama", prompt="a pan")
    assert len(server.asked) == 2


def test_a_model_cannot_pass_a_damaged_clip(server):
    assert everyframe.score("cut.mkv", model="ollama", threshold="smoke").outcome == "inconclusive"


def test_no_call_is_made_that_could_overspend(server):
    result = everyframe.score("good.mp4", model="ollama", price=(3, 15), max_cost=0.0001)
    assert (result.outcome, server.asked) == ("inconclusive", [])


def test_a_url_is_scored_like_its_file(website):
    assert everyframe.score(f"{website}/good.mp4").criteria == everyframe.score("good.mp4").criteria
