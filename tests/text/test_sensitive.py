import random
import string

import pytest

from everyframe import Box, EveryframeError, Span
from everyframe.checks.secrets.builtin import builtin_matcher
from everyframe.checks.secrets.secret_text import Secrets
from everyframe.core import limits
from everyframe.measures.ocr.index import Text
from everyframe.measures.ocr.layout import reading_blocks
from everyframe.measures.ocr.matchers import literal_matcher, regex_matcher
from everyframe.measures.ocr.tracks import TextIndex, TextTrack

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "R7kq2ZpX9mWc4TnB8vYd"


def found(matcher, *lines):
    """The parts that match, where the lines are set one under another. A line may come with its own place."""
    tracks = []
    for row, line in enumerate(lines):
        text, x, y = line if isinstance(line, tuple) else (line, 10, 20 * row)
        places = [(0.0, Box(x, y, 8 * len(text), 14))]
        tracks.append(TextTrack(text=text, confidence=1, span=Span(0, 1), places=places))
    return [
        hit.track.text[slice(*hit.part)] for hit in Secrets.find({Text(): TextIndex(tracks=tracks)}, [matcher]).hits
    ]


@pytest.mark.parametrize(
    ("kind", "before", "match"),
    [
        ("secrets", "key ", "AKIA" + "J7QX2MZP9WC4TNB8"),
        ("secrets", "", "ghp_" + RANDOM),
        ("secrets", "underscores lost: ", "sk live " + RANDOM),
        ("secrets", "", "sk-" + "proj-" + RANDOM),
        ("secrets", "", "xoxb-" + "1234567890-" + RANDOM),
        ("secrets", "jwt ", "eyJ" + f"{RANDOM}.{RANDOM}.{RANDOM}"),
        ("secrets", "a space added: ", f"ghp_{RANDOM} 3HsJ6gFa"),
        ("secrets", "DB_PASSWORD=", "hunter2!"),
        ("secrets", "Authorization: Bearer ", "abcdef0123456789"),
        ("secrets", "no name ", RANDOM + "3HsJ6gFa5LeU"),
        ("secrets", "docker login --password ", "hunter2"),
        ("secrets", "deploy --access-token ", "ab12cd34"),
        ("secrets", "curl -s -u admin:", "hunter2"),
        ("secrets", "mysql -u root ", "-phunter2"),
        ("emails", "To: ", "mara.quist+shop@mail.example.co.uk"),
        ("emails", "", "mara @example. com"),
        ("cards", "Visa ", "4242 4242 4242 4242"),
        ("cards", "one digit misread ", "4242-4242-4242-4243"),
        ("cards", "Amex ", "3782 822463 10005"),
        ("cards", "row 12 ", "5555555555554444"),
    ],
)
def test_builtins_find(kind, before, match):
    assert found(builtin_matcher(kind), before + match) == [match]


@pytest.mark.parametrize(
    "line",
    [
        "Password: ••••••••",
        "Password: ***大***大",
        "Password: required",
        "Forgot your password?",
        "--password TEXT",
        "pass --token to sign in",
        "login --password $DB_PASSWORD2 --token <token>",
        "login --password --retries2",
        "mysql -u root -p shop -P3306 --port 3306",
        "docker run -u 1000:1000 --name mysql -p3306:3306",
        "<password>${env.PASSWORD}</password>",
        "task-management-for-small-teams",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "id 123e4567-e89b-12d3-a456-426614174000",
        "src/components/CheckoutForm2/useShippingAddress",
        "AbstractSingletonProxyFactoryBean2",
        "Order 4242424242424241",
        "at 1700000000004 ms on 2024-05-17",
        "Call +44 20 7946 0958",
        "@mara said so, in react@18.2.0",
    ],
)
def test_builtins_leave(line):
    assert not [kind for kind in ("secrets", "emails", "cards") if found(builtin_matcher(kind), line)]


def test_a_password_in_an_address():
    assert found(builtin_matcher("secrets"), "postgres://app:s3cr3t@db/shop") == ["s3cr3t"]


