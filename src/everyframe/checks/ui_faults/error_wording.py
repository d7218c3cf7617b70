"""What one line of text says by its wording alone: that something broke, or that it is code or prose.

OCR loses and adds spaces, and takes l, I and 1 for one another, so the patterns allow for both.
"""

import re
from enum import Enum
from functools import lru_cache


class Wording(Enum):
    """The ways in which a line can be an error. The value begins a sentence."""

    CRASH = "A stack trace or an exception"
    PAGE = "An error page"
    MESSAGE = "An error message"
    OUTCOME = "A report of a failure"
    TROUBLE = "What looks like an error"
    VALUE = "A value that the code did not work out"
    TEMPLATE = "A template that was not filled in"
    KEY = "A translation key in place of its text"
    DOTTED_NAME = "What looks like a translation key"


def _any_of(*patterns: str, flags: int = 0) -> re.Pattern[str]:
    """One pattern for all, in which a space may be missing or doubled."""
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns).replace(" ", r"\s*"), flags)


# An icon before a message is read as a character or two.
_START = r"^(?:\W{0,3}|\w\W{1,3})"
_SOURCE = r"[\w/\\.@<>~:-]*\.(?:[cm]?[jt]sx?|vue|svelte|py|rb|java|kt|scala|cs|go|rs|php|exs?|dart|swift|cpp|c)"
_EXCEPTION = r"(?:[a-z_]\w*(?:\.|::))*(?:[A-Z]\w*(?:\.|::))*[A-Z]\w*(?:Error|Exception|DoesNotExist|NotFound)"
_CRASH = _any_of(
    r"Traceback \(most recent ca",
    rf'{_START}File ["\u201c][^"]+["\u201d], [l1I]ine \d+',
    # JavaScript, the JVM and .NET; then Firefox and Safari, Ruby, PHP, Go and Rust.
    rf"^\W*at\b[^()]{{0,120}}\(?{_SOURCE}(?:\?[\w=&]+)?:\d+",
    r"^\W*at\b.{0,200}\.(?:cs|vb|fs):[l1I]ine \d+",
    r"^\W*at\b.{0,120}(?:https?://\S+|<anonymous>):\d+:\d+",
    r"^[\w.<$/]*@(?:https?|file|webpack)[\w-]*://\S+:\d+:\d+",
    r"\.rb:\d+:in\b",
    rf"^#\d+ {_SOURCE}\(\d+\)",
    r"(?:Fatal error|Parse error|Warning|Notice|Deprecated):.+\.php on line \d+",
    rf"{_START}(?:Fatal|Parse) error:",
    r"^panic: \w|^goroutine \d+ \[|^thread '.+' panicked at",
    r'^Exception in thread ["\u201c]|^Caused by: [\w.]+(?:Error|Exception)',
    # A reference lists exceptions in the same form, with a condition after the colon.
    rf"{_START}(?:Uncaught (?:\(in promise\) )?)?{_EXCEPTION}(?: \(\w+\))?:(?! (?:If|When|Raised|Thrown|In case)\b) \S",
    r"^(?:[a-z]+\.){2,}[A-Z]\w*(?:Error|Exception)$",
    rf"^{_EXCEPTION} (?:at /|in \w+(?:Controller)?#)",
    rf"{_START}(?:Uncaught|Unhandled) (?i:\(in promise\)|(?:runtime |promise )?(?:error|exception|rejection))",
    r"Cannot (?:read|set) propert(?:y|ies) .{0,40}(?:undefined|nu[l1I]{2})",
    r"Minified React error|Object reference not set to an instance|SQLSTATE\[|^\[plugin:vite:",
    r"Unexpected token .{1,60}(?:not valid JSON|in JSON at)",
)

_STATUS = (
    r"(?:internal server error|server error|bad gateway|service (?:temporarily )?unavailable|gateway time-?out"
    r"|(?:page |file )?not found|forbidden|bad request|method not allowed)"
)
_PAGE = _any_of(
    rf"{_START}(?:(?:http )?(?:error|status):? )?[45]\d\d\W*{_STATUS}\W*$",
    rf"{_START}{_STATUS} \(?(?:error )?[45]\d\d\)?\W*$",
    rf"{_START}(?:internal server error|bad gateway|service (?:temporarily )?unavailable|page not found)\W*$",
    rf"{_START}(?:http error|error code:?|error) [45]\d\d\W*$",
    r"^\W*(?:404\W*)?this page could not be found",
    r"^the requested (?:url|resource) .{0,80}was not found on (?:the|this) server",
    r"^this (?:site can.?t be reached|page isn.?t working)|^aw, snap",
    r"^(?:net::)?(?:err_(?:connection|name|internet|empty|too_many|ssl|cert|timed|address)|dns_probe)\w*$",
    r"^cannot (?:get|post|put|delete) /",
    r"^whitelabel error page|^server error in .{1,40} application",
    rf"{_START}(?:application error: a|unexpected application error|(?:failed to compile|compiled with problems)\W*$)",
    r'^\{ "(?:detail|error|message)": "(?:not found|internal server error)"',
    flags=re.IGNORECASE,
)

