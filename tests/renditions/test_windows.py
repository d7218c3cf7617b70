import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.media import FPS, flat, texture, with_text, write_video
from support.renditions import FAILED, FLAGGED, FRAMES, SIZE, TALL, VERIFIED, cut, footage

import everyframe
from everyframe.checks.crop.geometry import CropRect
from everyframe.checks.crop.plans import load_plan


def assert_recovered(source, pictures, windows, size=None, slack=0):
    output = write_video(
        "out.mp4", [cut(picture, window, size) for picture, window in zip(pictures, windows, strict=True)]
    )
    result = everyframe.verify(source, output, plan_out="plan.json")
    assert result.verdict == VERIFIED, result.tests
    plan = load_plan("plan.json")
    assert max(plan.at(index / FPS).distance(CropRect(*window)) for index, window in enumerate(windows)) <= slack


@st.composite
def reframings(draw):
    """Ten frames of a window that pans and then jumps, and the size that it is delivered at, if not its own."""
    across, down = draw(st.sampled_from([(9, 16), (1, 1), (4, 5)]))
    height = 2 * draw(st.integers(36, 72))
    width = 2 * round(height * across / down / 2)
    room = SIZE[0] - width, SIZE[1] - height
    windows, jump = [], draw(st.integers(1, 9))
    for frames in (jump, 10 - jump):
        start = np.array([draw(st.integers(0, most)) for most in room])
        speed = np.array([draw(st.integers(-7, 7)), draw(st.integers(-2, 2))])
        windows += [(*np.clip(start + speed * step, 0, room).tolist(), width, height) for step in range(frames)]
    return windows, draw(st.sampled_from([None, (160 * across // down, 160), (320 * across // down, 320)]))


@settings(max_examples=25, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 999), reframings())
def test_any_crop_is_recovered(seed, reframing):
    windows, size = reframing
    pictures = footage(seed, len(windows))
    source = write_video("source.mp4", pictures, options={"crf": "10"})
    assert_recovered(source, pictures, windows, size, slack=0 if size is None else 1)


@pytest.mark.parametrize("speed", [0, 1.4], ids=["still", "a pan rounded to even pixels"])
def test_a_window_that_is_one_pixel_out_for_one_frame_is_seen(source, pictures, speed):
    lefts = [60 + 2 * round(speed * index) + (index in (9, 16, 23)) for index in range(FRAMES)]
    assert_recovered(source, pictures, [(left, 0, *TALL) for left in lefts])


def test_a_zoom_is_followed_between_pixels(source, pictures):
    windows = [CropRect(60 + 0.7 * i, 0.9 * i, 81 * (1 - i / 70), 144 * (1 - i / 70)) for i in range(FRAMES)]
    zoomed = []
    for picture, (x, y, width, _) in zip(pictures, windows, strict=True):
        step = width / 180
        matrix = np.array([[step, 0, x + step / 2 - 0.5], [0, step, y + step / 2 - 0.5]])
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        zoomed.append(cv2.warpAffine(picture, matrix, (180, 320), flags=flags, borderMode=cv2.BORDER_REPLICATE))
    assert everyframe.verify(source, write_video("out.mp4", zoomed), plan_out="plan.json").verdict == VERIFIED
    plan = load_plan("plan.json")
    assert max(plan.at(index / FPS).distance(window) for index, window in enumerate(windows)) < 1


def test_a_cut_may_change_the_zoom(source, pictures):
    assert_recovered(source, pictures, [(10, 0, 72, 128)] * 15 + [(190, 60, 36, 64)] * 15, (144, 256), slack=1)


def test_the_window_is_found_as_the_picture_fades_in_from_black(pictures):
    faded = [(picture * min(1, max(0, index - 5) / 20)).astype(np.uint8) for index, picture in enumerate(pictures)]
    assert_recovered(write_video("faded.mp4", faded), faded, [(8, 0, *TALL)] * FRAMES, slack=1)


def test_a_jump_between_blank_parts_of_a_page_is_followed():
    page = with_text(with_text(flat(245, SIZE), "Total", (10, 20), 14), "Paid", (200, 100), 14)
    pages = [page] * 10
    assert_recovered(write_video("page.mp4", pages), pages, [(0, 0, *TALL)] * 5 + [(170, 0, *TALL)] * 5)


def test_a_quick_pan_along_ruled_lines_is_followed():
    page = flat(250, SIZE)
    page[30::12] = 120
    pages = [with_text(page, "Name and address of the customer", (4, 4), 15)] * 12
    assert_recovered(write_video("page.mp4", pages), pages, [(x * x, 0, *TALL) for x in range(12)])


def test_a_small_moving_thing_is_matched_to_its_own_frame():
    pictures = [texture(3, (1280, 720))] * 12
    pictures = [
        cv2.rectangle(p.copy(), (510 + 20 * i, 300), (515 + 20 * i, 305), (255,) * 3, -1)
        for i, p in enumerate(pictures)
    ]
    late = [cut(picture, (500, 0, 404, 720)) for picture in pictures[:1] * 2 + pictures[:-2]]
    assert everyframe.verify(write_video("source.mp4", pictures), write_video("out.mp4", late)).verdict == VERIFIED


@pytest.mark.parametrize("offset", [-2, -1, 1, 2])
def test_an_offset_of_a_frame_or_two_is_allowed(source, tall_pictures, offset):
    shifted = [tall_pictures[index] for index in np.clip(np.arange(FRAMES) + offset, 0, FRAMES - 1)]
    assert everyframe.verify(source, write_video("out.mp4", shifted)).verdict == VERIFIED


def test_a_frozen_output_is_not_an_offset(source, tall_pictures):
    frozen = tall_pictures[:10] + tall_pictures[9:10] * 8 + tall_pictures[18:]
    (flag,) = [f for f in everyframe.verify(source, write_video("out.mp4", frozen)).quality_flags if f.box][:1]
    assert 0.4 < flag.start_s < flag.end_s <= 0.72


@pytest.mark.parametrize("fps", [10, 24, 30, 60])
def test_the_frame_rate_may_change(source, pictures, fps):
    shown = [min(FRAMES - 1, round(index * FPS / fps)) for index in range(round(FRAMES * fps / FPS))]
    output = write_video("out.mp4", [cut(pictures[index], (4 * index, 0, *TALL)) for index in shown], fps=fps)
    assert everyframe.verify(source, output).verdict == VERIFIED


def write_plan(windows, **more):
    keys = [dict(zip(("time_s", "x", "y", "width", "height"), window, strict=True)) for window in windows]
    Path("plan.json").write_text(json.dumps({"windows": keys, **more}), "utf-8")
    return "plan.json"


def test_the_plan_that_was_found_is_kept_to(source, pictures):
    windows = [(20 + 5 * index, 0, *TALL) for index in range(FRAMES)]
    assert_recovered(source, pictures, windows)
    assert everyframe.verify(source, "out.mp4", crop_plan="plan.json").verdict == VERIFIED
    ends = [(0, *windows[0]), (29 / FPS, *windows[-1])]
    assert everyframe.verify(source, "out.mp4", crop_plan=write_plan(ends, between="Linear")).verdict == VERIFIED
    assert everyframe.verify(source, "out.mp4", crop_plan=write_plan(ends)).verdict == FAILED


def test_leaving_the_plan_for_a_moment_is_flagged(source, tall):
    plan = write_plan([(0, 101, 0, 81, 144), (0.4, 30, 0, *TALL), (0.6, 100, 0, *TALL)])
    result = everyframe.verify(source, tall, crop_plan=plan)
    (flag,) = [flag for flag in result.quality_flags if flag.kind != "pixel_match_rate"]
    # A plan, too, may be a frame out.
    assert (result.verdict, flag.kind, flag.start_s, flag.end_s) == (FLAGGED, "off_plan", 0.44, 0.56)


def test_a_plan_may_be_typed_in_yaml(source, tall):
    Path("plan.yaml").write_text("version: 1\nwindows:\n  - {x: 100, y: 0, width: 80, height: 144}\n", "utf-8")
    assert everyframe.verify(source, tall, crop_plan="plan.yaml").verdict == VERIFIED


@pytest.mark.parametrize(
    ("windows", "more", "message"),
    [
        ([(0, 200, 0, *TALL)], {}, "not inside the 256x144 source"),
        ([(1, 0, 0, *TALL), (0, 0, 0, *TALL)], {}, "in order of time"),
        ([(0, 0.3, 0, 0.4, 1)], {}, "width"),
        ([(0, 0, 0, *TALL)], {"version": 2}, "upgrade"),
        ([], {}, "at least 1"),
    ],
)
def test_a_bad_plan_is_an_error(source, tall, windows, more, message):
    with pytest.raises(everyframe.EveryframeError, match=message):
        everyframe.verify(source, tall, crop_plan=write_plan(windows, **more))


@pytest.mark.parametrize("size", [(2, 2), (16, 2), (2, 64), (512, 288)])
def test_any_size_of_output_gets_an_answer(source, size):
    result = everyframe.verify(source, write_video("out.mp4", [flat((255, 0, 255), size)] * 2), vmaf=True)
    assert result.quality_metrics.pixel_match_rate == 0
