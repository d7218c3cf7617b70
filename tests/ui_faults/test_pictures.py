"""The faults that pixels alone show, and the healthy pages that are most like them. No text is read."""

import cv2
import numpy as np
import pytest
from support.browser import chromium  # noqa: F401
from support.media import flat
from support.ui_pages import ACCOUNT, DARK, ORDERS, SIZE, camera, film, shop

from everyframe.capture.sidecar import Activity, Mask, Navigation, UserInput
from everyframe.checks.ui_faults import find_ui_faults
from everyframe.core import Box
from everyframe.measures import UiEvents, scan
from everyframe.measures.ocr import TextIndex

WHITE = flat(255, SIZE)
HIDDEN_BUTTON = shop(style="button { visibility: hidden }")


@pytest.fixture(scope="module")
def draw(chromium):  # noqa: F811
    return camera(chromium)


def events(*scenes):
    return scan(film("run.webm", scenes), [UiEvents()], cache=False)[UiEvents()]


def judge(seen, activity=None):
    return [fault.finding for fault in find_ui_faults(TextIndex(tracks=[]), seen, activity)]


def faults(*scenes):
    return judge(events(*scenes))


def summary(findings):
    return [(finding.kind, finding.severity, round(finding.start_s, 2)) for finding in findings]


def clicks(*times_s):
    return Activity(inputs=[UserInput(kind="click", start_s=time_s, end_s=time_s + 0.02) for time_s in times_s])


def test_states_are_what_holds_still_but_for_a_caret(draw):
    page, other = draw(shop()), draw(shop(ACCOUNT))
    with_caret = other.copy()
    with_caret[300:316, 400:402] = 0
    blinking = [(with_caret, 0.52), (other, 0.52)] * 5
    states = events((page, 1), (WHITE, 0.12), (other, 1), *blinking).states
    assert [(state.start_s, state.end_s) for state in states[:2]] == [(0, 1), (1.12, 2.12)]
    assert states[-1].duration_s > 3


def test_a_dark_page_that_paints_light_first_fails_unless_the_test_switched_it(draw):
    before, light, dark = draw(shop(ACCOUNT, DARK)), draw(shop()), draw(shop(style=DARK))
    seen = events((before, 1), (WHITE, 0.2), (light, 0.4), (dark, 1))
    assert summary(judge(seen)) == [("light_flash", "severe", 1.2)]
    assert judge(seen, clicks(1.5)) == []
    assert summary(faults((light, 0.2), (dark, 1))) == [("light_flash", "severe", 0)]
    assert faults((light, 1), (dark, 1)) == faults((dark, 1), (light, 2), (dark, 1)) == []


def test_white_is_a_flash_within_a_dark_page_and_not_between_two(draw):
    dark, other = draw(shop(style=DARK)), draw(shop(ACCOUNT, DARK))
    seen = events((dark, 1), (WHITE, 0.08), (dark, 1))
    assert summary(judge(seen)) == [("light_flash", "severe", 1)]
    # With no trace a longer one may be a reload.
    slow = events((dark, 1), (WHITE, 0.48), (dark, 1))
    assert [finding.severity for finding in judge(slow) + judge(slow, Activity())] == ["warning", "severe"]
    assert judge(seen, Activity(navigations=[Navigation(start_s=0.9, end_s=1.2)])) == []
    assert faults((WHITE, 0.4), (dark, 1), (WHITE, 0.2), (other, 1), (draw(shop()), 0.4), (other, 1)) == []


def test_a_panel_that_goes_white_under_a_dark_header_is_a_flash_even_after_a_click(draw):
    dark, other = draw(shop(style=DARK)), draw(shop(ACCOUNT, DARK))
    veiled = dark.copy()
    veiled[48:, 136:] = 255
    seen = events((dark, 1), (veiled, 0.12), (other, 1))
    assert summary(judge(seen)) == summary(judge(seen, clicks(0.9))) == [("light_flash", "severe", 1)]


def test_flicker_is_found_just_after_a_new_page_and_just_before_typing(draw):
    shown, hidden = draw(shop()), draw(HIDDEN_BUTTON)
    flicker = [(hidden, 0.08), (shown, 0.08)] * 3
    typing = [(cv2.putText(shown.copy(), "wool rugs"[:at], (300, 360), 0, 1, (0, 0, 0), 2), 0.08) for at in range(1, 9)]
    assert summary(faults((WHITE, 1), (shown, 0.12), *flicker, (shown, 1))) == [("flicker", "severe", 1.12)]
    assert summary(faults((shown, 1), *flicker, *typing, (typing[-1][0], 1))) == [("flicker", "severe", 1)]