_VERBS = (
    "load|save|fetch|connect|reach|open|read|write|send|submit|update|delete|remove|create|add|process|complete|parse"
    "|retrieve|get|upload|download|import|export|start|render|display|sync|refresh|initiali[sz]e|establish|place|run"
)
# Each begins with a capital, so a line in the middle of a paragraph is none.
_MESSAGE = _any_of(
    rf"{_START}(?:(?:Oops|Whoops|Sorry|Uh.oh|Error)\W* (?i:something|an?|we|there|failed|could|unable)\b)",
    rf"{_START}(?:We.re sorry, but s|S)omething (?:has )?(?i:went|gone) (?i:wrong)(?!\?)",
    rf"{_START}(?:An?|Unexpected|Unknown|Internal) (?i:(?:unexpected |unknown |internal |server |network )*error)"
    r"(?i: (?:has )?occurred|\W*$|:)",
    rf"{_START}There (?:was|has been) (?:an error|a problem)",
    rf"{_START}Fai[l1I]ed to [a-z]{{3}}",
    rf"{_START}(?:We c|C)(?:ould not|ouldn.?t) (?:{_VERBS})",
    rf"{_START}Unable to (?:{_VERBS})",
    rf"{_START}(?:An?|The) (?:\w+ )?(?:problem|exception) (?:has )?occurred",
    rf"{_START}(?:Error|ERROR)(?: [45]\d\d)?: [A-Za-z]\S*\s+\S",
    rf"{_START}Error (?:while |when )?(?:load|sav|fetch|connect|send|updat|delet|creat|process|pars|runn|render)ing\b",
    rf"{_START}Request failed with status",
    rf"{_START}(?:Etwas ist schief|Ein Fehler ist aufgetreten|Es ist ein Fehler aufgetreten|Fehler beim \w)",
    rf"{_START}(?:Une erreur (?:est survenue|s.est produite)|Algo sali. mal|Se ha producido un error|Ocorreu um erro)",
    r"^.{0,6}(?:\u52a0\u8f7d|\u4fdd\u5b58|\u8bf7\u6c42|\u64cd\u4f5c)\u5931\u8d25",
    r"^\u30a8\u30e9\u30fc\u304c\u767a\u751f\u3057\u307e\u3057\u305f",
)
# These may also be a status in a list, or a heading.
_OUTCOME = _any_of(
    rf"{_START}[A-Z][a-z]+(?:\s[a-z]+){{0,2}}\s(?:has\s)?[Ff]ai[l1I]ed(?:[.!]?$|[.!:,]\s|\s[-(\u2013\u2014]|\swith\s)",
    rf"{_START}(?:Network|Server|Connection|Database|Application|Runtime|\w+\s(?:Save|Load))\s[Ee]rror(?:[.!]?$|[.:]\s)",
    rf"{_START}[A-Z][a-z]+\s[Ee]rror:\s[A-Za-z]",
    rf"{_START}(?:Connection (?:lost|refused)|(?:Request|Connection) timed out)\b",
    rf"{_START}[A-Z][\w\s]{{2,40}}\scould not be (?:loaded|saved|sent|processed|completed)",
)
# Applications word their errors in endless ways. These words may be anywhere in a line, and in many a sound one.
_TROUBLE = re.compile(
    r"(?<!\d )(?<!\bno )(?:\b(?:error|failure|exception)\b(?!\s+[a-z])"
    r"|\bfai[l1]ed(?:\W*$|[.!:,] *[a-z]))|\bfai[l1]ed (?:to|because|with|for|after|due)\b"
    rf"|\b(?:cannot|can.t|could not|couldn.t|unable to) (?:be \w+ed|{_VERBS}|find)"
    rf"|\b(?:did not|didn.t) (?:answer|respond|work|finish|go through|{_VERBS})\b"
    r"|\b(?:was|were) (?:not (?:saved|sent|loaded|found)|refused|rejected|denied|aborted|interrupted|unsuccessful)\b"
    r"|\b(?:timed out|went wrong|crashed|not responding|unreachable|unauthori[sz]ed|(?:access|permission) denied"
    r"|(?<=[a-z] )unavailable|please try again|try again later|(?:http|status|code):? [45]\d\d|lost (?:the )?connection"
    r"|timeout (?:of \w+ )?exceeded|too many requests|out of memory|(?:no|invalid|unexpected|bad) response from"
    r"|(?:having|had) (?:trouble|a problem)|ran into an? (?:problem|issue)|(?:session|token) (?:has )?expired)\b",
    re.IGNORECASE,
)
# A report says what did happen. Help says what may.
_SUPPOSING = re.compile(r"\b(?:if|when|whenever|unless|whether|in case|may|might|will|would|should)\b", re.IGNORECASE)

