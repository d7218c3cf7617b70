"""The text index, on recordings whose truth is known to the frame."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.media import FPS, flat, panning, with_text, write_video
from support.needs import needs

import everyframe
from everyframe.core import Box
from everyframe.measures.ocr.engine import line as line_reading
from everyframe.measures.ocr.indexer import detect
from everyframe.measures.ocr.indexer.frame_views import FrameViews
from everyframe.media import open_media

SIZE = 480, 270
WHITE, INK = (250, 250, 250), (30, 30, 30)
PAGE = with_text(flat(WHITE, SIZE), "Orders", (20, 16), 24)


def frames_with(video, text):
    return [(round(span.start_s * FPS), round(span.end_s * FPS)) for span in everyframe.when(video, text).intervals]


def toast(picture, text):
    picture = picture.copy()
    picture[200:240, 200:460] = 40, 44, 52
    return with_text(picture, text, (214, 210), 15, WHITE)


def blend(a, b, share):
    return cv2.addWeighted(a, 1 - share, b, share, 0)


@pytest.fixture
def calls(monkeypatch):
    """Counts what the real detector and recogniser are asked to do."""
    made = {"find_lines": [], "read_line": []}

    def count(module, name):
        real = getattr(module, name)

        def counted(picture, *rest, **options):
            made[name].append(picture.shape[0] * picture.shape[1])
            return real(picture, *rest, **options)

        monkeypatch.setattr(module, name, counted)

    count(detect, "find_lines")
    count(line_reading, "read_line")
    return made


def test_a_toast_of_one_frame_is_found_each_time_and_on_a_keyframe():
    pictures = [toast(PAGE, "Upload failed") if index in (7, 20) else PAGE for index in range(30)]
    video = write_video("run.mp4", pictures, options={"g": "20", "sc_threshold": "0"})
    assert frames_with(video, "upload failed") == [(7, 8), (20, 21)]
    assert frames_with(video, "Orders") == [(0, 30)]


@pytest.mark.parametrize("size", [10, 12])
def test_one_digit_of_small_grey_text_changes_to_the_frame(size):
    digits = "68093568"
    pictures = [with_text(PAGE, f"Invoice 73{digit}1 is overdue", (20, 90), size, (110, 110, 110)) for digit in digits]
    video = write_video("run.mp4", [picture for picture in pictures for _ in range(3)])
    for digit in set(digits):
        expected = [(3 * at, 3 * at + 3) for at, shown in enumerate(digits) if shown == digit]
        assert frames_with(video, f"Invoice 73{digit}1") == expected
    assert frames_with(video, "Invoice 7371") == []


def test_a_long_line_of_small_text_is_not_taken_for_a_rule():
    text = "no more concerns as our users can use a sum once more"
    page = with_text(PAGE, text, (20, 91), 11, (120, 120, 120))
    page[84, 10:470] = 150
    assert frames_with(write_video("run.mp4", [page] * 3), "users can use a sum") == [(0, 3)]


def test_a_wrapped_message_is_found_beside_a_table():
    page = with_text(PAGE, "INV-7301\nINV-7302\nINV-7303", (20, 90), 14)
    message = with_text(page, "Payment failed because the\nbank did not answer", (220, 90), 14)
    video = write_video("run.mp4", [page] * 4 + [message] * 3 + [page] * 2)
    assert frames_with(video, "failed because the bank did not") == [(4, 7)]
    assert frames_with(video, "because the INV-7302") == []


def test_scrolling_is_followed_without_reading_the_lines_again(calls):
    rows = [f"Row {number} was archived" for number in range(101, 121)]
    sheet = flat(WHITE, (480, 900))
    for at, row in enumerate(rows):
        sheet = with_text(sheet, row, (20, 8 + 30 * at), 14)
    video = write_video("run.mp4", [sheet[30 * index : 30 * index + 270] for index in range(12)])
    assert frames_with(video, "Row 103 was") == [(0, 3)]
    assert frames_with(video, "Row 112 was") == [(3, 12)]
    assert len(calls["read_line"]) <= len(rows) + 2
    assert sum(calls["find_lines"]) < 2 * SIZE[0] * SIZE[1]


def test_a_line_that_scrolls_in_slowly_is_read_whole_and_once(calls):
    sheet = flat(WHITE, (480, 360))
    for row in range(13):
        sheet = with_text(sheet, f"{1000 + 37 * row} refund pending", (20, 6 + 27 * row), 16)
    video = write_video("run.mp4", [sheet[3 * index : 3 * index + 136] for index in range(60)])
    assert {line.text for line in everyframe.text(video).lines} >= {
        f"{1000 + 37 * row} refund pending" for row in range(11)
    }
    assert len(calls["read_line"]) <= 16
    assert sum(calls["find_lines"]) < 20 * 480 * 136


def test_a_scrolling_line_counts_while_the_edge_leaves_it_legible():
    lines = [
        "Parcel delivery",
        "Basket order items",
        "Depot garden",
        "Receipt address",
        "Stock summary",
        "Weekly report",
    ]
    sheet = flat(WHITE, (320, 240))
    for row, line in enumerate(lines):
        sheet = with_text(sheet, line, (20, 10 + 26 * row), 16)
    video = write_video("run.mp4", [sheet[3 * index : 3 * index + 120] for index in range(14)])
    for row in 0, 5:
        inked = 26 * row + np.flatnonzero(sheet[26 * row + 8 : 26 * row + 34].min(axis=(1, 2)) < 128) + 8
        shown = [np.mean((3 * index <= inked) & (inked < 3 * index + 120)) for index in range(14)]
        ((first, stop),) = frames_with(video, lines[row])
        assert all(first <= index < stop for index, part in enumerate(shown) if part >= 0.7)
        assert min(shown[first:stop]) >= 0.5


def test_a_scrolling_terminal_is_read_as_whole_lines():
    log = [f"12:00:{at:02} worker-{at % 7} finished job {1000 + 37 * at} in {13 * at} ms" for at in range(14)]
    sheet = flat(12, (480, 300))
    for row, line in enumerate(log):
        for column, character in enumerate(line):
            sheet = with_text(sheet, character, (6 + 9 * column, 4 + 20 * row), 14, (200, 200, 200))
    video = write_video("run.mp4", [sheet[40 * index : 40 * index + 124] for index in range(5)])
    assert frames_with(video, log[7]) == [(1, 4)]
    assert everyframe.text(video).line_count <= len(log) + 2


def test_shapes_in_footage_do_not_keep_the_detector_busy(calls):
    page = flat(WHITE, (1000, 560))
    pictures = [page.copy() for _ in range(20)]
    for picture, footage in zip(pictures, panning(20, size=(800, 450), speed=6), strict=True):
        picture[50:500, 100:900] = footage
    assert everyframe.text(write_video("run.mp4", pictures)).line_count == 0
    assert sum(calls["find_lines"]) < 5 * 1000 * 560


def test_a_round_shape_is_not_shown_to_the_detector_and_a_faint_digit_is(calls):
    disc = cv2.circle(flat(WHITE, (1000, 120)), (100, 60), 22, (60, 60, 200), -1, cv2.LINE_AA)
    assert everyframe.text(write_video("disc.mp4", [disc])).line_count == 0
    assert not calls["find_lines"]
    everyframe.text(write_video("digit.mp4", [with_text(disc, "7", (300, 50), 12, (190, 190, 190))]))
    assert len(calls["find_lines"]) == 1


@pytest.mark.parametrize(("size", "share"), [(170, 0.6), (220, 0.95)])
def test_among_broad_shapes_both_small_and_huge_text_is_found_with_less_work(monkeypatch, size, share):
    picture = flat((30, 28, 60), (1024, 576))
    for x in range(60, 1024, 100):
        for y in 60, 160, 420, 520:
            cv2.circle(picture, (x, y), 38, (180, 80, 160), -1, cv2.LINE_AA)
    for y in 260, 330:
        cv2.circle(picture, (60, y - 5), 30, (180, 80, 160), -1, cv2.LINE_AA)
    picture = with_text(
        with_text(picture, "Sector 7", (395, 152), 12, WHITE), "LOST", (240, 260 - size // 2), size, WHITE
    )
    pixels, real = [], detect.find_lines

    def counted(image, scale, **options):
        pixels.append(image[..., 0].size * scale**2)
        return real(image, scale, **options)

    monkeypatch.setattr(detect, "find_lines", counted)
    video = write_video("run.mp4", [picture])
    assert frames_with(video, "Sector 7") == frames_with(video, "LOST") == [(0, 1)]
    assert sum(pixels) < share * 1024 * 576


def test_masks_are_the_same_whether_made_ahead_for_the_whole_frame_or_for_an_area():
    with open_media(Path(write_video("run.mp4", panning(1, size=(322, 182), speed=6)))) as reader:
        frame = next(reader.frames())
    earlier, ahead, late = (FrameViews(frame, has_keyframe_noise=False) for _ in range(3))
    whole = Box(0, 0, 161, 91)
    assert earlier.strokes(whole).any()
    assert earlier.edges(whole).any()
    ahead.prepare_like(earlier)
    for area in Box(0, 0, 40, 30), Box(37, 21, 70, 45), Box(120, 60, 41, 31):
        assert np.array_equal(ahead.strokes(area), late.strokes(area))
        assert np.array_equal(ahead.edges(area), late.edges(area))


def test_a_slow_fade_adds_up_and_is_one_interval():
    shown = with_text(PAGE, "Export finished", (20, 120), 16)
    shares = [*np.linspace(0, 1, 41), *np.linspace(1, 0, 41)]
    video = write_video("run.mp4", [blend(PAGE, shown, share) for share in shares])
    ((first, stop),) = frames_with(video, "Export finished")
    assert 1 <= first <= 20
    assert 62 <= stop <= 81


def test_dimming_a_page_reads_nothing_again(calls):
    page = with_text(PAGE, "Total 48.00\nShipping 4.90", (20, 90), 16)
    shares = [0] * 10 + [0.15, 0.3, 0.45, 0.45, 0.2, 0, 0]
    video = write_video("run.mp4", [blend(page, flat(0, SIZE), share) for share in shares])
    assert frames_with(video, "Total 48.00") == [(0, 17)]
    assert len(calls["read_line"]) == 3


def test_coarse_keyframes_neither_split_nor_reread_a_line(calls):
    page = with_text(PAGE, "Free returns within 30 days", (20, 120), 13, (90, 90, 90))
    options = {"x264-params": "qp=20:keyint=15:scenecut=0:bframes=0:zones=15,15,q=41/30,30,q=41", "crf": "20"}
    video = write_video("run.mp4", [page] * 40, options=options)
    assert frames_with(video, "within 30 days") == [(0, 40)]
    assert len(calls["read_line"]) == 2


def test_a_spinner_does_not_have_its_label_read_on_every_frame(calls):
    page = with_text(PAGE, "Please wait for the bank", (46, 120), 16)
    pictures = [cv2.ellipse(page.copy(), (30, 130), (7, 7), 23 * index, 0, 250, INK, 2) for index in range(40)]
    video = write_video("run.mp4", pictures)
    assert frames_with(video, "Please wait for the bank") == [(0, 40)]
    assert sum(pixels > 2000 for pixels in calls["read_line"]) <= 6


def test_typed_text_is_one_line_that_grows():
    words = "Order 5512 cancelled"
    video = write_video("run.mp4", [with_text(PAGE, words[:count], (20, 120), 16) for count in [5, 10, 10, 20, 20, 5]])
    assert frames_with(video, "Order 5512") == [(1, 5)]
    assert frames_with(video, words) == [(3, 5)]
    assert words in [line.text for line in everyframe.text(video).lines]


def test_hud_text_over_moving_footage_is_dated_from_its_first_frame(calls):
    pictures = []
    for index, picture in enumerate(panning(75, size=SIZE, speed=5)):
        picture = with_text(picture // 2, f"AMMO {120 if index < 40 else 128}", (12, 10), 22, WHITE)
        pictures.append(with_text(picture, "HULL BREACH", (150, 140), 28, WHITE) if 55 <= index < 57 else picture)
    video = write_video("game.mp4", pictures)
    assert frames_with(video, "HULL BREACH") == [(55, 57)]
    assert frames_with(video, "AMMO 120") == [(0, 40)]
    assert frames_with(video, "AMMO 128") == [(40, 75)]
    assert sum(calls["find_lines"]) < 15 * SIZE[0] * SIZE[1]


def test_text_that_differs_only_in_colour_is_read():
    green = flat((0, 130, 0), SIZE)
    video = write_video("run.mp4", [green] * 2 + [with_text(green, "ACCESS DENIED", (40, 100), 36, (255, 0, 0))] * 2)
    assert frames_with(video, "access denied") == [(2, 4)]


def test_very_large_text_is_read():
    page = flat(WHITE, (1280, 720))
    video = write_video("run.mp4", [page, with_text(page, "FAILED", (200, 200), 220), page])
    assert frames_with(video, "failed") == [(1, 2)]


def test_accents_are_read():
    page = flat(WHITE, SIZE)
    for at, text in enumerate(["Größe wurde geändert", "Échec du paiement"]):
        cv2.putText(page, text, (20, 60 + 60 * at), INK, cv2.FontFace("sans"), 20)
    video = write_video("run.mp4", [flat(WHITE, SIZE), page, page])
    assert frames_with(video, "GRÖSSE wurde gea\u0308ndert") == [(1, 3)]
    assert frames_with(video, "échec du paiement") == [(1, 3)]
    assert frames_with(video, "Große wurde") == []


def test_japanese_is_read():
    font = next(Path("/usr/share/fonts").glob("**/ipag.ttf"), None)
    needs(font, "Debian's fonts-ipafont-gothic")
    page = with_text(PAGE, "通信エラーが\n発生しました", (20, 90), 18, font=font)
    video = write_video("run.mp4", [PAGE, page, page])
    assert frames_with(video, "通信エラーが発生") == [(1, 3)]
    assert frames_with(video, "決済エラーが発生") == []


@pytest.mark.parametrize("size", [(2, 2), (33, 17), (640, 4)])
def test_a_tiny_video_has_no_text(size):
    pictures = panning(6, size=size)
    assert everyframe.text(write_video("run.webm", pictures, codec="libvpx-vp9")).line_count == 0


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs control of the cores")
def test_the_answer_is_the_same_on_one_core(cli):
    pictures = [
        with_text(picture // 2, f"Lap {index // 4}", (12, 10), 22, WHITE) for index, picture in enumerate(panning(12))
    ]
    video = write_video("game.mp4", pictures)
    one_core = cli(
        "text", video, "--no-cache", preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    )
    assert one_core.json["line_count"] >= 3
    assert one_core.stdout == cli("text", video, "--no-cache").stdout
