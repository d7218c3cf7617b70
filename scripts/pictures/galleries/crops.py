"""Findings of `verify`: a crop that is wrong, the edits that may be allowed, and bad framing."""

import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from support import faults
from support.media import RATE, flat, with_text, write_video
from support.renditions import write_in_space
from support.staging import stage, write_crop

import everyframe
from everyframe.media import ColourSpace
from galleries.drawing import WIDTH, Lanes, Tile, decoded, first_of, frame_at, outlined, scaled, side_by_side, sound_of

SQUARE = np.s_[:, 140:500]


def source_and_square() -> tuple[list[np.ndarray], np.ndarray]:
    """Writes two silent seconds of the master, and gives their pictures and those of a square crop."""
    pictures = decoded("master.mp4")[1][:50]
    write_video("source.mp4", pictures)
    return pictures, np.array([picture[SQUARE] for picture in pictures])


def beside_source(output: str | Path, time_s: float = 1, box: tuple | None = None) -> Image.Image:
    return side_by_side({"Source": frame_at("source.mp4", time_s), "Output": frame_at(output, time_s, box)})


def bad_crops() -> Iterator[Tile]:
    pictures, square = source_and_square()
    voice = sound_of("master.mp4")[: 2 * RATE]

    def failed_test(name: str, source: str | Path, output: Path, **options: object) -> tuple[str, str]:
        test = everyframe.verify(source, [output], **options).tests[name]
        assert test.status == "fail", test
        return name, test.message

    output = faults.cut_short(write_video("cut-short.mkv", square, options={"g": "5"}))
    lanes = Lanes(2).frames("source.mp4", "source").frames(output, "output", end_s=0.95)
    yield Tile(*failed_test("test_0_playability", "source.mp4", output), lanes.marked())
    output = write_video("output.mp4", square[:35])
    lanes = Lanes(2).frames("source.mp4", "source").frames(output, "output", end_s=1.4)
    yield Tile(*failed_test("test_2_duration_parity", "source.mp4", output), lanes.marked())
    output = write_video("output.mp4", square)
    yield Tile(*failed_test("test_1_dimensions", "source.mp4", output, ratio=["9:16"]), beside_source(output))
    source = write_video("spoken.mp4", pictures, sound=voice)
    output = write_video("output.mp4", square, sound=np.roll(voice, RATE * 3 // 10))
    lanes = Lanes(2).waveform(source, "source", 60).waveform(output, "output", 60)
    yield Tile(*failed_test("test_3_audio_preservation", source, output), lanes.marked())

    windows = [{"time_s": time_s, "x": x, "y": 0, "width": 360, "height": 360} for time_s, x in ((0, 140), (1.6, 60))]
    Path("plan.json").write_text(json.dumps({"windows": windows}))
    bt601, bt709 = ColourSpace(matrix="BT.601"), ColourSpace(matrix="BT.709")
    write_in_space("tagged.mp4", pictures[:5], bt709, bt709)
    wall = [stage(("cat", 320))] * 5
    starved = write_crop("starved.mp4", wall, 140, (360, 360), options={"crf": "38", "x264-params": "no-deblock=1"})
    cases = {
        "pixel_match_rate": ("source.mp4", write_video("mirrored.mp4", square[:, :, ::-1]), {}),
        "sharpness_ratio": ("master.mp4", "soft.mp4", {}),
        "foreign_pixels": ("master.mp4", "short.mp4", {}),
        "off_plan": ("source.mp4", write_video("output.mp4", square), {"crop_plan": ["plan.json"]}),
        "edge_correlation": (write_video("wall.mp4", wall), starved, {"allow": ["overlay"]}),
        "color_tags": ("tagged.mp4", write_in_space("retagged.mp4", square[:5], bt709, bt601), {}),
    }
    for kind, (source, output, options) in cases.items():
        result = everyframe.verify(source, [output], shots=kind, **options)
        flag, shot = first_of(kind, result.quality_flags), Image.open(result.renditions[0].worst_frame.shot)
        is_under_floor = flag.floor is not None and flag.value < flag.floor
        yield Tile(kind, flag.message, scaled(shot, WIDTH), "severe" if is_under_floor else "warning")


def allowed_edits() -> Iterator[Tile]:
    pictures, square = source_and_square()
    card = with_text(flat((30, 60, 110), (360, 360)), "CAFE", (70, 130), 90, (255, 255, 255))
    small = (cv2.resize(picture, (360, 202), interpolation=cv2.INTER_AREA) for picture in pictures)
    outputs = {
        "overlay": [with_text(picture, "CAFE", (20, 16), 44, (255, 255, 255)) for picture in square],
        "pad": [cv2.copyMakeBorder(picture, 78, 80, 0, 0, cv2.BORDER_CONSTANT) for picture in small],
        "grade": [cv2.cvtColor(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) for each in square],
        "fade": [cv2.convertScaleAbs(picture, alpha=min(1, number / 20)) for number, picture in enumerate(square)],
        "trim": square[15:45],
        "intro": [card] * 15 + list(square),
    }
    for kind, frames in outputs.items():
        output = write_video(f"{kind}.mp4", frames)
        edit = first_of(kind, everyframe.verify("source.mp4", [output], allow=[kind]).edits)
        if kind in ("fade", "trim", "intro"):
            lanes = Lanes(2.6).frames("source.mp4", "source", 2, 50).frames(output, "output", len(frames) / 25, 50)
            picture = lanes.marked(edit.start_s, edit.end_s, "info")
        else:
            picture = beside_source(output, box=edit.box)
        yield Tile(kind, edit.message, picture, "info")


def bad_framing() -> Iterator[Tile]:
    pictures = [stage(("cat", 170))] * 50
    source = write_video("cat.mp4", pictures)
    write_crop("lost.mp4", pictures, 400)
    write_crop("shaky.mp4", pictures, [70 + 10 * (-1) ** (number // 2) * (12 < number < 40) for number in range(50)])
    cases = {
        "face_cut": ("talk.mp4", "talk_tall.mp4"),
        "text_cut": ("talk.mp4", "talk_tall.mp4"),
        "subject_lost": (source, "lost.mp4"),
        "window_jitter": (source, "shaky.mp4"),
    }
    for kind, (source, output) in cases.items():
        result = everyframe.verify(source, [output], framing=True, plan_out=["found.json"])
        flag = first_of(kind, result.quality_flags)
        if kind == "window_jitter":
            windows = json.loads(Path("found.json").read_text())["windows"]
            # A plan has only the frames in which the window moves.
            times = np.arange(0, 2, 0.04)
            lefts = [[window["x"] for window in windows if window["time_s"] <= time_s + 0.01][-1] for time_s in times]
            lanes = Lanes(2).frames(output, "output", height=70).curve("left edge", times, lefts)
            picture = lanes.marked(flag.start_s, flag.end_s, "warning")
        else:
            whole = outlined(frame_at(source, flag.at_s, flag.source_box), flag.window, "white")
            picture = side_by_side({"Source, with the window": whole, "Output": frame_at(output, flag.at_s)})
        yield Tile(kind, flag.message, picture, "warning")