_NOT_A_VALUE = r"(?<![A-Za-z_.-])(?:undefined|NaN)(?![A-Za-z_]{3})"
_VALUE = _any_of(
    r"\[[o0]bject [A-Z0]\w+\]|[o0]bject [O0]bject",
    _NOT_A_VALUE,
    r"undefinedundefined|\bInvalid Date\b|^Invalid date$",
    r"[$\u20ac\u00a3](?:nan|null|Infinity)\b|\b(?:nan|null|Infinity)%|\bnull\snull\b",
    r"^(?:Hello|Hi|Welcome(?:\sback)?|Dear|(?:Signed|Logged)\sin\sas),?\s(?:null|None|nil)\b",
    r"<[\w.]+ object at 0x|System\.(?:Object|String|Collections\.\S+)\[|%!\w\(MISSING\)",
)
_UNIT = r"(?:%|of\s\d|(?:seconds|minutes|hours|days|weeks|months|years|times|items|points|[kKMG]B|ms|k[gm])\b)"
# Words that make `undefined` or `NaN` the subject of a sentence, and not a hole in it.
_MENTION = re.compile(
    rf"(?i:\b(?:returns?|returned|defaults?(?:\sto|\svalue)?|type|typeof|or|an?|the|if|when|null|not|drop|fill|allow"
    rf"|ignore|skip|remove|handle|handling|about|versus|vs)\W{{1,3}}){_NOT_A_VALUE}"
    rf"|{_NOT_A_VALUE}\W{{1,3}}(?i:behaviou?r|values?|variables?|references?|symbols?|handling|means|is|or|vs|if|when)\b"
    rf"|[\"'`|\u201c\u2018]\s?{_NOT_A_VALUE}"
)

_TEMPLATE = _any_of(
    r"\{ \{ [\w$#/.][^{}]{0,80}\} \}?|\{ [\w$][\w.]* \} \}",
    r"\{% \w[^%]{0,80}% \}|<%[=-] \w.{0,80}%>",
    r"[$#%]\{ [A-Za-z_][\w.]*[a-z][\w.]* \}|%\(\w+\)[sd]",
    # With single braces it must stand among words, since a route has /{id} too.
    r"(?:[A-Za-z][,:]?\s|^)\{(?:\d|[a-z]\w+(?:\.\w+)*)\}(?:\s[a-z]{2}|(?<!^)[.!,]?$)",
)

# The words with which keys name a piece of text. Files, hosts, modules and settings end in others.
_KEY_WORDS = frozenset(
    """title subtitle heading headline header label labels button buttons btn cta placeholder tooltip hint caption
    description greeting welcome intro submit cancel confirm save empty message msg text""".split()  # noqa: SIM905
)
_KEY_SECTIONS = frozenset(
    """i18n l10n nav navbar navigation menu sidebar footer header common label labels button buttons btn actions
    messages errors validation""".split()  # noqa: SIM905
)
_DOMAINS = frozenset({"com", "org", "net", "io", "edu", "gov"})
_NOT_KEY_ENDINGS = _DOMAINS | frozenset(
    """dev app co cloud info internal local test js jsx ts tsx py rb go rs java json yml yaml toml xml html htm css
    scss md rst txt csv pdf png jpg jpeg svg gif webp zip gz log vue php sh ipynb properties po""".split()  # noqa: SIM905
)
_OBJECTS = frozenset({"document", "window", "this", "self", "st", "gr", "plt", "ui", "console", "android", "www"})
_DOTTED = re.compile(r"\W{0,2}\s?((?:[A-Za-z][\w-]*[.:])+[A-Za-z][\w-]*)[\s:*]*")
_MISSING_TRANSLATION = _any_of(
    r"^\W*translation missing: \w+\.|\[missing .{1,80} translation\]|^MISSING_(?:TRANSLATION|MESSAGE)",
    r"\?\?\?[\w.]+\?\?\?|__MSG_\w+__",
    flags=re.IGNORECASE,
)

