from contract.case import Case

CASES = [Case({"path": "clip.mp4", "changes": True, "out": "sheet.png"})]
