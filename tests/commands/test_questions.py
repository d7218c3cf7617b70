"""`when`, `locate`, `text`, `ocr`, `shot --at-text` and `report`, on clips whose answers are known."""

import pytest
from support.media import flat, panning, tone, with_text, write_video

import everyframe
from everyframe import Span

PAGE = with_text(flat(250), "Your basket")
TOAST = with_text(PAGE, "Payment failed", (60, 180), colour=(170, 0, 0))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Four seconds, with a toast for one frame at 0.28 s and again from 1 s to 1.6 s."""
    pictures = [TOAST if index == 7 or 25 <= index < 40 else PAGE for index in range(100)]
    return write_video(tmp_path_factory.mktemp("run") / "run.mp4", pictures)


@pytest.fixture(autouse=True)
def shared_cache(own_folders, run, monkeypatch):
    monkeypatch.setenv("EVERYFRAME_CACHE_DIR", str(run.parent))


def test_when_gives_every_interval_and_the_place(run):
    result = everyframe.when(run, "payment FAILED")
    assert result.intervals == [Span(0.28, 0.32), Span(1.0, 1.6)]
    assert (result.first_s, result.interval_count, result.sampled, result.step_s) == (0.28, 2, 100, 0.04)
    assert result.box == pytest.approx((60, 184, 135, 20), abs=10)


def test_a_step_looks_only_at_its_multiples(run):
    result = everyframe.when(run, "Payment failed", step=0.5)
    assert (result.intervals, result.sampled, result.step_s) == ([Span(1.0, 2.0)], 8, 0.5)
    assert everyframe.when(run, "Payment failed", step=0.3).first_s == 0.3
    assert not everyframe.when(run, "Payment failed", step=2).found
    located = everyframe.locate(run, "Payment failed", step=0.5)
    assert (located.last_good_s, located.first_bad_s) == (0.5, 1.0)


def test_a_miss_fails_and_gives_the_nearest_text(run):
    for result in (
        everyframe.when(run, "Payment filed"),
        everyframe.locate(run, "Payment filed", shots="shots"),
        everyframe.text(run, contains="Payment filed"),
        everyframe.shot(run, at_text="Payment filed", out="a.png"),
    ):
        assert (result.exit_code(), result.nearest.text, result.nearest.start_s) == (1, "Payment failed", 0.28)


def test_locate_saves_the_frames_on_both_sides(run):
    result = everyframe.locate(run, "Payment failed", shots="shots")
    assert (result.last_good_s, result.first_bad_s) == (0.24, 0.28)
    assert [everyframe.ocr(name).joined for name in result.shots] == ["Your basket", "Your basket Payment failed"]
    from_the_start = everyframe.locate(run, "basket", shots="start")
    assert (from_the_start.last_good_s, len(from_the_start.shots)) == (None, 1)


def test_text_lists_each_line_once(run):
    lines = [(line.text, line.first_s, line.total_s, line.toast) for line in everyframe.text(run).lines]
    assert lines == [("Your basket", 0, 4.0, False), ("Payment failed", 0.28, 0.64, True)]
    assert everyframe.text(run, contains="FAILED").line_count == 1


def test_a_shot_of_a_one_frame_text_shows_it(run):
    everyframe.shot(run, at_text="Payment failed", out="a.png")
    _, toast = everyframe.ocr("a.png").blocks
    assert toast.text == "Payment failed"
    assert toast.box == pytest.approx((60, 184, 195, 204), abs=10)


def test_report_names_each_issue():
    pictures = panning(50)
    pictures[10:25] = [pictures[10]] * 15
    times = [0.04 * index + 0.1 * (index > 40) for index in range(50)]
    result = everyframe.report(write_video("a.mkv", pictures, times=times, sound=tone(2.1)))
    assert result.verdict.issues == ["freeze@0.4s(0.6s)", "stutter_events=1", "dup_ratio=0.28"]
    assert (result.exit_code(), result.probe.audio.channels, result.probe.video.codec) == (1, 1, "h264")
