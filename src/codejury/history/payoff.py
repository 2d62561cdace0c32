"""Whether reviewing pays: for each repository over time, what was found and what it cost."""

import math
import statistics
import time
from collections import defaultdict
from datetime import date

from msgspec import Struct

from codejury.app.context import AppContext
from codejury.history.periods import Unit, day_of, periods_since, start_of, today, unit_since
from codejury.store.payoff import Sums, first_event, sums_between
from codejury.store.review_index import index_earlier_reports

_MOST_ROWS, _DAY = 15, 86_400


class PayoffFigures(Struct, frozen=True, kw_only=True):
    """A finding counts once, in the period in which it was first raised."""

    reviews: int  # that came to a verdict
    raised: int
    proved: int
    fixed: int  # a later review of the branch found it fixed, and nobody marked it wrong
    marked_wrong: int
    seconds_to_verdict: float | None  # the median
    cost_usd: float  # as much as is known
    cost_per_fix_usd: float | None
    unpriced: bool  # so both costs are lower bounds
    estimated: bool


class RepositoryPayoff(Struct, frozen=True):
    repository: str
    total: PayoffFigures
    periods: dict[str, PayoffFigures]  # newest first; none for a period without reviews


class Payoff(Struct, frozen=True):
    days: int | None
    unit: Unit
    repositories: list[RepositoryPayoff]


def payoff(context: AppContext, days: int | None = None) -> Payoff:
    index_earlier_reports(context.db)
    since = time.time() - days * _DAY if days else 0
    first = day_of(first_event(context.db, context.visible, since) or time.time())
    unit = unit_since(first, _MOST_ROWS)
    grouped: dict[str, dict[str, Sums]] = defaultdict(dict)
    end = math.inf
    for period in reversed(periods_since(min(first, today()), unit)):
        start = max(since, start_of(date.fromisoformat(f"{period}-01"[:10])))
        for repository, sums in sums_between(context.db, context.visible, start, end).items():
            grouped[repository][period] = sums
        end = start
    return Payoff(days, unit, [_of_repository(name, grouped[name]) for name in sorted(grouped)])


def _of_repository(repository: str, periods: dict[str, Sums]) -> RepositoryPayoff:
    each = {name: _figures(sums) for name, sums in periods.items()}
    return RepositoryPayoff(repository, _figures(*periods.values()), each)


def _figures(*periods: Sums) -> PayoffFigures:
    seconds = [each for period in periods for each in period.seconds]
    cost, fixed = sum(p.dollars for p in periods), sum(p.fixed for p in periods)
    return PayoffFigures(
        reviews=len(seconds),
        raised=sum(p.raised for p in periods),
        proved=sum(p.proved for p in periods),
        fixed=fixed,
        marked_wrong=sum(p.wrong for p in periods),
        seconds_to_verdict=statistics.median(seconds) if seconds else None,
        cost_usd=cost,
        cost_per_fix_usd=cost / fixed if fixed else None,
        unpriced=any(p.unpriced for p in periods),
        estimated=any(p.estimated for p in periods),
    )
