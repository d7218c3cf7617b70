"""What `ocr` reads on a frame, the index has at that time, and scrolling costs one reading for each line."""

import cv2
import numpy as np
import pytest
from support.media import FPS, flat, panning, with_text, write_video
from support.text_scenes import LOG_PITCH, log_lines, log_sheet, unindexed_lines, with_caption, write_starved_vp8

import everyframe
from everyframe.measures.ocr.index import Text
from everyframe.measures.ocr.indexer.budget import DetectionBudget
from everyframe.measures.ocr.indexer.frame_views import to_half
from everyframe.measures.ocr.indexer.lettering import find_lettering
from everyframe.measures.scanner import scan
from everyframe.media import image_bounds

SIZE = 384, 224
WORDS = ["Welcome", "summer", "orders", "Friday", "parcel", "market", "voucher", "garden", "travel", "refund"]


def frames_with(video, text):
    return [(round(span.start_s * FPS), round(span.end_s * FPS)) for span in everyframe.when(video, text).intervals]


def captions(rng):
    """Words that last from one frame to six, over a pan of any speed."""
    shown = [None] * int(rng.integers(1, 12))
    for word in rng.choice(WORDS, 3, replace=False):
        shown += [word] * int(rng.choice([1, 2, 6])) + [None] * int(rng.integers(1, 3))
    footage = panning(len(shown), seed=int(rng.integers(100)), size=SIZE, speed=int(rng.integers(1, 6)))
    return [with_caption(image, word) if word else image for image, word in zip(footage, shown, strict=True)]


