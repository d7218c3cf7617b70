from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence
from support.media import RATE, flat, panning, tone, write_video
from support.playback import played

import everyframe
from everyframe import EveryframeError

SIZE = 96, 64


def numbered(count, size=SIZE):
    """Each frame's grey level says which it is."""
    return [flat((20 + 4 * index,) * 3, size) for index in range(count)]


def numbers(pictures):
    return [round((picture.mean() - 20) / 4) for picture in pictures]


def beep(at_s, lasts_s, total_s):
    sound = np.zeros(round(total_s * RATE), np.float32)
    sound[round(at_s * RATE) : round((at_s + lasts_s) * RATE)] = tone(lasts_s, 0.5)
    return sound


@pytest.mark.parametrize("ending", ["mp4", "webm", "gif"])
@pytest.mark.parametrize("source", ["in.mp4", "in.mkv", "in.ts"])
def test_a_clip_opens_on_the_frame_then_showing_and_keeps_every_time(source, ending):
    times = [0, 0.04, 0.08, 0.5, 0.54, 1.7, 1.74, 1.8, 3.0, 3.04]
    write_video(source, numbered(10), times=times, options={"g": "3", "bf": "0"})
    result = everyframe.clip(source, out=f"out.{ending}", from_=1.0, to=2.5)
    clip = played(f"out.{ending}")
    assert numbers(clip.pictures) == [4, 5, 6, 7]
    assert clip.times == pytest.approx([0, 0.7, 0.74, 0.8], abs=0.001)
    assert clip.end_s == pytest.approx(1.5, abs=0.001)
    assert (result.duration_s, result.frame_count, result.format) == (1.5, 4, ending)


@pytest.mark.parametrize("ending", ["mp4", "webm"])
def test_sound_stays_with_its_picture(ending):
    write_video("in.mp4", numbered(50), sound=beep(1.2, 0.3, 2), options={"g": "10"})
    assert everyframe.clip("in.mp4", out=f"out.{ending}", from_=1.01, to=1.8).has_sound
    clip = played(f"out.{ending}")
    assert clip.loud_between() == pytest.approx((0.19, 0.49), abs=0.005)
    assert clip.sounds[-1].end_s == pytest.approx(0.79, abs=0.025)
    assert not everyframe.clip("in.mp4", out=f"out.{ending}", sound=False).has_sound
    assert not played(f"out.{ending}").sounds