def test_a_password_in_xml():
    assert found(builtin_matcher("secrets"), "<password>hunter2</password>") == ["hunter2"]


def test_a_match_may_wrap_between_words_or_inside_one():
    assert found(builtin_matcher("cards"), "Card 4242 4242", "4242 4242 on file") == ["4242 4242", "4242 4242"]
    assert found(builtin_matcher("emails"), "Write to mara.quist@exa", "mple.org now") == ["mara.quist@exa", "mple.org"]
    assert found(literal_matcher("", "Mara Quist"), "Signed in as Mara", "Quist today") == ["Mara", "Quist"]


def test_a_cell_wraps_beside_its_neighbour_and_a_value_follows_its_label():
    cells = ("mara.quist@exa", 10, 0), ("Admin", 150, 0), ("mple.org", 10, 18)
    assert found(builtin_matcher("emails"), *cells) == ["mara.quist@exa", "mple.org"]
    assert found(builtin_matcher("secrets"), ("Password:", 10, 0), ("hunter2", 110, 0)) == ["hunter2"]


def test_the_words_around_a_whole_match_are_not_taken_for_part_of_it():
    lines = "Please send your questions to", "mara.quist@example.org", "Thanks again"
    assert found(builtin_matcher("emails"), *lines) == ["mara.quist@example.org"]


def test_an_address_that_is_half_typed_does_not_run_on_into_the_next_sentence():
    assert not found(builtin_matcher("emails"), "Email mara.quist@example.", "Row 1 is free")


def test_lines_far_apart_do_not_join():
    assert not found(literal_matcher("", "Mara Quist"), ("Mara", 10, 0), ("Quist", 10, 200))


@pytest.mark.parametrize(
    "seen",
    [
        "TANGERINE-harbour-1017",
        "tangerine - Harb0ur-l0I7",
        "tangerine-Harbcur-1017",
        "tangerine-Harb",
        "ine-Harbour-1017",
    ],
)
def test_a_text_matches_when_misread_or_cut_off(seen):
    assert found(literal_matcher("", "tangerine-Harbour-1017"), seen) == [seen]


def test_a_short_text_must_be_exact_however_it_was_typed():
    assert not found(literal_matcher("", "INV-7301"), "INV-7302")
    assert found(literal_matcher("", "Jose\u0301"), "Hi Jos\u00e9!") == ["Jos\u00e9"]


def test_a_pattern_that_runs_away_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PATTERN_SECONDS", 0.05)
    with pytest.raises(EveryframeError, match="pattern 1 took over"):
        found(regex_matcher("pattern 1", r"(a|aa)+$"), "a" * 80 + "!")


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("SECRET_KEY_BASE=", "9f86d081884c7d659a2feaa0c55ad015", ""),
        ("SECRETKEY BASE=", "9f86d081884c7d659a2feaa0c55ad015", ""),
        ("DB_PASS=", "Tr0ub4dor&3x", ""),
        ("DB PASS=", "marmalade", ""),
        ("smtpPass: ", "marmalade", ""),
        ("ENCRYPTI0N KEY=", "2b7e151628aed2a6abf7158809cf4f3c", ""),
        ("MAILER_KEY_PROD=", "2b7e151628aed2a6abf7158809cf4f3c", ""),
        ("Passphrase: ", "correct horse battery staple", ""),
        ("Recovery phrase: ", "add oak fee ice jar", ""),
        ("PASSWORD=", "my dog has fleas", ""),
        ('{"password": "', "open the door", '", "port": 5432}'),
        ("password=", "hunter2", " user=mara"),
        ("", "shpat_" + "2b7e151628aed2a6abf7158809cf4f3c", ""),
    ],
)
def test_a_value_is_found_whole_by_its_name(before, value, after):
    assert found(builtin_matcher("secrets"), before + value + after) == [value]


