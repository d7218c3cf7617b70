"""Finds keys, tokens and passwords in OCR text: by an issuer's prefix, by their name, or because they look random.

The recogniser may drop an underscore or read it as a space, add a space, or get a letter's case wrong, so these
patterns are looser than those of a scanner for source code. Every repeat is bounded or follows a fixed start, so none
can run away. Lines that are read in turn arrive joined by a line feed.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from math import log2
from string import ascii_lowercase

from everyframe.measures.ocr import TextRange

_KEY_HEADING = r"BEG[I1l]N [A-Z ]{0,20}PR[I1l]VATE KEY"
_WEBHOOK_HOSTS = r"hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/"
_ISSUER_PATTERNS = (
    r"(?:AK[I1l]A|AS[I1l]A)[A-Z0-9]{12,}",  # AWS
    r"gh[pousr][_ ]{1,2}[a-z0-9]{16,}|github[_ ]pat[_ ]\w{16,}|gl(?:pat|ptt|rt|dt)-[\w-]{16,}",  # GitHub, GitLab
    r"[sr]k[_ ]{0,2}(?:live|test)[_ ]{1,2}[a-z0-9]{8,}|whsec[_ ][a-z0-9]{16,}",  # Stripe
    r"sk-[\w-]{16,}",  # OpenAI, Anthropic
    r"(?:xox[abeprs]|xapp)-[\w-]{10,}",  # Slack
    rf"(?:{_WEBHOOK_HOSTS})\S{{10,}}",
    r"A[I1l]za[\w-]{20,}|ya29\.[\w-]{20,}|G[O0]CSPX-[\w-]{16,}",  # Google
    r"(?:npm|hf)_[a-z0-9]{24,}|pypi-Ag[\w-]{20,}|SG\.[\w-]{16,}\.[\w-]{8,}",  # npm, Hugging Face, PyPI, SendGrid
    # These are hexadecimal, and would pass for hashes: DigitalOcean, Shopify, Databricks, RubyGems, Pulumi, Postman.
    r"(?:do[opr][_ ]?v1|shp(?:at|ca|pa|ss)|dapi|rubygems|pul-|PMAK-)[_ ]?[0-9a-f]{24}[\w-]*",
    r"(?:SK|key-)[0-9a-f]{32}\b|[0-9a-f]{32}-us\d{1,2}\b",  # Twilio, Mailgun, Mailchimp
    r"AGE-SECRET-KEY-1\w{16,}",
    r"eyJ[\w-]{10,}(?:\.[\w-]*){0,2}",  # JSON Web Tokens
    _KEY_HEADING,
)
_ISSUED_KEY = re.compile(rf"(?<![a-z0-9])(?:{'|'.join(_ISSUER_PATTERNS)})", re.IGNORECASE | re.ASCII)
_PUBLIC_PREFIX = re.compile(rf"^(?:{_KEY_HEADING}|{_WEBHOOK_HOSTS})", re.IGNORECASE)
# What follows a space that the recogniser put into a key: anything with a digit, or a capital within it.
_REST_OF_KEY = re.compile(r"\S*(?:\s(?=\S*\d|\S+[A-Z])(?![A-Z][\w ]{0,40}=[^=\s])\S+)*")
_IN_HEADER_OR_URL = re.compile(
    r"\b(?:bearer|authorization:\s?(?:basic|token))\s([\w.+/=~-]{12,})|://[^\s/:@]{0,64}:([^\s/@]{3,128})@",
    re.IGNORECASE,
)
# A password that no sign assigns: after a flag, in curl's or MySQL's own form, or as an XML element. After a flag it
# needs a digit or a symbol, since help and prose put words there.
_IN_COMMAND_OR_XML = re.compile(
    r"(?<![\w-])--(?:[a-z]{1,16}-){0,3}(?:password|passwd|token|secret|api-?key) [\"']?"
    r"(?=[a-z_-]{0,128}[\d!@#%^&+])([^\s\"'-][^\s\"']{3,128})"
    r"|\bcurl\b[^\n]{0,200}? (?:-u ?|--user )[\"']?[^\s:]{1,64}:([^\s\"']{3,128})"
    r"|\b(?:mysql|mariadb)[a-z]{0,5} [^\n]{0,200}?(?<= )(?-i:-p)(?![\d.]+:\d)[\"']?([^\s\"']{4,128})"
    r"|<(?:password|secret|token|api_?key)>([^\s<]{4,128})</",
    re.IGNORECASE,
)
_LONG_RUN = re.compile(r"[A-Za-z0-9+/_-]{24,}={0,2}")
_LONG_WORD = re.compile(r"[A-Za-z0-9]{24,}")

# Characters. The maxima bound the work for each assignment; a shorter value is a flag or a count.
_MAX_NAME_LENGTH = 48
_MIN_VALUE_LENGTH = 4
_MAX_VALUE_LENGTH = 1024
_ASSIGNMENT = re.compile(r"[\"']?\s?(?P<sign>:=|=>|:(?!:|//)|=(?!=))\s?(?P<quote>[\"'`]?)(?=\S)")
_NAME = re.compile(r"[\w .-]*\Z")
# A name is matched with its separators taken out, since the recogniser keeps only some of them.
_PHRASE_NAME = re.compile(r"(?:pass|seed|recovery|secret)phrase$|mnemonic$")
_SECRET_NAME = re.compile(
    r"(?:passw(?:or)?d|passcode|pwd|secret|token|keybase"
    r"|(?:ap[i1l]|access|secret|private|encrypt[i1l]on|signing|master|auth|account)key)\d?$"
)
_SHORT_PASSWORD_NAME = re.compile(r"(?:pass(?<!bypass)(?<!compass)|pw)$")
_KEY_NAME = re.compile(r"(?:key|secret|token|passw(?:or)?d|auth|credential|salt|pepper|sess(?:ion)?id)[a-z0-9]{0,12}$")
_PUBLIC_NAME = re.compile(
    r"(?:pub|public|publishable|primary|foreign|cache|sort|partition|idempotency|site|host|object)key"
    r"|author(?!iz)|key(?:board|word|frame)|(?:(?<!sess)(?<!session)id|name|file|path|dir|url|uri|type|version|hash)$"
)
_KEY_VALUE = re.compile(r"(?:base64:)?(?=[\w+/=-]*\d)(?=[\d_+/=-]*[a-z])[\w+/=-]*[a-z0-9]{16}", re.IGNORECASE)
_WORDS_AND_A_NUMBER = re.compile(r"\D*\d+\D*")
_MORE_WORDS = re.compile(r"(?: [^\s:=]+(?=\s|$))*")
# The recogniser may take an asterisk for a star, or for a Chinese character of that shape.
_MASK_CHARACTERS = "*•●·★☆大木水米\uff0a.\"'`,;"
# What stands where a value would: a variable, a template, a call, a look-up, a path, or a mask.
_PLACEHOLDER = re.compile(
    r"\$[{(]|\$[A-Z_]+\W*$|\{\{|%[(s]|[<{\[][a-z _.-]+[>}\]]|x{4,}\W*$|y[o0]ur[_ -]"
    r"|[a-z_.]+[(\[](?:[)\"']|$|[a-z_.]+[,)\]])|(?:self|this|process|os|env|config|settings|request|req|args)\.[a-z_]"
    r"|/(?:home|users|root|usr|var|tmp|opt|etc|run|app|work\w*)\b",
    re.IGNORECASE,
)
# What a form, a message or a type annotation puts after such a name.
_ORDINARY_WORD = re.compile(
    "required|optional|invalid|incorrect|expired|missing|none|null|true|false|undefined|empty|hidden|redacted"
    "|str|string|int|bool|bytes|enter|forgot|forgotten|confirm|must|please|show|hide|reset|change|remember|sign|login"
    "|password|passphrase|secret|token|weak|strong|minimum",
    re.IGNORECASE,
)

# Percent of the letters in English text, from a to z. The rarest are raised, as abbreviations favour them.
_ENGLISH = 8, 1.5, 3, 4, 12, 2, 2, 4, 7, 0.4, 0.8, 4, 2.5, 7, 7, 2.5, 0.4, 6, 6.5, 9, 3, 1, 1.5, 0.7, 1.7, 0.4
_LETTER_BITS = {letter: log2(100 / 26 / percent) for letter, percent in zip(ascii_lowercase, _ENGLISH, strict=True)}
# The chance of a small letter, a capital and a digit after each class of character: in a name (empirical), in a key.
_CLASSES = "aA0"
_IN_NAMES = {"a": (0.82, 0.13, 0.05), "A": (0.55, 0.38, 0.07), "0": (0.2, 0.2, 0.6)}
_IN_KEYS = 26 / 62, 26 / 62, 10 / 62
_TRANSITION_BITS = {
    (previous, following): log2(in_keys / in_names)
    for previous, chances in _IN_NAMES.items()
    for following, in_keys, in_names in zip(_CLASSES, _IN_KEYS, chances, strict=True)
}
# One character in 32 of a base64 key is punctuation, and about one in 8 of a path.
_PUNCTUATION_BITS = -1.0
# Hashes, UUIDs and most ids have one case, and a word beside one does not make it a key.
_MIN_FRACTION_OF_EACH_CASE = 1 / 8


def find_credentials(text: str) -> Iterator[TextRange]:
    for start, stop in _find_keys(text):
        rest = _REST_OF_KEY.match(text, stop) if text[stop : stop + 1] != "@" else None
        yield start, rest.end() if rest else stop
    yield from _find_captured_values(_IN_COMMAND_OR_XML, text)
    yield from _find_named_values(text)


def strip_public_prefix(credential: str) -> str:
    """The credential without a PEM heading or a webhook's host, which give nothing away where they show alone."""
    return _PUBLIC_PREFIX.sub("", credential)


