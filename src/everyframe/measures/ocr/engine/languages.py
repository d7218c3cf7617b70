"""Chooses the recognisers for scripts that the bundled one lacks, and reads a line with them.

A user's own ONNX recogniser comes first, and then Tesseract. Choosing loads neither.
"""

import os
import re
import sys
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from everyframe.core import EveryframeError
from everyframe.core.arrays import ImageArray, np
from everyframe.measures.ocr.engine import tesseract
from everyframe.measures.ocr.engine.networks import (
    CUSTOM_RECOGNISER_VARIABLE,
    Network,
    read_alphabet,
    readable_characters,
)
from everyframe.system import read_variable

if TYPE_CHECKING:
    from everyframe.measures.ocr.engine.recognition import Reading

CUSTOM_LANGUAGE = "custom"
"""The name under which `--language` takes all of the user's own recognisers."""


class Script(NamedTuple):
    name: str
    pattern: str
    """A regular expression for text that needs this script's recogniser."""
    sample: str
    """Letters that any recogniser for the script has."""
    models: tuple[str, ...]
    """Tesseract's models, chosen on pages with text of 13 to 20 px."""
    debian_package: str
    languages: str
    """Other names that `--language` takes for it."""

    @property
    def install_advice(self) -> str:
        if sys.platform == "darwin":
            return "run `brew install tesseract tesseract-lang`"
        if sys.platform == "win32":
            return f"install Tesseract with its {self.name.title()} data, and add its folder to PATH"
        return f"run `apt-get install tesseract-ocr tesseract-ocr-{self.debian_package}`, or the like on your system"


SCRIPTS = (
    Script(
        "cyrillic",
        "[\u0400-\u052f]",
        "\u0434\u0436",
        ("Cyrillic", "eng"),
        "script-cyrl",
        "ru russian uk ukrainian bg bulgarian sr serbian be belarusian mk macedonian kk kazakh",
    ),
    # One letter without an accent, as in a unit or a formula, is left to the bundled recogniser.
    Script(
        "greek",
        "[\u0386-\u0390\u03aa-\u03b0\u03ca-\u03ce]|[\u0391-\u03c9]{2}",
        "\u03ac\u03c9",
        ("ell", "eng"),
        "ell",
        "el",
    ),
    Script(
        "vietnamese", "[\u01a0\u01a1\u01af\u01b0\u1ea0-\u1ef9]", "\u1ea1\u1ebf", ("Vietnamese",), "script-viet", "vi"
    ),
    Script("korean", "[\uac00-\ud7a3]", "\uac00", ("kor", "eng"), "kor", "ko hangul"),
    Script(
        "arabic",
        "[\u0621-\u064a\u0660-\u0669\u0671-\u06d3\u06f0-\u06f9]",
        "\u0628",
        ("Arabic",),
        "script-arab",
        "ar fa persian ur urdu",
    ),
    Script("hebrew", "[\u05d0-\u05ea]", "\u05d0", ("heb", "eng"), "heb", "he"),
    Script("thai", "[\u0e01-\u0e3a\u0e40-\u0e59]", "\u0e01", ("tha", "eng"), "tha", "th"),
    Script(
        "devanagari",
        "[\u0900-\u0963\u0966-\u097f]",
        "\u0915",
        ("Devanagari",),
        "script-deva",
        "hi hindi mr marathi ne nepali",
    ),
)
# The bundled recogniser is always used, so to name one of its languages changes nothing.
_BUNDLED_LANGUAGES = "latin en english zh chinese ja japanese"


