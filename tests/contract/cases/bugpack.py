from contract.case import Case

CASES = [Case({"path": "other.mp4", "at": 1.2, "out": "pack"})]
