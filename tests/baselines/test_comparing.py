"""What a run may differ in from its approved runs, and what it may not."""

import re

import cv2
import numpy as np
import pytest
from support.depot import PAPER, ROWS, against, film, messages, only_finding, page
from support.media import FPS, flat, with_text
from support.shop import BUTTON, TOAST, Screen, checkout, held, record

import everyframe
from everyframe.checks.baselines import check_against_baseline
from everyframe.checks.baselines.departures import Departure
from everyframe.checks.baselines.differences import compare
from everyframe.checks.baselines.merging import merge_departures
from everyframe.checks.baselines.novelties import find_novelties
from everyframe.checks.baselines.run import Run
from everyframe.checks.baselines.storage import baseline_path, load_baseline
from everyframe.checks.baselines.vocabulary import Vocabulary
from everyframe.core import Box, Span
from everyframe.measures import Screens, scan
from everyframe.measures.ocr import Text, TextIndex


def check(screens, baselines, **options):
    return everyframe.ci(record("run.mp4", screens), baselines=baselines, name="flow", **options)


def picture_of(image):
    measured = scan(film((image, 0.4)), [Screens(), Text()])
    return Run(measured[Screens()], measured[Text()]).pictures[0]


def test_a_run_at_another_pace_passes(good, approved):
    result = everyframe.ci(good[2], baselines=approved, name="flow")
    assert (result.outcome, messages(result)) == (everyframe.Outcome.PASS, [])
    assert result.rules[-1].message == "It shows what the 2 approved runs showed."


def test_one_digit(approved):
    found = only_finding(check(checkout(Screen(total="Total 48.80")), approved))
    assert (found.kind, found.start_s) == ("changed_text", 0)
    assert '"Total 48.80" stands where the approved runs had "Total 48.30"' in found.message


def test_a_colour(approved):
    found = only_finding(check(checkout(Screen(colour="#c02020")), approved))
    assert found.kind == "changed_look"
    assert Box(*BUTTON).grown(8, 8).contains(found.box)


def test_new_text_for_one_frame(approved):
    screens = checkout()
    screens[10] = screens[10].but(toast="Out of stock")
    found = only_finding(check(screens, approved))
    assert (found.message.split('"')[1], found.start_s, found.end_s) == ("Out of stock", 0.4, 0.44)
    assert Box(*TOAST).contains(found.box)


def test_a_toast_that_every_approved_run_held_is_missed(approved):
    found = only_finding(check(checkout(toast=""), approved))
    assert found.kind == "missing_text"
    assert "Code applied" in found.message


def test_a_run_that_stops_before_the_last_page(approved):
    result = check(checkout(finish=False), approved)
    assert "Order confirmed" in only_finding(result).message


def test_a_run_that_reaches_the_last_page_and_loses_it(approved):
    assert check(checkout() + held(Screen(), 1), approved).outcome is everyframe.Outcome.FAIL


def test_a_block_that_is_pushed_down_is_one_finding_with_its_cause():
    found = only_finding(against([page(*ROWS)], page("Free delivery this week", *ROWS)))
    assert "Free delivery this week" in found.message
    assert "32 px down" in found.message


def test_text_shifted_by_half_a_pixel_is_no_change():
    picture = page(*ROWS, "Total 48.30")
    shift = np.float32([[1, 0, 0.5], [0, 1, 0.5]])
    assert not messages(against([picture], cv2.warpAffine(picture, shift, (480, 272), borderValue=PAPER)))


def test_a_hairline_may_fall_between_pixels_but_not_go():
    sharp, soft = page(*ROWS), page(*ROWS)
    sharp[203, 24:224], soft[203:205, 24:224] = 25, 135
    assert not messages(against([sharp], soft))
    assert only_finding(against([sharp], page(*ROWS))).kind == "missing_element"


def test_one_run_is_enough_to_forgive_times_dates_and_ids():
    before = page("Updated 09:41:07", "Placed on 3 March 2026", "Order 8f3a91c2", "Saved 2 minutes ago", "Items: 3")
    after = "Updated 17:05:56", "Placed on 28 November 2027", "Order b77e04d1", "Saved 14 minutes ago"
    assert not messages(against([before], page(*after, "Items: 3")))
    assert '"Items: 8"' in only_finding(against([before], page(*after, "Items: 8"))).message


