"""All that programs may rely on, one fact to a line. `python tests/support/surface.py` pins what is new."""

import dataclasses
import enum
import inspect
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

from pydantic import BaseModel

import everyframe
from everyframe.commands import _registry as registry
from everyframe.commands._expecting import VideoExpectation
from everyframe.jobs.settings import Settings
from everyframe.rules.loading import rule_class, rule_types
from everyframe.surfaces.cli_arguments import flag, typed_name
from everyframe.surfaces.http.app import create_app
from everyframe.surfaces.utilities import UTILITIES, utility

PINNED = Path(__file__).parent.parent / "public_surface.txt"


def arguments(name, function):
    """One that is given by position is pinned to its place, and one that has a default is pinned as optional."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(parameters, 1):
        position = f"{place}: " * (each.kind is not each.KEYWORD_ONLY)
        yield f"python {name}({position}{each.name}{'=' * (each.default is not each.empty)})"


def members(name, thing):
    if not inspect.isclass(thing):
        yield from arguments(name, thing) if callable(thing) else ()
    elif issubclass(thing, enum.Enum):
        yield from (f"python {name}.{member.name} = {member.value}" for member in thing)
    else:
        if dataclasses.is_dataclass(thing) or ("__init__" in vars(thing) and thing is not VideoExpectation):
            yield from arguments(name, thing)
        for key, member in vars(thing).items():
            if not key.startswith("_") and isinstance(member, property | type(members)):
                yield f"python {name}.{key}"
                yield from arguments(f"{name}.{key}", member) if callable(member) else ()


def keys(annotation, within=()):
    """Each key of a result, with those that lead to it."""
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel) and annotation not in within:
        for name, field in annotation.model_fields.items():
            if not field.exclude:
                yield (key := field.alias or name)
                yield from (f"{key}.{inner}" for inner in keys(field.annotation, (*within, annotation)))
    for part in get_args(annotation):
        yield from keys(part, within)


def facts():
    for name in dir(everyframe):
        yield f"python {name}"
        yield from members(name, getattr(everyframe, name))
    yield from members("expect_video()", VideoExpectation)
    for command in registry.load_all():
        typed, parameters = typed_name(command.name), command.signature.parameters.values()
        yield f"command {typed}"
        yield from (f"command {typed} {flag(each)}" for each in parameters if each.kind is each.KEYWORD_ONLY)
        yield from (f"json {typed} {key}" for key in keys(command.signature.return_annotation))
    for name in UTILITIES:
        yield f"command {name}"
        parameters = inspect.signature(utility(name)).parameters.values()
        yield from (f"command {name} {flag(each)}" for each in parameters if each.kind is each.KEYWORD_ONLY)
    for name in rule_types():
        yield from (f"rule {name} {key}" for key in keys(rule_class(name)))
    description = create_app(SimpleNamespace(settings=Settings())).openapi()
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            yield f"route {method.upper()} {path}"
            yield from (f"route {method.upper()} {path} {each['name']}" for each in operation.get("parameters", ()))
    for name, schema in description["components"]["schemas"].items():
        yield from (f"api {name} {key}" for key in schema.get("properties", ()))


def pinned():
    return set(PINNED.read_text("utf-8").splitlines())


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned() | set(facts()))), "utf-8", newline="\n")