def _find_keys(text: str) -> Iterator[TextRange]:
    """Keys that need no name, each up to its first space."""
    yield from (found.span() for found in _ISSUED_KEY.finditer(text))
    yield from _find_captured_values(_IN_HEADER_OR_URL, text)
    for run in _LONG_RUN.finditer(text):
        # The words of a path may outweigh the key at its end.
        if any(map(_looks_random, {run[0], *_LONG_WORD.findall(run[0])})):
            yield run.span()


def _find_captured_values(pattern: re.Pattern[str], text: str) -> Iterator[TextRange]:
    """The last group of each match, unless it is a mask or a placeholder."""
    for found in pattern.finditer(text):
        group = found.lastindex or 0
        if found[group].strip(_MASK_CHARACTERS) and not _PLACEHOLDER.match(found[group]):
            yield found.span(group)


def _find_named_values(text: str) -> Iterator[TextRange]:
    """The values in assignments such as `password=...` or `"apiKey": "..."`."""
    for assignment in _ASSIGNMENT.finditer(text):
        raw_name = _NAME.search(text[max(0, assignment.start() - _MAX_NAME_LENGTH) : assignment.start()])
        start, quote = assignment.end(), assignment["quote"]
        if not raw_name:
            continue
        name = re.sub(r"[\W_]", "", raw_name[0]).lower().replace("0", "o")
        line = text[start : start + _MAX_VALUE_LENGTH].partition("\n")[0]
        value = line.partition(quote)[0] if quote else line
        if not _is_real_value(value, is_literal=assignment["sign"] == "=" or bool(quote)):
            continue
        if _PHRASE_NAME.search(name):
            yield start, start + len(value)
        elif _SECRET_NAME.search(name) or _is_short_password(raw_name[0], name, assignment["sign"], value):
            is_phrase = bool(quote) or (assignment["sign"] == "=" and "pass" in name and "=" not in value)
            if len(value if is_phrase else value.split()[0]) >= _MIN_VALUE_LENGTH:
                yield start, start + len(value) if quote else _find_value_end(text, start, name)
        elif _KEY_NAME.search(name) and not _PUBLIC_NAME.search(name) and _looks_like_key(value):
            yield start, start + len(value) if quote else _find_value_end(text, start, name)


