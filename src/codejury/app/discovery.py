"""Finding models that need no key: a signed-in agent CLI, or a local Ollama."""

import asyncio
import os
import tempfile
from pathlib import Path

import msgspec
from msgspec import Struct

from codejury.app.context import Context
from codejury.app.seating import installed_agents
from codejury.models.agents.presets import PRESETS
from codejury.models.backends import Endpoint, resolve
from codejury.workspace import process

_CLI_SECONDS, _OLLAMA_SECONDS = 15, 2


class Candidate(Struct, frozen=True):
    provider: str
    model: str | None
    description: str


class _Tag(Struct):
    name: str
    size: int = 0
    remote_host: str = ""


class _Tags(Struct):
    models: list[_Tag] = []


async def find_candidates(context: Context) -> list[Candidate]:
    """The surest first."""
    agents = installed_agents(context.env)
    checked = [
        _signed_in(name, path) for name, path in agents.items() if PRESETS[name].sign_in_check
    ]
    found = await asyncio.gather(*checked, _ollama(context))
    unchecked = (
        Candidate(name, None, f"the {name} CLI (installed; it cannot say whether it is signed in)")
        for name in agents
        if not PRESETS[name].sign_in_check
    )
    return [*filter(None, found), *unchecked]


async def _signed_in(name: str, program: str) -> Candidate | None:
    # In an empty folder, so that it loads no repository's hooks.
    with tempfile.TemporaryDirectory(prefix="codejury-") as folder:
        argv = [os.path.abspath(program), *PRESETS[name].sign_in_check]
        try:
            done = await process.run(
                argv, env=os.environ, cwd=Path(folder), timeout=_CLI_SECONDS, max_output=1 << 16
            )
        except OSError:
            return None
    if done.code or b'"loggedIn":false' in b"".join(done.stdout.split()):
        return None
    return Candidate(name, None, f"the {name} CLI (signed in)")


async def _ollama(context: Context) -> Candidate | None:
    import httpx2

    backend = resolve("ollama", context.settings.llm, context.env)
    if not isinstance(backend, Endpoint) or backend.missing:
        return None
    try:
        async with httpx2.AsyncClient(timeout=_OLLAMA_SECONDS, trust_env=False) as client:
            reply = await client.get(backend.url("/api/tags"))
        tags = msgspec.json.decode(reply.content, type=_Tags).models
    except (httpx2.HTTPError, msgspec.DecodeError):
        return None
    if local := [tag for tag in tags if "embed" not in tag.name and not tag.remote_host]:
        largest = max(local, key=lambda tag: tag.size).name
        return Candidate("ollama", largest, f"Ollama at {backend.host}, with {largest}")
    return None
