from contract.case import Case

CASES = [Case({"path": "clip.mp4", "template": "template.png", "at": 1.5}, media=("path", "template"))]