@pytest.mark.parametrize("is_swapped", [False, True])
def test_a_time_may_push_what_follows_it_but_that_may_not_go_or_change(is_swapped):
    def listed(when, colour=(90, 100, 120)):
        picture = page(*ROWS, f"Opened {when} by the depot")
        row = picture[56 + 32 * len(ROWS) :][:20]
        left = np.flatnonzero((row < 128).any(axis=(0, 2)))[-1] + 24
        row[6:14, left : left + 80] = colour
        return picture

    before, after = ("2 minutes ago", "now")[:: -1 if is_swapped else 1]
    assert not messages(against([listed(before)], listed(after)))
    for colour in PAPER, (220, 40, 40):
        assert against([listed(before)], listed(after, colour)).outcome is everyframe.Outcome.FAIL
    faint = 228, 230, 234
    assert not messages(against([listed(before, faint)], listed(after, faint)))


def test_a_clock_that_stops_being_one_is_a_change():
    found = only_finding(against([page(*ROWS, "Updated 09:41:07")], page(*ROWS, "Updated never")))
    assert "Updated never" in found.message


def test_the_whole_of_a_longer_approved_line_is_outlined():
    everyframe.approve(
        [film((page(*ROWS, "Your parcel is on its way to the depot"), 2))], baselines="base", name="flow"
    )
    (change,) = check_against_baseline(film((page(*ROWS, "Lost parcel"), 2)), [], "base", "flow").changes
    assert change.approved_box.width > 2 * change.finding.box.width


def test_what_differs_among_approved_runs_is_learned_with_its_shape():
    runs = [page(f"Welcome back, {name}", f"Visitors: {number}", *ROWS) for name, number in [("Ana", 41), ("Bo", 377)]]
    assert not messages(against(runs, page("Welcome back, Kit", "Visitors: 90", *ROWS)))
    assert "many" in only_finding(against(runs, page("Welcome back, Kit", "Visitors: many", *ROWS))).message


@pytest.mark.parametrize("mask", [{"ignore": [(20, 180, 300, 32)]}, {"ignore_text": ["^Tip"]}])
def test_a_mask_leaves_out_only_what_it_covers_and_makes_no_difference(mask):
    approved = page(*ROWS, "Tip: wrap glass twice")
    assert against([approved], page(*ROWS, "Tip: label every side")).outcome is everyframe.Outcome.FAIL
    for last_row in "Tip: label every side", "Tip: wrap glass twice", None:
        assert not messages(against([approved], page(*ROWS, last_row), **mask))
    changed = page("Walnut board, lost", *ROWS[1:], "Tip: label every side")
    assert "lost" in only_finding(against([approved], changed, **mask)).message


def test_a_fault_that_the_approved_runs_had_is_forgiven_and_another_is_not():
    known = page(*ROWS[:2], "Weight: undefined")
    approval = everyframe.approve(film((known, 2)), baselines="base", name="flow")
    assert (approval.outcome, approval.tests[0].findings[0].kind) == (everyframe.Outcome.FLAGGED, "error_text")
    assert not messages(everyframe.ci(film((known, 3)), baselines="base", name="flow"))
    worse = film((known, 1), (page(*ROWS[:2], "Weight: undefined", "Price: NaN"), 0.08), (known, 1))
    found = only_finding(everyframe.ci(worse, baselines="base", name="flow"))
    assert (found.kind, found.start_s) == ("error_text", 1)


def test_a_recording_of_another_size_is_inconclusive(approved):
    result = everyframe.ci(film((flat(PAPER), 0.2)), baselines=approved, name="flow")
    assert result.outcome is everyframe.Outcome.INCONCLUSIVE
    assert "is 320x240 and its baseline 480x272" in result.error


def test_the_answer_is_the_same_with_and_without_the_cache_and_a_page(approved):
    video = record("run.mp4", checkout(Screen(label="Place offer")))
    results = [
        everyframe.ci(video, baselines=approved, name="flow", **options)
        for options in ({}, {}, {"cache": False}, {"html": "run.html"})
    ]
    assert "Place offer" in only_finding(results[0]).message
    assert all(result.findings == results[0].findings for result in results)


