import os

import pytest
from support.media import write_video
from support.renditions import cut, footage


@pytest.fixture(autouse=True)
def default_thresholds(monkeypatch):
    for name in os.environ:
        if name.startswith("EVERYFRAME_") and ("MATCH_RATE" in name or "SHARPNESS" in name):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def pictures():
    return footage()


@pytest.fixture(scope="session")
def tall_pictures(pictures):
    return [cut(picture) for picture in pictures]


@pytest.fixture(scope="session")
def source(pictures, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("source") / "source.mp4", pictures, options={"crf": "10"})


@pytest.fixture(scope="session")
def tall(tall_pictures, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("tall") / "tall.mp4", tall_pictures)
