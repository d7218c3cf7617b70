"""Checks an installation with no extras as a stranger meets it: outside the checkout, with nothing on PATH.

Run it with that installation's Python.
"""

import json
import os
import subprocess
import sys
import sysconfig
from importlib.metadata import files
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(sysconfig.get_path("scripts"), "everyframe")
VIDEO, RULES = ROOT / "examples/checkout/checkout.webm", ROOT / "examples/checkout/rules.yaml"
NEEDING_AN_EXTRA = [
    ("claude", ["ask", VIDEO, "Is it a shop?", "--model", "claude"]),
    ("gemini", ["ask", VIDEO, "Is it a shop?", "--model", "gemini"]),
    ("openai", ["ask", VIDEO, "Is it a shop?", "--model", "openai:any"]),
    ("speech", ["speech", VIDEO]),
    ("server", ["serve"]),
    ("server", ["worker"]),
    ("server", ["batch", VIDEO.parent, "--command", "report"]),
    ("server", ["trends"]),
]


def problems(folder: Path) -> list[str]:
    def run(*words: object) -> subprocess.CompletedProcess[str]:
        # An ASCII locale stands in for systems whose default is not UTF-8.
        bare = {"PATH": "", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
        bare |= {"EVERYFRAME_CACHE_DIR": str(folder), "EVERYFRAME_DATA_DIR": str(folder)}
        bare |= {name: os.environ[name] for name in ("SYSTEMROOT", "USERPROFILE") if name in os.environ}
        return subprocess.run([PROGRAM, *map(str, words)], cwd=folder, env=bare, capture_output=True, text=True)

    sources = (path for path in (ROOT / "src").rglob("*") if path.is_file() and path.suffix != ".pyc")
    installed = {str(path) for path in files("everyframe") or ()}
    names = (path.relative_to(ROOT / "src").as_posix() for path in sources)
    found = [f"{name} is not installed" for name in names if name not in installed]

    gate = run("ci", VIDEO, "--rules", RULES, "--html", "report.html")
    if gate.returncode != 1 or [finding["start_s"] for finding in json.loads(gate.stdout)["findings"]] != [6.16]:
        found.append(f"the example gave exit {gate.returncode}: {gate.stdout}{gate.stderr}")
    for words in (["--help"], ["doctor"]):
        if (done := run(*words)).returncode:
            found.append(f"{words[0]} gave exit {done.returncode}: {done.stderr}")
    for extra, words in NEEDING_AN_EXTRA:
        if f'pip install "everyframe[{extra}]"' not in (said := run(*words).stderr):
            found.append(f"{words[0]} does not say how to install the {extra} extra: {said}")
    return found


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        sys.exit("\n".join(problems(Path(scratch))) or None)
