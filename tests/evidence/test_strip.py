import cv2
import numpy as np
import pytest
from PIL import Image
from support.media import flat, panning, with_text, write_video

import everyframe
from everyframe import Box, EveryframeError
from everyframe.core import limits

SIZE = 640, 360
TOAST = Box(380, 290, 220, 40)


def page(index, title="Your basket", toast=None):
    """With a spinner and a blinking caret, which make no state."""
    picture = with_text(flat((250, 250, 250), SIZE), f"{title}\nTea towel   12.00\nMug   8.50", size=18)
    cv2.ellipse(picture, (60, 200), (8, 8), 30 * index, 0, 100, (0, 120, 200), 2)
    picture[250:268, 300:302] = 0 if index // 6 % 2 else 250
    if toast:
        picture[TOAST.slices] = 40, 40, 40
        picture = with_text(picture, toast, (TOAST.x + 10, TOAST.y + 10), 16, (255, 255, 255))
    return picture


def thumbnail(result, number):
    across, down = (result.size[0] - 4) // result.cols, (result.size[1] - 4) // result.rows
    row, column = divmod(number, result.cols)
    with Image.open(result.out) as sheet:
        return np.asarray(sheet)[row * down + 4 :, column * across + 4 :][: result.thumb[1], : result.thumb[0]]


def test_thumbnails_are_the_frames_at_their_times():
    write_video("in.mp4", [flat((20 + 2 * index,) * 3) for index in range(100)])
    result = everyframe.strip("in.mp4", out="sheet.png", every=0.4, from_=1, to=3.5)
    assert (result.frames, result.cols, result.rows, result.thumb) == (7, 5, 2, (256, 192))
    assert [thumbnail(result, number).mean() for number in range(7)] == pytest.approx(range(70, 200, 20), abs=1.5)


@pytest.mark.parametrize("quality", ["18", "33"])
def test_each_state_is_shown_once_even_if_it_lasts_one_frame(quality):
    pictures = [page(index, "Your basket" if index < 110 else "Thank you") for index in range(140)]
    pictures[47] = page(47, toast="Payment failed")
    pictures[80] = flat((250, 250, 250), SIZE)
    write_video("in.mp4", pictures, options={"crf": quality, "g": "30"})
    result = everyframe.strip("in.mp4", out="sheet.png", changes=True)
    _, toast, blank, last = result.states
    assert (toast.start_s, toast.end_s, blank.at_s, last.start_s) == (1.88, 1.92, 3.2, 4.4)
    assert toast.box.contains(TOAST)
    assert toast.box.area < 2 * TOAST.area
    assert np.abs(thumbnail(result, 1)[TOAST.slices].astype(int) - pictures[47][TOAST.slices]).mean() < 20


def test_a_page_that_flashes_by_between_two_others_is_a_state_but_the_steps_of_a_fade_are_not():
    first, error, last = (with_text(flat((250, 250, 250), SIZE), text, size=40) for text in ("Pay", "502 Bad", "Done"))
    dark = flat((30, 30, 60), SIZE)
    fade = [cv2.addWeighted(last, 1 - step / 10, dark, step / 10, 0) for step in range(10)]
    write_video("in.mp4", [first] * 10 + [error] + [last] * 10 + fade + [dark] * 10)
    states = everyframe.strip("in.mp4", out="sheet.png", changes=True).states
    assert [state.start_s for state in states[:3]] == [0, 0.4, 0.44]
    assert len(states) <= 5
    assert states[-1].start_s >= 1.2


def test_a_page_is_shown_without_its_toast_too_and_is_dated_from_its_own_start():
    blank = flat((250, 250, 250), SIZE)
    first, second = (with_text(blank, text, size=40) for text in ("Your basket", "Thank you so much"))
    toasts = [with_text(picture, "Saved as a draft", (300, 300), 30) for picture in (first, second)]
    write_video(
        "in.mp4", [blank] * 6 + [first] * 20 + [toasts[0]] * 10 + [first] * 20 + [second] * 30 + toasts[1:] * 10
    )
    states = everyframe.strip("in.mp4", out="sheet.png", changes=True).states
    assert [state.start_s for state in states] == [0, 0.24, 1.04, 2.24, 3.44]
    assert states[1].again_s == [1.44]


def test_typing_is_not_a_state_for_each_keystroke():
    blank, words = flat((250, 250, 250), SIZE), "buyer@example.com"
    keystrokes = [with_text(blank, words[:count], (40, 100), 16) for count in range(1, len(words) + 1)]
    write_video("in.mp4", [blank] * 10 + [picture for picture in keystrokes for _ in range(6)] + keystrokes[-1:] * 10)
    states = everyframe.strip("in.mp4", out="sheet.png", changes=True).states
    assert len(states) <= 3
    assert states[-1].start_s == (10 + 6 * 16) / 25


def test_footage_that_never_rests_is_sampled_and_what_does_not_fit_is_flagged(monkeypatch):
    write_video("in.mp4", panning(100, speed=6))
    assert 6 <= everyframe.strip("in.mp4", out="sheet.png", changes=True).frames <= 12
    monkeypatch.setattr(limits, "MAX_STATES", 3)
    result = everyframe.strip("in.mp4", out="sheet.png", changes=True)
    assert (result.frames, result.outcome) == (3, "flagged")
    assert result.left_out >= 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"every": 0.001}, "over the limit"),
        ({"width": 100_000}, "over the limit"),
        ({"every": 1, "changes": True}, "either"),
        ({"from_": 9}, "past the end"),
    ],
)
def test_refusals(arguments, message):
    write_video("in.mp4", panning(50))
    with pytest.raises(EveryframeError, match=message):
        everyframe.strip("in.mp4", out="sheet.png", **arguments)
