from contract.case import Case

CASES = [Case({"path": "clip.mp4"})]
