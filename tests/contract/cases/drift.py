from contract.case import Case
from contract.cases._history import write_history

CASES = [Case({"data_dir": "data", "figure": "sharpness_ratio"}, media=(), prepare=write_history)]
