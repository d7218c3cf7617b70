from contract.case import Case
from contract.cases._history import write_history

CASES = [
    Case(
        {"data_dir": "data", "by": "encoder", "every": "day", "since": "2026-03-03", "label": ["customer=news"]},
        media=(),
        prepare=write_history,
    )
]
