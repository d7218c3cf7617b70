from pathlib import Path

from contract.case import Case


def write_log(_):
    Path("log.csv").write_text("fps,frametime\n" + "50,20\n" * 9 + "10,100\n", "utf-8")


CASES = [Case({"path": "log.csv", "max_hitches": 0}, exit=1, prepare=write_log)]
