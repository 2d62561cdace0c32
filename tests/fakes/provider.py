"""A model provider on loopback, speaking OpenAI chat and Responses, Anthropic and Ollama.

    provider.script({"findings": []})                     # every model's answer
    provider.script(a=http_error(500), b=[cut("{"), ok])  # by model; a list plays once each,
                                                          # and its last entry repeats
    provider.script(lambda request: ... request.text ...)

An answer is a dict (sent as JSON text), a str, a `Reply`, or a function giving one of those.
"""

import json
import math
import threading
import time
from dataclasses import dataclass, field, replace

import pytest

from fakes.loopback import Handler, Server

BYTES_PER_TOKEN = 4
PROTOCOLS = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/messages": "anthropic",
    "/api/chat": "ollama",
}
FOREVER = 3600


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple = ()  # (name, arguments) pairs
    cut: bool = False
    delay: float = 0
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: object = None  # sent in place of the protocol's envelope: JSON, text or bytes


def reply(answer):
    if isinstance(answer, Reply):
        return answer
    return Reply(answer if isinstance(answer, str) else json.dumps(answer))


def cut(answer):
    """Stopped by the cap on its length."""
    return replace(reply(answer), cut=True)


def slow(answer, seconds):
    return replace(reply(answer), delay=seconds)


def hang():
    return slow("", FOREVER)


def tool_call(name, /, **arguments):
    return Reply(calls=((name, arguments),))


def http_error(status, message="Something went wrong.", headers=None, **fields):
    return raw({"error": {"message": message, **fields}}, status, headers)


def raw(body, status=200, headers=None):
    return Reply(body=body, status=status, headers=headers or {})


def events(*items):
    """A body of server-sent events."""
    return "".join(
        f"event: {item.get('type', 'message')}\ndata: {json.dumps(item)}\n\n" for item in items
    )


@dataclass
class Request:
    protocol: str
    path: str
    headers: dict
    body: dict
    size: int  # of the whole body, in bytes
    at: float
    status: int | None = None  # what it was answered with

    @property
    def model(self):
        return self.body["model"]

    @property
    def text(self):
        """All that the model is given to read, in order."""
        parts = [self.body.get(key) for key in ("system", "instructions", "messages", "input")]
        return "\n".join(_texts(parts))

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]

    @property
    def tokens(self):
        return math.ceil(len(self.text.encode()) / BYTES_PER_TOKEN)

    @property
    def cap(self):
        fields = self.body | self.body.get("options", {})
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
        return next((fields[name] for name in names if name in fields), 0)


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        yield from _texts([value.get(key) for key in ("content", "text", "output")])


class Provider:
    def __init__(self):
        self.requests = []
        self.windows = {}  # tokens by model, counting the output cap; enforced as vLLM does
        self.models = None  # what GET /models lists; None: there is no such route
        self.streams = True  # False: plain JSON even when asked to stream
        self.most_at_once = 0
        self._default = [{"findings": []}]
        self._scripts = {}
        self._tier = None
        self._busy = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._server = Server(_Handler, self)
        self.origin = self._server.url
        self.url = f"{self.origin}/v1"

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._closing.set()
        self._server.close()

    def script(self, default=None, /, **by_model):
        if default is not None:
            self._default = _listed(default)
        self._scripts |= {model: _listed(answers) for model, answers in by_model.items()}

    def env(self, name="custom", model="m"):
        """Variables that seat this server. With `model=None`, only a key: nothing is named."""
        stem = "DASHSCOPE" if name == "qwen" else name.upper()
        variables = {f"{name.upper()}_BASE_URL": self.url}
        if name != "ollama":
            variables[f"{stem.removesuffix('_CLOUD')}_API_KEY"] = f"dummy-{name}-key"
        return variables | ({"REVIEW_PROVIDER": name, "REVIEW_MODEL": model} if model else {})

    def free_tier(self, tokens=8000, minute=60.0):
        """Enforce Groq's limit for each model, the output cap included."""
        self._tier = _Tier(tokens, minute)

    def to(self, model):
        return [request for request in self.requests if request.model == model]

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            self._busy += 1
            self.most_at_once = max(self.most_at_once, self._busy)
            answer = self._refusal(request)
            if answer is None:
                script = self._scripts.get(request.model, self._default)
                answer = script.pop(0) if len(script) > 1 else script[0]
        try:
            answer = reply(answer(request) if callable(answer) else answer)
            self._closing.wait(answer.delay)
        finally:
            with self._lock:
                self._busy -= 1
                limits = self._tier.headers(request.model) if self._tier else {}
        request.status = answer.status
        body = answer.body
        if body is None:
            body = ENVELOPES[request.protocol](request, answer)
            if request.protocol == "anthropic" and request.body.get("stream") and self.streams:
                body = events(*anthropic_events(body))
        return replace(answer, body=body, headers=limits | answer.headers)

    def _refusal(self, request):
        window, wanted = self.windows.get(request.model, math.inf), request.tokens + request.cap
        if wanted > window:
            return http_error(
                400,
                f"This model's maximum context length is {window} tokens. However, you requested "
                f"{wanted} tokens ({request.tokens} in the messages, "
                f"{request.cap} in the completion).",
            )
        return self._tier.admit(request.model, wanted) if self._tier else None


