from pathlib import Path

from contract.case import Case


def write_quick_rules(_):
    Path("quick.yaml").write_text("rules: [{type: max_freeze_s, seconds: 2}]")


CASES = [
    Case(
        {"path": "other.mp4", "rules": "rules.yaml", "md": "summary.md", "junit": "junit.xml", "html": "a.html"}, exit=1
    ),
    # Among others, a file that is no video is a result and not an error.
    Case(
        {"path": ["clip.mp4", "moving.mp4"], "rules": "quick.yaml", "junit": "junit.xml", "jobs": 1},
        media=(),
        prepare=write_quick_rules,
    ),
]