def busy_page(rng):
    """Close-set lines that come one by one, beside a spinner, and where a picture has just stopped playing."""
    page, images = flat((250, 250, 250), SIZE), []
    for index, footage in enumerate(panning(30, seed=int(rng.integers(100)), size=(240, 100), speed=4)):
        if index >= 12 and index % 4 == 0:
            line = " ".join(rng.choice(WORDS, 3, replace=False))
            page = with_text(page, line, (int(rng.integers(40, 90)), 30 + 19 * (index // 4)), 14)
        image = cv2.ellipse(page.copy(), (20, 130), (8, 8), 23 * index, 0, 250, (30, 30, 30), 2)
        if index < 12:
            image[20:120, 30:270] = footage
        images.append(image)
    return images


def scrolling_log(rng):
    """It moves by whole lines, in bursts."""
    tops = LOG_PITCH * np.cumsum(rng.choice([0, 0, 1, 1, 2], 20))
    sheet = log_sheet(log_lines(rng, 48), SIZE[0])
    return [sheet[top : top + 6 * LOG_PITCH] for top in tops]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("scene", [captions, busy_page, scrolling_log])
def test_what_ocr_reads_on_a_frame_the_index_has_at_that_time(scene, seed):
    images = scene(np.random.default_rng(seed))
    video = write_video("run.mp4", images) if seed % 2 else write_starved_vp8("run.webm", images, 0.3)
    step = 1 if scene is captions else 3
    times = [(index + 0.5) / FPS for index in range(len(images) - 1, -1, -step)]
    assert list(unindexed_lines(video, times)) == []
    assert everyframe.text(video).line_count >= 3


def test_the_first_caption_is_dated_from_its_first_frame():
    """It comes just as the still background, in which no text was found, is due its second look."""
    rng, still = np.random.default_rng(0), panning(1, size=SIZE)[0]
    grainy = [cv2.add(still, rng.integers(0, 8, still.shape, np.uint8)) for _ in range(25)]
    images = [with_caption(image, "Welcome") if 10 <= index < 18 else image for index, image in enumerate(grainy)]
    assert frames_with(write_video("run.mp4", images), "Welcome") == [(10, 18)]


def test_a_caption_that_fades_in_over_footage_is_dated_from_its_fade():
    images = [
        cv2.addWeighted(with_caption(image, "Half price"), opacity, image, 1 - opacity, 0)
        for image, opacity in zip(panning(40, size=SIZE, speed=4), np.clip(np.arange(-15, 25) / 8, 0, 1), strict=True)
    ]
    ((first, stop),) = frames_with(write_video("run.mp4", images), "Half price")
    assert 16 <= first <= 23
    assert stop == 40


def with_watermark(image, text, at, opacity):
    return cv2.addWeighted(with_text(image, text, at, 22, (255, 255, 255)), opacity, image, 1 - opacity, 0)


@pytest.mark.parametrize(("opacity", "step"), [(0.2, (0, 0)), (0.3, (0, -1)), (0.3, (5, 2))])
def test_faint_text_over_footage_is_found_and_dated_whether_it_moves_or_not(opacity, step):
    footage = [cv2.GaussianBlur(image, (0, 0), 3) for image in panning(36, size=SIZE, speed=4)]
    images = [
        with_watermark(image, "Payment failed", (40 + step[0] * at, 100 + step[1] * at), opacity)
        if 22 <= at < 29
        else image
        for at, image in enumerate(footage)
    ]
    assert frames_with(write_video("run.mp4", images), "Payment failed") == [(22, 29)]


@pytest.mark.parametrize("seed", range(3))
def test_lettering_is_sought_up_to_the_edges_of_a_frame_of_any_size(seed):
    rng = np.random.default_rng(seed)
    sheet = log_sheet(log_lines(rng, 8), 300)[..., 0]
    boxes = 0
    for x, y, width, height in rng.integers(1, 140, (60, 4)):
        luma = sheet[y : y + height, x : x + width].copy()
        for box, *_ in find_lettering(luma):
            assert box.area
            assert to_half(image_bounds(luma)).contains(box)
            boxes += 1
    assert boxes > 30


def test_every_digit_of_a_huge_countdown_is_indexed():
    images = [with_text(flat(255, (256, 256)), digit, (60, 0), 210) for digit in "210" for _ in range(12)]
    assert [line.text for line in everyframe.text(write_video("run.mp4", images)).lines] == ["2", "1", "0"]


def test_a_log_with_ghosts_is_read_once_and_each_line_is_one_interval():
    lines = log_lines(np.random.default_rng(0), 32)
    sheet = log_sheet(lines, SIZE[0])
    video = write_starved_vp8("run.webm", [sheet[LOG_PITCH * (at // 2) :][: 12 * LOG_PITCH] for at in range(40)], 0.2)
    assert len(scan(video, [Text()])[Text()].tracks) <= len(lines) + 8
    for row in 3, 12, 15, 25:
        assert frames_with(video, lines[row]) == [(2 * max(0, row - 11), min(40, 2 * row + 2))]


@pytest.mark.parametrize("speed", [2, 5, -3, -7])
def test_a_line_that_scrolls_in_is_dated_from_when_the_edge_cuts_only_two_rows_of_its_capitals(speed):
    rng, height, pitch = np.random.default_rng(0), 240, 40
    lines = [" ".join(np.roll(WORDS, row)[:3]).capitalize() for row in range(10)]
    sheet = flat(250, (280, pitch * len(lines)))
    for row, line in enumerate(lines):
        sheet[pitch * row + 6 :, 20:40][:20] = rng.uniform(60, 220, 3)
        sheet = with_text(sheet, line, (52, pitch * row + 6), 16)
    tops = range(0, len(sheet) - height, abs(speed))[:: np.sign(speed)][:30]
    video = write_video("run.mp4", [sheet[top : top + height] for top in tops])
    late = []
    for row, line in enumerate(lines):
        capital = pitch * row + np.flatnonzero(sheet[pitch * row :, 52:60][:pitch].min(axis=(1, 2)) < 128)
        legible = [at for at, top in enumerate(tops) if top <= capital[2] and capital[-3] < top + height]
        if len(legible) > 6 and legible[0] > 0:
            ((first, _),) = frames_with(video, line)
            late.append(first - legible[0])
    assert late
    assert all(-4 / abs(speed) - 1 <= frames <= 0 for frames in late)


def test_a_digit_that_changes_in_a_scrolling_line_is_seen():
    lines = log_lines(np.random.default_rng(0), 24)
    sheets = [log_sheet([*lines[:10], f"tests/retry.py attempt 7{digit}1 of many", *lines[11:]], 384) for digit in "68"]
    video = write_video("run.mp4", [sheets[at >= 8][6 * at : 6 * at + 228] for at in range(16)])
    assert frames_with(video, "attempt 761") == [(0, 8)]
    assert frames_with(video, "attempt 781") == [(8, 16)]


def test_moving_lettering_that_no_budget_pays_for_is_a_blind_spot(monkeypatch):
    images = [cv2.GaussianBlur(image, (0, 0), 3) // 2 for image in panning(8, size=SIZE, speed=4)]
    images[:5] = [with_watermark(images[at], "Payment failed", (40, 100 + at), 0.2) for at in range(5)]
    monkeypatch.setattr(DetectionBudget, "is_spent", True)
    assert everyframe.when(write_video("run.mp4", images), "Payment failed").outcome == "inconclusive"


def test_words_that_no_budget_pays_for_are_a_blind_spot(monkeypatch):
    images = [
        with_caption(image, "Payment failed") if index == 15 else image
        for index, image in enumerate(panning(25, size=SIZE, speed=4))
    ]
    video = write_video("run.mp4", images)
    assert everyframe.when(video, "Order confirmed", cache=False).outcome == "fail"
    monkeypatch.setattr(DetectionBudget, "is_spent", True)
    result = everyframe.when(video, "Payment failed", cache=False)
    assert result.outcome == "inconclusive"
    assert "from 0.6 s to 0.64 s the region" in result.error
