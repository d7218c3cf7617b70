import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image, ImageColor, ImageDraw, ImageFont
from support.media import flat, panning, write_video
from support.shop import BUTTON, SIZE, TOAST, Screen, blinking, checkout, held, record, spinning
from support.traces import library_trace

from everyframe import EveryframeError, rundiff
from everyframe.checks.rundiff import alignment
from everyframe.core import limits
from everyframe.core.geometry import Box
from everyframe.measures import Tiles, scan
from everyframe.media.reader import MediaReader

START, FILLED, DONE = Screen(), Screen(typed="WELCOME"), Screen(done=True)
SCROLLED = FILLED.but(scroll=120)


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return record(tmp_path_factory.mktemp("runs") / "good.mp4", checkout())


def both_ways(a, b, **options):
    return rundiff(a, b, **options), rundiff(b, a, **options)


def overlap(box, other):
    shared = box.intersection(Box(*other)).area
    return shared / (box.area + Box(*other).area - shared)


def is_near(colour, wanted):
    return np.abs(np.subtract(ImageColor.getrgb(colour), ImageColor.getrgb(wanted))).max() <= 8


@pytest.mark.parametrize(("pace", "wait_s", "crf"), [(2, 3, 23), (0.5, 0.2, 26), (1.5, 0, 18)])
def test_timing_is_no_difference(good, pace, wait_s, crf):
    for answer in both_ways(good, record("other.mp4", checkout(pace=pace, wait_s=wait_s), crf)):
        assert (answer.exit_code(), answer.diverged, answer.divergences, answer.box) == (0, False, [], None)
        assert answer.outcome == "pass"


def scrolling(*offsets):
    return [FILLED.but(scroll=offset) for offset in offsets]


def filling(*widths):
    return [FILLED.but(progress=width) for width in widths]


PAUSES = {
    "in a focused field": (held(START, 1) + blinking(FILLED, 1.5), held(START, 1), FILLED),
    "in a word": (held(START, 1) + held(START.but(typed="WEL"), 1), held(START, 1), FILLED),
    "over a button": (held(FILLED, 1) + held(FILLED.but(colour="#1d4ed8"), 1), held(FILLED, 1), FILLED),
    "in a bar": (
        held(FILLED, 1) + filling(40) + filling(90) * 30 + filling(150),
        held(FILLED, 1) + filling(20, 60, 120, 170),
        FILLED.but(progress=200),
    ),
    "in a scroll": (
        held(FILLED, 1) + scrolling(10, 30) + scrolling(50) * 30 + scrolling(80, 110),
        held(FILLED, 1) + scrolling(8, 24, 44, 70, 95, 112),
        SCROLLED,
    ),
    "in a spinner": (
        held(FILLED, 1) + spinning(FILLED, 0.8) + held(FILLED.but(spinner=5), 1),
        held(FILLED, 1) + spinning(FILLED, 0.8, 140) + held(FILLED.but(spinner=200), 1),
        DONE,
    ),
}


@pytest.mark.parametrize("where", PAUSES)
def test_a_pause_is_no_difference(where):
    slow, quick, last = PAUSES[where]
    for answer in both_ways(record("slow.mp4", slow + held(last, 1)), record("quick.mp4", quick + held(last, 1))):
        assert answer.divergences == []


@pytest.mark.parametrize("ignore", [[], ["0,0,32,32", "201,101,90,21", "400,200,200,200"]])
def test_the_wait_for_the_first_paint_is_no_difference(ignore):
    page = [START.picture()] * 25
    padded = flat(255, SIZE)
    padded[230:] = 128
    for answer in both_ways(
        write_video("late.mp4", [padded] * 25 + page), write_video("prompt.mp4", page), ignore=ignore
    ):
        assert answer.outcome == "pass"


def test_the_wait_is_forgiven_also_where_the_page_is_almost_as_white():
    page, padded = flat(246, SIZE).copy(), flat(255, SIZE).copy()
    page[:120], padded[:, -50:] = (30, 50, 90), 128
    late = write_video("late.mp4", [padded] * 3 + [page] * 50)
    for answer in both_ways(late, write_video("prompt.mp4", [page] * 50)):
        assert answer.outcome == "pass"


