from contract.case import Case

CASES = [Case({"path": "clip.mp4", "around": 1, "zoom": True, "out": "pair.png"})]
