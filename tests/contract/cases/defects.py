from support.media import flat, panning, write_video

from contract.case import Case


def with_a_blank_frame(monkeypatch):
    pictures = panning(12)
    pictures[6] = flat(0)
    write_video("dropout.mp4", pictures)


CASES = [Case({"path": "dropout.mp4", "shots": "evidence", "html": "defects.html"}, exit=1, prepare=with_a_blank_frame)]
