"""OpenAI's chat completions, and the many servers that imitate them."""

import json
from collections import defaultdict
from typing import Any

from codejury.models.exchange import (
    Completion,
    Json,
    ModelRequest,
    StreamInterrupted,
    Tokens,
    ToolCall,
    present,
)
from codejury.models.wire import caching

_STREAMED_TEXTS = ("content", "refusal", "reasoning_content", "reasoning")
_CUT = ("length", "max_tokens", "model_length")
_DECLINED = ("content_filter", "error", "safety", "recitation", "insufficient_system_resource")


def encode(request: ModelRequest) -> Json:
    new_name = "max_completion_tokens" not in request.avoid
    shape = _response_format(request)
    stream = "stream" not in request.avoid and not (shape and "streamed_schema" in request.avoid)
    counted = stream and "stream_options" not in request.avoid
    keyed = "prompt_cache_breakpoint" in caching.mark_for(request)
    return present(
        model=request.model,
        messages=_with_reasoning(request, _marked(request, messages(request))),
        tools=declare_tools(request),
        tool_choice="none" if _forbids_tools(request) else None,
        response_format=shape,
        reasoning_effort=request.param("effort"),
        temperature=request.param("temperature"),
        prompt_cache_key=caching.prefix_key(request) if keyed else None,
        stream=stream,
        stream_options={"include_usage": True} if counted else None,
        **{"max_completion_tokens" if new_name else "max_tokens": request.cap},
    )


def messages(request: ModelRequest) -> list[Json]:
    sent = [
        {"role": "system", "content": request.prompt.system},
        {"role": "user", "content": request.opening},
    ]
    for turn in request.turns:
        sent.append(turn.said.native or {"role": "assistant", "content": turn.said.text})
        for call, result in zip(turn.said.calls, turn.results, strict=True):
            sent.append({"role": "tool", "tool_call_id": call.id, "content": result})
        sent.append({"role": "user", "content": turn.note})
    return [
        message
        for message in sent
        if message["role"] == "tool" or message.get("content") or message.get("tool_calls")
    ]


def _forbids_tools(request: ModelRequest) -> bool:
    if "claude" in request.model:
        return caching.forbids_claude_tools(request)
    return bool(request.tools) and not request.may_call


def _marked(request: ModelRequest, sent: list[Json]) -> list[Json]:
    mark = caching.mark_for(request)
    if not mark:
        return sent
    for message in [message for message in sent if message["role"] == "user"][:1]:
        message["content"] = caching.opening(request, "text", mark)
    if mark == caching.CLAUDE_MARK:  # OpenAI marks the end of each request by itself
        after = [message["role"] for message in sent[1:]] + ["assistant"]
        ends = [message for message, role in zip(sent, after, strict=True) if role == "assistant"]
        for message in caching.turns_to_mark(request, ends):
            if isinstance(message["content"], str):
                message["content"] = [{"type": "text", "text": message["content"] or "(empty)"}]
            message["content"][-1] |= mark
    return sent


def _with_reasoning(request: ModelRequest, sent: list[Json]) -> list[Json]:
    """Where tools are offered, DeepSeek refuses any turn of its own that lacks the field."""
    thinks = "deepseek" in request.model.lower() or any("reasoning_content" in m for m in sent)
    if not (request.tools and thinks):
        return sent
    return [{"reasoning_content": ""} | m if m["role"] == "assistant" else m for m in sent]


def declare_tools(request: ModelRequest) -> list[Json]:
    return [
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
        }
        for t in request.tools
    ]


def _response_format(request: ModelRequest) -> Json | None:
    # Groq, Gemini and llama.cpp take a format or tools, but not both.
    if request.tools or request.schema is None:
        return None
    if "json_schema" not in request.avoid:
        schema = {"name": "reply", "strict": True, "schema": request.schema}
        return {"type": "json_schema", "json_schema": schema}
    return None if "json_object" in request.avoid else {"type": "json_object"}


