"""`no_secrets`, and the keys `name` and `severity`."""

from pathlib import Path

import pytest
from support.captions import Caption, captioned

# In two parts, so that no scanner takes this file for a leak.
KEY = "AKIA" + "XQ7T3MZP4KD2HW6N"


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    lines = [
        Caption("Account settings", 0, 1),
        Caption(f"Error in {KEY}", 0.4, 0.44, (20, 70)),
        Caption("buyer@example.com", 0, 1, (280, 120)),
        Caption("4242 4242 4242 4242", 0.6, 1, (20, 170)),
        Caption("Code name marmalade", 0.8, 1, (20, 220)),
    ]
    return captioned(tmp_path_factory.mktemp("settings") / "settings.mp4", lines)


@pytest.mark.parametrize(
    ("keys", "times"),
    [
        ("kinds: secrets", [0.4]),
        ("after_s: 0.44", []),
        ("region: [0, 100, 480, 172]", []),
        ("kinds: [Emails, cards]", [0, 0.6]),
        ("kinds: [emails, cards], allow: ['@example.com', {regex: '^4242'}]", []),
        ("kinds: [], words: marmalade", [0.8]),
        ("words: {regex: 'name \\w+'}", [0.4, 0.8]),
    ],
)
def test_when_a_secret_shows(settings, check, keys, times):
    checked = check(settings, f"no_secrets, {keys}")
    assert [finding.start_s for finding in checked.findings] == times
    assert checked.passed == (not times)


def test_no_rule_and_no_report_repeats_a_secret(settings, check):
    rules = "forbid_text, words: [Error, Code name]", "expect_text, text: Error in AKIB", "no_secrets, words: marmalade"
    checked = check(settings, *rules, md="out.md", junit="out.xml", html="out.html")
    assert checked.failed_count == 3
    assert "Error in [hidden]" in checked.rules[0].message
    for text in checked.model_dump_json(), *(path.read_text("utf-8") for path in Path().glob("out.*")):
        assert KEY[4:12] not in text
        assert "marmalade" not in text


def test_a_warning_flags_and_fails_only_when_strict(checkout, check, cli):
    checked = check(
        checkout, "forbid_text, words: declined, severity: Warn, name: No flicker", "expect_text, text: Total"
    )
    assert (checked.outcome, checked.passed, checked.failed_count, checked.flagged_count) == ("flagged", True, 0, 1)
    assert (checked.rules[0].name, checked.findings[0].severity) == ("No flicker", "warning")
    assert [cli.here("ci", checkout, "--rules", "rules.yaml", *flag).exit for flag in ([], ["--strict"])] == [0, 1]


@pytest.mark.parametrize(
    ("rule", "label"),
    [
        ("max_freeze_s, seconds: 9", "No long freeze"),
        ("forbid_text, words: {regex: 'a+b'}, builtin: error_pages", "Must not show /a+b/, error pages"),
        ("forbid_text, words: [one, two, three, four]", 'Must not show "one", "two", and 2 more'),
        ("no_secrets, words: marmalade", "No secrets"),
    ],
)
def test_a_rule_with_no_name_is_described(checkout, check, rule, label):
    assert check(checkout, rule).rules[0].label == label


def test_a_failure_leads_the_warnings(checkout, check):
    checked = check(checkout, "forbid_text, words: Saved, severity: warn", "forbid_text, words: declined")
    assert checked.outcome == "fail"
    assert [(finding.rule, finding.start_s) for finding in checked.findings] == [(1, 2.4), (0, 1.2), (0, 2.8)]


def test_a_warning_that_cannot_be_settled_stops_no_build(cut_short, check):
    assert check(cut_short, "forbid_text, words: Refunded, severity: warn").exit_code() == 0
