from pathlib import Path

import av
import pytest
from support.captions import Caption, captioned
from support.traces import library_trace

import everyframe

CHECKOUT = [
    Caption("Your basket", 0.4, 4),
    Caption("Loading", 0.4, 1.2, (20, 70)),
    Caption("Total 48.30", 1.2, 4, (20, 120)),
    Caption("Saved", 1.2, 2, (360, 20)),
    Caption("Loading", 2, 2.4, (20, 70)),
    Caption("Card declined", 2.4, 2.48, (300, 220)),
    Caption("Saved", 2.8, 3.2, (360, 20)),
    Caption("Terms apply", 0.4, 4, (20, 220), colour="#a0a0a0"),
    Caption("Order 1042 confirmed", 4, 5),
    Caption("Your receipt is\non its way", 4, 5, (20, 120)),
]


@pytest.fixture(autouse=True)
def shared_cache(own_folders, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("EVERYFRAME_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "rules-cache"))


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """The page above, with its trace beside it."""
    folder = tmp_path_factory.mktemp("checkout")
    clicks = ("click", 1.0, 1.1, "#save"), ("click", 2.0, 2.6, "#save"), ("click", 3.4, 3.5, "#pay")
    library_trace(folder / "checkout.trace.zip", *clicks)
    return captioned(folder / "checkout.mkv", CHECKOUT, options={"g": "10"})


@pytest.fixture(scope="session")
def cut_short(checkout, tmp_path_factory):
    """The same page, from a recorder that was killed after the last "Saved" went and before the order came."""
    with av.open(checkout) as container:
        offset = next(packet.pos for packet in container.demux() if packet.pts * packet.time_base >= 3.6)
    path = tmp_path_factory.mktemp("cut") / "cut.mkv"
    path.write_bytes(checkout.read_bytes()[:offset])
    return path


@pytest.fixture
def check():
    """Takes a video, and rules in YAML's one-line form that begin with their type."""

    def checked(video, *rules, **options):
        Path("rules.yaml").write_text("rules:\n" + "".join(f"  - {{type: {rule}}}\n" for rule in rules), "utf-8")
        return everyframe.ci(video, rules="rules.yaml", **options)

    return checked
