from support.stand_ins import install_presentmon

from contract.case import Case

CASES = [Case({"process": "game.exe", "seconds": 2, "out": "log.csv"}, media=(), prepare=install_presentmon)]