def test_one_letter():
    found = only_finding(against([page(*ROWS)], page(*ROWS[:2], "Brass books, paid", ROWS[3])))
    assert '"Brass books, paid" stands where the approved runs had "Brass hooks, paid"' in found.message


@pytest.mark.parametrize("size", [10, 13])
def test_small_digits_are_not_taken_for_the_approved_ones(size):
    lines = "Shelf 3 is full", None, "Aisle 58 is shut", None, "Gate 16 is open", None, "Dock 90 is free"
    changed = "Shelf 8 is full", None, "Aisle 68 is shut", None, "Gate 18 is open", None, "Dock 99 is free"
    result = against([page(*lines, size=size)], page(*changed, size=size))
    assert [re.search(r"\d+", message)[0] for message in messages(result)] == ["8", "68", "18", "99"]


def test_each_number_of_a_line_is_learned_apart():
    runs = [page(f"Order {number} is ready in 25 minutes") for number in (698847, 490972)]
    assert not messages(against(runs, page("Order 256249 is ready in 25 minutes")))
    assert "45 minutes" in only_finding(against(runs, page("Order 256249 is ready in 45 minutes"))).message


def test_a_picture_that_differs_among_approved_runs_is_forgiven_though_it_comes_late():
    def with_chart(seed, *rows):
        picture = page(*rows)
        heights = np.random.default_rng(seed).integers(60, 200, 12)
        cv2.polylines(picture, [np.c_[260:460:17, heights].astype(np.int32)], False, (30, 90, 200), 2, cv2.LINE_AA)
        return film((page(*rows), 0.6), (picture, 1.6))

    runs = [with_chart(seed, *ROWS) for seed in (1, 2)]
    assert against(runs[:1], with_chart(3, *ROWS)).outcome is everyframe.Outcome.FAIL
    assert not messages(against(runs, with_chart(3, *ROWS)))
    assert "lost" in only_finding(against(runs, with_chart(3, "Walnut board, lost", *ROWS[1:]))).message


def test_a_step_of_loading_that_the_approved_runs_held_may_be_skipped():
    half = page(*ROWS[2:])
    slow = [film((page(), 0.4), (half, seconds), (page(*ROWS), 1)) for seconds in (1.6, 2)]
    assert not messages(against(slow, film((page(), 0.8), (page(*ROWS), 1))))


def test_an_icon_that_is_gone():
    with_icon = cv2.circle(page(*ROWS), (420, 30), 9, (60, 60, 60), 2, cv2.LINE_AA)
    found = only_finding(against([with_icon], page(*ROWS)))
    assert (found.kind, found.box.overlaps(Box(411, 21, 18, 18))) == ("missing_element", True)


def test_a_ticking_clock_excuses_nothing_else():
    def ticking(start, *, flash=False):
        scenes = [(page(*ROWS, f"09:41:{start + second:02}"), 1) for second in range(4)]
        return film(*scenes[:2], *[(page("Sold out", *ROWS[1:], f"09:41:{start + 1:02}"), 0.08)] * flash, *scenes[2:])

    assert not messages(against([ticking(10)], ticking(31)))
    assert "Sold out" in only_finding(against([ticking(10)], ticking(31, flash=True))).message


def test_a_cross_fade_is_no_new_text():
    first, second = page(*ROWS), page("Receipt is on its way", "Keep it for your records", "Returns take a week")
    fade = [(cv2.addWeighted(first, 1 - step / 12, second, step / 12, 0), 1 / FPS) for step in range(1, 12)]
    assert not messages(against([film((first, 1), (second, 1))], film((first, 1), *fade, (second, 1))))


def test_a_passage_that_differs_among_approved_runs_may_be_any_of_any_length():
    def with_tip(*lines, rows=ROWS[:2]):
        picture = page(*rows)
        for number, line in enumerate(lines):
            picture = with_text(picture, line, (24, 200 - 11 * len(lines) + 22 * number), 16)
        return picture

    runs = [with_tip("Wrap glass in two layers"), with_tip("Heavy things go at the bottom", "and light ones on top")]
    longer = "Take old labels off a box", "before you send it again,", "or it may come back"
    assert not messages(against(runs, with_tip(*longer)))
    assert "lost" in only_finding(against(runs, with_tip(*longer, rows=("Walnut board, lost", ROWS[1])))).message


