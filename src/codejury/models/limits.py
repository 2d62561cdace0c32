"""How much one request to a model can hold, from its settings, the table and experience."""

import math

from msgspec import Struct

# Source code with line numbers runs at 3.3 to 4 bytes a token; 3 errs on the side of fitting.
BYTES_PER_TOKEN = 3
ASSUMED_WINDOW = 128_000
_FRAMING_TOKENS = 400  # the reply's schema, tool declarations and the chat template


def estimate(size: int) -> int:
    """The likely tokens in so many bytes, for when nobody counted."""
    return math.ceil(size / 3.6)


def prompt_tokens(size: int) -> int:
    """The tokens to allow for."""
    return math.ceil(size / BYTES_PER_TOKEN) + _FRAMING_TOKENS


class Limits(Struct, frozen=True):
    tokens: int  # for prompt and reply together: the window, or less if the minute allows less
    usual_cap: int
    largest_cap: int | None = None
    largest_prompt: int | None = None  # in bytes

    @property
    def budget(self) -> int:
        """Prompt bytes that leave room for a reply."""
        reply = min(self.usual_cap, self.tokens // 5)
        fitting = max(0, self.tokens - reply - _FRAMING_TOKENS) * BYTES_PER_TOKEN
        return fitting if self.largest_prompt is None else min(fitting, self.largest_prompt)

    def cap(self, size: int, *, roomy: bool = False) -> int:
        """The cap on the reply to a prompt; `roomy` after the usual one cut it off."""
        wanted = self.usual_cap * 3 if roomy else min(self.usual_cap, self.tokens // 2)
        left = max(self.tokens - prompt_tokens(size), self.tokens // 10)
        return min(wanted, left, self.largest_cap or wanted)
