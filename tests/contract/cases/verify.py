import shutil

from contract.case import Case


def copy(monkeypatch):
    shutil.copy("moving.mp4", "copy.mp4")


CASES = [
    Case(
        {
            "source": "moving.mp4",
            "outputs": ["copy.mp4"],
            "flags_dir": "flags",
            "shots": "shots",
            "html": "verify.html",
        },
        media=("source",),
        prepare=copy,
    ),
    Case({"source": "moving.mp4", "outputs": ["clip.mp4"], "plan_out": ["plan.json"]}, exit=1, media=("source",)),
]