@pytest.mark.parametrize(("seconds", "outcome"), [(0.4, "pass"), (1.2, "fail")])
def test_a_link_may_be_hovered_until_the_page_scrolls(seconds, outcome):
    plain = page("", "Track your parcel here", "Collect it within a week", "Bring the card that we left")
    hovered = plain.copy()
    hovered[88:108, 24:200] = with_text(flat(PAPER, (176, 20)), "Track your parcel here", (0, 0), 16, (200, 30, 30))
    hovered[106:108, 24:190] = 200, 30, 30

    def scrolling(stalled):
        stalled = with_text(
            stalled, "Your delivery is being looked up for you now\nWe write to you when it is here", (24, 200), 18
        )
        steps = (plain, 0, 1), (stalled, -24, seconds), (plain, -72, 1)
        return film(*((np.roll(picture, shift, axis=0), held_s) for picture, shift, held_s in steps))

    assert against([scrolling(plain), scrolling(plain)], scrolling(hovered)).outcome == outcome


def test_a_mask_that_grazes_a_line_does_not_hide_it():
    runs = [film((page(*ROWS), 1), (page(last), 0.6)) for last in ("It is on its way", "It is lost for good")]
    (line,) = (each.box for each in everyframe.text(runs[1]).lines if "lost" in each.text)
    assert "lost" in only_finding(against(runs[:1], runs[1], ignore=[(20, line.bottom - 2, 300, 40)])).message


def test_a_line_may_load_late_and_read_otherwise():
    approved = film((page(*ROWS[:2], None, "As of 09:41:07"), 1.2), (page(*ROWS[:3], "As of 09:41:07"), 1))
    late = film((page(*ROWS[:2]), 1.2), (page(*ROWS[:3]), 0.4), (page(*ROWS[:3], "As of 17:05:56"), 1))
    assert not messages(against([approved], late))


def test_a_row_may_be_painted_ahead_of_the_rest_with_another_time():
    def rows(minutes, count, end=""):
        picture = page(*[f"{row[:6]} {minutes} minutes ago{end}" for row in ROWS][:count])
        return with_text(picture, "\n".join(["Parcels are kept at the depot for seven days in all"] * 3), (24, 190), 18)

    before, end = (rows(2, 0), 1), " by the depot"
    approved = film(before, (rows(2, 1), 0.4), (rows(2, 4, end), 2))
    assert not messages(against([approved], film(before, (rows(48, 2), 0.08), (rows(48, 4, end), 2))))


