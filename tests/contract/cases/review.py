from pathlib import Path

from support.model_servers import serving

from contract.case import Case


def prepare(monkeypatch):
    Path("scene.yaml").write_text("description: A slow pan.", "utf-8")
    Path("board.yaml").write_text("scenes: [{description: A slow pan., video: moving.mp4}]", "utf-8")
    with serving("ollama", monkeypatch):
        yield


CASES = [
    Case({"path": "moving.mp4", "scene": "scene.yaml", "tier": "animated"}, prepare=prepare, deterministic=False),
    Case({"storyboard": "board.yaml", "html": "board.html"}, media=(), prepare=prepare, deterministic=False),
]
