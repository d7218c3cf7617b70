"""Makes a folder with the files that the guides name. It needs only everyframe: `python examples/make.py demo`."""

import argparse
import shutil
from collections.abc import Callable
from pathlib import Path

import av
import cv2
import numpy as np

import everyframe

HERE = Path(__file__).resolve().parent
MASTER = HERE / "footage/master.mp4"
COPIES = {
    "checkout/checkout.webm": ["run.webm", "test-results/checkout-retries/video.webm"],
    "checkout/main.webm": ["main.webm", "good-run/checkout/video.webm"],
    "checkout/rerun.webm": ["rerun.webm", "test-results/checkout-pays/video.webm"],
    "checkout/branch.webm": ["branch.webm", "new-run/checkout/video.webm"],
    "checkout/main.zip": ["main.zip"],
    "checkout/branch.zip": ["branch.zip"],
    "checkout/rules.yaml": ["rules.yaml"],
    "footage/master.mp4": ["master.mp4", "clip.mp4", "renders/clip.mp4"],
    "footage/master.srt": ["master.srt"],
    "footage/talk.mp4": ["talk.mp4"],
    "footage/talk_tall.mp4": ["talk_tall.mp4"],
}
TEXTS = {
    "late.srt": "1\n00:00:01,200 --> 00:00:02,400\nOrder confirmed.\n\n"
    "2\n00:00:03,000 --> 00:00:04,000\nEnjoy your coffee.\n",
    "renditions.csv": "source,outputs,ratio\nmaster.mp4,tall.mp4|square.mp4,9:16|1:1\nmaster.mp4,soft.mp4,9:16\n",
    # A MangoHud log: 10 s at 60 frames a second, with one hitch.
    "capture.csv": "fps,frametime\n" + "60,16.667\n" * 300 + "8,125\n" + "60,16.667\n" * 300,
}

Edit = Callable[[np.ndarray, int], np.ndarray]


def tall(picture: np.ndarray, number: int) -> np.ndarray:
    """A 9:16 window that follows the cup."""
    left = 270 - number
    return picture[:, left : left + 202]


def square(picture: np.ndarray, number: int) -> np.ndarray:
    return picture[:, 140:500]


def soft(picture: np.ndarray, number: int) -> np.ndarray:
    return cv2.GaussianBlur(tall(picture, number), (0, 0), 1.2)


def with_logo(picture: np.ndarray, number: int) -> np.ndarray:
    return cv2.putText(square(picture, number).copy(), "CAFE", (16, 44), cv2.FONT_HERSHEY_DUPLEX, 1, (255, 255, 255), 2)


def published(picture: np.ndarray, number: int) -> np.ndarray:
    """Brighter, over a blurred copy, with a caption, and fading in."""
    picture = cv2.convertScaleAbs(picture, alpha=0.9, beta=24)
    canvas = cv2.resize(cv2.GaussianBlur(picture[::4, 220:422:4], (0, 0), 3), (360, 640))
    canvas[218:420] = cv2.resize(picture, (360, 202), interpolation=cv2.INTER_AREA)
    if number >= 25:
        cv2.putText(canvas, "Fresh every day", (50, 480), cv2.FONT_HERSHEY_DUPLEX, 1, (255, 255, 255), 2)
    return cv2.convertScaleAbs(canvas, alpha=min(1, number / 10))


def captioned(picture: np.ndarray, number: int) -> np.ndarray:
    """A tall short with the subtitles burned in, and one word wrong."""
    picture = cv2.resize(tall(picture, number), (360, 640))
    text = "Order confirmed." if 10 <= number < 40 else "Enjoy your cocoa." if 55 <= number < 88 else ""
    if text:
        picture[420:468, 28:316] = 0
    return cv2.putText(picture, text, (40, 454), cv2.FONT_HERSHEY_DUPLEX, 1, (255, 255, 255), 2)


def with_glitch(picture: np.ndarray, number: int) -> np.ndarray:
    if number == 42:
        picture[96:224, 192:384] = 0, 200, 0
    return picture


def with_cat(picture: np.ndarray, number: int) -> np.ndarray:
    """The cup turns into a cat, and back."""
    share = float(np.interp(number, (15, 30, 45, 60), (0, 1, 1, 0)))
    cat = cv2.resize(cv2.imread(str(HERE / "footage/cat.jpg"), cv2.IMREAD_COLOR_RGB), (480, 360))
    picture[:, 80:560] = cv2.addWeighted(picture[:, 80:560], 1 - share, cat, share, 0)
    return picture


EDITS = {
    "tall.mp4": tall,
    "square.mp4": square,
    "soft.mp4": soft,
    "short.mp4": with_logo,
    "published.mp4": published,
    "captioned.mp4": captioned,
    "render.mp4": with_glitch,
    "morph.mp4": with_cat,
}


def write_edited(path: Path, edit: Edit) -> None:
    """The master with each picture edited, and its sound copied."""
    with av.open(str(MASTER)) as master, av.open(str(path), "w") as edited:
        video = edited.add_stream("libx264", 25, {"crf": "18", "preset": "veryfast", "threads": "1"})
        video.height, video.width = edit(np.zeros((360, 640, 3), np.uint8), 0).shape[:2]
        sound = edited.add_stream_from_template(master.streams.audio[0])
        for packet in master.demux():
            if packet.stream.type == "video":
                for frame in packet.decode():
                    picture = edit(frame.to_ndarray(format="rgb24"), round(frame.time * 25))
                    edited.mux(video.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")))
            elif packet.size:
                packet.stream = sound
                edited.mux(packet)
        edited.mux(video.encode())


def make(folder: Path) -> None:
    for original, names in COPIES.items():
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(HERE / original, folder / name)
    for name, text in TEXTS.items():
        (folder / name).write_text(text, "utf-8")
    for name, edit in EDITS.items():
        write_edited(folder / name, edit)
    shutil.copyfile(folder / "render.mp4", folder / "renders/render.mp4")
    shutil.copytree(HERE / "scenario", folder / "scenario", dirs_exist_ok=True)
    shutil.copyfile(HERE / "footage/cat.jpg", folder / "cat.jpg")
    everyframe.clip(folder / "run.webm", from_=5.5, to=6.1, out=folder / "payment.mp4")
    everyframe.shot(folder / "main.webm", at=0.5, out=folder / "checkout.png")
    everyframe.shot(folder / "main.webm", at=0.5, crop=(516, 322, 372, 52), out=folder / "pay_button.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    make(parser.parse_args().folder)
