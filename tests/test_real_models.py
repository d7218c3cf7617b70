"""`ask` and `judge` on a real model, over clips with known answers. `scripts/real_models.py` starts it."""

import json
import os
from pathlib import Path
from statistics import fmean

import cv2
import pytest
from support.media import flat, with_text, write_video

pytestmark = pytest.mark.slow

SIZE = 384, 216
COLOURS = "What colour is the background?", ["red", "green", "blue"]
CAPTIONS = "What does the text say?", ["order confirmed", "payment failed"]
SHAPES = "What shape is shown?", ["circle", "square"]
HAS_TEXT = "Is there any written text?", ["yes", "no"]
# Every option is the right one equally often, so a model that always says the same scores no better than chance.
KNOWN = [
    ("confirmed.mp4", COLOURS, "green"),
    ("failed.mp4", COLOURS, "red"),
    ("circle.mp4", COLOURS, "blue"),
    ("confirmed.mp4", CAPTIONS, "order confirmed"),
    ("failed.mp4", CAPTIONS, "payment failed"),
    ("circle.mp4", SHAPES, "circle"),
    ("square.mp4", SHAPES, "square"),
    ("failed.mp4", HAS_TEXT, "yes"),
    ("square.mp4", HAS_TEXT, "no"),
]


def write_clips():
    white, moves = (255, 255, 255), range(130, 230, 10)
    clips = {
        "confirmed.mp4": [with_text(flat((20, 150, 50), SIZE), "Order confirmed", (40, 80), 40, white)] * 10,
        "failed.mp4": [with_text(flat((210, 25, 25), SIZE), "Payment failed", (50, 80), 40, white)] * 10,
        "circle.mp4": [cv2.circle(flat((25, 60, 210), SIZE), (x, 108), 55, white, -1, cv2.LINE_AA) for x in moves],
        "square.mp4": [cv2.rectangle(flat(white, SIZE), (x - 55, 53), (x + 55, 163), (0, 0, 0), -1) for x in moves],
    }
    for name, pictures in clips.items():
        write_video(name, pictures, fps=10)


def run_once(cli, clip, flags):
    """The clip's first question goes to `ask`, and all of them to `judge`. Gives the results, and the answers."""
    known = [(question, options, right) for name, (question, options), right in KNOWN if name == clip]
    question, options, right = known[0]
    asked = cli("ask", clip, question, "--enum", ",".join(options), "--expect", right, *flags)
    said = asked.json["answer"]
    answers = {("ask", clip, question, right): said}
    assert asked.exit == (2 if said is None else 0 if said == right else 1)

    items = [
        {"id": right, "question": question, "options": options, "fail": options[options.index(right) - 1]}
        for question, options, right in known
    ]
    Path("rubric.json").write_text(json.dumps({"items": items}), "utf-8")
    judged = cli("judge", clip, "--rubric", "rubric.json", *flags)
    said = [item["answer"] for item in judged.json["items"]]
    answers |= {("judge", clip, item["question"], item["id"]): item["answer"] for item in judged.json["items"]}
    fails = any(answer == item["fail"] for answer, item in zip(said, items, strict=True))
    assert judged.exit == (1 if fails else 2 if None in said else 0)
    return [asked.json, judged.json], answers


def test_accuracy_and_steadiness(cli):
    if "EVERYFRAME_EVALUATION" not in os.environ:
        pytest.skip("run scripts/real_models.py")
    plan = json.loads(os.environ["EVERYFRAME_EVALUATION"])
    write_clips()
    flags = "--model", plan["model"], "--frames", plan["frames"], "--no-cache", "--full"
    # Clip by clip, since a local server keeps its work on the last picture, which is most of its time.
    clips = dict.fromkeys(clip for clip, _, _ in KNOWN)
    runs = [run_once(cli, clip, flags) for clip in clips for _ in range(plan["runs"])]
    results = [result for results, _ in runs for result in results]
    said = {case: [answers[case] for _, answers in runs if case in answers] for _, cases in runs for case in cases}

    print()
    for (command, clip, question, right), answers in said.items():
        print(f"{command:6}{clip:15}{question:32}{right:17}{answers}")
    costs = [result["cost_usd"] for result in results]
    summary = plan | {
        "questions": len(said),
        "accuracy": round(fmean(answer == case[-1] for case, answers in said.items() for answer in answers), 3),
        "steady": sum(len(set(answers)) == 1 and None not in answers for answers in said.values()),
        "unanswered": sum(answers.count(None) for answers in said.values()),
        "errors": sorted({result["error"] for result in results if "error" in result}),
        "cost_usd": None if None in costs else round(sum(costs), 4),
        "latency_s": round(sum(result["latency_s"] for result in results)),
    }
    print(json.dumps(summary))
    assert summary["unanswered"] == 0
    assert all(result["input_tokens"] and result["output_tokens"] and not result["cached"] for result in results)
    assert summary["accuracy"] >= plan["min_accuracy"]
