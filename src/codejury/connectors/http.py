"""A JSON client for outside services: it waits out rate limits and never creates a thing twice."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, NoReturn, Self

import httpx2
from msgspec import Struct

from codejury import __version__
from codejury.connectors.retrying import LONGEST_WAIT, retried
from codejury.connectors.retrying import ServiceError as ServiceError
from codejury.domain.errors import UserError
from codejury.domain.events import Emit, Notice, ignore

MAX_PAGES = 200
MAX_REDIRECTS = 3
TAIL_BYTES = 64 << 10
MAX_DOWNLOAD = 256 << 20

Params = Mapping[str, str | int]


def linked_page(response: httpx2.Response, page: Any, seen: int) -> Params | None:
    """Behind a proxy the link names another origin; only its query says where to go on."""
    link = response.links.get("next")
    return dict(httpx2.URL(link["url"]).params) if link else None


class Paging(Struct, frozen=True):
    """How a service divides a list."""

    first: Params  # the query of the first page
    key: str = ""  # the field that holds a page's items, if they are wrapped
    # What changes in the query, given a reply, its JSON and the count of items so far.
    following: Callable[[httpx2.Response, Any, int], Params | None] = linked_page
    null_is_empty: bool = False


class _Fields(dict[str, Any]):
    """An object in a reply. A field that it lacks is the service's fault, not ours."""

    def __init__(self, response: httpx2.Response, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self._response = response

    def __missing__(self, name: str) -> NoReturn:
        raise _odd_reply(self._response, f"has no {name!r}")


class Api:
    """One service. The headers, which hold its token, go to its own origin and nowhere else."""

    def __init__(
        self,
        name: str,
        base_url: str,
        headers: Mapping[str, str],
        *,
        access_hint: str = "",
        write_interval: float = 0.0,
        paging: Paging | None = None,
        expiring: Callable[[], Awaitable[Mapping[str, str]]] | None = None,  # more headers
        emit: Emit = ignore,
    ) -> None:
        self._name = name
        self._base = base_url.rstrip("/")
        self._access_hint = access_hint
        self._write_interval = write_interval
        self._paging = paging or Paging({"per_page": 100})
        self._emit = emit
        self._next_write = 0.0
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise UserError(f"The {name} token contains an invalid character. Copy it again.")
        self._headers = headers
        self._expiring = expiring
        agent = {"User-Agent": f"codejury/{__version__}"}
        self._client = httpx2.AsyncClient(headers=agent, timeout=30)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    async def get(self, path: str, params: Params | None = None) -> Any:
        """One object."""
        return self._object(await self._request("GET", path, params=params))

    async def get_response(self, path: str) -> tuple[Any, httpx2.Response]:
        """One object, with the response: for its headers, or the address that it came from."""
        response = await self._request("GET", path)
        return self._object(response), response

    async def pages(self, path: str, params: Params | None = None, key: str = "") -> list[Any]:
        """Every object of a list, which is under `key` if this list alone is wrapped."""
        items: list[Any] = []
        paging, key = self._paging, key or self._paging.key
        query = {**paging.first, **(params or {})}
        for _ in range(MAX_PAGES):
            response = await self._request("GET", path, params=query)
            page = self._object(response) if key else self._json(response)
            listed = page[key] if key else page
            if listed is None and paging.null_is_empty:
                return items
            if not isinstance(listed, list) or not all(isinstance(i, dict) for i in listed):
                raise _odd_reply(response, "is not a list of objects")
            items += listed
            if not listed or not (onward := paging.following(response, page, len(items))):
                return items
            query |= onward
        raise ServiceError(f"{self._name} has over {MAX_PAGES} pages of {path}: too many to read.")

    async def tail(self, path: str) -> str:
        """The end of a text such as a log, which may be huge and may lie on another server."""
        headers = {**await self._own_headers(), "Accept": "*/*"}
        url = httpx2.URL(self._url(path))
        origin = url.origin
        with self._reaching():
            for _ in range(MAX_REDIRECTS + 1):
                sent = headers if url.origin == origin else {}
                async with self._client.stream("GET", url, headers=sent) as response:
                    if response.is_success:
                        return await _end_of(response)
                    await response.aread()
                if not response.next_request:
                    break
                url = response.next_request.url
        raise self._refusal("GET", path, response)

    async def query(self, path: str, body: object) -> Any:
        """A POST that only reads."""
        return self._object(await self._request("POST", path, body=body))

    async def send(self, method: str, path: str, body: object = None) -> Any:
        """A write that does no harm when repeated."""
        await self._pace()
        response = await self._request(method, path, body=body)
        return self._object(response) if response.content else _Fields(response, {})

    async def create(self, path: str, body: object, find: Callable[[], Awaitable[Any]]) -> Any:
        """POST at most once: after an uncertain failure, `find` looks before it is sent again."""
        failure: ServiceError | None = None

        async def attempt() -> Any:
            nonlocal failure
            if failure and (found := await find()):
                return found
            await self._pace()
            try:
                return self._object(await self._request("POST", path, body=body, repeatable=False))
            except ServiceError as error:
                failure = error
                raise

        return await retried(attempt, lambda error: error is failure and error.uncertain)

    async def _pace(self) -> None:
        now = time.monotonic()
        turn = max(now, self._next_write)
        self._next_write = turn + self._write_interval
        await asyncio.sleep(turn - now)

    def _url(self, path: str) -> str:
        return path if path.startswith(("https://", "http://")) else self._base + path

    async def _own_headers(self) -> Mapping[str, str]:
        return {**self._headers, **await self._expiring()} if self._expiring else self._headers

    async def _request(
        self,
        method: str,
        path: str,
        *,
        params: Params | None = None,
        body: object = None,
        repeatable: bool = True,
    ) -> httpx2.Response:
        headers = await self._own_headers()

        async def attempt() -> httpx2.Response:
            with self._reaching():
                url = httpx2.URL(self._url(path)).copy_merge_params(params or {})
                response = await self._follow(method, url, headers, body)
            if not response.is_success:
                raise self._refusal(method, path, response)
            return response

        def passing(error: ServiceError) -> bool:
            again = repeatable if error.uncertain else error.wait is not None
            if again and error.wait and error.wait <= LONGEST_WAIT:
                self._emit(Notice(f"{self._name} asks us to wait {error.wait:.0f} s."))
            return again

        return await retried(attempt, passing)

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.HTTPError, httpx2.InvalidURL) as fault:
            cause = str(fault) or type(fault).__name__
            raise ServiceError(f"Can't reach {self._name} at {self._base}: {cause}.") from None

    async def _follow(
        self, method: str, url: httpx2.URL, headers: Mapping[str, str], body: object
    ) -> httpx2.Response:
        """Send, following the redirects of a renamed repository within the same origin."""
        response = await self._client.request(method, url, headers=headers, json=body)
        for _ in range(MAX_REDIRECTS):
            onward = response.next_request
            if not onward or onward.url.origin != response.url.origin:
                break
            response = await self._client.request(method, onward.url, headers=headers, json=body)
        return response

    def _refusal(self, method: str, path: str, response: httpx2.Response) -> ServiceError:
        detail = "".join(c for c in " ".join(response.text.split()) if c.isprintable())[:400]
        status, wait = response.status_code, _rate_limit_wait(response)
        if status == 403 and wait is not None:
            status = 429  # so that no caller takes it for a missing permission
        if status == 429 and wait and wait > LONGEST_WAIT:
            message = f"{self._name}'s rate limit is used up. Try again in {wait / 60:.0f} min."
        else:
            hint = f" {self._access_hint}" if status in (401, 403, 404) else ""
            request = f"{method} {path.removeprefix(self._base)}"
            message = f"{self._name} answered {status} to {request}: {detail}{hint}"
        try:
            reply = response.json()
        except (ValueError, RecursionError):
            reply = None
        return ServiceError(message.strip(), status, detail, wait, reply)

    def _json(self, response: httpx2.Response) -> Any:
        try:
            return response.json(object_hook=functools.partial(_Fields, response))
        except (ValueError, RecursionError):
            message = f"{self._base} did not answer with JSON. Is it {self._name}'s API address?"
            raise ServiceError(f"{message} {self._access_hint}", response.status_code) from None

    def _object(self, response: httpx2.Response) -> Any:
        if not isinstance(found := self._json(response), dict):
            raise _odd_reply(response, "is not an object")
        return found


def _odd_reply(response: httpx2.Response, fault: str) -> ServiceError:
    message = f"The reply of {response.url.host} to {response.url.path} {fault}."
    return ServiceError(f"{message} Check the API's address.", response.status_code)


async def _end_of(response: httpx2.Response) -> str:
    end, size = b"", 0
    async for chunk in response.aiter_bytes():
        end = (end + chunk)[-TAIL_BYTES:]
        if (size := size + len(chunk)) > MAX_DOWNLOAD:
            break
    return end.decode("utf-8-sig", errors="replace")


def _rate_limit_wait(response: httpx2.Response) -> float | None:
    """Seconds that a rate limit asks for; None when the refusal is about something else."""
    headers, status = response.headers, response.status_code
    if status not in (403, 429, 503):
        return None
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0.0, int(reset) - time.time()) + 1
    return 60.0 if status == 429 or "rate limit" in response.text.lower() else None
