"""Each question's answer, from a store."""

import sqlalchemy as sa

from everyframe.jobs.trends.comparing import compare
from everyframe.jobs.trends.drifting import drift_of
from everyframe.jobs.trends.questions import AbQuestion, DriftQuestion, TrendsQuestion, WhatIfQuestion
from everyframe.jobs.trends.rejudging import what_if_of
from everyframe.jobs.trends.results import AbResult, DriftResult, TrendsResult, WhatIfResult
from everyframe.jobs.trends.selection import Selection
from everyframe.jobs.trends.summaries import summarise


def trends(store: sa.Engine, question: TrendsQuestion) -> TrendsResult:
    with store.connect() as connection:
        return summarise(Selection(connection, question, question.by), question.by, question.every)


def drift(store: sa.Engine, question: DriftQuestion) -> DriftResult:
    with store.connect() as connection:
        return drift_of(Selection(connection, question), question)


def ab(store: sa.Engine, question: AbQuestion) -> AbResult:
    with store.connect() as connection:
        return compare(Selection(connection, question, question.by), question)


def what_if(store: sa.Engine, question: WhatIfQuestion) -> WhatIfResult:
    with store.connect() as connection:
        return what_if_of(Selection(connection, question), question)
