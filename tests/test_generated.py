import runpy
from pathlib import Path


def test_generated_files_are_current():
    script = runpy.run_path(str(Path(__file__).parent.parent / "scripts" / "generate.py"))
    stale = [path.name for path, content in script["generated"]().items() if path.read_text("utf-8") != content]
    assert not stale, "run `python scripts/generate.py`"
