"""Findings in recordings of web pages: of rules, of the check for UI faults, of baselines and of `rundiff`."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from playwright.sync_api import sync_playwright
from support import shop as checkout
from support.media import write_video
from support.traces import library_trace
from support.ui_pages import ACCOUNT, DARK, ORDERS, SIZE, camera, film, shop

import everyframe
from everyframe.checks.ui_faults import UiFaultKind
from galleries.drawing import Lanes, Tile, first_of, frame_at, scaled, side_by_side

# By the kind of finding, a rule that the example checkout breaks in that way.
BROKEN_RULES = {
    "forbidden_text": {"type": "forbid_text", "words": ["Payment failed"]},
    "missing": {"type": "expect_text", "text": "Order completed"},
    "late": {"type": "expect_text", "text": "Order confirmed", "by_s": 5},
    "out_of_order": {"type": "text_order", "texts": ["Order confirmed", "Processing"]},
    "too_brief": {"type": "text_duration", "text": "Payment failed", "min_s": 2},
    "too_long": {"type": "text_duration", "text": "Processing", "max_s": 0.5},
    "not_gone": {"type": "text_gone", "text": "Your basket"},
    "too_often": {"type": "text_count", "text": "Processing", "max_times": 0},
    "too_seldom": {"type": "text_count", "text": "Processing", "min_times": 2},
    "secret": {"type": "no_secrets", "kinds": ["cards"]},
    "low_contrast": {"type": "min_contrast", "ratio": 7},
    "blank": {"type": "no_blank_frames"},
}
BANNER = "<p style='background: #fd5; padding: 18px; margin-top: 0'>The sale ends on Sunday</p>"
SPINNER = """<style>@keyframes turn { to { rotate: 360deg } }</style><h1>Your orders</h1><div style='margin: 90px 200px;
width: 36px; height: 36px; border: 5px solid #26a; border-top-color: #dde; border-radius: 50%;
animation: turn 0.96s linear infinite'></div>"""
BADGE = "<div style='position: fixed; right: 10px; top: {}px; width: 50px; height: 50px; background: {}'></div>"
LOGO = BADGE.format(54, "radial-gradient(#fd5 40%, #2a6 44%)")
BASKET = ORDERS + LOGO
SIGN_IN = """<body style='margin: 60px; background: #fff; font: 17px DejaVu Sans'><h2>Welcome back</h2>
<p>Type your name to go on</p><input><p>New here? Join today</p>"""
SMALL_PAGE, WIDE_TILE = (480, 280), 600
# By the kind of finding, what a run shows in place of the approved basket.
REGRESSIONS = {
    "new_screen": SIGN_IN,
    "new_text": shop(BASKET + "<aside>Prices have gone up</aside>"),
    "changed_text": shop(BASKET.replace("paid in full", "paid in part")),
    "missing_text": shop(BASKET, "p:nth-of-type(2) { visibility: hidden }"),
    "missing_element": shop(ORDERS),
    "new_element": shop(BASKET + BADGE.format(200, "#e83")),
    "changed_look": shop(BASKET, "button { background: #a24 }"),
    "moved": shop(BASKET, "button { margin-left: 150px }"),
}


@contextmanager
def chromium(size: tuple[int, int]) -> Iterator[Callable]:
    with sync_playwright() as playwright:
        yield camera(playwright.chromium.launch(executable_path=shutil.which("chromium")), size)


def finding_of_rule(video: str | Path, rule: dict, kind: str) -> everyframe.Finding:
    Path("rule.json").write_text(json.dumps({"rules": [rule]}))
    return first_of(kind, everyframe.ci(video, rules="rule.json").findings)


def broken_rules() -> Iterator[Tile]:
    for kind, rule in BROKEN_RULES.items():
        video = "rerun.webm" if kind == "blank" else "run.webm"
        finding = finding_of_rule(video, rule, kind)
        yield Tile.of(finding, scaled(frame_at(video, min(finding.start_s, 7.5), finding.box), 330))
    turning = checkout.spinning(checkout.Screen(typed="WELCOME"), 3)
    screens = turning[:40] + checkout.held(turning[40], 1.4) + turning[41:]
    video = write_video("hang.mp4", (screen.picture() for screen in screens))
    for kind, rule in {"hang": {"type": "no_hang"}, "freeze": {"type": "max_freeze_s", "seconds": 1}}.items():
        yield Lanes(4.3, 330).frames(video, height=69).motion(video).tile(finding_of_rule(video, rule, kind))