@pytest.mark.parametrize("ending", ["mp4", "webm"])
@pytest.mark.parametrize(("layout", "rate"), [("stereo", 44100), ("5.1(side)", 48000), ("7.1", 8000), ("3.0", 37800)])
def test_sound_that_starts_late_or_has_a_gap_keeps_its_place_in_any_layout(layout, rate, ending):
    with av.open("in.mkv", "w") as container:
        video = container.add_stream("libx264", 25, width=SIZE[0], height=SIZE[1])
        audio = container.add_stream("pcm_s16le", rate, layout=layout)
        for picture in numbered(50):
            container.mux(video.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(video.encode())
        wave = (16000 * np.sin(np.arange(rate // 5) * 2 * np.pi * 500 / rate)).astype(np.int16)
        for start_s in (0.5, 1.5):
            frame = av.AudioFrame.from_ndarray(np.repeat(wave, audio.channels)[None], "s16", layout)
            frame.sample_rate, frame.pts, frame.time_base = rate, round(start_s * rate), Fraction(1, rate)
            container.mux(audio.encode(frame))
    everyframe.clip("in.mkv", out=f"out.{ending}")
    assert played(f"out.{ending}").loud_between() == pytest.approx((0.5, 1.7), abs=0.02)


def test_a_turned_video_is_written_upright():
    picture = flat((0, 0, 200), SIZE)
    picture[:32, :32] = 250, 250, 0
    write_video("in.mp4", [picture] * 3, prepare=lambda stream: stream.set_display_rotation(90))
    result = everyframe.clip("in.mp4", out="out.mp4")
    assert (result.width, result.height) == (64, 96)
    with av.open("out.mp4") as container:
        stored = next(container.decode(video=0))
    assert stored.rotation == 0
    assert np.abs(stored.to_ndarray(format="rgb24").astype(int) - played("in.mp4").pictures[0]).mean() < 2


@pytest.mark.parametrize(("ending", "shape"), [("mp4", (66, 98)), ("webm", (65, 97)), ("gif", (65, 97))])
def test_an_odd_size_is_neither_scaled_nor_cut(ending, shape):
    picture = flat((40, 40, 40), (97, 65))
    picture[:, -1] = picture[-1] = 230
    write_video("in.mkv", [picture] * 3, pix_fmt="yuv444p")
    everyframe.clip("in.mkv", out=f"out.{ending}")
    written = played(f"out.{ending}").pictures[0]
    assert written.shape[:2] == shape
    assert np.abs(written[:65, :97].astype(int) - picture).max() < 25


@pytest.mark.parametrize("ending", ["mp4", "webm", "gif"])
def test_colours_survive_another_matrix_and_range(ending):
    def as_full_range_709(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = 1, 2

    write_video("in.mp4", [flat((200, 40, 90), SIZE)] * 3, prepare=as_full_range_709)
    everyframe.clip("in.mp4", out=f"out.{ending}")
    assert played(f"out.{ending}").pictures[1][30, 30] == pytest.approx(played("in.mp4").pictures[1][30, 30], abs=4)


def test_a_gif_of_fast_footage_plays_at_its_real_speed_in_a_browser():
    pictures = panning(60, size=SIZE, speed=1)
    write_video("in.mp4", pictures, fps=120)
    everyframe.clip("in.mp4", out="out.gif", width=48)
    with Image.open("out.gif") as gif:
        delays = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
        assert gif.size == (48, 32)
        assert np.abs(np.asarray(gif.convert("RGB"), int) - pictures[-1][::2, ::2]).mean() < 12
    assert min(delays) >= 20
    assert sum(delays) == 500


def test_a_gif_keeps_a_gentle_slope_and_a_small_mark():
    picture = np.repeat(np.linspace(100, 140, 320).astype(np.uint8)[None, :, None], 3, 2).repeat(240, 0)
    picture[100:104, 100:104] = 230, 20, 20
    write_video("in.mp4", [picture], options={"qp": "0"})
    everyframe.clip("in.mp4", out="out.gif")
    source, gif = played("in.mp4").pictures[0].astype(int), played("out.gif").pictures[0][..., :3]
    assert np.abs(gif - source)[:90].max() <= 4
    assert gif[102, 102] == pytest.approx(source[102, 102], abs=16)


def test_a_clip_stops_where_the_video_does():
    write_video("in.mp4", numbered(25))
    result = everyframe.clip("in.mp4", out="out.mp4", from_=0.8, to=9)
    assert (result.duration_s, result.to_s, result.frame_count) == (0.2, 9, 5)


def test_damage_is_reported_only_if_the_clip_takes_it_in():
    whole = write_video("whole.mkv", panning(100, size=SIZE), options={"g": "10", "bf": "0"}).read_bytes()
    Path("in.mkv").write_bytes(whole[: len(whole) * 3 // 4])
    assert everyframe.clip("in.mkv", out="out.mp4", to=0.5).outcome == "pass"
    assert everyframe.clip("in.mkv", out="out.mp4").outcome == "flagged"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"from_": 5}, "past the end"),
        ({"from_": 0.5, "to": 0.5}, "later than --from"),
        ({"out": "out.avi"}, r"\.mp4, \.webm or \.gif"),
    ],
)
def test_a_refusal_leaves_the_old_output(arguments, message):
    write_video("in.mp4", numbered(25))
    Path("out.mp4").write_bytes(b"old")
    with pytest.raises(EveryframeError, match=message):
        everyframe.clip("in.mp4", **{"out": "out.mp4"} | arguments)
    assert Path("out.mp4").read_bytes() == b"old"
    assert sorted(path.name for path in Path().iterdir()) == ["in.mp4", "out.mp4"]