def test_a_column_of_equal_cells_may_be_pushed_by_a_time():
    def table(minutes, push):
        picture = page(*(row[:6] for row in ROWS))
        for row in range(len(ROWS)):
            picture = with_text(picture, "works", (200 + push, 56 + 32 * row), 16)
            picture = with_text(picture, f"{minutes} minutes ago", (320 + push, 56 + 32 * row), 16)
        return picture

    new, old = (picture_of(table(*each)) for each in ((9, 6), (10, 0)))
    # The one cell that was read in each has no twin in its own row.
    new.lines, old.lines = (
        [line for line in each.lines if line.text != "works" or line.box.y // 32 == row]
        for each, row in ((new, 2), (old, 1))
    )
    difference = compare(new, old, Vocabulary([TextIndex(tracks=[])], lambda line: "ago" in line))
    assert [move.shift[1] for move in difference.excused_moves] == [0]
    assert difference.is_empty


@pytest.mark.parametrize(("confidence", "is_new"), [(0.91, False), (0.99, True)])
def test_a_short_word_of_one_frame_must_be_read_clearly(confidence, is_new):
    still = page(*ROWS), 1
    everyframe.approve([film(still, still)], baselines="base", name="flow")
    measured = scan(film(still, (page(*ROWS, "Refused"), 0.04), still), [Screens(), Text()])
    tracks = [track.model_copy(update={"confidence": confidence}) for track in measured[Text()].tracks]
    run, baseline = Run(measured[Screens()], TextIndex(tracks=tracks)), load_baseline(baseline_path("base", "flow"))
    assert [each.new_text for each in find_novelties(run, baseline)] == ["Refused"] * is_new


def test_a_small_icon_is_missed_in_one_dialog_though_the_next_has_it():
    def dialog(*lines, has_icon=True):
        picture = page(*ROWS[:3], *lines)
        return cv2.circle(picture, (404, 168), 4, (90, 90, 90), 1, cv2.LINE_AA) if has_icon else picture

    def run(has_icon):
        return film(
            (dialog("Sent on by rail", has_icon=has_icon), 1.2), (page(*ROWS[:3]), 0.4), (dialog("Kept back"), 1.2)
        )

    found = only_finding(against([run(True)], run(False)))
    assert (found.kind, found.start_s, found.end_s) == ("missing_element", 0, 1.2)


def test_a_list_that_lacks_a_row():
    rows = *ROWS, "Tea tin, returned"
    assert "Linen towels" in only_finding(against([page(*rows)], page(rows[0], *rows[2:]))).message


def test_a_line_that_moved_onto_another_is_found_where_it_is_now():
    moved = Departure("moved", Span(1, 3), Box(32, 40, 464, 16), 1, None, None, shift=(0, -30))
    gap = Departure("missing_element", Span(1, 3), Box(32, 64, 160, 16), 1, None, None)
    assert merge_departures([gap, moved]) == [moved]


def test_a_heading_is_no_waiting_message():
    def run(colour):
        return film((with_text(page(*ROWS, *ROWS[:1]), "Opening hours", (300, 56), 16, colour), 1.6), (page(), 0.4))

    assert "Opening hours" in only_finding(against([run((20, 20, 20))], run((230, 20, 20)))).message


def test_results_for_half_a_word_are_no_new_text():
    empty, found = page("Find: ", *ROWS), page("Find: brass", ROWS[2])
    half = page("Find: br", ROWS[2], "Bread knife, lost", "Brown paper, kept")
    assert not messages(against([film((empty, 1.4), (found, 1))], film((empty, 1.4), (half, 0.4), (found, 1))))


def preloading(*lines, turns=True):
    """The scenes of a logo in an emptied page, with a dot that circles under it."""
    logo = page(*lines)
    logo[110:174, 208:272] = np.kron(np.indices((8, 8)).sum(axis=0) % 2, np.full((8, 8), 200))[..., None]
    angles = np.arange(15) * 0.8 * turns
    dots = np.c_[240 + 10 * np.cos(angles), 214 + 10 * np.sin(angles)].astype(int).tolist()
    return [(cv2.circle(logo.copy(), dot, 3, (30, 90, 200), -1), 0.08) for dot in dots]


def test_a_preloader_is_no_change_but_a_message_beside_it_is_and_so_is_a_figure_with_no_spinner():
    def run(*wait):
        return film((page(*ROWS[::-1]), 0.6), (page(), 0.4 if wait else 1.6), *wait, (page(*ROWS), 0.6))

    everyframe.approve(run(), baselines="base", name="flow")
    waits = preloading(), preloading("Card was declined"), preloading(turns=False)
    healthy, told, still = (everyframe.ci(run(*wait), baselines="base", name="flow") for wait in waits)
    assert not messages(healthy)
    assert (told.outcome, still.outcome) == ("fail", "fail")


def test_a_running_timer_may_gain_a_label_but_not_give_way_to_a_message():
    def run(last):
        lines = ("0.1s", 0.2), ("0.2s", 0.2), ("0.3s", 0.2), (last, 0.6)
        return film(*((page(*ROWS[:2], None, line), seconds) for line, seconds in lines), (page(*ROWS[:3]), 0.6))

    everyframe.approve(run(None), baselines="base", name="flow")
    lines = "position 2/3 | 0.4s", "Failed 0.4s", "No reply within 0.4s"
    results = [everyframe.ci(run(line), baselines="base", name="flow") for line in lines]
    assert [result.outcome for result in results] == ["flagged", "fail", "fail"]
    assert "progress" in messages(results[0])[0]
