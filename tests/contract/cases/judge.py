from pathlib import Path

from support.model_servers import with_server

from contract.case import Case

RUBRIC = "items: [{id: error, question: Is an error shown, options: [yes, no], fail: yes}]"


def with_rubric(monkeypatch):
    Path("rubric.yaml").write_text(RUBRIC, "utf-8")
    yield from with_server("ollama")(monkeypatch)


CASES = [Case({"path": "other.mp4", "rubric": "rubric.yaml"}, exit=1, deterministic=False, prepare=with_rubric)]
