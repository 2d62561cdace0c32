"""Check the wire against a real server: llama.cpp with a small model.

    python benchmarks/real_model.py PATH/TO/llama-server MODEL.gguf

The model's opinions don't matter here, only that requests, replies and errors are understood.
"""

import argparse
import asyncio
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from typing import Literal

from msgspec import Struct

from codejury.domain.seats import Route, Seat
from codejury.models.asking import Models
from codejury.models.health import check
from codejury.models.types import Answer, Forfeit, Prompt
from codejury.settings.layers import Layer, load
from codejury.store.database import Database

WINDOW = 2048
KEY = "local-key"
NO_JSON = ("the reply is unusable", "the reply was cut off")
QUESTION = Prompt("Answer in JSON.", "x = 1 / 0", 'Does it crash? Reply {"crashes": "yes"} or no.')


class Opinion(Struct):
    crashes: Literal["yes", "no"]


async def checks(models: Models) -> AsyncIterator[tuple[str, bool, object]]:
    async def ask(backend: str, prompt: Prompt = QUESTION) -> Answer[Opinion] | Forfeit:
        return await models.ask(Seat("a", Route(backend, "small")), prompt, Opinion, stage="wire")

    outcome = await ask("openai")
    yield "an answer over chat completions", isinstance(outcome, Answer), outcome
    # The server enforces no schema on these two, and a tiny model seldom writes JSON unaided.
    for backend in ("responses", "anthropic"):
        outcome = await ask(backend)
        read = isinstance(outcome, Answer) or outcome.reason.startswith(NO_JSON)
        yield f"a reply is read over {backend}", read, outcome
    yield "tokens are counted", not models.usage.estimated, models.usage
    again = await ask("openai")
    yield "a repeat is replayed", isinstance(again, Answer) and again.replayed, again
    large = await ask("openai", Prompt(QUESTION.system, "y = x + 1\n" * 3000))
    fits = isinstance(large, Forfeit) and large.fits
    yield "an overflow gives the size that fits", bool(fits and fits < WINDOW * 4), large
    refused = await ask("keyless", Prompt(QUESTION.system, "y = 2"))
    yield "a wrong key is named", "key was refused" in str(refused), refused
    health = await check(models.router, Route("openai", "small"))
    yield "the model is listed", health.ok is True, health


async def report(port: int, folder: str) -> bool:
    url = f"http://127.0.0.1:{port}/v1"
    backends = {
        format: {"http": url, "format": format, "api_key_env": "KEY"}
        for format in ("openai", "responses", "anthropic")
    }
    llm = {"backends": backends | {"keyless": {"http": url}}, "max_output_tokens": 40}
    settings = load([Layer("benchmark", {"llm": llm})]).settings
    passed = True
    with Database(f"sqlite:///{folder}/wire.db") as db:
        async with Models(settings, {"KEY": KEY}, db, run="wire", max_cost=1) as models:
            async for name, ok, detail in checks(models):
                print(f"{'ok  ' if ok else 'FAIL'} {name}: {detail}")
                passed &= ok
    return passed


def wait_until_loaded(server: subprocess.Popen[bytes], port: int) -> None:
    import httpx2

    while server.poll() is None:
        try:
            if httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                return
        except httpx2.TransportError:
            pass
        time.sleep(0.2)
    sys.exit("llama-server stopped before it was ready.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server")
    parser.add_argument("model")
    arguments = parser.parse_args()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -c {WINDOW} -t 1 -np 1 --temp 0 --jinja --no-webui"
    command = [arguments.server, "-m", arguments.model, "--alias", "small", "--api-key", KEY]
    quiet = subprocess.DEVNULL
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [*command, *options.split()], env={"HOME": folder}, stdout=quiet, stderr=quiet
        ) as server,
    ):
        try:
            wait_until_loaded(server, port)
            sys.exit(0 if asyncio.run(report(port, folder)) else 1)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
