import shutil

import cv2
import pytest
from support import model_servers
from support.media import write_video
from support.postgres import postgres
from support.renditions import cut, footage, with_sticker
from support.service import receiving, serving

TOKEN = "a-token-of-some-length"


@pytest.fixture(scope="package")
def media(tmp_path_factory, props):
    """The props, and a source with a true, a flagged and a false rendition."""
    folder = shutil.copytree(props, tmp_path_factory.mktemp("service") / "media")
    frames = footage(frames=10)
    write_video(folder / "source.mp4", frames)
    write_video(folder / "square.mp4", [cut(frame, (50, 0, 144, 144)) for frame in frames])
    write_video(
        folder / "stickered.mp4", [with_sticker(cut(frame, (100, 0, 72, 128)), (20, 40, 16, 16)) for frame in frames]
    )
    write_video(folder / "blurred.mp4", [cv2.blur(cut(frame, (50, 0, 144, 144)), (11, 11)) for frame in frames])
    return folder


@pytest.fixture(scope="package")
def model():
    """Only the service is told of it."""
    with pytest.MonkeyPatch.context() as monkeypatch, model_servers.serving("ollama", monkeypatch) as running:
        monkeypatch.undo()
        yield running


@pytest.fixture(scope="package")
def start(media, model):
    """Starts a service whose data folder is inside its root, as with `--root .`."""
    flags = ["--root", media, "--allow-host", "localhost", "--max-input-mb", 1]
    env = {"EVERYFRAME_TOKEN": TOKEN, "EVERYFRAME_WEBHOOK_RETRY_S": "0.2", **model.env}
    return lambda folder, database=None: serving(media / folder, *flags, database=database, env=env)


@pytest.fixture(scope="package")
def server(start):
    """One service for the tests that leave it standing."""
    with start("odd 100%? é") as running:
        yield running


@pytest.fixture(scope="package")
def cluster():
    with postgres() as running:
        yield running


@pytest.fixture
def outside(media):
    """Allowed by the name in its `url`, and not by the address in its `private_url`."""
    with receiving() as receiver:
        receiver.private_url, receiver.url = receiver.url, receiver.url.replace("127.0.0.1", "localhost")
        receiver.files = {f"/{file.name}": file.read_bytes() for file in media.glob("*.*") if file.is_file()}
        yield receiver
