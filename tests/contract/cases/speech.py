from pathlib import Path

from support.whisper import model_folder

from contract.case import Case


def with_model(_):
    """Nobody speaks in the clip, so the model is loaded and has little to do."""
    Path("model").mkdir()
    for file in Path(model_folder()).iterdir():
        Path("model", file.name).write_bytes(file.read_bytes())


CASES = [Case({"path": "clip.mp4", "model": "model", "language": "en", "find": "hello"}, exit=1, prepare=with_model)]