def loading(kind):
    """The basket on its way: what a browser paints before the page is whole."""
    page, picture = START.picture(), flat((245, 246, 248), SIZE).copy()
    if kind == "skeleton":
        for top in range(20, 240, 44):
            picture[top : top + 18, 30:300] = 222
    elif kind == "part":
        picture[:100] = page[:100]
    elif kind == "unsettled":
        picture[:100], picture[100:200] = page[:100], page[140:240]
    return picture


def between_pages(name, frames):
    return write_video(name, [DONE.picture()] * 25 + frames + [START.picture()] * 25)


@pytest.mark.parametrize("frames", [3, 30])
@pytest.mark.parametrize("kind", ["blank", "skeleton", "part"])
def test_loading_is_no_difference(kind, frames):
    for answer in both_ways(between_pages("slow.mp4", [loading(kind)] * frames), between_pages("quick.mp4", [])):
        assert answer.outcome == "pass"


def test_a_page_that_is_not_yet_laid_out_is_only_flagged():
    answer = rundiff(between_pages("quick.mp4", []), between_pages("slow.mp4", [loading("unsettled")] * 20))
    assert (answer.outcome, [(each.run, each.at_s) for each in answer.glimpses]) == ("flagged", [("b", 1)])


def test_a_splash_screen_is_no_difference():
    def splash(step, pause):
        def picture(angle):
            centre = round(240 + 45 * np.cos(angle)), round(136 + 45 * np.sin(angle))
            return cv2.circle(
                cv2.circle(loading("blank"), (240, 136), 25, (230, 110, 30), -1), centre, 9, (60,) * 3, -1
            )

        pictures = [picture(step * count) for count in range(12)]
        return pictures[:6] + pictures[6:7] * pause + pictures[6:]

    assert rundiff(between_pages("a.mp4", splash(0.9, 0)), between_pages("b.mp4", splash(0.7, 20))).outcome == "pass"


@pytest.mark.parametrize(("frames", "outcome"), [(3, "flagged"), (75, "fail")])
def test_an_error_between_pages_is_not_loading(frames, outcome):
    error = cv2.putText(loading("blank"), "Server error", (290, 200), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (30,) * 3, 1)
    assert rundiff(between_pages("a.mp4", []), between_pages("b.mp4", [error] * frames)).outcome == outcome


@pytest.mark.parametrize(("kind", "outcome"), [("part", "fail"), ("blank", "flagged")])
def test_content_that_vanishes_and_returns_is_not_loading(kind, outcome):
    page = [START.picture()] * 50
    answer = rundiff(write_video("a.mp4", page), write_video("b.mp4", page + [loading(kind)] * 25 + page))
    assert answer.outcome == outcome


def test_an_error_far_from_a_spinner_is_not_its_label():
    waiting = spinning(FILLED.but(toast="Error 500"), 1)
    a, b = (
        record(name, held(FILLED, 1) + wait + held(FILLED, 1)) for name, wait in (("a.mp4", []), ("b.mp4", waiting))
    )
    assert overlap(rundiff(a, b).glimpses[0].box, TOAST) > 0.7


@pytest.mark.parametrize(("shift", "diverged"), [((2, 0), False), ((0, 2), False), ((8, 0), True)])
def test_text_that_is_drawn_half_a_pixel_away_is_no_difference(shift, diverged):
    def drawn(name, x, y):
        page = Image.new("RGB", (4 * SIZE[0], 4 * SIZE[1]), "white")
        text = "Delivery address\nStandard post, three to five days\nTotal to pay 48.00"
        ImageDraw.Draw(page).text((120 + x, 160 + y), text, "#222", ImageFont.load_default(60), spacing=60)
        return write_video(name, [np.asarray(page.reduce(4))] * 20)

    assert rundiff(drawn("a.mp4", 0, 0), drawn("b.mp4", *shift)).diverged == diverged


