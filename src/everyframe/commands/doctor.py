import platform
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import PackageNotFoundError, metadata, requires, version
from typing import Literal

from everyframe.capture import android, presentmon
from everyframe.commands._registry import Job, command
from everyframe.core.cores import usable_cores
from everyframe.core.errors import EveryframeError
from everyframe.core.extras import install_command
from everyframe.core.model import Model, about, optional
from everyframe.core.result import Outcome, Result
from everyframe.core.version import __version__
from everyframe.hearing.models import DEFAULT_MODEL, SpeechModel
from everyframe.judges.providers.base import setting
from everyframe.judges.providers.choosing import PROVIDERS
from everyframe.scan.cache import Cache

_REINSTALL = "install everyframe again, in a new virtual environment"
_FOR_DEVELOPERS = "test", "lint"


class Part(Model):
    name: str = about("What was looked for.")
    required: bool = about("Whether everyday commands need it.")
    status: Literal["ok", "missing", "broken"] = about("`ok`, `missing` or `broken`.")
    detail: str | None = optional("Its version or place, or what went wrong.")
    remedy: str | None = optional("How to get it or mend it.")


class DoctorResult(Result):
    version: str = about("Of everyframe.")
    python: str = about("Python's version.")
    cores: int = about("How many processor cores may be used.")
    parts: list[Part] = about("Each library, extra, provider of models and outside program.")


@command(Job.UPKEEP, "")
def doctor() -> DoctorResult:
    """What is installed, whether it works, and how to get what is not. It contacts nothing and runs no program."""
    parts = [
        _tried("video", _video, _REINSTALL, required=True),
        _tried("ocr", _ocr, _REINSTALL, required=True),
        _tried("cache", _cache, "set EVERYFRAME_CACHE_DIR to a folder of your own"),
        *_extras(),
        *_providers(),
        _tried("speech model", _speech_model, f"`everyframe speech` downloads {DEFAULT_MODEL} (1.6 GB) on first use"),
        _tried("presentmon", presentmon.find_presentmon, f"for `live`: {presentmon.REMEDY}"),
        _tried("adb", android.find_adb, f"for `record-android`: {android.REMEDY}"),
    ]
    result = DoctorResult(version=__version__, python=platform.python_version(), cores=usable_cores(), parts=parts)
    if vital := [part for part in parts if part.required and part.status != "ok"]:
        error = f"{vital[0].name} does not work; {vital[0].remedy}"
        return result.model_copy(update={"outcome": Outcome.INCONCLUSIVE, "error": error})
    broken = any(part.status == "broken" for part in parts)
    return result.model_copy(update={"outcome": Outcome.FLAGGED if broken else Outcome.PASS})


def _tried(name: str, attempt: Callable[[], str | None], remedy: str, *, required: bool = False) -> Part:
    """The attempt returns a detail, returns None if the part is missing, or raises if it is broken."""
    try:
        detail = attempt()
    except Exception as error:
        return Part(name=name, required=required, status="broken", detail=f"{error!s:.200}", remedy=remedy)
    if detail is None:
        return Part(name=name, required=required, status="missing", remedy=remedy)
    return Part(name=name, required=required, status="ok", detail=detail)


def _video() -> str:
    from everyframe.media.abilities import checked_build

    return checked_build()


def _ocr() -> str:
    import cv2
    import numpy as np
    from PIL import Image, ImageDraw

    from everyframe.vision.page import read_page

    card = Image.new("RGB", (200, 60), "white")
    ImageDraw.Draw(card).text((16, 14), "Frame 25", "black", font_size=28)
    if (read := "".join(line.text for line in read_page(np.array(card)))).replace(" ", "") != "Frame25":
        raise EveryframeError(f"a test card that says 'Frame 25' was read as {read!r}")
    return f"rapidocr {version('rapidocr')} on ONNX Runtime {version('onnxruntime')}, with OpenCV {cv2.__version__}"


def _cache() -> str:
    cache = Cache()
    cache.store({"doctor": Result()})
    if cache.load("doctor", Result) is None:
        raise EveryframeError(f"{cache.folder} cannot be used, so every question decodes its video again")
    return str(cache.folder)


def _extras() -> Iterator[Part]:
    for extra in metadata("everyframe").get_all("Provides-Extra") or ():
        if extra not in _FOR_DEVELOPERS:
            yield _tried(f"everyframe[{extra}]", partial(_extra, extra), install_command(extra))


def _extra(extra: str) -> str | None:
    from packaging.requirements import Requirement

    found = []
    for need in map(Requirement, requires("everyframe") or ()):
        if need.marker and need.marker.evaluate({"extra": extra}) and not need.marker.evaluate({"extra": ""}):
            try:
                found.append(f"{need.name} {version(need.name)}")
            except PackageNotFoundError:
                return None
            if not need.specifier.contains(version(need.name), prereleases=True):
                raise EveryframeError(f"{found[-1]} is installed, but {need.specifier} is needed")
    return ", ".join(found)


def _providers() -> Iterator[Part]:
    for name, adapter in PROVIDERS.items():
        remedy = f"check {adapter.address_variable}"
        if adapter.needs_one_of:
            remedy = f"install everyframe[{name}], and set {' or '.join(adapter.needs_one_of)}"
        yield _tried(f"{name} settings", partial(_provider, name), remedy)


def _provider(name: str) -> str | None:
    adapter = PROVIDERS[name]
    if adapter.needs_one_of and not (setting(*adapter.needs_one_of) and _extra(name)):
        return None
    return f"{adapter('any').server}, not contacted"


def _speech_model() -> str | None:
    folder = SpeechModel(DEFAULT_MODEL).stored() if _extra("speech") else None
    return str(folder) if folder else None
