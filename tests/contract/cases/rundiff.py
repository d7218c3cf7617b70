from contract.case import Case

CASES = [
    Case({"a": "clip.mp4", "b": "other.mp4", "side_by_side": "both.png", "md": "runs.md"}, exit=1, media=("a", "b"))
]