def test_a_recoloured_button(good):
    there, back = both_ways(good, record("violet.mp4", checkout(Screen(colour="#7c3aed"), pace=1.5)))
    assert (there.exit_code(), there.kind, there.first_divergence_s, there.divergence_count) == (1, "color", 0, 1)
    assert min(overlap(there.box, BUTTON), overlap(back.box, BUTTON)) > 0.8
    assert is_near(there.old_color, "#2563eb")
    assert is_near(there.new_color, "#7c3aed")
    assert (back.old_color, back.new_color) == (there.new_color, there.old_color)


def test_recoloured_text(good):
    answer = rundiff(good, record("red.mp4", checkout(Screen(ink="#dc2626"))))
    red, green, _ = ImageColor.getrgb(answer.new_color)
    assert (answer.kind, answer.old_text) == ("color", None)
    assert red > green + 60


@pytest.mark.parametrize(
    ("change", "old", "new"),
    [({"total": "Total 48.80"}, "Total 48.30", "Total 48.80"), ({"label": "Buy now"}, "Place order", "Buy now")],
)
def test_changed_text_is_read(good, change, old, new):
    there, back = both_ways(good, record("changed.mp4", checkout(Screen(**change), pace=1.5, wait_s=0.4)))
    assert (there.kind, there.old_text, there.new_text, back.old_text, back.new_text) == ("text", old, new, new, old)
    assert there.box.width > 60, "the box holds the whole line"


@pytest.mark.parametrize("align", ["content", "clock"])
def test_a_change_on_the_last_screen_is_read_on_that_screen(align):
    # The longer line runs on into a place that is empty all through the other run.
    short, long = "Total 48.30", "Total 975.16 net"
    before = held(DONE.but(clock="1"), 1.2) + held(DONE.but(toast="Saved"), 1.2)
    a, b = (record(f"{len(each)}.mp4", before + held(Screen(total=each), 1)) for each in (short, long))
    there, back = both_ways(a, b, align=align)
    assert (there.old_text, there.new_text, back.old_text, back.new_text) == (short, long, long, short)


def test_a_letter_is_not_taken_for_a_caret(good):
    assert rundiff(good, record("letter.mp4", checkout(Screen(total="Total 48.30l")))).diverged


def test_a_changed_toast_is_dated_in_each_run(good):
    answer = rundiff(good, record("toast.mp4", checkout(toast="Code expired", wait_s=2)))
    assert (answer.old_text, answer.new_text) == ("Code applied", "Code expired")
    assert (answer.first_divergence_s, answer.first_divergence_b_s) == pytest.approx((3.6, 4.6), abs=0.1)


def test_a_missing_toast(good):
    there, back = both_ways(good, record("missing.mp4", checkout(toast="")))
    assert (there.old_text, there.new_text, back.old_text, back.new_text) == ("Code applied", "", "", "Code applied")
    assert there.first_divergence_s == pytest.approx(3.6, abs=0.1)
    assert 3.0 <= back.first_divergence_s <= 4.0
    assert min(overlap(there.box, TOAST), overlap(back.box, TOAST)) > 0.7


def test_a_toast_that_never_leaves():
    shown = held(FILLED, 1) + held(FILLED.but(toast="Saved"), 1)
    for answer in both_ways(record("a.mp4", shown + held(FILLED, 3)), record("b.mp4", shown + shown[-1:] * 75)):
        assert overlap(answer.box, TOAST) > 0.7


def test_pages_in_another_order():
    def run(name, *pages):
        return record(name, [frame for page in (START, *pages, START) for frame in held(page, 2)])

    assert rundiff(run("a.mp4", SCROLLED, DONE), run("b.mp4", DONE, SCROLLED)).diverged


def test_a_run_that_stops_early(good):
    there, back = both_ways(good, record("short.mp4", checkout(finish=False)))
    assert (there.kind, back.kind) == ("stopped-early", "stopped-early")
    assert (there.first_divergence_s, back.first_divergence_s) == pytest.approx((5.4, 5.4), abs=0.05)
    assert "second run stops" in there.summary
    assert "first run stops" in back.summary


