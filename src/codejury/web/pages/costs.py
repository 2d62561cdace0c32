"""What was spent, as charts."""

import time
from collections.abc import Mapping
from typing import Literal

from fastapi import Request, Response
from msgspec import Struct

from codejury.app import history
from codejury.domain.usage import Usage
from codejury.web.access import Here
from codejury.web.api.runs import Days
from codejury.web.rendering import page
from codejury.web.routes import Pages

pages = Pages()
Measure = Literal["cost", "tokens"]
_MOST_BARS, _MOST_DAYS = 12, 120


class Bar(Struct, frozen=True):
    name: str
    usage: Usage
    amount: float | None  # None: the price is unknown
    share: float  # of the largest, in per cent


@pages.get("/costs", "viewer")
def costs(request: Request, context: Here, days: Days = 30, measure: Measure = "cost") -> Response:
    spent = history.costs(context, days)
    now, count = time.time(), min((days or _MOST_DAYS) + 1, _MOST_DAYS)
    dates = [time.strftime("%Y-%m-%d", time.gmtime(now - n * 86_400)) for n in range(count)][::-1]
    charts = {
        by: sorted(_bars(usages, measure), key=lambda bar: -bar.share)
        for by, usages in spent.by.items()
        if by != "day"
    }
    return page(
        request,
        context,
        "costs.html",
        spent=spent,
        days=days,
        measure=measure,
        priced=sum(usage.cost_usd or 0 for usage in spent.by["model"].values()),
        unpriced=[name for name, usage in spent.by["model"].items() if usage.cost_usd is None],
        daily=_bars({date: spent.by["day"].get(date, Usage()) for date in dates}, measure),
        charts=charts,
        most_bars=_MOST_BARS,
    )


def _bars(usages: Mapping[str, Usage], measure: Measure) -> list[Bar]:
    amounts = {
        name: usage.cost_usd if measure == "cost" else usage.input_tokens + usage.output_tokens
        for name, usage in usages.items()
    }
    largest = max((amount or 0 for amount in amounts.values()), default=0) or 1
    return [
        Bar(name, usages[name], amount, 100 if amount is None else round(100 * amount / largest, 1))
        for name, amount in amounts.items()
    ]
