"""Findings in footage: visual defects, dangerous flashes, faults of the file and its sound, and the wrong subject."""

from collections.abc import Iterator

import cv2
import numpy as np
from PIL import Image
from support import faults
from support.media import RATE, write_video

import everyframe
from galleries.browser import finding_of_rule
from galleries.drawing import Lanes, Tile, decoded, first_of, frame_at, side_by_side, sound_of

RED, WHITE = (255, 0, 0), (210, 210, 210)
# By the kind of finding: the strobe's colour, its frames in each state, its first and last frame, and its area.
STROBES = {
    "flash": (WHITE, 2, 40, 90, np.s_[:]),
    "red_flash": (RED, 2, 40, 90, np.s_[:]),
    "extended_flash": (WHITE, 5, 10, 165, np.s_[:]),
    "extended_red_flash": (RED, 5, 10, 165, np.s_[:]),
    "wcag_flash": (WHITE, 2, 40, 90, np.s_[30:100, 30:130]),
    "wcag_red_flash": (RED, 2, 40, 90, np.s_[30:100, 30:130]),
}


def small_master() -> list[np.ndarray]:
    return [cv2.resize(picture, faults.SIZE, interpolation=cv2.INTER_AREA) for picture in decoded("master.mp4")[1]]


def defects() -> Iterator[Tile]:
    footage = small_master()
    lengths = {"glitch": 1, "blank": 1, "blur": 15, "blocking": 15, "color_shift": 15, "warp": 25}
    lengths |= {"flicker": 15, "shake": 25}
    clips = {kind: faults.planted(footage, getattr(faults, kind), 42, frames) for kind, frames in lengths.items()}
    for kind, pictures in (clips | {"freeze": faults.frozen(footage, 42, 20)}).items():
        video = write_video(f"{kind}.mp4", pictures)
        finding = first_of(kind, everyframe.defects(video).findings)
        if kind == "flicker":
            levels = [picture.mean() for picture in pictures]
            yield Lanes(4).frames(video, height=58).curve("brightness", decoded(video)[0], levels).tile(finding)
        elif kind in ("shake", "freeze"):
            yield Lanes(4).frames(video, height=58).motion(video).tile(finding)
        else:
            pair = {"Before": frame_at(video, 1.64), "During": frame_at(video, 1.68, finding.box)}
            yield Tile.of(finding, side_by_side(pair))


def flashes() -> Iterator[Tile]:
    for kind, (colour, frames_each, first, last, area) in STROBES.items():
        pictures = np.full((175, 180, 320, 3), 24, np.uint8)
        for number in range(first, last):
            if number // frames_each % 2:
                pictures[number][area] = colour
        video = write_video(f"{kind}.mp4", pictures)
        result = everyframe.flashes(video, standard="wcag" if kind.startswith("wcag") else "broadcast")
        lanes = Lanes(7).frames(video, height=24)
        yield lanes.curve("light", decoded(video)[0], pictures[:, 50, 50, 0]).tile(first_of(kind, result.findings))


def delivery_faults() -> Iterator[Tile]:
    finding = finding_of_rule("square.mp4", {"type": "format", "ratio": "9:16"}, "format")
    yield Tile.of(finding, side_by_side({"square.mp4": frame_at("square.mp4", 1)}, height=100))
    finding = finding_of_rule("master.mp4", {"type": "loudness", "target_lufs": -14}, "loudness")
    yield Lanes(4).waveform("master.mp4", height=84, full=1).tile(finding)

    footage, sound = small_master(), sound_of("master.mp4")
    video = write_video("mute.mp4", footage, sound=sound * (np.arange(len(sound)) < 1.6 * RATE))
    yield Lanes(4).frames(video).waveform(video).tile(first_of("silence", everyframe.report(video).findings))
    video = write_video("stuck.mp4", faults.frozen(footage, 42, 20))
    yield Lanes(4).frames(video).motion(video).tile(first_of("freeze", everyframe.report(video).findings))
    video = faults.cut_short(write_video("cut-short.mkv", footage, options={"g": "5"}))
    finding = first_of("damaged", everyframe.report(video).findings)
    yield Lanes(4).frames(video, end_s=finding.start_s).tile(finding)


def wrong_subjects() -> Iterator[Tile]:
    cup, morph = decoded("clip.mp4")[1], decoded("morph.mp4")[1]
    write_video("swap.mp4", cup[:50] + morph[30:45] * 3)
    for kind, video in {"subject_swap": "swap.mp4", "subject_morph": "morph.mp4"}.items():
        finding = first_of(kind, everyframe.score(video, model="vision").subject_changes)
        frames = {"Before": frame_at(video, finding.before_s)}
        if kind == "subject_morph":
            frames["During"] = frame_at(video, 0.9)
        frames["After"] = frame_at(video, finding.after_s, finding.box)
        yield Tile.of(finding, side_by_side(frames))
    result = everyframe.score("clip.mp4", model="vision", reference="cat.jpg")
    finding = first_of("reference_mismatch", result.subject_changes)
    pair = {"The reference": Image.open("cat.jpg"), "The clip": frame_at("clip.mp4", finding.after_s, finding.box)}
    yield Tile.of(finding, side_by_side(pair))
    prompt = "a dog runs on a beach"
    finding = first_of("off_prompt", everyframe.score("clip.mp4", model="vision", prompt=prompt).off_prompt)
    yield Lanes(4).frames("clip.mp4", height=78).bars("prompt", [(0, 4, prompt)]).tile(finding)