def test_footage_that_never_holds_still():
    pan = panning(100, speed=4)
    whole = write_video("whole.mp4", pan)
    assert not rundiff(whole, write_video("slower.mp4", pan, fps=20)).diverged
    assert [answer.kind for answer in both_ways(whole, write_video("start.mp4", pan[:25]))] == ["stopped-early"] * 2
    cut = rundiff(whole, write_video("cut.mp4", pan[:50] + panning(50, seed=1)))
    assert cut.first_divergence_s == pytest.approx(2, abs=0.1)


def test_footage_that_stops_for_a_moment_takes_no_more_room():
    pan = panning(110, speed=4)
    halting = [frame for number, frame in enumerate(pan) for _ in range(7 if number in (50, 80) else 1)]
    tiles = Tiles(*pan[0].shape[1::-1])
    steady, halted = (scan(write_video(f"{len(each)}.mp4", each), [tiles])[tiles] for each in (pan, halting))
    assert len(halted.pixels) < 1.2 * len(steady.pixels)


def test_a_run_with_more_states_than_the_table_holds(good, monkeypatch):
    monkeypatch.setattr(alignment, "_MOST_SCREENS", 20)
    assert not rundiff(good, record("slow.mp4", checkout(pace=2, wait_s=2))).diverged
    assert rundiff(good, record("toast.mp4", checkout(toast="Code expired"))).new_text == "Code expired"


def test_by_the_clock_timing_is_a_difference():
    a = record("a.mp4", held(FILLED, 1.2) + held(DONE, 1.8))
    b = record("b.mp4", held(FILLED, 2.2) + held(DONE, 0.8))
    assert not rundiff(a, b).diverged
    assert not rundiff(a, a, align="clock").diverged
    every, sampled = rundiff(a, b, align="clock"), rundiff(a, b, step=0.5)
    assert (every.mode, every.first_divergence_s, every.sampled) == ("clock", 1.2, 75)
    assert (sampled.mode, sampled.first_divergence_s, sampled.sampled, sampled.step_s) == ("clock", 1.5, 6, 0.5)
    short = rundiff(a, record("short.mp4", held(FILLED, 1)), align="clock")
    assert (short.kind, short.first_divergence_s) == ("stopped-early", 1)


def test_by_the_clock_a_digit_is_found(good):
    assert rundiff(good, record("b.mp4", checkout(Screen(total="Total 48.80"))), step=1).new_text == "Total 48.80"


def test_an_ignored_region():
    a, b = (record(f"{minute}.mp4", held(Screen(clock=f"12:{minute}"), 1)) for minute in (10, 47))
    assert rundiff(a, b).diverged
    ignoring = rundiff(a, b, ignore=["395,235,200,200"])
    assert (ignoring.diverged, ignoring.ignored) == (False, [(395, 235, 200, 200)])
    with pytest.raises(EveryframeError, match="outside the 480x272 frame"):
        rundiff(a, b, ignore=["480,0,5,5"])


def test_other_sizes():
    def large(name, screen):
        return write_video(name, [cv2.resize(screen.picture(), (960, 544), interpolation=cv2.INTER_NEAREST)] * 15)

    small = record("small.mp4", held(START, 0.6))
    assert not rundiff(large("same.mp4", START), small).diverged
    assert overlap(rundiff(large("red.mp4", Screen(colour="red")), small).box, [2 * side for side in BUTTON]) > 0.8
    assert rundiff(small, write_video("tall.mp4", [flat(240, (272, 480))] * 15), side_by_side="s.png").kind == "size"


