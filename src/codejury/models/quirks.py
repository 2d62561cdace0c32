"""What a provider's refusals teach about a model."""

import re

from msgspec import Struct

from codejury.models.backends import Backend, Endpoint
from codejury.models.exchange import (
    Fault,
    ModelRequest,
    PromptTooLarge,
    RateLimited,
    Rejected,
    Transient,
)
from codejury.models.wire.faults import needs_responses


class Quirks(Struct, frozen=True, omit_defaults=True):
    avoid: frozenset[str] = frozenset()  # request features
    window: int | None = None
    tokens_per_minute: int | None = None
    largest_cap: int | None = None
    affordable_cap: int | None = None  # follows the account's credit, so it is never stored

    def __or__(self, newer: "Quirks") -> "Quirks":
        return Quirks(
            self.avoid | newer.avoid,
            newer.window or self.window,
            newer.tokens_per_minute or self.tokens_per_minute,
            newer.largest_cap or self.largest_cap,
            newer.affordable_cap or self.affordable_cap,
        )


_CAP_LIMIT = (
    r"(?:less than or equal to `?|at most |\[1, ?|tokens: \d+ > |can only afford |<= ?"
    r"|model limit of )(\d{1,9})"
)
_REFUSAL = r"unsupported|not support|unknown|unrecognized|not permitted|not allowed|requires"
_NO_RESPONSES = (
    r"operation is unsupported|operationnotsupported|model (is )?not supported|responses api"
)
_SCHEMA = r"response_format|json_object|structured.output|\.format|(\b|_)schemas?\b|json mode"


def lesson(fault: Fault, request: ModelRequest, backend: Backend) -> Quirks | None:
    """What to do differently, if the fault names something that this request did."""
    if isinstance(fault, PromptTooLarge):
        return Quirks(window=fault.window, tokens_per_minute=fault.per_minute)
    text = str(fault).lower()
    # llama.cpp and some proxies refuse a feature with a 500.
    refusing = isinstance(fault, Transient) and re.search(_REFUSAL, text)
    if isinstance(fault, RateLimited) or not (isinstance(fault, Rejected) or refusing):
        return None
    limit = re.search(_CAP_LIMIT, text)
    if limit and "tokens" in text and 0 < int(limit[1]) < request.cap:
        cap = int(limit[1])
        return Quirks(affordable_cap=cap) if "afford" in text else Quirks(largest_cap=cap)
    if not isinstance(backend, Endpoint):
        return None
    format = backend.format_for(request.model, request.avoid)
    if (
        backend.format == format == "responses"
        and backend.provider.cloud
        and re.search(_NO_RESPONSES, text)
    ):
        return Quirks(frozenset({"responses"}))
    feature = _refused_feature(text, request, speaks_chat=format == "openai")
    return Quirks(frozenset({feature})) if feature else None


def _refused_feature(text: str, request: ModelRequest, speaks_chat: bool) -> str | None:
    # Once a turn with calls has to be replayed, tools can no longer be withdrawn.
    new_tools = bool(request.tools) and not any(turn.said.native for turn in request.turns)
    shaped = request.schema is not None and not request.tools
    suspects = (
        ("tools", new_tools, r"function tools"),
        ("chat", speaks_chat and needs_responses(text), r""),
        (
            "max_completion_tokens",
            speaks_chat,
            r"^(?!.*use .max_completion).*max_completion_tokens",
        ),
        ("max_tokens", speaks_chat, r"max_tokens"),
        ("cache_marks", True, r"prompt_cache|cache_control|prompt caching"),
        ("stream_options", speaks_chat, r"stream_options|include_usage"),
        ("stream", True, r"\bstream"),
        ("budget_tokens", "thinking" in request.params, r"budget_tokens|thinking"),
        ("thinking", "thinking" in request.params, r"thinking"),
        ("temperature", "temperature" in request.params, r"temperature"),
        ("effort", "effort" in request.params, r"effort|think|reasoning"),
        ("encrypted_content", bool(request.tools), r"encrypted.content"),
        ("json_schema", shaped, _SCHEMA + "|output_config"),
        ("json_object", shaped, _SCHEMA),
        ("tools", new_tools, r"\btool|function.call"),
    )
    for feature, used, words in suspects:
        if used and feature not in request.avoid and re.search(words, text):
            return feature
    return None
