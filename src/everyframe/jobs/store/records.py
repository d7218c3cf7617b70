"""What goes into the store and comes out of it. Nothing here needs the `server` extra."""

import re
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from everyframe.core.labels import Labels
from everyframe.core.model import Model, about
from everyframe.core.result import Outcome
from everyframe.core.values import Placeholder

_AGO = re.compile(r"(\d{1,5})\s*([mhdw])", re.IGNORECASE)
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    REGISTERED = "registered"
    COMPLETE = "complete"
    ERROR = "error"
    CANCELLED = "cancelled"

    @property
    def has_ended(self) -> bool:
        return self in (Status.COMPLETE, Status.ERROR, Status.CANCELLED)


def _parse_moment(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if ago := _AGO.fullmatch(value.strip()):
        return datetime.now(UTC) - timedelta(**{_UNITS[ago[2].lower()]: int(ago[1])})
    try:
        return datetime.fromisoformat(value.strip().upper())
    except ValueError:
        raise ValueError(
            f"{value!r:.60} is not a time; write 2027-03-01, 2027-03-01T14:30Z, or 7d or 12h ago"
        ) from None


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("the year is out of range") from None


Moment = Annotated[
    datetime, BeforeValidator(_parse_moment, json_schema_input_type=str), AfterValidator(_in_utc), Placeholder("TIME")
]


class JobRecord(Model):
    """A row of the `jobs` table."""

    id: str = about("The job's id.")
    command: str = about("The command that it runs.")
    status: Status = about("A job whose video failed is `complete`. One that could not run is an `error`.")
    outcome: Outcome | None = about("The result's outcome, once the job is complete.")
    verdict: str | None = about("The result's verdict, or else its outcome.")
    error: str | None = about("Why the job could not run, or why its outcome is inconclusive.")
    request: dict[str, Any] = Field(default_factory=dict, exclude=True, repr=False)
    """The inputs and options, as the engine keeps them. Its URLs may hold secrets."""
    batch_id: str | None = about("The batch that it belongs to.")
    labels: dict[str, str] = about("Free labels, by which jobs are filtered and compared.")
    result: dict[str, Any] | None = about("The command's whole result. Lists leave it out.", default=None)
    quality_flags: dict[str, Any] | None = about("For `verify`: each `quality_flags_<ratio>.json`, by its ratio.")
    idempotency_key: str | None = about("The key that makes a repeated request the same job.")
    request_digest: str | None = about("Tells a repeated request from another with the same key.")
    worker: str | None = about("The worker that last started the job.")
    attempts: int = about("How often the job was started.")
    interruptions: int = about("How often its worker died while it ran.")
    created_at: datetime = about("When it was accepted.")
    started_at: datetime | None = about("When it was last started.")
    finished_at: datetime | None = about("When it ended.")
    files_removed_at: datetime | None = about("When its files were removed as too old.")


class JobFilter(Model):
    status: Status | None = None
    outcome: Outcome | None = None
    verdict: str | None = None
    command: str | None = None
    batch_id: str | None = None
    labels: Labels = Field(default_factory=dict)
    since: Moment | None = None
    until: Moment | None = None


class JobPage(Model):
    jobs: list[JobRecord] = about("The newest first.")
    next_cursor: str | None = about("Gives the next page; null on the last.")