def decode(body: Json) -> Completion:
    choice = body["choices"][0]
    # Gemini leaves the message out when it has written nothing.
    message = choice.get("message", {}) if choice.get("finish_reason") else choice["message"]
    calls = read_calls(message)
    reason = str(choice.get("finish_reason")).lower()
    why = message.get("refusal") or (reason if reason.startswith(_DECLINED) else "")
    usage = body.get("usage") or {}
    cost = usage.get("cost")
    replayable = {field: value for field, value in message.items() if value is not None}
    return Completion(
        text=_text(message.get("content")),
        calls=calls,
        ending="failed" if why else "cut" if reason in _CUT else "finished",
        why=why,
        # Gemini signs calls and DeepSeek wants its reasoning back, in fields of their own.
        native=replayable | {"role": "assistant"} if calls else None,
        model=body.get("model"),
        tokens=_tokens(usage),
        cost_usd=cost if isinstance(cost, int | float) else None,
    )


def read_calls(message: Json) -> tuple[ToolCall, ...]:
    calls = []
    for call in message.get("tool_calls") or ():
        arguments = call["function"].get("arguments") or "{}"
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        calls.append(ToolCall(call["function"].get("name") or "", text, call.get("id") or ""))
    return tuple(calls)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return json.dumps(content) if isinstance(content, dict) else content or ""


def _tokens(usage: Json) -> Tokens | None:
    sent = usage.get("prompt_tokens")
    if not sent:
        return None
    # xAI counts reasoning in the total only.
    received = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - sent)
    details = usage.get("prompt_tokens_details") or {}
    cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0
    return Tokens(sent, received, cached, details.get("cache_write_tokens") or 0)


def assemble(events: list[Json]) -> Json:
    body: Json = {}
    message: Json = {}
    texts: dict[str, list[str]] = defaultdict(list)
    calls: list[Json] = []
    reason = None
    for event in events:
        usage = event.get("usage") or (event.get("x_groq") or {}).get("usage")
        body |= present(model=event.get("model"), usage=usage)
        for choice in event.get("choices") or ():
            reason = choice.get("finish_reason") or reason
            for field, value in (choice.get("delta") or {}).items():
                if value is None:
                    continue
                if field in _STREAMED_TEXTS:
                    texts[field].append(_text(value))
                elif field == "tool_calls":
                    for piece in value:
                        _add_to_calls(calls, piece)
                elif field == "reasoning_details":
                    for piece in value:
                        _add_to_reasoning(message.setdefault(field, []), piece)
                elif field == "extra_content":
                    message[field] = value
    if reason is None:
        raise StreamInterrupted
    message |= {field: "".join(parts) for field, parts in texts.items()}
    message |= present(tool_calls=[{k: v for k, v in c.items() if k != "index"} for c in calls])
    return body | {"choices": [{"message": message, "finish_reason": reason}]}


def _add_to_calls(calls: list[Json], piece: Json) -> None:
    """Gemini gives parallel calls one index, or none: a new id then starts a call."""
    piece = present(**piece)
    more = piece.pop("function", {})
    call = next((c for c in reversed(calls) if c.get("index") == piece.get("index")), None)
    if call is None or (more.get("name") and piece.get("id") not in (None, call.get("id"))):
        calls.append(call := {"type": "function", "function": {"name": "", "arguments": ""}})
    call |= piece | call
    function, arguments = call["function"], more.get("arguments") or ""
    if more.get("name") != function["name"]:
        function["name"] += more.get("name") or ""
    function["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)


def _add_to_reasoning(blocks: list[Json], piece: Json) -> None:
    """OpenRouter wants each signed block of reasoning back in one piece."""
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    last = blocks[-1] if blocks else {}
    if field and all(last.get(name) == piece.get(name) for name in ("type", "index")):
        last |= present(**piece) | {field: (last.get(field) or "") + (piece.get(field) or "")}
    else:
        blocks.append(dict(piece))