def faulty_recordings(draw: Callable) -> Iterator[list]:
    """Lists of pictures, each with its seconds."""
    orders, dark = draw(shop()), draw(shop(style=DARK))
    no_button = draw(shop(style="button { visibility: hidden }"))
    yield [
        (draw(shop(styled=False)), 0.4),
        (orders, 1),
        (draw(shop(ORDERS + "<aside>Failed to save your basket</aside>")), 0.2),
        (orders, 1),
        *[(no_button, 0.08), (orders, 0.08)] * 3,
        (orders, 1),
        (draw(shop(BANNER + ORDERS)), 1),
        (draw(shop("")), 2),
    ]
    yield [
        (draw(shop(ACCOUNT, DARK)), 1),
        (orders, 0.2),
        (dark, 1),
        *[(draw(shop(SPINNER, DARK), 0.12 * step), 0.12) for step in range(8)] * 3,
    ]
    yield [
        (draw(shop("<h1>Brass desk lamp</h1><img src='data:,' alt='The lamp, lit'><p>In stock</p>")), 1),
        (draw(shop(ACCOUNT.replace("<p>R", "<p style='margin-top: -24px'>R"))), 1),
        (draw(shop(style="h1 { height: 14px; overflow: hidden }")), 1),
    ]


def ui_faults() -> Iterator[Tile]:
    tiles = {}
    with chromium(SIZE) as draw:
        for number, scenes in enumerate(faulty_recordings(draw)):
            video = film(f"faults-{number}.webm", scenes)
            for finding in everyframe.ci(video).findings:
                tiles[finding.kind] = Tile.of(
                    finding, scaled(frame_at(video, finding.start_s + 0.02, finding.box), 400)
                )
    return (tiles[kind] for kind in get_args(UiFaultKind))


def runs_of_the_shop(*closing_pages: str) -> dict[str, Path]:
    """A good run, and one for each kind of regression. Each page shows for 1.2 s, and the basket is the third."""
    with chromium(SMALL_PAGE) as draw:
        opening = [draw(shop(page + LOGO)) for page in ("<h1>Good morning</h1><p>Two parcels are due</p>", ACCOUNT)]
        baskets = REGRESSIONS | {"good": shop(BASKET), "other_picture": shop(BASKET.replace("radial-", "linear-"))}
        closing = [draw(page) for page in closing_pages]
        runs = {kind: [*opening, draw(page), *closing] for kind, page in baskets.items()} | {"wrong_ending": opening}
    return {kind: film(f"{kind}.webm", [(page, 1.2) for page in pages]) for kind, pages in runs.items()}


def regressions() -> Iterator[Tile]:
    runs = runs_of_the_shop()
    everyframe.approve(runs["good"], baselines="baselines", name="shop")
    for kind in *REGRESSIONS, "wrong_ending":
        finding = first_of(kind, everyframe.ci(runs[kind], baselines="baselines", name="shop").findings)
        shown = frame_at(runs[kind], 2 if kind == "wrong_ending" else 3, finding.box)
        yield Tile.of(finding, side_by_side({"Approved": frame_at(runs["good"], 3), "This run": shown}, WIDE_TILE, 174))


def divergences() -> Iterator[Tile]:
    runs = runs_of_the_shop(shop("<h1>Thank you</h1><p>Call again</p>"))
    good = runs["good"]
    with chromium((400, 400)) as draw:
        square = film("square.webm", [(draw(shop(ORDERS)), 3.6)])
    for other in runs["changed_text"], runs["changed_look"], runs["other_picture"], square:
        result = everyframe.rundiff(good, other)
        pair = {"First run": frame_at(good, 3, result.box), "Second run": frame_at(other, 3, result.box)}
        yield Tile(result.kind, result.summary, side_by_side(pair, WIDE_TILE, 174))

    whole = checkout.record("whole.mp4", checkout.checkout())
    short = checkout.record("unfinished.mp4", checkout.checkout(finish=False))
    result = everyframe.rundiff(whole, short)
    lanes = Lanes(6.4, WIDE_TILE).frames(whole, "first run", height=48).frames(short, "second run", 5.4, 48)
    yield Tile(result.kind, result.summary, lanes.marked(result.first_divergence_s, 6.4))

    lanes, traces = Lanes(4.8, WIDE_TILE).frames(good, height=60), []
    for label, last in {"first run": "click", "second run": "press"}.items():
        traces.append(library_trace(f"{last}.zip", ("goto", 0, 0.9), ("click", 1.1, 2), (last, 2.3, 3.2)))
        lanes.bars(label, [(step.start_s, step.end_s, step.title) for step in everyframe.trace(traces[-1]).steps])
    result = everyframe.rundiff(good, good, trace_a=traces[0], trace_b=traces[1])
    yield Tile(result.kind, result.summary, lanes.marked(result.first_divergence_s, 3.2))
