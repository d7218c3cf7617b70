"""What `batch` returns."""

from everyframe.core.model import Model, about
from everyframe.core.result import Outcome, Result


class RowResult(Model):
    name: str = about("The row's `name`, or else its video as the manifest has it.")
    outcome: Outcome = about("Its command's outcome. It is `inconclusive` if the job could not run.")
    message: str = about("Why, in a sentence.")


class BatchResult(Result):
    summary: str = about("The counts, in a sentence.")
    row_count: int = about("How many rows the manifest has.")
    counts: dict[Outcome, int] = about("How many have each outcome.")
    resumed_count: int = about("How many had their verdict from an earlier run, and were not run again.")
    batch_id: str = about("By this a service's API lists its jobs. It stays the same when the batch is resumed.")
    rows: list[RowResult] = about("Those that did not pass: the worst first, and then in the manifest's order.")
    csv: str = about("The table of verdicts and figures.")
    jsonl: str = about("Every row's whole result, as JSON Lines.")
    html: str = about("The index page.")