_CODE = re.compile(
    r"^\W{0,2}(?:\d+\s+)?(?:(?:const|let|var|def|return|raise|throw|except|import|export|class|function|assert|await)\s"
    r"|(?:if|while|for|catch|switch)\s?\(|from\s[\w.]+\simport|//|/\*|>>>|\$\s)"
    r"|[=!]==?|=>|&&|\|\||^(?:\[[\d ]*\]:|\d+)?\s*[\w.\[\]]+\s[+-]?=\s|\w=[\"'{]|[;{]$|\w\([\"'`]"
    r"|</?[a-z][a-z0-9]*(?:\s[^<>]*)?>|^\"[\w-]+\":"
)
# A shorter line is a label or a message.
_PROSE_WORDS = 8


@lru_cache(maxsize=4096)
def error_wording(line: str) -> Wording | None:
    """How the line reads as an error, if it does."""
    if _PAGE.search(line):
        return Wording.PAGE
    if _CRASH.search(line) and not re.search(r"\b(?:raise|throw|except|catch|expect|assert)\b.*[(\"']", line[:30]):
        return Wording.CRASH
    if _MESSAGE.search(line) and not line.endswith("?"):
        return Wording.MESSAGE
    if is_code(line):
        return None
    if _OUTCOME.search(line):
        return Wording.OUTCOME
    if _VALUE.search(line) and not _MENTION.search(line):
        return Wording.VALUE
    if _TEMPLATE.search(line):
        return Wording.TEMPLATE
    if _MISSING_TRANSLATION.search(line) or _has_key_among_labels(line):
        return Wording.KEY
    if _TROUBLE.search(line) and not (is_dotted(line) or line.endswith("?") or _explains(line)):
        return Wording.TROUBLE
    return _key_wording(line)


def reads_as_error(line: str) -> bool:
    return error_wording(line) is not None


def _explains(line: str) -> bool:
    """Whether it is prose that supposes something, or that begins in the middle of a sentence."""
    return is_prose(line) and (line[0].islower() or bool(_SUPPOSING.search(line)))


def is_bare_value(line: str) -> bool:
    """Whether the line's value is only a word, which prose may use too, unlike `[object Object]` or `NaN days`."""
    return not _VALUE.search(re.sub(rf"(?<![$\u20ac\u00a3]){_NOT_A_VALUE}(?!\s?{_UNIT})", "", line))


def _has_key_among_labels(line: str) -> bool:
    """The entries of a menu bar, or an icon and its label, may be read as one line."""
    words = line.split()
    keys = [word for word in words if _key_wording(word) is Wording.KEY]
    is_sure = any(key.count(".") > 1 or key.split(".")[0] in _KEY_SECTIONS for key in keys)
    return is_sure and all(word in keys or word.istitle() or len(word) == 1 for word in words) and ":" not in line


def _key_wording(line: str) -> Wording | None:
    if not is_dotted(line) or not (dotted := _DOTTED.fullmatch(line)):
        return None
    first, *_, last = parts = re.split(r"[.:]", dotted[1])
    # Two words of a sentence may lose the space after its full stop.
    if last.lower() in _NOT_KEY_ENDINGS or first in _OBJECTS | _DOMAINS or last.istitle():
        return None
    words = [word.lower() for part in parts[1:] for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", part)]
    if first.lower() in _KEY_SECTIONS or not _KEY_WORDS.isdisjoint(words):
        return Wording.KEY
    # A host ends in a country's two letters, and a user name has an initial.
    is_path = (
        len(parts) > 2 and len(last) > 2 and all(len(part) > 1 and not re.search(r"[\d-]", part) for part in parts)
    )
    return Wording.DOTTED_NAME if is_path else None


def is_dotted(line: str) -> bool:
    return "." in line and bool(_DOTTED.fullmatch(line))


def is_code(line: str) -> bool:
    return bool(_CODE.search(line))


def is_prose(line: str) -> bool:
    return len(re.findall(r"(?<!\S)[A-Za-z'\u2019]+[.,:]?(?!\S)", line)) >= _PROSE_WORDS and not is_code(line)
