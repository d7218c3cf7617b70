"""Error text and layout shifts, on text indexes that are written out here."""

import pytest

from everyframe.capture.sidecar import Activity, UserInput
from everyframe.checks.ui_faults import distinct_faults, find_ui_faults
from everyframe.core import Box, Span
from everyframe.measures import Mark, UiEventsResult
from everyframe.measures.ocr import TextIndex, TextTrack

END_S = 6
PROSE = [
    "When a request does not arrive the client waits and tries again.",
    "After three tries it gives up and you will see this in the log.",
    "The cause is nearly always a proxy that closes idle connections early.",
]


def line(text, x, y, start_s=0, end_s=END_S, moves=()):
    """`moves` are times, each with the line's new height."""
    places = [(time_s, Box(x, top, 8 * len(text), 16)) for time_s, top in [(start_s, y), *moves]]
    return TextTrack(text=text, confidence=1, span=Span(start_s, end_s), places=places)


def column(texts, x=300, y=100, start_s=0, moves=()):
    return [
        line(text, x, y + 40 * at, start_s, moves=[(time_s, y + 40 * at + by) for time_s, by in moves])
        for at, text in enumerate(texts)
    ]


MENU = [line(text, 20, 100 + 27 * at) for at, text in enumerate(["Basket", "History", "Help", "Account", "Sign out"])]


def faults(*tracks, activity=None, also_changes_at=(), unsettled_from=None, marks=()):
    tracks = sorted([*MENU, *tracks], key=lambda track: track.span.start_s)
    times = {time_s for track in tracks for stay, _ in track.stays() for time_s in (stay.start_s, stay.end_s)}
    times = sorted(times | {*also_changes_at})
    nothing = {"light_spells": [], "plain_pages": [], "alternations": [], "spinners": [], "marks": list(marks)}
    states = [state for state in map(Span, times, times[1:]) if state.start_s != unsettled_from]
    events = UiEventsResult(page=Box(0, 0, 1280, 720), states=states, empty_panel=None, **nothing)
    return distinct_faults(find_ui_faults(TextIndex(tracks=tracks), events, activity))


def texts(*tracks):
    return [fault.text for fault in faults(*tracks)]


@pytest.mark.parametrize("error", ["KeyError: 'price'", "502 Bad Gateway", "Failed to connect", "Payment failed"])
def test_an_error_counts_over_a_document_and_not_in_it(error):
    assert texts(*column([*PROSE, error])) == []
    assert texts(*column(PROSE), line(error, 300, 220, 2, 2.04)) == [error]


def test_a_page_that_is_an_error_counts():
    explained = column(["Internal Server Error", *PROSE[:2]], start_s=1)
    assert texts(*explained) == ["Internal Server Error"]
    assert texts(*column(["Orders", "Failed to load your orders"])) == ["Failed to load your orders"]


def test_a_status_in_a_table_and_an_entry_in_a_log_are_content():
    orders = column(["1041", "1042", "1043"], x=200)
    assert texts(*orders, *column(["Sent", "Payment failed", "Failed to deliver"])) == []
    assert texts(*orders, *column(["Sent", "Packed"]), line("Payment failed", 300, 180, 2)) == []
    assert texts(*column(["Started worker", "Read config", "Failed to open cache", "Listening"])) == []
    assert texts(*orders, *column(["12.50", "NaN", "8.00"])) == ["NaN"]


def test_what_is_typed_is_no_error():
    steps = ["Failed to s", "Failed to sa", "Failed to sav"]
    typed = [line(text, 300, 50, 1 + at / 10, 1 + (at + 1) / 10) for at, text in enumerate(steps)]
    assert texts(*typed, line("Failed to save", 300, 50, 1.3)) == []


