from contract.case import Case
from contract.cases._history import write_history

CASES = [Case({"data_dir": "data", "target_fail_rate": 0.1}, media=(), prepare=write_history)]
