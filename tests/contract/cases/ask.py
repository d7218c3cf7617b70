from support.model_servers import with_server

from contract.case import Case

ARGUMENTS = {"path": "clip.mp4", "question": "Was the order confirmed?", "enum": ["yes,no"], "expect": "yes"}
CASES = [Case(ARGUMENTS, deterministic=False, prepare=with_server("ollama"))]
