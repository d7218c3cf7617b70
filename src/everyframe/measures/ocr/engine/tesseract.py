"""Reads the words of one line with the Tesseract library, for scripts that the bundled recogniser lacks.

The library is called through its C interface, since starting the program would load the models again for each line.
What is installed is told from files alone, so that a cached answer loads nothing.
"""

import ctypes
import os
import re
import shutil
import struct
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from everyframe.core import EveryframeError
from everyframe.core.arrays import ImageArray, cv2, np
from everyframe.system import read_variable

# Relative to the folder of the `tesseract` program: Debian; Homebrew, conda and Arch; Fedora; Windows.
_DATA_FOLDERS = "../share/tesseract-ocr/*/tessdata", "../share/tessdata", "../share/tesseract/tessdata", "tessdata"
_LIBRARIES = "../lib*/libtesseract.so.*", "../lib/*/libtesseract.so.*", "../lib/libtesseract.*dylib", "*tesseract*.dll"
_HANDLE, _TEXT, _INT = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int
# From Tesseract's capi.h.
_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "TessBaseAPICreate": (_HANDLE, []),
    "TessBaseAPIInit2": (_INT, [_HANDLE, _TEXT, _TEXT, _INT]),
    "TessBaseAPISetVariable": (_INT, [_HANDLE, _TEXT, _TEXT]),
    "TessBaseAPISetImage": (None, [_HANDLE, _TEXT, _INT, _INT, _INT, _INT]),
    "TessBaseAPIGetTsvText": (_HANDLE, [_HANDLE, _INT]),
    "TessBaseAPIGetUTF8Text": (_HANDLE, [_HANDLE]),
    "TessDeleteText": (None, [_HANDLE]),
}
_LSTM_ONLY = 1
# A single line is first analysed for its baseline, which reads better, but can lose all of it. A raw line is not.
_SINGLE_LINE, _RAW_LINE = b"7", b"13"
_SETTINGS = {
    "tessedit_do_invert": "0",
    # Otherwise there is a space after every Korean and Thai syllable.
    "preserve_interword_spaces": "1",
    "debug_file": os.devnull,
}
# Pixels. Text of 13 to 20 px is read no better at a greater height. Tesseract needs a margin, and limits the width.
_LINE_HEIGHT = 48
_MARGIN = 8
_MAX_WIDTH = 32_000
# Heights. A shorter crop in which Tesseract sees no line is more likely an icon, of which it would make letters.
_MIN_RAW_ASPECT = 3
# The place of the LSTM's alphabet among the parts of a model file, from Tesseract's tessdatamanager.h.
_ALPHABET_PART = 21
# Tesseract's table lists each Thai or Korean syllable as a word.
_SYLLABLE = re.compile("[\u0e00-\u0e7f\uac00-\ud7a3]")
_DIRECTION_MARKS = "\u200e\u200f"

# A handle serves one thread at a time. Idle ones are kept by their models, since loading those takes up to 0.2 s.
_idle_handles: dict[tuple[Path, ...], list[int]] = defaultdict(list)
_handles_lock = Lock()


class Word(NamedTuple):
    text: str
    follows_space: bool
    confidence: float
    left: float
    right: float
    """The word's edges, as fractions of the line's width."""


def find_model(name: str) -> Path | None:
    """The file of a language or script model, if it and the library are installed."""
    if not _find_beside_program(_LIBRARIES):
        return None
    chosen = read_variable("TESSDATA_PREFIX")
    folders = [Path(chosen)] if chosen else _find_beside_program(_DATA_FOLDERS)
    files = (folder.resolve() / subfolder / f"{name}.traineddata" for folder in folders for subfolder in ("", "script"))
    return next(filter(Path.is_file, files), None)


@cache
def read_alphabet(model: Path) -> frozenset[str]:
    """The characters that a model can read. Its file begins with a table of the offsets of its parts."""
    try:
        with model.open("rb") as file:
            file.seek(struct.calcsize("<i") + _ALPHABET_PART * struct.calcsize("<q"))
            file.seek(struct.unpack("<q", file.read(8))[0])
            entries = [file.readline().decode().split(" ")[0] for _ in range(int(file.readline()))]
    except (OSError, ValueError, struct.error):
        raise EveryframeError(f"{model} is not a model for Tesseract 4 or later; install it again") from None
    return frozenset(unicodedata.normalize("NFKC", " ".join(entries)))


