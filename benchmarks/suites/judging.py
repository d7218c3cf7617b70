"""Judging should add at most a second to `defects`, and a batch should wait for its answers side by side."""

import json
from pathlib import Path

import pytest
from harness import Bench
from support.faults import glitch, planted
from support.media import panning, write_video
from support.model_servers import PROVIDERS, serving

_SCENES, _ANSWER_S = 20, 2.0


def _clip(bench: Bench, seconds: int, size: tuple[int, int], seed: int = 0) -> Path:
    def write(path: Path) -> None:
        write_video(path, planted(panning(24 * seconds, seed, size), glitch, 10 * seconds, 1), fps=24)

    return bench.media(f"take-{seconds}s-{size[1]}p-{seed}.mp4", write)


def run(bench: Bench) -> None:
    clip = _clip(bench, 15, (1280, 720))
    (bench.scratch / "scene.yaml").write_text("description: A slow pan.", "utf-8")
    defects = bench.everyframe("defects", clip)
    allowed = {"`defects` plus 1 s": defects.wall_s + 1}
    bench.show("`defects`, 15 s of 720p24", defects)
    for provider in PROVIDERS:
        with pytest.MonkeyPatch.context() as environment, serving(provider, environment) as server:
            cost = bench.everyframe("score", clip, "--prompt", "a slow pan", "--model", server.model)
            bench.show(f"`score`, {provider} answering at once", cost, allowed)
    with pytest.MonkeyPatch.context() as environment, serving("ollama", environment) as server:
        bench.show(
            "`review`, ollama answering at once", bench.everyframe("review", clip, "--scene", "scene.yaml"), allowed
        )
        scenes = [{"description": "A pan.", "video": str(_clip(bench, 2, (320, 180), seed))} for seed in range(_SCENES)]
        (bench.scratch / "board.json").write_text(json.dumps(scenes), "utf-8")
        server.delay_s = _ANSWER_S
        batch = bench.everyframe("review", "--storyboard", "board.json", runs=1)
        what = f"`review`, {_SCENES} scenes at {_ANSWER_S:g} s an answer, {server.peak} at once"
        bench.show(what, batch, {"the answers in turn": _SCENES * _ANSWER_S})
