from support.model_servers import with_server

from contract.case import Case

CASES = [
    Case({"path": "moving.mp4", "prompt": "a slow pan", "threshold": "smoke"}),
    Case(
        {"path": "moving.mp4", "prompt": "a slow pan", "model": "ollama", "threshold": "ship", "html": "score.html"},
        prepare=with_server("ollama"),
        deterministic=False,
    ),
]