class _Tier:
    def __init__(self, tokens, minute):
        self.tokens, self.minute = tokens, minute
        self.taken = []

    def current(self, model):
        """Seconds left and tokens, for each request still within the minute."""
        now = time.monotonic()
        return [
            (end - now, tokens) for name, end, tokens in self.taken if name == model and end > now
        ]

    def admit(self, model, wanted):
        current = self.current(model)
        used = sum(tokens for _, tokens in current)
        about = f"for model `{model}` on tokens per minute (TPM): Limit {self.tokens}"
        if wanted > self.tokens:
            text = (
                f"Request too large {about}, Requested {wanted}, please reduce your message size."
            )
            return http_error(413, text, code="rate_limit_exceeded")
        if used + wanted > self.tokens:
            wait = current[-1][0]
            text = f"Rate limit reached {about}, Used {used}, Requested {wanted}."
            text += f" Please try again in {wait:.3f}s."
            return http_error(429, text, {"retry-after": f"{wait:.3f}"}, code="rate_limit_exceeded")
        self.taken.append((model, time.monotonic() + self.minute, wanted))
        return None

    def headers(self, model):
        reset = max((left for left, _ in self.current(model)), default=0)
        return {
            "x-ratelimit-limit-tokens": str(self.tokens),
            "x-ratelimit-reset-tokens": f"{reset + 0.001:.3f}s",
        }


def _listed(answers):
    return list(answers) if isinstance(answers, list) else [answers]


def _written(answer):
    return math.ceil(len(answer.text) / BYTES_PER_TOKEN)


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _chat(request, answer):
    message = {"role": "assistant", "content": answer.text}
    if answer.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{n}",
                "type": "function",
                "function": {"name": name, "arguments": _as_text(given)},
            }
            for n, (name, given) in enumerate(answer.calls)
        ]
    reason = "length" if answer.cut else "tool_calls" if answer.calls else "stop"
    sent, written = request.tokens, _written(answer)
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request.model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": sent,
            "completion_tokens": written,
            "total_tokens": sent + written,
        },
    }


def _responses(request, answer):
    text = {"type": "output_text", "text": answer.text, "annotations": []}
    calls = [
        {
            "type": "function_call",
            "call_id": f"call_{n}",
            "name": name,
            "arguments": _as_text(given),
        }
        for n, (name, given) in enumerate(answer.calls)
    ]
    return {
        "id": "resp_1",
        "created_at": int(time.time()),
        "model": request.model,
        "status": "incomplete" if answer.cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if answer.cut else None,
        "output": [
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
            *(
                calls
                or [{"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}]
            ),
        ],
        "usage": {"input_tokens": request.tokens, "output_tokens": _written(answer)},
    }


def _anthropic(request, answer):
    calls = [
        {"type": "tool_use", "id": f"toolu_{n}", "name": name, "input": given}
        for n, (name, given) in enumerate(answer.calls)
    ]
    thinking = {"type": "thinking", "thinking": "", "signature": "signed"}
    return {
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": [thinking, *(calls or [{"type": "text", "text": answer.text}])],
        "stop_reason": "max_tokens" if answer.cut else "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": request.tokens, "output_tokens": _written(answer)},
    }


def anthropic_events(message):
    opening = message | {"content": [], "stop_reason": None}
    yield {
        "type": "message_start",
        "message": opening | {"usage": message["usage"] | {"output_tokens": 1}},
    }
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            blank, kind, name, whole = (
                {"input": {}},
                "input_json",
                "partial_json",
                json.dumps(block["input"]),
            )
        else:
            kind = name = "text" if block["type"] == "text" else "signature"
            blank, whole = {name: ""}, block[name]
        yield {"type": "content_block_start", "index": index, "content_block": block | blank}
        for piece in (whole[:5], whole[5:]):
            yield {
                "type": "content_block_delta",
                "index": index,
                "delta": {"type": f"{kind}_delta", name: piece},
            }
        yield {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": message["usage"]["output_tokens"]}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"]},
        "usage": usage,
    }
    yield {"type": "message_stop"}


def _ollama(request, answer):
    message = {"role": "assistant", "content": answer.text}
    if answer.calls:
        message["tool_calls"] = [{"function": {"name": n, "arguments": a}} for n, a in answer.calls]
    return {
        "model": request.model,
        "message": message,
        "done": True,
        "done_reason": "length" if answer.cut else "stop",
        "prompt_eval_count": request.tokens,
        "eval_count": _written(answer),
    }


ENVELOPES = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "ollama": _ollama}
NOT_FOUND = raw("<html><h1>404 Not Found</h1></html>", 404)


class _Handler(Handler):
    def do_POST(self):
        content = self.content()
        path = self.path.partition("?")[0]
        protocol = PROTOCOLS.get(path if path == "/api/chat" else path.removeprefix("/v1"))
        if protocol is None or not path.startswith(("/v1/", "/api/")):
            return self._send(NOT_FOUND)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(
            protocol, self.path, headers, json.loads(content), len(content), time.monotonic()
        )
        return self._send(self.server.fake.answer(request))

    def do_GET(self):
        models = self.server.fake.models
        if models is None or isinstance(models, Reply):
            return self._send(models or NOT_FOUND)
        if self.path == "/api/tags":
            return self._send(raw({"models": [{"name": name} for name in models]}))
        return self._send(raw({"data": [{"id": name} for name in models]}))

    def _send(self, answer):
        body, kind = answer.body, "application/json"
        if isinstance(body, str):
            streamed = body.startswith(("event:", "data:", ":"))
            body, kind = body.encode(), "text/event-stream" if streamed else "text/html"
        elif not isinstance(body, bytes):
            body = json.dumps(body).encode()
        self.reply(answer.status, body, {"Content-Type": kind} | answer.headers)


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def other_provider():
    with Provider() as server:
        yield server
