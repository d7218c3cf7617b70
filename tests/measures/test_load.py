from pathlib import Path

import pytest
from support.media import flat, panning, texture, with_text, write_video

import everyframe
from everyframe import EveryframeError

SIZE = 480, 320
WHITE, ORANGE = flat((255, 255, 255), SIZE), flat((222, 100, 13), SIZE)
HEADING = with_text(WHITE, "Today's news", (30, 70), 32)
COMPLETE = HEADING.copy()
COMPLETE[130:290, 30:270] = texture(size=(240, 160))


def in_browser(pictures):
    """Under a bar whose address changes in every frame."""
    framed = []
    for index, picture in enumerate(pictures):
        framed.append(with_text(flat((60, 60, 70), SIZE), f"example.org/{index}", (20, 10), colour=(255, 255, 255)))
        framed[-1][50:] = picture[50:]
    return framed


def test_deadlines_are_met_to_the_frame_through_keyframes_and_a_caret():
    caret = COMPLETE.copy()
    caret[140:160, 320:322] = 0
    pictures = [WHITE] * 7 + [HEADING] * 11 + [COMPLETE] * 12 + [caret] * 12 + [COMPLETE] * 12
    write_video("in.mp4", pictures, options={"crf": "30", "g": "12"})
    result = everyframe.load("in.mp4", content_by=0.28, settled_by=0.72)
    assert (result.first_content_s, result.settled_s, result.passed) == (0.28, 0.72, True)
    assert result.quiet_s == pytest.approx(1.44)
    assert everyframe.load("in.mp4", content_by=0.27).outcome == "fail"
    assert everyframe.load("in.mp4", settled_by=0.71).outcome == "fail"
    stepped = everyframe.load("in.mp4", step=0.25)
    assert (stepped.first_content_s, stepped.settled_s, stepped.changed_samples) == (0.5, 0.75, 2)


def test_an_orange_screen_sets_the_start_and_the_page():
    write_video("in.mp4", in_browser([ORANGE] * 10 + [WHITE] * 5 + [HEADING] * 5 + [COMPLETE] * 10))
    result = everyframe.load("in.mp4")
    assert (result.start_s, result.first_content_s, result.settled_s) == (0.4, 0.2, 0.4)
    assert 50 <= result.region.y <= 56


@pytest.mark.parametrize("where", [{"region": "0,50,480,270"}, {"ignore": ["0,0,480,50"]}])
def test_the_start_and_the_page_can_be_given(where):
    write_video("in.mp4", in_browser([WHITE] * 15 + [HEADING] * 5 + [COMPLETE] * 10))
    result = everyframe.load("in.mp4", from_=0.4, **where)
    assert (result.first_content_s, result.settled_s) == (0.2, 0.4)


@pytest.mark.parametrize("picture", [WHITE, ORANGE])
def test_a_page_that_stays_blank_fails(picture):
    write_video("in.mp4", [picture] * 5)
    result = everyframe.load("in.mp4")
    assert (result.outcome, result.first_content_s) == ("fail", None)


def test_a_file_that_is_cut_short_cannot_show_that_a_page_settled():
    whole = write_video("whole.mkv", [COMPLETE] * 25 + panning(25, size=SIZE), options={"g": "25", "bf": "0"})
    Path("in.mkv").write_bytes(whole.read_bytes()[:-2000])
    assert everyframe.load("in.mkv", settled_by=30).outcome == "inconclusive"
    assert everyframe.load("in.mkv", settled_by=0.5).outcome == "fail"
    assert everyframe.load("in.mkv", content_by=0.5).outcome == "flagged"


def test_a_region_must_be_in_the_frame():
    write_video("in.mp4", [WHITE])
    with pytest.raises(EveryframeError, match="not inside"):
        everyframe.load("in.mp4", region="0,300,480,100")
