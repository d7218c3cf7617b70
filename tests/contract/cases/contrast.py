from contract.case import Case

CASES = [Case({"path": "frame.png"})]
