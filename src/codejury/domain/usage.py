"""What model calls consumed."""

from msgspec import Struct


class Usage(Struct, frozen=True):
    calls: int = 0
    input_tokens: int = 0  # cached ones included
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0  # None when any price is unknown
    estimated: bool = False  # some provider reported no token counts

    def __add__(self, other: "Usage") -> "Usage":
        mine, theirs = self.cost_usd, other.cost_usd
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            None if mine is None or theirs is None else mine + theirs,
            self.estimated or other.estimated,
        )