def test_any_word_of_failure_counts_if_it_only_flashes_up():
    toast = "The export job has crashed"
    assert texts(line(toast, 900, 600, 2, 2.3)) == [toast]
    assert texts(line(toast, 900, 600, 2, 4)) == texts(line(toast, 900, 600, 1, 1.3), line(toast, 300, 90, 2)) == []
    assert texts(*column(["Debug", "Info", "Warning"]), line("Error", 300, 220, 2, 2.5)) == []


def test_a_long_line_that_flashes_up_counts_if_it_reports_and_not_if_it_supposes():
    for report in "Search index unavailable (503)", "Autosave is paused because the server did not answer in time":
        assert texts(line(report, 700, 600, 2, 2.3)) == [report]
    assert texts(line("We keep your draft if the server did not answer in time", 700, 600, 2, 2.3)) == []


@pytest.mark.parametrize("result", ["When the upload has timed out", "Timer failed"])
def test_a_result_of_a_search_as_you_type_is_no_error_and_what_follows_a_form_is(result):
    query = line("ti", 300, 50, 1, 1.8), line("tim", 300, 50, 1.8)
    card = line("4242 42", 300, 50, 1, 1.8), line("4242 4242", 300, 50, 1.8)
    assert texts(*query, line(result, 300, 90, 2.1, 2.4)) == []
    assert texts(*card, line(result, 300, 90, 2.1, 2.4)) == [result]


def test_a_value_or_a_template_is_no_error_where_the_page_is_about_it():
    assert texts(*column([*PROSE, "Last updated: undefined"])) == ["Last updated: undefined"]
    assert texts(*column([*PROSE, "The order in which the retries are made is undefined."])) == []
    for hole in "to [object Object]", "in NaN days,":
        listed = f"Your order will be sent {hole} as soon as it is packed."
        assert texts(*column([*PROSE, listed])) == [listed]
    assert texts(*column(["const total = basket.total;", "undefined", "const count = 3;"])) == []
    assert texts(*column(["Name", "size", "colour"], x=200), *column(["Default", "undefined", "red"])) == []
    assert texts(*column(["Hi {{ first_name }},"])) == ["Hi {{ first_name }},"]
    assert texts(*column(["Edit template", "Hi {{ first_name }},"])) == []


def test_a_dotted_name_is_a_key_only_among_labels():
    assert texts(*column(["Price", "product.details.pickup_time", "Allergens"])) == ["product.details.pickup_time"]
    ragged = line("Gift wrap", 310, 100), line("basket.options.send_receipt", 330, 140), line("Order", 400, 180)
    assert texts(*ragged) == ["basket.options.send_receipt"]
    assert texts(*column(["Events", "order.payment.settled", "order.parcel.sent", "Next"])) == []


def test_a_trace_is_one_fault_however_often_it_shows_and_its_secret_is_hidden():
    key = "sk_live_" + "4eC39HqLyjWDarjtT1zdp7dc"
    trace = f"AuthError: bad key {key}", "at charge (pay.js:12:3)", "at submit (form.js:80:11)"
    twice = [line(text, 300, 400 + 18 * at, when, when + 0.2) for when in (1, 3) for at, text in enumerate(trace)]
    (fault,) = faults(*twice)
    assert (fault.finding.start_s, fault.finding.box.height) == (1, 52)
    assert "AuthError: bad key" in fault.finding.message
    assert key[8:] not in fault.finding.message + fault.identity.model_dump_json()


def test_a_fault_is_known_in_another_run_whatever_its_numbers():
    first, again, other = (
        faults(line(text, x, 600, 2, 3))[0].identity
        for text, x in [("Failed to save order 1041", 900), ("Failed to save order 77", 40), ("Failed to log in", 900)]
    )
    assert (first.matches(again), first.matches(other)) == (True, False)


def test_a_tangle_that_cannot_be_read_is_overlapping_text_unless_the_page_is_full_of_them():
    heading = line("Before you begin", 300, 100)
    marks = [Mark(kind="tangled_line", span=Span(0, END_S), box=Box(300, y, 600, 18)) for y in (130, 160, 190)]
    (fault,) = faults(heading, marks=marks[:1])
    assert (fault.kind, 'under "Before you begin"' in fault.finding.message) == ("overlapping_text", True)
    assert faults(heading, marks=marks) == faults(marks=marks[:1]) == []


def test_a_tangle_in_a_few_strokes_of_a_large_line_is_no_fault():
    heading = line("Installation", 300, 100)
    for height, count in (16, 1), (6, 0):
        mark = Mark(kind="tangled_line", span=heading.span, box=Box(300, 100, 60, height))
        assert len(faults(heading, marks=[mark])) == count


def test_one_edge_that_cuts_a_row_is_one_fault_and_icons_and_lines_that_scroll_sideways_are_none():
    def cut(kind, *tracks):
        return [Mark(kind=kind, span=track.span, box=track.box_at(0)) for track in tracks]

    row, icons = (line("Brass lamp", 300, 100), line("Sent on Monday", 600, 100)), line("\u53e3Q\u25a1", 300, 200)
    assert [fault.text for fault in faults(*row, icons, marks=cut("cut_line", *row, icons))] == ["Brass lamp"]
    first, second = column(["await send(order, addre", "await print(label, parc"])
    assert "Give it more width" in faults(first, marks=cut("cut_end", first))[0].finding.message
    assert faults(first, second, marks=cut("cut_end", first)) == []


ARTICLE = ["Welcome to the shop and its catalogue", "Lamps and shades", "Blankets and rugs", "Tables and chairs"]
BANNER = line("The sale ends on Sunday", 300, 100, 2)


def test_content_that_a_late_banner_pushes_down_is_a_shift_of_that_size():
    (fault,) = faults(*column(ARTICLE, moves=[(2, 72)]), BANNER)
    assert (fault.kind, fault.finding.severity, fault.finding.start_s) == ("layout_shift", "warning", 2)
    assert f'"{ARTICLE[0]}" on jumps 72 px down' in fault.finding.message


def test_an_input_explains_a_shift_for_half_a_second():
    def count(**known):
        return len(faults(*column(ARTICLE, moves=[(2, 72)]), BANNER, **known))

    def acting(kind, time_s):
        return Activity(inputs=[UserInput(kind=kind, start_s=time_s, end_s=time_s)])

    assert [count(activity=acting("click", time_s)) for time_s in (1.4, 1.6, 2.3)] == [1, 0, 1]
    assert count(activity=acting("script", 1.9)) == 1
    assert [count(also_changes_at=[time_s]) for time_s in (1.4, 1.8)] == [1, 0]


def test_a_progress_bar_that_came_with_the_page_is_no_sign_of_an_input():
    page = *column(ARTICLE, start_s=1, moves=[(2, 72)]), BANNER
    assert faults(*page, also_changes_at=[1.7]) == []
    assert [fault.kind for fault in faults(*page, also_changes_at=[1.7], unsettled_from=1)] == ["layout_shift"]


def test_the_tick_of_a_clock_is_no_sign_of_an_input():
    clock = line("09:41:07", 1100, 20, 0, 1.8), line("09:41:08", 1100, 20, 1.8)
    assert [fault.kind for fault in faults(*column(ARTICLE, moves=[(2, 72)]), BANNER, *clock)] == ["layout_shift"]


def test_scrolling_and_a_page_that_is_still_being_laid_out_are_no_shifts():
    heading = [line("Catalogue of the season", 300, 60, 0, 2), line("Catalogue of the season", 300, 60, 4)]
    there_and_back = *column(ARTICLE, moves=[(2, -80), (4, 0)]), *heading, line("Mirrors", 300, 180, 2, 4)
    assert faults(*there_and_back) == faults(*there_and_back, activity=Activity()) == []
    assert faults(*column(ARTICLE, start_s=1.9, moves=[(2, 72)]), BANNER) == []
