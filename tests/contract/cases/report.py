from contract.case import Case

CASES = [Case({"path": "moving.mp4"}), Case({"path": "moving.mp4", "html": "report.html"})]
