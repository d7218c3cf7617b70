"""Findings of `captions`: subtitles against the voice, and captions that are burned into the picture."""

from collections.abc import Iterator

import cv2
from support.media import RATE, flat, write_video
from support.subtitled import moved, narration, write_burned, write_srt
from support.whisper import model_folder

import everyframe
from everyframe import Box
from galleries.drawing import Lanes, Tile, decoded, first_of, frame_at, outlined, scaled

TALL = 270, 480


def mistimed_cues() -> Iterator[Tile]:
    voice, cues = narration()
    seconds = len(voice) // RATE + 1
    video = write_video("voice.mp4", [flat(0, (32, 32))] * seconds, fps=1, sound=voice)

    def with_cue(place: int, *new: tuple) -> list[tuple]:
        return [*cues[:place], *new, *cues[place + 1 :]]

    end_s = cues[-1][1]
    subtitles = {
        "offset": moved(cues, 0.9),
        "drift": moved(cues, 0, 1.08),
        "late": with_cue(4, *moved(cues[4:5], 0.8)),
        "early": with_cue(4, *moved(cues[4:5], -0.9)),
        "uncaptioned": with_cue(2),
        "no_speech": [*cues, (end_s + 0.6, end_s + 1.8, "Goodbye")],
        "wrong_words": with_cue(3, (*cues[3][:2], "Thank you quite much")),
        "reading_speed": with_cue(3, (*cues[3][:2], "Thank you all so very, very much indeed")),
        "line_length": with_cue(0, (*cues[0][:2], "A very warm welcome to our great big summer sale")),
        "overlap": with_cue(2, (cues[2][0], cues[3][0] + 0.6, cues[2][2])),
        "never_shown": [*cues, (seconds + 0.5, seconds + 2, "The end")],
    }
    for kind, faulty in subtitles.items():
        words = {"model": model_folder(), "language": "en"} if kind == "wrong_words" else {}
        findings = everyframe.captions(video, subtitles=write_srt("cues.srt", faulty), **words).findings
        lanes = Lanes(max(seconds, faulty[-1][1])).waveform(video, "voice").bars("cues", faulty)
        yield lanes.tile(first_of(kind, findings))


def badly_burned_cues() -> Iterator[Tile]:
    cup = cv2.resize(decoded("tall.mp4")[1][0], TALL)
    face = cv2.resize(decoded("talk.mp4")[1][0][:280, 200:358], TALL)
    # By the kind of finding: the cue, which lasts from 0.2 s to 1.8 s; what is burned in; and the picture under it.
    cases = {
        "burned_words": ("Half price", [(0.2, 1.8, "Full price")], cup),
        "not_burned": ("Half price", [], cup),
        "cut_off": ("Everything in the shop is half price", [(0.2, 1.8, "Everything in the shop is half price")], cup),
        "burned_timing": ("Half price", [(0.9, 1.8, "Half price")], cup),
        "low_contrast": ("Half price", [(0.2, 1.8, "Half price", {"outline": None})], cup // 8 + 175),
        "unsafe": ("Half price", [(0.2, 1.8, "Half price", {"y": 0.9})], cup),
        "covers_face": ("Half price", [(0.2, 1.8, "Half price", {"y": 0.52})], face),
        "unread": ("I love coffee", [(0.2, 0.6, "I"), (0.6, 1.2, "love"), (1.2, 1.8, "coffee")], cup),
    }
    for kind, (text, burned, picture) in cases.items():
        large = [(*caption[:3], {"size": 26} | dict(*caption[3:])) for caption in burned]
        video = write_burned(f"{kind}.mp4", large, [picture] * 20)
        subtitles = write_srt("cues.srt", [(0.2, 1.8, text)])
        result = everyframe.captions(video, subtitles=subtitles, safe_area="vertical", voice=False)
        finding = first_of(kind, result.findings)
        frame = frame_at(video, 0.4 if kind == "unread" else 1, finding.box)
        if kind == "unsafe":
            outlined(frame, Box(*result.safe_area).grown(-5, -5), "white")
        if kind == "burned_timing":
            lanes = Lanes(2, 230).frames(video, height=126).bars("cue", [(0.2, 1.8, text)])
            yield lanes.bars("burned", [(finding.start_s, finding.end_s, text)]).tile(finding)
        else:
            yield Tile.of(finding, scaled(frame, 160))
