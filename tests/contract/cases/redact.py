from contract.case import Case

CASES = [Case({"path": "moving.mp4", "region": ["10,10,100,40"], "out": "safe.mp4"})]