@dataclass(frozen=True)
class Recognisers:
    """The model files that read a line beside the bundled recogniser. Its `repr` is part of a cache key."""

    onnx: tuple[Path, ...] = ()
    tesseract: tuple[Path, ...] = ()
    revisions: tuple[tuple[int, int], ...] = ()
    """The size and time of each file, so that a replaced model is not answered for by the cache."""

    def __bool__(self) -> bool:
        return bool(self.onnx or self.tesseract)

    def __or__(self, other: "Recognisers") -> "Recognisers":
        return _combine(self.onnx + other.onnx, self.tesseract + other.tesseract)

    def alphabet(self) -> frozenset[str]:
        """Every character that a reading can hold."""
        return readable_characters().union(
            *map(_onnx_alphabet, self.onnx), *map(tesseract.read_alphabet, self.tesseract)
        )

    def check(self) -> str | None:
        """Loads and runs the models, and lists their files. None if there are none."""
        if not self:
            return None
        self.read_line(np.zeros((48, 48), np.uint8))
        return ", ".join(map(str, self.onnx + self.tesseract))

    def read_line(self, image: ImageArray) -> "Reading":
        """Reads a grey or RGB image of one line, with a small margin around it."""
        from everyframe.measures.ocr.engine.line import read_line
        from everyframe.measures.ocr.engine.other_scripts import read_line_in_any_script

        if not self:
            return read_line(image)
        return read_line_in_any_script(image, [Network(str(path)) for path in self.onnx], self.tesseract)


def find_scripts(text: str) -> list[Script]:
    composed = unicodedata.normalize("NFKC", text)
    return [script for script in SCRIPTS if re.search(script.pattern, composed)]


def choose_for_text(text: str, missing_letters: Collection[str]) -> Recognisers:
    """The installed recognisers that a text needs, given its letters that the bundled one lacks."""
    scripts = find_scripts(text)
    if needed := set(missing_letters).union(*(script.sample for script in scripts)):
        for path in custom_recognisers():
            if needed <= _onnx_alphabet(path):
                return _combine([path], [])
    return _combine([], [model for script in scripts for model in _find_tesseract_models(script)])


def choose_for_languages(names: Sequence[str]) -> Recognisers:
    """The recognisers for `--language`. Raises, with the remedy, if one is not installed."""
    chosen = Recognisers()
    for name in sorted({part.strip().lower() for given in names for part in given.split(",")}):
        # A locale, such as ru-RU, stands for its language.
        language = re.split("[-_]", name)[0]
        if language == CUSTOM_LANGUAGE:
            if not custom_recognisers():
                raise EveryframeError(
                    f"--language {CUSTOM_LANGUAGE} needs {CUSTOM_RECOGNISER_VARIABLE} to name an ONNX file"
                )
            chosen |= _combine(custom_recognisers(), [])
        elif language not in _BUNDLED_LANGUAGES.split():
            script = _find_named_script(language)
            if not (installed := choose_for_script(script)):
                raise EveryframeError(f"the reader for {script.name.title()} is not installed; {script.install_advice}")
            chosen |= installed
    return chosen


def choose_for_script(script: Script) -> Recognisers:
    return choose_for_text(script.sample, ())


def custom_recognisers() -> list[Path]:
    paths = [
        Path(name).expanduser().absolute()
        for name in (read_variable(CUSTOM_RECOGNISER_VARIABLE) or "").split(os.pathsep)
        if name
    ]
    for path in paths:
        if not path.is_file():
            raise EveryframeError(f"{CUSTOM_RECOGNISER_VARIABLE} names {path}, which is not a file")
    return paths


def _find_named_script(name: str) -> Script:
    for script in SCRIPTS:
        if name in (script.name, *script.languages.split()):
            return script
    choices = ", ".join(["latin", *(script.name for script in SCRIPTS)])
    raise EveryframeError(f"--language {name!r:.40} is not known; give one of {choices} or {CUSTOM_LANGUAGE}")


def _find_tesseract_models(script: Script) -> list[Path]:
    """A script's models, or none unless all are installed, so that an answer does not depend on which are."""
    found = [path for name in script.models if (path := tesseract.find_model(name))]
    return found if len(found) == len(script.models) else []


def _onnx_alphabet(path: Path) -> frozenset[str]:
    return frozenset(read_alphabet(Network(str(path))))


def _combine(onnx: Iterable[Path], models: Iterable[Path]) -> Recognisers:
    # Tesseract tries its models in order, and stops at a sure reading, so English must come last.
    onnx, models = tuple(dict.fromkeys(onnx)), tuple(sorted(dict.fromkeys(models), key=lambda path: path.stem == "eng"))
    return Recognisers(onnx, models, tuple((stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, onnx + models)))
