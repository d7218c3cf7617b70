from pathlib import Path

from contract.case import Case

SCENARIO = """\
tools:
  make: {command: ["${python}", -S, -c, "print('moving.mp4')"]}
steps: [{tool: make}]
gates: [{type: video_judge, tool: make, threshold: smoke}]
"""


def prepare(monkeypatch):
    Path("pan.yaml").write_text(SCENARIO, "utf-8")


CASES = [Case({"files": ["pan.yaml"], "results": "results.json", "junit": "junit.xml"}, media=(), prepare=prepare)]
