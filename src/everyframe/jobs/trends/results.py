"""The answers about quality over time. Times are UTC, in ISO 8601."""

from typing import Literal

from everyframe.core.model import Model, about, optional
from everyframe.core.result import Result
from everyframe.jobs.trends.questions import Every


def as_sentence(error: str) -> str:
    return error[0].upper() + error[1:] + "." * (not error.endswith("?"))


class Verdicts(Model):
    """The rates are shares of `count`, and null if that is 0."""

    count: int = about("Completed jobs, or their outputs when a ratio is in question.")
    passed: int = about("How many passed.")
    flagged: int = about("How many were flagged.")
    failed: int = about("How many failed.")
    inconclusive: int = about("How many could not be judged.")
    errors: int = about("Jobs that could not run. They are in no other figure.")
    pass_rate: float | None = about("The share that passed.")
    flag_rate: float | None = about("The share that was flagged.")
    fail_rate: float | None = about("The share that failed.")


class Distribution(Model):
    """Of one value for each output, whatever its verdict. Percentiles are by nearest rank."""

    count: int = about("How many values there are.")
    mean: float = about("Their mean.")
    min: float = about("The lowest.")
    p5: float = about("The 5th percentile.")
    p25: float = about("The 25th.")
    p50: float = about("The median.")
    p75: float = about("The 75th.")
    p95: float = about("The 95th.")
    max: float = about("The highest.")


class Slice(Model):
    verdicts: Verdicts = about("How the jobs ended.")
    distribution: Distribution | None = about("Of the figure; null if no job has it.")


class Period(Slice):
    start: str = about("When the period begins.")


class Group(Slice):
    value: str | None = about("The label's value, or the ratio; null for the jobs without that label.")
    periods: list[Period] | None = optional("With `--every`: the newest first, without those that have no job.")


class _Answer(Result):
    command: str = about("The command whose jobs these are.")
    figure: str | None = about("The figure; null if these jobs have none.")
    summary: str = about("The answer in a sentence.")


class TrendsResult(_Answer, Slice):
    figures: list[str] = about("Every figure that this command's jobs have.")
    every: Every = about("The length of a period.")
    periods: list[Period] = about("The newest first, without those that have no job.")
    groups: list[Group] | None = optional("With `--by`: the 20 values with the most jobs, the largest first.")
    group_count: int | None = optional("With `--by`: how many values there are.")


class Episode(Model):
    direction: Literal["down", "up"] = about("Which way the figure moved.")
    began_at: str = about("When it most likely began.")
    detected_at: str = about("When the job ended that made it certain enough.")
    ended_at: str | None = about("When 100 jobs in a row had been like the baseline; null while it lasts.")
    jobs: int = about("How many jobs it has spanned.")
    level: float = about("The figure in the jobs that showed it, as a mean without the top and bottom tenth.")
    change: float = about("`level` less the baseline's.")


class Baseline(Model):
    jobs: int = about("How many jobs it has.")
    since: str = about("When the first of them ended.")
    until: str = about("When the last of them ended.")
    level: float = about("Their figure, as a mean without the top and bottom tenth.")


class DriftResult(_Answer):
    drifting: bool = about("Whether an episode is still going on. The outcome is then `flagged`.")
    baseline: Baseline | None = about("What the later jobs were compared with; null if there are too few jobs.")
    min_change: float | None = about("The least change that counted.")
    checked_jobs: int = about("How many jobs followed the baseline.")
    episodes: list[Episode] = about("The newest first.")


class Side(Slice):
    value: str = about("The label's value, or the ratio.")
    mean: float | None = about("The figure's mean over jobs, each being the mean of its outputs.")


class Difference(Model):
    estimate: float = about("B less A.")
    low: float = about("The lower end of its confidence interval.")
    high: float = about("The upper end.")
    higher: Literal["a", "b"] | None = about("Which side is higher; null if the interval holds 0.")


class AbResult(_Answer):
    by: str = about("The label that was compared.")
    confidence: float = about("Of the intervals.")
    a: Side = about("The jobs with the first value.")
    b: Side = about("The jobs with the second.")
    difference: Difference | None = about("In the figure's mean; null with under 20 jobs on a side.")
    pass_rate_difference: Difference | None = about("In the pass rate; likewise.")
    fail_rate_difference: Difference | None = about("In the fail rate; likewise.")


class WhatIfResult(_Answer):
    floor: float | None = about("The floor that was given or is suggested; null if each job keeps its own.")
    threshold: float | None = about("The threshold, likewise.")
    before: Verdicts = about("As the jobs were judged.")
    after: Verdicts = about("As they would be.")
    newly_failed: int = about("How many would fail that did not.")
    newly_flagged: int = about("How many would be flagged that passed.")
    no_longer_failed: int = about("How many failed and would not.")
    no_longer_flagged: int = about("How many were flagged and would pass.")
    failed_anyway: int = about("How many fail by other checks, whatever this figure's floor.")