def _is_real_value(value: str, *, is_literal: bool) -> bool:
    """Whether a value is no mask, placeholder or form's prompt. A literal is one in quotes, or after `=`."""
    words = value.split()
    if len(words) > 1 and is_literal and not _PLACEHOLDER.match(value) and all(map(str.isalpha, words[:3])):
        return not {"if", "or", "and", "else"} & set(words[1:2])
    if not words or not words[0].strip(_MASK_CHARACTERS) or _PLACEHOLDER.match(value) or _PLACEHOLDER.match(words[0]):
        return False
    is_ordinary = _ORDINARY_WORD.fullmatch(words[0].strip(_MASK_CHARACTERS + "):"))
    is_default_password = is_literal and words[0].lower() in ("password", "secret")
    return not is_ordinary or is_default_password


def _is_short_password(raw_name: str, name: str, sign: str, value: str) -> bool:
    """Whether "pass" or "pw" means a password: in `DB_PASS=` and `smtpPass:`, not `PASS: test_a` or `pass=1204`."""
    if not _SHORT_PASSWORD_NAME.search(name) or not re.search("[a-z]", value.split()[0], re.IGNORECASE):
        return False
    return sign == "=" or bool(re.search(r"(?:\w_(?i:pass|pw)|[a-z]Pass|[A-Z]{2} ?(?:PASS|PW))$", raw_name))


def _looks_like_key(value: str) -> bool:
    """Whether a value is long and mixes digits among its letters, as one must whose name may mean something else."""
    found = _KEY_VALUE.match(value)
    return bool(found and not _WORDS_AND_A_NUMBER.fullmatch(found[0]))


def _find_value_end(text: str, start: int, name: str) -> int:
    """Where an unquoted value ends. A password may hold spaces, so it runs to the end of its line or the next name."""
    rest = _REST_OF_KEY.match(text, start)
    stop = rest.end() if rest else start
    if "pass" in name and (words := _MORE_WORDS.match(text, stop)):
        return words.end()
    return stop


def _looks_random(run: str) -> bool:
    """Whether a run of characters is likelier as a generated key than as a name or a path (a log-likelihood ratio).

    Entropy, which most scanners use, hardly tells the two apart in 24 characters. Names change case only between
    words, and use the letters of English; a key does neither.
    """
    classes = ["a" if char.islower() else "A" if char.isupper() else "0" if char.isdigit() else "-" for char in run]
    if min(classes.count("a"), classes.count("A")) < _MIN_FRACTION_OF_EACH_CASE * len(run.rstrip("=")):
        return False
    bits = sum(_LETTER_BITS.get(char, 0.0) for char in run.lower())
    bits += sum(_TRANSITION_BITS.get(transition, 0.0) for transition in pairwise(classes))
    return bits + _PUNCTUATION_BITS * (classes.count("-") - run.count("=")) > 0
