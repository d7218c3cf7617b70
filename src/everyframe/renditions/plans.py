"""Crop plans: which window of the source an output shows at each time."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from everyframe.core.errors import EveryframeError
from everyframe.core.limits import MAX_PLAN_BYTES, MAX_PLAN_VALUES
from everyframe.core.spans import seconds
from everyframe.core.timeline import PRINTED_PRECISION_S
from everyframe.core.values import ANY_CASE, Seconds, StrPath
from everyframe.files import documents
from everyframe.files.access import write_text
from everyframe.renditions.windows import Size, Window

# Encoders round a planned position and size to even pixels.
PLAN_SLACK_PIXELS = 3


class Key(documents.Document, allow_inf_nan=False):
    time_s: Seconds = 0.0
    x: float = Field(ge=0)
    y: float = Field(ge=0)
    width: float = Field(ge=2)
    height: float = Field(ge=2)

    @property
    def window(self) -> Window:
        return Window(self.x, self.y, self.width, self.height)


class Plan(documents.Document):
    version: int = 1
    between: Annotated[Literal["hold", "linear"], ANY_CASE] = "hold"
    windows: list[Key] = Field(min_length=1)

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version != 1:
            raise ValueError(f"{version} is not a version that this release reads; upgrade everyframe")
        return version

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        for number, (before, after) in enumerate(pairwise(self.windows), 2):
            if after.time_s < before.time_s:
                raise ValueError(f"window {number} is earlier than the one before it; list them in order of time")
        return self

    def at(self, time_s: float) -> Window:
        passed = bisect_right(self.windows, time_s + PRINTED_PRECISION_S, key=lambda key: key.time_s)
        key = self.windows[max(0, passed - 1)]
        if self.between == "hold" or passed in (0, len(self.windows)):
            return key.window
        following = self.windows[passed]
        return key.window.towards(following.window, max(0, time_s - key.time_s) / (following.time_s - key.time_s))


def load_plan(name: StrPath, source: Size) -> Plan:
    written = documents.read(name, max_bytes=MAX_PLAN_BYTES, max_values=MAX_PLAN_VALUES)
    plan = documents.validated(written, Plan, str(name))
    for key in plan.windows:
        if max(key.x + key.width - source[0], key.y + key.height - source[1]) > 1:
            raise EveryframeError(
                f"{name}: the window at {seconds(key.time_s)} is not inside the {source[0]}x{source[1]} source; "
                "give x, y, width and height in the source's pixels"
            )
    return plan


def save_plan(name: StrPath, windows: Sequence[tuple[float, Window]]) -> None:
    """One window to a line, so that two plans can be compared with `diff`."""
    lines = ",\n".join(
        json.dumps({"time_s": time_s} | {side: round(value, 2) for side, value in window._asdict().items()})
        for time_s, window in windows
    )
    write_text(name, f'{{"version": 1, "between": "hold", "windows": [\n{lines}\n]}}\n')