def test_a_damaged_run_is_neither_the_same_nor_stopped():
    whole = record("whole.mp4", checkout(), container_options={"movflags": "faststart"})
    Path("cut.mp4").write_bytes(whole.read_bytes()[: whole.stat().st_size * 3 // 4])
    for answer in both_ways(whole, "cut.mp4"):
        assert (answer.exit_code(), answer.diverged) == (2, False)
        assert "cut.mp4: the video is damaged" in answer.error


STEPS = [("goto", 0, 0.1), ("fill", 0.8, 1.2, "#code"), ("click", 2, 2.1, "#apply"), ("click", 5.3, 5.4, "#pay")]


def test_traces_name_the_step(good):
    trace = library_trace("trace.zip", *STEPS)
    answer = rundiff(good, record("b.mp4", checkout(toast="Code expired")), trace_a=trace, trace_b=trace)
    assert (answer.mode, answer.first_divergent_step, answer.step_mismatch) == ("steps", "frame.click", None)
    assert [step.diverged for step in answer.steps] == [False, False, True, False]


def test_traces_compare_the_steps_themselves(good):
    def against(*steps):
        return rundiff(good, good, trace_a=library_trace("a.zip", *STEPS), trace_b=library_trace("b.zip", *steps))

    assert not against(*STEPS[:3], ("click", 5.3, 5.4, "#generated-7")).diverged
    skipped = against(*STEPS[:2], STEPS[3])
    assert (skipped.kind, skipped.step_mismatch.index, skipped.first_divergence_s) == ("steps", 2, 2)
    assert (skipped.step_count_a, skipped.step_count_b) == (4, 3)
    assert against(*STEPS[:3]).step_mismatch.model_dump() == {"index": 3, "a": "frame.click", "b": None}
    assert "#pay (failed)" in against(*STEPS[:3], (*STEPS[3], "Timeout")).summary


def test_the_evidence(good, cli):
    other = record("__b__ [x](y).mp4", checkout(Screen(colour="#7c3aed")))
    answer = cli("rundiff", good, other, "--side-by-side", "out/a b.png", "--shots", "shots", "--md", "out/runs.md")
    assert (answer.exit, answer.json["shots"]) == (1, ["shots/diverge_a.png", "shots/diverge_b.png"])
    sheet = np.asarray(Image.open("out/a b.png")).astype(int)
    for half, shot, colour in zip(np.hsplit(sheet, 2), answer.json["shots"], ("#2563eb", "#7c3aed"), strict=True):
        wanted = ImageColor.getrgb(colour)
        assert Image.open(shot).getpixel((36, 166)) == pytest.approx(wanted, abs=8)
        assert (np.abs(half - wanted).max(axis=2) < 10).sum() > 3 * Box(*BUTTON).area, "the frame and its close-up"
    page = MarkdownIt().render(Path("out/runs.md").read_text("utf-8"))
    assert "<strong>__b__ [x](y).mp4</strong>" in page
    assert '<img src="a%20b.png"' in page


def test_runs_that_agree_leave_no_pictures(good):
    answer = rundiff(good, good, side_by_side="both.png", shots="shots")
    assert (answer.side_by_side, answer.shots, list(Path().glob("**/*.png"))) == (None, None, [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trace_a": __file__}, "both --trace-a and --trace-b"),
        ({"trace_a": __file__, "trace_b": __file__, "align": "clock"}, "--align clock"),
        ({"align": "content", "step": 1}, "--align content"),
    ],
)
def test_flags_that_conflict(good, options, message):
    with pytest.raises(EveryframeError, match=message):
        rundiff(good, good, **options)


def test_the_memory_limit(good, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RUN_BYTES", 10_000)
    with pytest.raises(EveryframeError, match="limit of 10,000 bytes"):
        rundiff(good, good)


@pytest.mark.parametrize("frames", [1, 2, 8])
def test_a_brief_error_is_flagged(good, frames):
    screens = checkout(pace=1.5)
    screens[10 : 10 + frames] = [START.but(toast="Error 500")] * frames
    for answer, run in zip(both_ways(good, record("brief.mp4", screens)), "ba", strict=True):
        (seen,) = answer.glimpses
        assert (answer.outcome, answer.exit_code(), seen.run, seen.at_s) == ("flagged", 0, run, 0.4)
        assert seen.duration_s == pytest.approx(frames / 25)
        assert "Error 500" in answer.summary


def test_a_brief_error_is_listed_beside_a_difference(good):
    screens = checkout(Screen(colour="#7c3aed"))
    screens[10:12] = [screens[10].but(toast="Error 500")] * 2
    answer = rundiff(good, record("both.mp4", screens))
    assert (answer.kind, [(each.run, each.at_s) for each in answer.glimpses]) == ("color", [("b", 0.4)])


def test_a_label_over_footage_is_compared_and_one_wrong_frame_is_found_by_the_clock():
    def labelled(name, label, pan):
        for frame in (pan := [frame.copy() for frame in pan])[40:]:
            frame[20:50, 20:120] = 0
            cv2.putText(frame, label, (26, 42), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255,) * 3, 1)
        return write_video(name, pan)

    pan = panning(90, speed=3)
    right = labelled("right.mp4", "Lives 3", pan)
    assert rundiff(right, labelled("wrong.mp4", "Lives 8", pan)).first_divergence_s == pytest.approx(1.6, abs=0.13)
    pan[61] = panning(1, seed=1)[0]
    assert rundiff(right, labelled("frame.mp4", "Lives 3", pan), align="clock").first_divergence_s == 2.44


def test_pictures_are_compared_though_they_last_no_time():
    for name, seed in (("one.png", 1), ("other.png", 2)):
        Image.fromarray(panning(1, seed)[0]).save(name)
    assert rundiff("one.png", "one.png").outcome == "pass"
    assert [result.first_divergence_s for result in both_ways("one.png", "other.png")] == [0, 0]


@pytest.mark.parametrize("frames", [5, 18])
def test_unrelated_clips_differ_however_short(frames):
    one, other = (write_video(f"{seed}.mp4", panning(frames, seed, speed=6)) for seed in (1, 2))
    assert (rundiff(one, one).outcome, rundiff(one, other).outcome) == ("pass", "fail")


@pytest.fixture
def plays(monkeypatch):
    """The name of each video that is played, and whether to its end."""
    played, real_play = [], MediaReader.play

    def play(reader, **streams):
        entry = [reader.path.name, False]
        played.append(entry)
        yield from real_play(reader, **streams)
        entry[1] = True

    monkeypatch.setattr(MediaReader, "play", play)
    return played


def test_a_new_threshold_or_report_needs_no_new_analysis(plays, cli):
    a = record("a.mp4", held(START, 1))
    b = record("b.mp4", [START] * 5 + [START.but(scroll=3)] * 5 + [START] * 15)
    loose, strict = (rundiff(a, b, align="clock", threshold=bits, cache=False) for bits in (64, 0))
    assert (loose.diverged, strict.diverged, Path(".cache").exists()) == (False, True, False)
    assert rundiff(a, b, align="clock", threshold=64) == loose
    plays.clear()
    assert rundiff(a, b, align="clock", threshold=0) == strict
    assert rundiff(a, b, align="clock", threshold=0, md="r.md", side_by_side="s.png").side_by_side
    assert {is_whole for _, is_whole in plays} == {False}
    answer = cli(
        "rundiff", a, b, "--align", "clock", "--threshold", 1, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    loaded = {line.split("|")[-1].strip() for line in answer.stderr.splitlines()}
    assert answer.json["summary"] == strict.summary
    assert "pydantic" in loaded
    assert not loaded & {"av", "cv2", "numpy", "onnxruntime", "PIL"}


def test_a_run_is_decoded_once_however_often_it_is_compared(good, plays):
    slow = record("slow.mp4", checkout(pace=2))
    fresh = rundiff(slow, good, cache=False)
    plays.clear()
    assert not rundiff(good, slow).diverged
    assert rundiff(slow, good) == fresh
    assert not rundiff(good, shutil.copy(good, "copy.mp4"), step=1).diverged
    assert plays == [["good.mp4", True], ["slow.mp4", True]]


def test_a_second_page_is_the_same_and_measures_nothing(monkeypatch):
    a, b = record("a.mp4", held(START, 1)), record("b.mp4", held(FILLED, 1))
    rundiff(a, b, html="first.html")
    monkeypatch.delattr("everyframe.measures.scanner._run_pass")
    rundiff(a, b, html="second.html")
    assert Path("first.html").read_bytes() == Path("second.html").read_bytes()
