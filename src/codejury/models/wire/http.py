"""Sending one request to an HTTP endpoint."""

import asyncio
import os
import ssl
from typing import Protocol

import httpx2
import msgspec

from codejury.domain.providers import Format
from codejury.models.backends import PATHS, Endpoint
from codejury.models.clouds.table import CLOUDS
from codejury.models.exchange import (
    Completion,
    Fault,
    Json,
    Listener,
    ModelRequest,
    Post,
    PromptTooLarge,
    SignInRefused,
    TimedOut,
    Unusable,
)
from codejury.models.params import LONG_CONTEXT
from codejury.models.wire import anthropic, chat, ollama, responses, streams
from codejury.models.wire.faults import KEY_REFUSED, classify, error_in, unreachable

LARGEST_REPLY = 32 << 20
_CONNECT_SECONDS = 15
_LONGEST_ERROR = 4000


class Wire(Protocol):
    def encode(self, request: ModelRequest) -> Json: ...
    def decode(self, body: Json) -> Completion: ...
    def assemble(self, events: list[Json]) -> Json: ...


WIRES: dict[Format, Wire] = {
    "openai": chat,
    "responses": responses,
    "anthropic": anthropic,
    "ollama": ollama,
}


def client_for(url: str) -> httpx2.AsyncClient:
    """A client with no read timeout: callers keep their own limits. Loopback skips any proxy."""
    try:
        address = httpx2.URL(url)
        loopback = address.host in ("localhost", "::1") or address.host.startswith("127.")
        return httpx2.AsyncClient(
            # Loading the trusted certificates costs more than all the rest of a call.
            verify=(
                httpx2.create_ssl_context()
                if address.scheme == "https"
                else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            ),
            trust_env=not loopback,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None),
        )
    except OSError as error:
        bundle = os.environ.get("SSL_CERT_FILE", "the system's store")
        raise Unusable(
            f"no certificates could be read from {bundle}. SSL_CERT_FILE must name a PEM file "
            f"({error.strerror or error})"
        ) from error
    except ImportError as error:
        raise Unusable(
            "a SOCKS proxy can't be used. Name an HTTP proxy in HTTPS_PROXY, and unset ALL_PROXY"
        ) from error
    except (httpx2.InvalidURL, ValueError) as error:
        raise Unusable(f"the base URL or HTTPS_PROXY is wrong: {error}") from error


class Connection:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._cloud = CLOUDS[endpoint.name](endpoint) if endpoint.provider.cloud else None
        self.client = client_for(endpoint.base)

    async def complete(self, request: ModelRequest, listener: Listener) -> Completion:
        try:
            return await self._complete(request, listener)
        except SignInRefused:
            if self._cloud is None or self._endpoint.key:
                raise
            self._cloud.forget()
        try:
            return await self._complete(request, listener)
        except SignInRefused as fault:
            raise SignInRefused(
                f"{self._endpoint.name} refused the credentials. {self._cloud.remedy} "
                f"{str(fault).removeprefix(KEY_REFUSED).strip()}"
            ) from fault

    async def post_for(self, format: Format, body: Json) -> Post:
        if self._cloud:
            return await asyncio.to_thread(self._cloud.post, format, body)
        endpoint = self._endpoint
        return Post.of(endpoint.url(PATHS[format]), endpoint.headers_for(format), body)

    async def _complete(self, request: ModelRequest, listener: Listener) -> Completion:
        format = self._endpoint.format_for(request.model, request.avoid)
        body = WIRES[format].encode(request)
        post = await self.post_for(format, body)
        if format == "anthropic" and request.params.get("context") == LONG_CONTEXT:
            post.headers["anthropic-beta"] = "context-1m-2025-08-07"
        host, content = httpx2.URL(post.url).netloc.decode(), bytearray()
        idle_limit = listener.idle_limit if body.get("stream") else None
        try:
            response = await self._receive(post, content, listener, idle_limit)
            text = content.decode("utf-8-sig", "replace")
            if self._cloud and not response.is_success:
                text = _without_tokens(text, post)
            completion = _read(WIRES[format], response, text, host)
        except BaseException as error:
            if listener.written is not None:
                listener.written = streams.written(content)
            if isinstance(error, httpx2.HTTPError):
                raise unreachable(host, error) from error
            if isinstance(error, TimeoutError):
                raise TimedOut(
                    f"timed out: {host} sent nothing for {idle_limit:g} s (MODEL_IDLE_TIMEOUT)"
                ) from None
            raise
        if format == "openai":
            _check_whole_prompt_was_read(completion, request, self._endpoint)
        return completion

    async def _receive(
        self, post: Post, content: bytearray, listener: Listener, idle_limit: float | None
    ) -> httpx2.Response:
        """Keep-alives count as activity: they are all that shows of a model's hidden reasoning."""
        now = asyncio.get_running_loop().time
        async with (
            # A local model is silent while it loads and reads the prompt, however long that takes.
            asyncio.timeout(None if self._endpoint.local else idle_limit) as silence,
            self.client.stream(
                "POST", post.url, content=post.content, headers=post.headers
            ) as response,
        ):
            listener.on_headers(response.headers)
            async for chunk in response.aiter_bytes():
                if idle_limit and not silence.expired():
                    silence.reschedule(now() + idle_limit)
                if listener.written is None and response.is_success and streams.shows_output(chunk):
                    listener.written = 0
                    listener.on_output()
                content += chunk
                if len(content) > LARGEST_REPLY:
                    raise Fault(f"{self._endpoint.host} sent more than {LARGEST_REPLY >> 20} MiB")
        return response


def _without_tokens(text: str, post: Post) -> str:
    """AWS repeats a request whose signature it refuses, and no masker knows a fresh token."""
    for name, value in post.headers.items():
        if name.lower() in ("authorization", "x-amz-security-token"):
            text = text.replace(value.removeprefix("Bearer "), "[token]")
    return text


def _read(wire: Wire, response: httpx2.Response, text: str, host: str) -> Completion:
    status = response.status_code
    try:
        streamed = streams.is_event_stream(text)
        bodies = streams.events(text) if streamed else streams.lines(text)
        error = next(filter(None, map(error_in, bodies)), None)
        if error is None and response.is_success:
            body = wire.assemble(bodies) if streamed or len(bodies) > 1 else bodies[0]
            # The round trip checks the type of every field that the server filled.
            return msgspec.json.decode(
                msgspec.json.encode(wire.decode(body)), type=Completion, strict=False
            )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        error = None
    if error is None and response.is_success:
        excerpt = text.strip()[:_LONGEST_ERROR] or "an empty body"
        raise Fault(
            f"HTTP {status} from {host} is not a model's reply; check the base URL: {excerpt}"
        )
    error = error or {"message": text[:_LONGEST_ERROR] or response.reason_phrase}
    if error.get("code") in ("tool_use_failed", "json_validate_failed"):
        # Groq reports the model's own bad output as the caller's error.
        return Completion(text=str(error.get("failed_generation") or ""))
    raise classify(status, response.headers, error, host)


def _check_whole_prompt_was_read(
    completion: Completion, request: ModelRequest, endpoint: Endpoint
) -> None:
    """Ollama's `/v1` cuts a prompt to its window, or half of it, and answers as if it had not."""
    read = completion.tokens.input if completion.tokens else 0
    at_a_window = any(abs(read - 2**power) <= 8 for power in range(11, 18))
    if 1024 <= read < request.size / 6 and (endpoint.is_ollama or at_a_window):
        raise PromptTooLarge(
            f"{endpoint.host} read only {read} tokens of the prompt; raise its context length",
            window=read,
        )
