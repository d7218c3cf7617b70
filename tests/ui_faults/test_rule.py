"""`no_ui_faults` from the command line and from Python, on pages that Chromium drew and OCR read."""

import shutil
from pathlib import Path

import pytest
from support.browser import chromium  # noqa: F401
from support.manual import ROOT
from support.media import flat
from support.traces import library_trace
from support.ui_pages import ACCOUNT, DARK, ORDERS, SIZE, camera, film, shop

import everyframe
from everyframe.capture.sidecar import Navigation, Sidecar, write_sidecar

BANNER = "<p style='background: #fd5; padding: 18px; margin-top: 0'>The sale ends on Sunday</p>"
DAMAGED = """<h1>Help</h1>
<p style='height: 11px; overflow: hidden'>Questions about a delayed package</p><p>Write to us at any time</p>
<p style='line-height: 0.4; padding: 8px 0'>Returns are accepted for thirty days<br>Refunds take about one week</p>
<p>Lamp <img src='data:,' alt='Brass lamp'></p>"""
SCROLLED = f"<div style='height: 89px; overflow: hidden; background: #dde'>{ACCOUNT}</div><p>Kept below the list</p>"
PLAIN_INDEX = "<h2>Demo sites</h2><a href='/shop'>Lantern Stores</a>"


@pytest.fixture(scope="module")
def runs(chromium, tmp_path_factory):  # noqa: F811
    draw, folder = camera(chromium), tmp_path_factory.mktemp("runs")
    orders, white = draw(shop()), flat(255, SIZE)
    toast = draw(shop(ORDERS + "<aside>Failed to save your basket</aside>"))
    faulty = [
        (draw(shop(styled=False)), 0.4),
        (orders, 1),
        (toast, 0.04),
        (orders, 0.96),
        (draw(shop(BANNER + ORDERS)), 1),
        (draw(shop(DAMAGED)), 1),
        (draw(shop("<p style='margin: 150px 0 0 160px'>Loading orders...</p>")), 3.2),
    ]
    padded = white.copy()
    padded[:, 500:] = 128
    skeleton = draw(shop(style="h1, p, button { color: transparent; background: #ddd }"))
    healthy = [
        (padded, 0.2),
        (draw(PLAIN_INDEX), 0.4),
        (white, 0.2),
        (skeleton, 0.4),
        (orders, 1),
        (white, 0.12),
        (draw(shop(SCROLLED)), 2),
    ]
    film(folder / "faulty.webm", faulty)
    film(folder / "healthy.webm", healthy)
    return folder


