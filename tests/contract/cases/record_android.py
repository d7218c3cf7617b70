from support.stand_ins import install_adb

from contract.case import Case

CASES = [Case({"while_": "exit 3", "out": "run.mp4"}, exit=1, media=(), deterministic=False, prepare=install_adb)]
