from contract.case import Case

CASES = [Case({"path": "moving.mp4", "from_": 0.5, "to": 1.5, "out": "part.webm"})]
