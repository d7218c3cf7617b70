from contract.case import Case

CASES = [Case({"path": "clip.mp4", "settled_by": 0.5}, exit=1)]