@pytest.fixture(autouse=True)
def shared_cache(own_folders, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("EVERYFRAME_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "ui-faults-cache"))


def check(video, keys=""):
    Path("rules.yaml").write_text(f"rules: [{{type: no_ui_faults, {keys}}}]", "utf-8")
    return everyframe.ci(video, rules="rules.yaml")


def kinds(result):
    return sorted(finding.kind for finding in result.findings)


def test_each_fault_is_found_once_with_its_time_and_the_severe_ones_lead(runs, cli):
    answer = cli("ci", runs / "faulty.webm")
    findings = answer.json["findings"]
    assert answer.exit == 1
    assert [(each["kind"], each["severity"], each["start_s"]) for each in findings] == [
        ("unstyled_flash", "severe", 0),
        ("error_text", "severe", 1.4),
        ("stuck_spinner", "severe", 4.4),
        ("layout_shift", "warning", 2.4),
        ("broken_image", "warning", 3.4),
        ("overlapping_text", "warning", 3.4),
        ("clipped_text", "warning", 3.4),
    ]
    assert findings[1]["message"] == 'An error message shows at 1.4 s, for 0.04 s: "Failed to save your basket".'
    assert findings[1]["box"] == pytest.approx([416, 354, 198, 18], abs=6)


def test_blanks_padding_a_skeleton_a_plain_page_and_a_scrolled_pane_pass(runs):
    result = check(runs / "healthy.webm")
    assert (result.outcome, result.findings) == ("pass", [])


def test_a_glimpse_of_bare_labels_is_unstyled_unless_the_test_left_that_page(chromium):  # noqa: F811
    draw, labels = camera(chromium), "<div>Toggle sidebar</div><div>Refresh</div><div>Dark mode</div><div>Help</div>"
    icon = "<svg viewBox='0 0 9 9'><circle cx='4' cy='4' r='3'/></svg>"
    video = film("run.webm", [(draw(labels + icon), 0.6), (draw(shop()), 1)])
    assert kinds(everyframe.ci(video)) == ["unstyled_flash"]
    write_sidecar(video, Sidecar(test={"id": "shop"}, navigations=[Navigation(start_s=0.5, end_s=0.7)]))
    assert kinds(everyframe.ci(video)) == []


def test_an_unstyled_flash_is_found_where_the_styled_page_has_the_same_blue(chromium):  # noqa: F811
    draw = camera(chromium)
    video = film("run.webm", [(draw(shop(styled=False)), 0.4), (draw(shop(style="nav a { color: #00e }")), 1)])
    assert kinds(everyframe.ci(video)) == ["unstyled_flash"]


def test_a_glimpse_of_a_bare_form_and_table_is_unstyled(chromium):  # noqa: F811
    labels = "".join(f"<div>{label}</div>" for label in ("Rainfall", "Wind", "Alerts", "Settings", "Gauges"))
    controls = "".join(
        f"<p><button style='padding: 0 16px'>{label}</button></p>" for label in ("Add", "Save", "Remove")
    )
    draw = camera(chromium)
    assert kinds(everyframe.ci(film("run.webm", [(draw(labels + controls), 0.4), (draw(shop()), 1)]))) == [
        "unstyled_flash"
    ]


def test_a_light_theme_is_known_by_its_words_where_it_lays_them_out_otherwise(chromium):  # noqa: F811
    draw = camera(chromium)
    dark, light = draw(shop(style=DARK)), draw(shop(style="main { padding: 27px 35px } nav { padding-top: 21px }"))
    assert kinds(everyframe.ci(film("run.webm", [(dark, 1), (light, 0.2), (dark, 1)]))) == ["light_flash"]
    # A backdrop that lifts between two dialogs shows the same words too.
    dimmed = (light * 0.3).astype(light.dtype)
    assert kinds(everyframe.ci(film("dialogs.webm", [(dimmed, 1), (light, 0.4), (dimmed, 1)]))) == []


def test_kinds_allow_and_the_window_narrow_it_and_warnings_alone_flag(runs):
    video = runs / "faulty.webm"
    warned = check(video, "kinds: [Layout shift, error_text], allow: [failed to save]")
    assert (warned.outcome, warned.exit_code(), kinds(warned)) == ("flagged", 0, ["layout_shift"])
    assert kinds(check(video, "after_s: 1, before_s: 2")) == ["error_text"]
    assert check(video, "kinds: error_text, region: [0, 0, 300, 300]").outcome == "pass"
    with pytest.raises(everyframe.EveryframeError, match="did you mean 'flicker'"):
        check(video, "kinds: [fliker]")


def test_a_click_in_the_trace_beside_the_video_explains_a_shift(runs):
    video = shutil.copy(runs / "faulty.webm", "run.webm")
    library_trace("run.trace.zip", ("click", 0.5, 0.6, "#other"))
    assert "with no input" in check(video, "kinds: layout_shift").findings[0].message
    library_trace("run.trace.zip", ("click", 2.2, 2.3, "#offers"))
    assert check(video, "kinds: layout_shift").outcome == "pass"


def test_the_error_in_the_example_is_found_with_no_rules():
    (finding,) = everyframe.ci(ROOT / "examples/checkout/checkout.webm").findings
    assert (finding.kind, finding.start_s, finding.end_s) == ("error_text", 6.16, 6.24)


def test_expect_video_has_it(runs):
    everyframe.expect_video(runs / "healthy.webm").not_to_have_ui_faults()
    faulty = everyframe.expect_video(runs / "faulty.webm").not_to_have_ui_faults("error_text", allow=["to save"])
    with pytest.warns(UserWarning, match="did not load"):
        faulty.not_to_have_ui_faults("broken_image")
    with pytest.raises(AssertionError, match="without its styles"):
        faulty.not_to_have_ui_faults("unstyled_flash")