def test_a_flickering_button_is_found_with_its_box(draw):
    shown, hidden = draw(shop()), draw(HIDDEN_BUTTON)
    seen = events((shown, 1), *[(hidden, 0.08), (shown, 0.12)] * 3, (shown, 1))
    (finding,) = judge(seen)
    assert (summary([finding]), "vanishes and returns 3 times" in finding.message) == ([("flicker", "severe", 1)], True)
    button = Box(*cv2.boundingRect((shown != hidden).any(axis=2).astype(np.uint8)))
    assert button.grown(4, 4).contains(finding.box)
    assert finding.box.area > 0.8 * button.area
    assert judge(seen, clicks(0.95, 1.05, 1.15, 1.25, 1.35, 1.45)) == []
    assert judge(seen, Activity(masks=[Mask(start_s=0, end_s=9, box=button)])) == []


def test_twice_is_a_warning_unless_the_test_is_known_to_have_done_nothing(draw):
    shown, hidden = draw(shop()), draw(HIDDEN_BUTTON)
    seen = events((shown, 1), *[(hidden, 0.08), (shown, 0.12)] * 2, (shown, 1))
    assert [finding.severity for finding in judge(seen) + judge(seen, Activity())] == ["warning", "severe"]


def test_flicker_beside_an_animation_is_found_where_the_test_is_known_to_have_done_nothing(draw):
    pages = draw(HIDDEN_BUTTON), draw(shop())
    growing = [
        (cv2.rectangle(pages[step // 2 % 2].copy(), (460, 380), (620, 360 - 16 * step), (0, 90, 200), -1), 0.04)
        for step in range(16)
    ]
    seen = events((pages[1], 1), *growing, (growing[-1][0], 1))
    assert summary(judge(seen, clicks(0.4))) == [("flicker", "severe", 1)]
    assert judge(seen, clicks(1.2)) == []


def test_blinking_navigating_scrolling_and_typing_are_no_flicker(draw):
    shown, hidden, other = draw(shop()), draw(HIDDEN_BUTTON), draw(shop(ACCOUNT))
    assert faults(*[(shown, 0.52), (hidden, 0.52)] * 4, (shown, 1)) == []
    assert faults(*[(shown, 0.2), (WHITE, 0.12), (other, 0.2), (WHITE, 0.12)] * 3, (shown, 1)) == []
    assert faults(*[(np.roll(shown, -16 * step, axis=0), 0.04) for step in range(20)], (shown, 1)) == []
    typing = []
    for letters in range(1, 6):
        for page in hidden, shown:
            typed = cv2.putText(page.copy(), "wool rugs"[: 2 * letters - 1], (300, 360), 0, 0.7, (0, 0, 0), 2)
            typing.append((typed, 0.08))
    assert faults((shown, 1), *typing, (typing[-1][0], 1)) == []


KEYFRAMES = """@keyframes turn { to { rotate: 360deg } } @keyframes fade { to { opacity: 0.1 } }
@keyframes ping { to { scale: 2; opacity: 0 } } @keyframes slide { to { translate: 80px } }
i, b { position: absolute; box-sizing: border-box; border-radius: 50% }"""


def ring(size, colours, width=3):
    shape = f"width: {size}px; height: {size}px; border: {width}px solid; border-color: {colours}"
    return f"<i style='{shape}; animation: turn 0.96s linear infinite'></i>"


def pieces(count, place):
    delays = [f"animation: fade 0.96s {-0.96 * at / count}s linear infinite" for at in range(count)]
    return "".join(f"<b style='background: #555; {place(at)}; {delay}'></b>" for at, delay in enumerate(delays))


SPINNERS = [
    ring(32, "#26a transparent #26a #26a", 4),
    ring(14, "#26a #ccd #ccd #ccd", 2),
    ring(64, "#bbb #eee #eee #eee", 6),
    ring(24, "#333 transparent"),
    pieces(8, lambda at: f"width: 6px; height: 6px; margin: 16px; transform: rotate({45 * at}deg) translate(14px)"),
    pieces(12, lambda at: f"width: 8px; height: 3px; margin: 16px; transform: rotate({30 * at}deg) translate(11px)"),
]
OTHER_ANIMATIONS = [
    "<i style='width: 14px; height: 14px; background: green; animation: fade 0.48s alternate infinite'></i>",
    "<i style='width: 14px; height: 14px; background: red; animation: ping 0.96s infinite'></i>",
    "<i style='width: 30px; height: 8px; background: #26a; animation: slide 0.96s linear infinite'></i>",
]
DOTS = pieces(3, lambda at: f"width: 10px; height: 10px; margin-left: {16 * at}px")


def turning(draw, html, turns):
    return [(draw(html, step * 0.12), 0.12) for step in range(8)] * turns


def test_every_shape_of_spinner_is_found_at_the_end_and_no_other_animation(draw):
    places = [(170 + 150 * (at % 3), 90 + 105 * (at // 3)) for at in range(9)]
    cells = "".join(
        f"<div style='position: fixed; left: {x}px; top: {y}px'><p style='margin: -25px 0 8px'>Job</p>{each}</div>"
        for each, (x, y) in zip(SPINNERS + OTHER_ANIMATIONS, places, strict=True)
    )
    page, done = shop(cells, KEYFRAMES), draw(shop())
    found = faults((done, 1), *turning(draw, page, 3), (draw(page), 1))
    assert summary(found) == [("stuck_spinner", "severe", pytest.approx(1.15, abs=0.16))] * len(SPINNERS)
    assert all(any(each.box.overlaps(Box(x, y, 30, 30)) for each in found) for x, y in places[: len(SPINNERS)])
    assert faults((done, 1), *turning(draw, page, 1), (draw(page), 1)) == []
    assert faults(*turning(draw, page, 4), (done, 1)) == []
    assert faults(*turning(draw, page, 4), (draw(page + "<style>i, b { display: none }</style>"), 1)) == []


def test_dots_in_the_middle_of_a_bare_panel_are_a_spinner(draw):
    page = shop(f"<div style='margin: 150px 200px'>{DOTS}</div>", KEYFRAMES)
    assert summary(faults((draw(shop()), 1), *turning(draw, page, 3))) == [("stuck_spinner", "severe", 1)]


def test_a_spinner_is_not_dated_by_the_pages_before_it(draw):
    page = shop(f"<div style='margin: 150px 200px'>{SPINNERS[0]}</div>", KEYFRAMES)
    browsing = [(draw(shop()), 0.8), (draw(shop(style=DARK + "main { zoom: 2 }")), 2), (draw(shop("")), 0.8)]
    assert faults(*browsing, *turning(draw, page, 2)) == []
    assert summary(faults(*browsing, *turning(draw, page, 3))) == [("stuck_spinner", "severe", 3.6)]


@pytest.mark.parametrize("spinner", [SPINNERS[0], DOTS])
def test_spinners_that_each_end_are_not_one_that_never_does(draw, spinner):
    loading = turning(draw, shop(f"<div style='margin: 150px 200px'>{spinner}</div>", KEYFRAMES), 1)
    done = draw(shop("<h1>Sent</h1>"))
    assert faults(*[*loading, (done, 0.4)] * 3, (done, 0.6)) == []
    assert faults(*[*loading, (done, 0.4)] * 2, *loading, (loading[-1][0], 0.6)) == []


def test_a_spinner_that_has_gone_leaves_none_though_a_faint_border_runs_close_by(draw):
    border = "<hr style='position: fixed; top: 192px; left: 130px; right: 0; margin: 0; border: 1px solid #e1e1e1'>"
    waiting = shop(f"{border}<div style='position: fixed; top: 200px; left: 350px'>{DOTS}</div>", KEYFRAMES)
    sent = draw(shop(border))
    assert faults((sent, 1), *turning(draw, waiting, 2), (sent, 1)) == []
    assert [each.kind for each in faults((sent, 1), *turning(draw, waiting, 3))] == ["stuck_spinner"]


def test_a_panel_that_empties_for_good_fails(draw):
    full, empty = draw(shop()), draw(shop(""))
    (finding,) = faults((empty, 1), (full, 1), (empty, 2))
    assert summary([finding]) == [("empty_panel", "severe", 2)]
    assert finding.box.contains(Box(140, 50, 500, 350))
    assert finding.box.x > 60
    for corner in "", "aside { top: 48px; bottom: auto }":
        toast = draw(shop("<aside>Order placed</aside>", corner))
        assert summary(faults((full, 1), (empty, 0.2), (toast, 2))) == [("empty_panel", "severe", 1)]
    assert "The page lost" in faults((full, 1), (WHITE, 3))[0].message


def test_a_short_page_a_closed_dialog_and_a_test_that_ends_as_it_leaves_are_no_empty_panel(draw):
    full, empty = draw(shop()), draw(shop(""))
    dialog = shop(f"<dialog open style='box-shadow: 0 0 0 900px #0008'>{ORDERS}</dialog>")
    for ending in shop("<h1>Nothing here yet</h1>"), shop("<p style='margin: 150px 170px'>No results</p>"):
        assert faults((full, 1), (draw(ending), 3)) == []
    assert faults((empty, 1), (draw(dialog), 1), (empty, 3)) == []
    assert faults((full, 1), (empty, 3), (full, 1)) == faults((full, 1), (WHITE, 1.2)) == []


def test_the_gap_in_a_sparse_panel_is_no_empty_panel(draw):
    wide = "main { margin: 0 } nav { display: none }"
    table = "".join(
        f"<p>Order {at}, packed and sent on Monday by the northern depot, and paid in full</p>" for at in range(8)
    )
    chat = "<p style='margin-top: 60px; width: 150px'>Use oat milk and a spoon of olive oil in place of the butter</p>"
    full, empty = draw(shop(table, wide)), draw(shop("", wide))
    assert faults((full, 1), (empty, 1), (draw(shop(chat, wide)), 2)) == []
    assert summary(faults((full, 1), (empty, 3))) == [("empty_panel", "severe", 1)]


@pytest.mark.parametrize(("style", "scale"), [("", 1), (DARK, 1), ("", 0.625), ("", 2)])
def test_a_broken_image_is_found_on_any_page_and_at_any_size(chromium, draw, style, scale):  # noqa: F811
    icons = "<span style='color: #5a3'>\u25b2 \u25cf \u2714</span> <span style='color: #8af'>\u25a0</span>"
    html = shop(f"<img src='data:,' alt='Lamp' style='position: fixed; top: 320px'>{icons}{ORDERS}", style)
    picture = camera(chromium, scale=2)(html) if scale > 1 else draw(html)
    if scale < 1:
        picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    (finding,) = faults((picture, 1))
    assert (finding.kind, finding.severity) == ("broken_image", "warning")
    assert finding.box == pytest.approx([scale * value for value in (154, 320, 16, 16)], abs=2.5)


LETTERING = {
    "cut_line": [
        "<div style='font-size: 28px; height: 19px; overflow: hidden'>Quarterly sales</div>",
        "<button style='height: 22px; padding-top: 11px; overflow: hidden'>Download invoice</button>",
        "<div style='float: left; padding: 20px; margin-right: 6px; border-radius: 50%; background: #123'></div>"
        "<div style='height: 11px; overflow: hidden'>Questions about a delayed package</div>from the northern depot",
    ],
    "tangled_line": [
        "<div style='line-height: 0.4'>Order before noon and collect it later on<br>at the counter</div>",
        "<b style='font-size: 10px; position: absolute; margin: 5px 8px'>Visitor information</b>"
        "<b style='font-size: 10px'>Opening hours</b>",
    ],
    "cut_end": [
        "<h1>Sales by week and sto<span style='display: inline-block; clip-path: inset(0 45% 0 0)'>e</span></h1>",
    ],
    None: [
        "<b style='background: #222; color: white'>Open</b> <span style='background: #bbb'>Recent orders</span>",
        "<s style='font-size: 10px'>items until this month</s>",
        "<button>Download invoice</button>",
        "<u style='font-size: 9px; text-decoration-style: dotted'>2 minutes ago</u>",
        "<input type='password' value='open sesame'>",
        "<div style='width: 143px; padding: 6px 0; overflow: hidden; background: #dde'>send(order,address,label)</div>",
        "<div style='height: 12px; padding: 20px 20px 0; overflow: hidden; background: #dde'>Ask about a delay</div>",
    ],
}


def test_damaged_lines_are_marked_and_odd_labels_and_lines_under_the_edge_of_a_pane_are_not(chromium):  # noqa: F811
    draw = camera(chromium, (640, 720))
    rows = [(kind, html) for kind, samples in LETTERING.items() for html in samples]
    placed = (
        f"<div style='position: fixed; top: {60 + 48 * at}px; width: 460px'>{html}</div>"
        for at, (_, html) in enumerate(rows)
    )
    marks = events((draw(shop("".join(placed))), 1)).marks
    found = {(mark.box.y - 52) // 48: mark.kind for mark in marks if mark.box.x > 130}
    assert [found.get(at) for at in range(len(rows))] == [kind for kind, _ in rows]
