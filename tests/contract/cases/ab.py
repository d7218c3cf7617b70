from contract.case import Case
from contract.cases._history import write_history

CASES = [Case({"by": "encoder", "a": "v1", "b": "v2", "data_dir": "data"}, media=(), prepare=write_history)]
