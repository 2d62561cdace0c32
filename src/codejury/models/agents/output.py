"""Reading what an agent CLI printed: its own JSON envelope, or plain text from a template."""

import json

from codejury.models.exchange import Completion, Json, Tokens
from codejury.models.wire.anthropic import read_tokens


def read_output(text: str, preset: str | None) -> Completion:
    try:
        match preset:
            case "claude":
                return _claude(json.loads(text))
            case "codex":
                return _codex([json.loads(line) for line in text.split("\n") if line.strip()])
            case "gemini-cli":
                return _gemini(json.loads(text))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass  # a template may run the same program without its JSON flag
    return Completion(text)


def _claude(body: Json | list[Json]) -> Completion:
    result = body[-1] if isinstance(body, list) else body
    failed = result.get("is_error")
    shaped = result.get("structured_output")
    text = (
        json.dumps(shaped) if shaped else result.get("result", "") if failed else result["result"]
    )
    cost = result.get("total_cost_usd")
    return Completion(
        text=str(text),
        ending="failed" if failed else "finished",
        why=str(text or result.get("subtype")) if failed else "",
        tokens=read_tokens(result.get("usage") or {}),
        cost_usd=None if cost is None else float(cost),
    )


def _codex(events: list[Json]) -> Completion:
    items = [event["item"] for event in events if event["type"] == "item.completed"]
    said = [str(item["text"]) for item in items if item["type"] == "agent_message"]
    last = events[-1]
    if last["type"] != "turn.completed":
        why = last.get("error", last).get("message") or "its turn did not complete"
        return Completion(ending="failed", why=str(why))
    usage = last.get("usage") or {}
    counts = (
        usage.get(name) or 0 for name in ("input_tokens", "output_tokens", "cached_input_tokens")
    )
    return Completion(said[-1] if said else "", tokens=Tokens(*map(int, counts)) if usage else None)


def _gemini(body: Json) -> Completion:
    if error := body.get("error"):
        return Completion(ending="failed", why=str(error.get("message") or error))
    counts = [model["tokens"] for model in (body.get("stats") or {}).get("models", {}).values()]
    sent, total, cached = (
        sum(int(c.get(name, 0)) for c in counts) for name in ("prompt", "total", "cached")
    )
    return Completion(
        str(body["response"]), tokens=Tokens(sent, max(0, total - sent), cached) if sent else None
    )
