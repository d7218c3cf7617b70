"""Any file name will do, and a file can reach nothing but its own bytes."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image
from support.media import flat, write_video

import everyframe
from everyframe.core import limits

NAMES = [
    "with space.mp4",
    "überprüfung 動画.mp4",
    "frame%03d.png",
    "no_suffix",
    "wrong.txt",
    "-dash.mp4",
    "[a]{b}$c.mp4",
]
if sys.platform == "linux":
    NAMES += ["12:30:00.mp4", "concat:a|b.mp4", "pipe:0", "line\nbreak.mp4", os.fsdecode(b"caf\xe9.mp4")]
LISTS = {
    "list.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.ts\n#EXT-X-ENDLIST\n",
    "list.ffconcat": "ffconcat version 1.0\nfile real.ts\n",
    "list.mp4": "ffconcat version 1.0\nfile real.ts\n",
}


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_any_file_name(name, props, cli):
    shutil.copyfile(props / "moving.mp4", name)
    Path("rules.yaml").write_text("rules: [{type: no_blank_frames}]")
    assert cli.here("probe", "--", name).json["duration_s"] == 2.0
    assert cli.here("ci", "--rules", "rules.yaml", "--md", "out.md", "--", name).exit == 0
    assert cli.here("shot", "--at", "1", f"--out={name}.png", "--", name).json["out"] == f"{name}.png"
    assert cli.here("when", f"--template={name}.png", "--threshold=0.98", "--", name).json["first_s"] == 1.0


def test_a_name_and_an_answer_survive_an_ascii_locale(props, cli):
    shutil.copyfile(props / "moving.mp4", "動画.mp4")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert cli("shot", "動画.mp4", "--at", "0", "--out", "é.png", env=ascii_only).exit == 0
    assert Path("é.png").exists()


def test_a_tag_that_is_not_utf8_is_no_obstacle():
    path = write_video("old.avi", [flat(90)] * 3, codec="mpeg4")
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xe9\xff\xfe\xe9"))
    assert everyframe.probe(path).duration_s == 0.12


@pytest.mark.parametrize("name", LISTS)
def test_a_playlist_is_not_followed(name):
    write_video("real.ts", [flat(90)] * 25)
    Path(name).write_text(LISTS[name])
    with pytest.raises(everyframe.EveryframeError, match="playlists and links are not followed"):
        everyframe.probe(name)


def test_a_folder_is_refused(cli):
    assert "not a regular file" in cli.here("probe", ".").error


def test_a_vast_picture_is_refused():
    Image.new("1", (8193, 8193)).save("vast.png")
    with pytest.raises(everyframe.EveryframeError, match=f"{limits.MAX_FRAME_PIXELS:,} pixels"):
        everyframe.probe("vast.png")
