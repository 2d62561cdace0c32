"""Holding each attempt's worst case against the ceiling, and recording what it really cost."""

import asyncio
import contextlib

from msgspec import Struct

from codejury.domain.usage import Usage
from codejury.models.exchange import Fault, Tokens
from codejury.models.pricing import Tariff
from codejury.store.spend import Hold, Ledger, Payer

SHORTEST_USEFUL_REPLY = 1000  # tokens
_POLL_SECONDS = 0.5  # for holds that other processes settle
_GRACE_SECONDS = 10


class OverCeiling(Fault):
    pass


class Quote(Struct, frozen=True):
    """An attempt's cost before it is made."""

    sent: Usage  # what it is taken to have used if nothing comes back
    worst: float
    least: float  # the smallest allowance with which it is worth making

    def cap_within(self, dollars: float, cap: int) -> int:
        """The largest cap on the reply that an allowance pays for."""
        if dollars >= self.worst or cap <= SHORTEST_USEFUL_REPLY:
            return cap
        share = max(0.0, dollars - self.least) / (self.worst - self.least)
        return SHORTEST_USEFUL_REPLY + int((cap - SHORTEST_USEFUL_REPLY) * share)


class Purse:
    """One run's spending."""

    def __init__(self, ledger: Ledger, unpriced_tokens_per_dollar: int) -> None:
        self.usage = Usage()
        self._ledger = ledger
        self._tokens_per_dollar = unpriced_tokens_per_dollar
        self._turn = asyncio.Lock()
        self._settled = asyncio.Event()

    def charge(self, tariff: Tariff, tokens: Tokens) -> float:
        """What the tokens count toward a ceiling."""
        return self._charge(tariff.cost(tokens), tokens.input + tokens.output)

    async def hold(self, payer: Payer, model: str, quote: Quote, seconds: float) -> Hold:
        """Waits while only the worst cases of attempts in flight stand in the way."""
        async with self._turn:
            while True:
                room = self._ledger.reserve(
                    payer,
                    model,
                    quote.sent,
                    worst=quote.worst,
                    least=quote.least,
                    seconds=seconds + _GRACE_SECONDS,
                )
                if isinstance(room, Hold):
                    return room
                if not room.passing:
                    raise OverCeiling(
                        f"the spend ceiling of ${room.ceiling:g} would be passed: "
                        f"${room.spent:.4f} is spent and this call needs ${quote.least:.4f}"
                    )
                self._settled.clear()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._settled.wait(), _POLL_SECONDS)

    def settle(self, hold: Hold, model: str, usage: Usage) -> None:
        charge = self._charge(usage.cost_usd, usage.input_tokens + usage.output_tokens)
        self._ledger.settle(hold, model, usage, charge)
        self.usage += usage
        self._settled.set()

    def _charge(self, cost: float | None, tokens: int) -> float:
        return tokens / self._tokens_per_dollar if cost is None else cost


def priced(
    tariff: Tariff, tokens: Tokens, reported: float | None = None, *, estimated: bool = False
) -> Usage:
    cost = tariff.cost(tokens) if reported is None else reported
    return Usage(1, tokens.input, tokens.cached, tokens.output, cost, estimated)