@pytest.mark.parametrize(
    "line",
    [
        "PASS: test_login",
        "second pass: done",
        "pass=1204 fail=0",
        "bypass=always",
        "Password: Enter your password",
        "DB_PASS=${DB_PASS}",
        "API_KEY=<your key>",
        "token = get_token()",
        "def run(token: str, secret: bytes):",
        "PWD=/home/mara/shop",
        "max_tokens=4096",
        "PUBLIC_KEY=2b7e151628aed2a6abf7158809cf4f3c",
        "cache key: 2b7e151628aed2a6abf7158809cf4f3c",
        "key=shippingAddressLine2",
    ],
)
def test_a_name_alone_makes_no_secret(line):
    assert not found(builtin_matcher("secrets"), line)


def test_a_passphrase_ends_with_its_line():
    assert found(builtin_matcher("secrets"), "Passphrase: add oak fee", "Keep it safe") == ["add oak fee"]


@pytest.mark.parametrize("form", ["2026-05-{:02}", "{:02}-05-2026"])
def test_a_column_of_dates_is_no_card(form):
    assert not found(builtin_matcher("cards"), *map(form.format, range(1, 29)))


def test_a_column_of_line_numbers_is_no_card():
    assert not found(builtin_matcher("cards"), *map(str, range(20, 70)))


@pytest.mark.parametrize("marks", ["", "-_", "+/"])
def test_nearly_every_random_key_is_found(marks):
    chance = random.Random(7)
    keys = ["".join(chance.choices(string.ascii_letters + string.digits + marks, k=32)) for _ in range(1000)]
    assert sum(not list(builtin_matcher("secrets").find(key)) for key in keys) <= 5


@pytest.mark.parametrize(
    ("kind", "whole", "line", "fragments"),
    [
        ("secrets", "ghp_" + RANDOM, "Key ending 9mWc4TnB8vYd", ["9mWc4TnB8vYd"]),
        ("secrets", "ghp_" + RANDOM, "Key ending 8vYd", []),
        ("cards", "4539 1488 0343 6467", "Card 4539 1488 0843 646", ["4539 1488 0843 646"]),
        ("emails", "mara.quist@example.org", "Visit example.org/help", []),
        ("secrets", "DB_PASS=password123", "Forgot your password?", []),
    ],
)
def test_what_shares_a_long_run_with_a_secret_is_secret(kind, whole, line, fragments):
    assert found(builtin_matcher(kind), whole, (line, 10, 300))[1:] == fragments


def test_a_secret_is_traced_back_to_its_first_letter_in_its_field_alone():
    texts = "Number", "4", "453", "4539 14", "4539 1488 0343 6467"
    tracks = [
        TextTrack(text=text, confidence=1, span=Span(at, at + 1), places=[(at, Box(10, 0, 8 * len(text), 14))])
        for at, text in enumerate(texts)
    ]
    tracks.append(TextTrack(text="45 items", confidence=1, span=Span(0, 4), places=[(0, Box(10, 200, 60, 14))]))
    secrets = Secrets.find({Text(): TextIndex(tracks=tracks)}, [builtin_matcher("cards")])
    assert [hit.track.text for hit in secrets.hits] == list(texts[1:])
    assert secrets.mask('"4539 14" is on screen at 4 s') == '"[hidden]" is on screen at 4 s'


def test_the_layout_that_is_kept_up_is_the_one_worked_out_afresh():
    chance, tracks = random.Random(3), []
    for _ in range(120):
        start_s = chance.randrange(40)
        places = [(start_s + at, Box(chance.randrange(300), chance.randrange(200), 50, 12)) for at in range(2)]
        tracks.append(
            TextTrack(text="a", confidence=1, span=Span(start_s, start_s + chance.randint(2, 20)), places=places)
        )
    afresh = set()
    for time_s in range(60):
        # In the order in which they came, which settles ties.
        shown = sorted((track.span.start_s, at) for at, track in enumerate(tracks) if track.span.contains(time_s))
        still = [
            TextTrack(text="a", confidence=1, span=Span(0, 1), places=[(0, tracks[at].box_at(time_s))])
            for _, at in shown
        ]
        afresh |= {tuple((shown[at][1], split) for at, split in block) for block in reading_blocks(still)}
    assert reading_blocks(tracks) == afresh