def read_words(image: ImageArray, models: tuple[Path, ...]) -> list[Word]:
    """The words in a grey image of one line, in logical order. For each, Tesseract picks the best of the models."""
    if np.median(image) < image.mean():
        image = 255 - image
    width = min(_MAX_WIDTH, max(1, round(image.shape[1] * _LINE_HEIGHT / image.shape[0])))
    method = cv2.INTER_AREA if image.shape[0] > _LINE_HEIGHT else cv2.INTER_CUBIC
    scaled = cv2.resize(image, (width, _LINE_HEIGHT), interpolation=method)
    padded = np.pad(scaled, _MARGIN, constant_values=int(np.median(scaled)))
    library = _load_library()
    # Lines are already read side by side, and OpenMP's threads would only spin. This holds for the calling thread.
    if hasattr(library, "omp_set_max_active_levels"):
        library.omp_set_max_active_levels(0)
    with _borrow_handle(models) as handle:
        for mode in _SINGLE_LINE, _RAW_LINE:
            library.TessBaseAPISetVariable(handle, b"tessedit_pageseg_mode", mode)
            library.TessBaseAPISetImage(handle, padded.tobytes(), padded.shape[1], padded.shape[0], 1, padded.shape[1])
            table = _take_string(library.TessBaseAPIGetTsvText(handle, 0))
            rest = _take_string(library.TessBaseAPIGetUTF8Text(handle))
            if rest.strip() or width < _MIN_RAW_ASPECT * _LINE_HEIGHT:
                break
    words: list[Word] = []
    for row in table.splitlines():
        *_, x, _, word_width, _, confidence, text = row.split("\t")
        if text := text.strip(" " + _DIRECTION_MARKS):
            before, _, rest = rest.partition(text)
            is_joined = not before and bool(words) and bool(_SYLLABLE.search(words[-1].text[-1] + text[0]))
            left = (int(x) - _MARGIN) / width
            words.append(Word(text, not is_joined, float(confidence) / 100, left, left + int(word_width) / width))
    return words


def _find_beside_program(patterns: tuple[str, ...]) -> list[Path]:
    program = shutil.which("tesseract")
    # Homebrew links the program, the library and the models of several packages into one tree.
    folders = dict.fromkeys([Path(program).parent, Path(program).resolve().parent]) if program else {}
    return [path for folder in folders for pattern in patterns for path in sorted(folder.glob(pattern), reverse=True)]


@cache
def _load_library() -> ctypes.CDLL:
    path = _find_beside_program(_LIBRARIES)[0]
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise EveryframeError(f"Tesseract's library cannot be loaded ({error}); install Tesseract again") from None
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


@contextmanager
def _borrow_handle(models: tuple[Path, ...]) -> Iterator[int]:
    with _handles_lock:
        handle = _idle_handles[models].pop() if _idle_handles[models] else _create_handle(models)
    try:
        yield handle
    finally:
        _idle_handles[models].append(handle)


def _create_handle(models: tuple[Path, ...]) -> int:
    library, folder = _load_library(), Path(os.path.commonpath([model.parent for model in models]))
    names = "+".join(model.relative_to(folder).with_suffix("").as_posix() for model in models)
    handle: int = library.TessBaseAPICreate()
    library.TessBaseAPISetVariable(handle, b"debug_file", os.devnull.encode())
    if library.TessBaseAPIInit2(handle, os.fsencode(folder), names.encode(), _LSTM_ONLY):
        raise EveryframeError(f"Tesseract cannot load {models[0]}; install that model again")
    for name, value in _SETTINGS.items():
        library.TessBaseAPISetVariable(handle, name.encode(), value.encode())
    return handle


def _take_string(pointer: int | None) -> str:
    """Copies a string that the library made, and frees it."""
    if not pointer:
        return ""
    text = ctypes.string_at(pointer).decode()
    _load_library().TessDeleteText(pointer)
    return text
