import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from support import faults
from support.faults import SIZE, cut_short, footage, frozen, planted
from support.media import write_video
from support.model_servers import serving


@pytest.fixture(scope="session")
def filmed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filmed")
    write_video(folder / "good.mp4", footage(12), fps=10)
    write_video(folder / "shaky.mp4", planted(footage(20), faults.shake, 0, 20))
    write_video(folder / "glitch.mp4", planted(footage(20), faults.glitch, 5, 1))
    write_video(folder / "frozen.mp4", frozen(footage(40), 10, 22), fps=10)
    write_video(folder / "square.mp4", [picture[:, 40 : 40 + SIZE[1]] for picture in footage(12)], fps=10)
    cut_short(write_video(folder / "cut.mkv", footage(30), options={"g": "5"}))
    (folder / "notes.mp4").write_text("These are notes, and no video.\n" * 40, "utf-8")
    return folder


@pytest.fixture
def clips(filmed, tmp_path):
    """Puts good.mp4, shaky.mp4, glitch.mp4, frozen.mp4, square.mp4, cut.mkv and notes.mp4 in the working folder."""
    shutil.copytree(filmed, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def server(monkeypatch, clips):
    with serving("ollama", monkeypatch) as server:
        yield server


@pytest.fixture
def website(clips, tmp_path):
    """The address at which the working folder is served."""
    handler = partial(_Quiet, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass
