"""What a run's waits and its last moment may explain, which flags it, and what they may not, which fails it."""

import pytest
from support.depot import ROWS, against, film, messages, only_finding, page
from support.media import with_text

import everyframe

FORM, SAVED = page(*ROWS), page("Your parcel is booked", "Hand it in by Friday", size=22)
MENU = page("Send a parcel", "Find a depot", "Ask for help", size=26)
PADDING_S = 1.04
"""For so long Playwright's video shows whatever was painted last."""


@pytest.mark.parametrize(("waited_s", "outcome"), [(0.4, "fail"), (1.4, "flagged")])
def test_what_comes_only_after_a_longer_wait_than_any_approved_one_is_a_warning(waited_s, outcome):
    first, second = page(*ROWS[:2]), page(*ROWS)
    hint = page(*ROWS[:2], None, None, "Press to see more")
    shown = film((first, waited_s), (hint, 0.4), (first, 0.2), (second, 1))
    result = against([film((first, 1), (second, 1))], shown)
    assert (result.outcome, len(result.findings)) == (outcome, 1)
    assert ("tooltip" in result.findings[0].message) == (outcome == "flagged")


def test_a_run_may_end_before_a_toast_is_due_to_go_but_not_keep_it():
    plain, toast = page(*ROWS, *ROWS[:1]), page(*ROWS, *ROWS[:1], "Label printed")
    approved = film((plain, 0.4), (toast, 1.2), (plain, 1.2))
    assert not messages(against([approved], film((plain, 0.4), (toast, 1))))
    assert only_finding(against([approved], film((plain, 0.4), (toast, 3)))).kind == "wrong_ending"


def hurried(*pictures):
    """A test that never pauses."""
    return film(*((picture, 0.4) for picture in pictures[:-1]), (pictures[-1], PADDING_S))


@pytest.mark.parametrize(
    ("approved", "shown", "doubt"),
    [([MENU, FORM], [MENU, FORM, SAVED], "what came next"), ([MENU, FORM, SAVED], [MENU, FORM], "cut short")],
)
def test_a_test_that_ends_at_once_may_or_may_not_record_its_last_page(approved, shown, doubt):
    result = against([hurried(*approved), hurried(*approved)], hurried(*shown))
    assert result.outcome is everyframe.Outcome.FLAGGED
    assert all(doubt in message for message in messages(result))


@pytest.mark.parametrize(
    "last",
    [
        page("Your parcel is lost", "Hand it in by Friday", size=22),
        page("Sign in to go on", None, "Forgotten your name?", size=28),
    ],
)
def test_a_test_that_ends_at_once_still_fails_on_a_wrong_last_page(last):
    assert against([hurried(MENU, FORM, SAVED)], hurried(MENU, FORM, last)).outcome is everyframe.Outcome.FAIL


@pytest.mark.parametrize(
    ("approved_s", "shown"),
    [
        (1.4, [(SAVED, 0.4), (page("Sign in to go on", size=28), PADDING_S)]),
        (PADDING_S, [(SAVED, 0.4), (page("Sign in to go on", size=28), 2.5)]),
        (2.5, [(MENU, PADDING_S)]),
        (PADDING_S, [(with_text(FORM, "Your session has run out", (24, 220), 18), PADDING_S)]),
    ],
)
def test_another_ending_fails_where_the_end_of_a_recording_cannot_explain_it(approved_s, shown):
    start = (MENU, 1.2), (FORM, 1.2)
    assert against([film(*start, (SAVED, approved_s))], film(*start, *shown)).outcome is everyframe.Outcome.FAIL


def test_a_word_that_is_wrong_for_all_of_a_brief_stay_fails():
    north, south = (page(*ROWS, f"Mend the fence on the {side} platform") for side in ("north", "south"))
    assert "south" in only_finding(against([hurried(MENU, north, SAVED)], hurried(MENU, south, SAVED))).message


def test_a_sentence_that_ends_otherwise_fails_however_soon_the_run_ends():
    sent, lost = (page(f"Thank you. Your receipt is {end}.") for end in ("on its way", "lost"))
    assert "lost" in only_finding(against([film((MENU, 1), (sent, 0.8))], film((MENU, 1), (lost, 0.8)))).message


def test_a_look_that_is_wrong_for_all_of_a_brief_stay_flags_the_run():
    blue, red = FORM.copy(), FORM.copy()
    blue[200:240, 24:140], red[200:240, 24:140] = (40, 90, 230), (220, 40, 40)
    result = against([hurried(MENU, blue, SAVED)], hurried(MENU, red, SAVED))
    assert result.outcome is everyframe.Outcome.FLAGGED
    assert [finding.kind for finding in result.findings] == ["changed_look"]
