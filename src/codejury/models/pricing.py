"""What a model costs, and how large its window is, from the genai-prices list."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from codejury.domain.providers import PROVIDERS, maker_of
from codejury.models.exchange import Tokens
from codejury.settings.schema.models import Price
from codejury.store.journal import ModelFacts

DEFAULT_PRICES = Path(__file__).with_name("default_prices.json")  # see scripts/prices.py
PRICED_BY_THE_HOUR = ("deepseek",)  # so never copied or stored

_FIELDS = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")
_HOSTED_ONLY = ("gpt-3", "gpt-4", "gpt-5", "gpt-6", "o1", "o3", "o4", "claude-", "gemini-", "grok-")


class Rates(Struct, frozen=True, array_like=True):
    """Dollars for a million tokens, in requests of more than `above` prompt tokens."""

    above: int
    input: float
    output: float
    cached: float
    cache_written: float


class Tariff(Struct, frozen=True):
    tiers: tuple[Rates, ...] = ()  # none for an unpriced model
    window: int | None = None

    def cost(self, tokens: Tokens) -> float | None:
        if not self.tiers:
            return None
        rates = [r for r in self.tiers if r.above == 0 or tokens.input > r.above][-1]
        fresh = max(0, tokens.input - tokens.cached - tokens.cache_written)
        return (
            fresh * rates.input
            + tokens.output * rates.output
            + tokens.cached * rates.cached
            + tokens.cache_written * rates.cache_written
        ) / 1e6


class Tariffs:
    def __init__(self, own: dict[str, Price], facts: ModelFacts) -> None:
        self._own = own
        self._facts = facts
        self._known = msgspec.json.decode(DEFAULT_PRICES.read_bytes(), type=dict[str, Tariff])

    def of(self, price_list: str | None, model: str) -> Tariff:
        if price := self._own.get(model):
            cached = price.input if price.cached is None else price.cached
            return Tariff((Rates(0, price.input, price.output, cached, price.input),))
        # Behind any other address, only a name that nobody can host has a known price.
        if not price_list and model.startswith(_HOSTED_ONLY):
            price_list = PROVIDERS[str(maker_of(model))].price_list
        if not price_list:
            return Tariff()
        key = f"{price_list} {model}"
        if key not in self._known:
            self._known[key] = self._look_up(key, price_list, model)
        return self._known[key]

    def _look_up(self, key: str, price_list: str, model: str) -> Tariff:
        """Loading the list takes a third of a small review's time, so keep what it said."""
        if stored := self._facts.get(key):
            return msgspec.json.decode(stored, type=Tariff)
        tariff = listed(price_list, model)
        if price_list not in PRICED_BY_THE_HOUR:
            self._facts.put(key, msgspec.json.encode(tariff))
        return tariff


def listed(price_list: str, model: str) -> Tariff:
    import genai_prices

    try:
        found = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=price_list)
    except LookupError:
        return Tariff()
    prices = [getattr(found.model_price, field) for field in _FIELDS]
    starts = {0} | {tier.start for price in prices for tier in getattr(price, "tiers", ())}
    tiers = []
    for start in sorted(starts):
        sent, received, read, written = (_rate(price, start) for price in prices)
        tiers.append(Rates(start, sent, received, read or sent, written or sent))
    return Tariff(tuple(tiers), found.model.context_window)


def _rate(price: Any, start: int) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(price, "base", price) or 0)
