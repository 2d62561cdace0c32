"""A model provider on loopback, speaking OpenAI chat and Responses, Anthropic and Ollama.

    provider.script({"findings": []})                     # every model's answer
    provider.script(a=http_error(500), b=[cut("{"), ok])  # by model; a list plays once each,
                                                          # and its last entry repeats
    provider.script(lambda request: ... request.text ...)

An answer is a dict (sent as JSON text), a str, a `Reply`, or a function giving one of those.
"""

import json
import math
import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

import pytest

from fakes import prover
from fakes.billing import PromptCache
from fakes.envelopes import BYTES_PER_TOKEN, ENVELOPES, event, stream
from fakes.loopback import Handler, Server

PROTOCOLS = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/messages": "anthropic",
    "/api/chat": "ollama",
    ":streamRawPredict": "anthropic",
}
ROOTS = ("/v1/", "/api/", "/openai/v1/", "/anthropic/v1/")
FOREVER = 3600


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple = ()  # (name, arguments) pairs
    cut: bool = False
    delay: float = 0
    reasoning: int = 0  # pieces of it, streamed before the answer
    gap: float = 0  # seconds between two events of a stream
    stalls_after: int | None = None  # events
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


def reasoning(answer, pieces, gap=0, stalls_after=None):
    return replace(reply(answer), reasoning=pieces, gap=gap, stalls_after=stalls_after)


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
    return "".join(map(event, items))


@dataclass
class Request:
    protocol: str
    path: str
    headers: dict
    body: dict
    size: int  # of the whole body, in bytes
    at: float
    status: int | None = None  # what it was answered with
    content: bytes = b""
    cached: int = 0  # tokens read from the prompt cache
    cache_written: int = 0
    sent: object = None  # the reply: JSON, or the events of its stream

    @property
    def model(self):
        return self.body.get("model") or unquote(self.path.rpartition("/")[2].partition(":")[0])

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
    def __init__(self, tls=None):
        self.requests = []
        self.prover_requests = []  # kept and scripted apart, since any serious finding brings some
        self._prover = [prover.agreeing]
        self.windows = {}  # tokens by model, counting the output cap; enforced as vLLM does
        self.models = None  # what GET /models lists; None: there is no such route
        self.key_status = raw({"data": {}})  # of OpenRouter's GET /key
        self.streams = True  # False: plain JSON even when asked to stream
        self.cache = None  # see `bill_for_caching`
        self.most_at_once = 0
        self._default = [{"findings": []}]
        self._scripts = {}
        self._tier = None
        self._busy = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._server = Server(_Handler, self)
        self.origin = self._server.url
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
            self.origin = self.origin.replace("http:", "https:")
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

    def script_prover(self, answers):
        self._prover = _listed(answers)

    def env(self, name="custom", model="m"):
        """Variables that seat this server. With `model=None`, only a key: nothing is named."""
        stem = "DASHSCOPE" if name == "qwen" else name.upper()
        variables = {f"{name.upper()}_BASE_URL": self.url}
        if name == "bedrock":
            variables["BEDROCK_BASE_URL"] = self.origin
            variables["AWS_BEARER_TOKEN_BEDROCK"] = "dummy-bedrock-key"
        elif name == "azure":
            variables = {
                "AZURE_OPENAI_ENDPOINT": self.origin,
                "AZURE_OPENAI_API_KEY": "dummy-azure-key",
            }
        elif name not in ("ollama", "vertex"):
            variables[f"{stem.removesuffix('_CLOUD')}_API_KEY"] = f"dummy-{name}-key"
        return variables | ({"REVIEW_PROVIDER": name, "REVIEW_MODEL": model} if model else {})

    def free_tier(self, tokens=8000, minute=60.0):
        """Enforce Groq's limit for each model, the output cap included."""
        self._tier = _Tier(tokens, minute)

    def bill_for_caching(self):
        self.cache = PromptCache()

    def to(self, model):
        return [request for request in self.requests if request.model == model]

    def answer(self, request):
        with self._lock:
            proving = prover.is_prover(request)
            (self.prover_requests if proving else self.requests).append(request)
            self._busy += 1
            self.most_at_once = max(self.most_at_once, self._busy)
            answer = self._refusal(request)
            if answer is None:
                script = (
                    self._prover if proving else self._scripts.get(request.model, self._default)
                )
                answer = script.pop(0) if len(script) > 1 else script[0]
        entries = self.cache.read(request) if self.cache else None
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
            request.sent = body
            if request.body.get("stream") and self.streams:
                request.sent, chunks = stream(request, body)
                body = self._paced(chunks, answer) if answer.gap else "".join(chunks)
            if entries:
                self.cache.write(entries)
        return replace(answer, body=body, headers=limits | answer.headers)

    def _paced(self, chunks, answer):
        for count, chunk in enumerate(chunks):
            if self._closing.wait(FOREVER if count == answer.stalls_after else answer.gap):
                return
            yield chunk.encode()

    def _refusal(self, request):
        maker = re.search(r"\b(openai|meta|mistral|qwen)\.", request.model)
        if maker and request.path.startswith("/anthropic/"):  # Bedrock has only Claude there
            return http_error(400, "This model does not support the Messages API.")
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


NOT_FOUND = raw("<html><h1>404 Not Found</h1></html>", 404)


class _Handler(Handler):
    def do_POST(self):
        content = self.content()
        path = self.path.partition("?")[0]
        protocol = next((name for end, name in PROTOCOLS.items() if path.endswith(end)), None)
        if protocol is None or not path.startswith(ROOTS):
            return self._send(NOT_FOUND)
        if content == b"{}":
            return self._send(http_error(400, "A model is required."))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(
            protocol, self.path, headers, json.loads(content), len(content), time.monotonic()
        )
        request.content = content
        return self._send(self.server.fake.answer(request))

    def do_GET(self):
        if self.path.endswith("/key"):
            return self._send(self.server.fake.key_status)
        models = self.server.fake.models
        if models is None or isinstance(models, Reply):
            return self._send(models or NOT_FOUND)
        if self.path == "/api/tags":
            return self._send(raw({"models": [{"name": name} for name in models]}))
        return self._send(raw({"data": [{"id": name} for name in models]}))

    def _send(self, answer):
        body, kind = answer.body, "application/json"
        if isinstance(body, Iterator):
            return self._trickle(body)
        if isinstance(body, str):
            streamed = body.startswith(("event:", "data:", ":"))
            body, kind = body.encode(), "text/event-stream" if streamed else "text/html"
        elif not isinstance(body, bytes):
            body = json.dumps(body).encode()
        return self.reply(answer.status, body, {"Content-Type": kind} | answer.headers)

    def _trickle(self, chunks):
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(chunk)


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def other_provider():
    with Provider() as server:
        yield server
