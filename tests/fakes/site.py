"""The real server on loopback, in a thread of this process, and clients signed in to it.

site.admin.get("/api/runs")      # also site.member, site.viewer and site.stranger
site.work()                      # from now on, queued jobs are run
site.finished(run)               # waits for the run to stop, and gives its record
"""

import asyncio
import contextlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import pytest

PASSWORD = "correct horse"


def aside(function, *args, **options):
    """Call it in another thread: Playwright holds this one's event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *args, **options).result()


class Site:
    def __init__(self):
        import uvicorn

        from codejury.app.context import open_context
        from codejury.web.server import create_app

        self._stack = contextlib.ExitStack()
        opened = open_context(Path.cwd(), project_file=False, look_around=False)
        self.context = self._stack.enter_context(aside(asyncio.run, opened))
        listener = self._stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        # By default it closes an idle connection just as the client would last reuse it.
        config = uvicorn.Config(
            create_app(self.context), log_config=None, lifespan="off", timeout_keep_alive=600
        )
        self._server, self._wanted = uvicorn.Server(config), threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listener)])
        self._thread.start()

    async def _serve(self, listener):
        serving = asyncio.create_task(self._server.serve([listener]))
        while not (serving.done() or self._wanted.is_set()):
            await asyncio.wait([serving], timeout=0.05)
        if self._wanted.is_set():
            from codejury.workers.worker import run_worker

            async with run_worker(self.context):
                await serving

    def work(self):
        self._wanted.set()

    def close(self):
        self._server.should_exit = True
        self._thread.join()
        self._stack.close()

    def client(self, **options):
        import httpx2

        client = httpx2.Client(base_url=self.url, timeout=60, verify=False, **options)
        return self._stack.enter_context(client)

    def sign_in(self, name, password=PASSWORD):
        client = self.client()
        client.post("/api/login", json={"username": name, "password": password}).raise_for_status()
        return client

    def user(self, name, role, repositories=None):
        from codejury.accounts.users import add_user

        add_user(self.context, name, role, PASSWORD, repositories)
        return self.sign_in(name)

    @cached_property
    def admin(self):
        return self.user("admin", "admin")

    @cached_property
    def member(self):
        return self.user("mia", "member")

    @cached_property
    def viewer(self):
        return self.user("vic", "viewer")

    @cached_property
    def stranger(self):
        return self.client()

    def token(self, client, **fields):
        """A client with a new API token of that one's user."""
        made = client.post("/api/me/tokens", json=fields).json()
        return self.client(headers={"Authorization": f"Bearer {made['token']}"})

    def add(self, location, **fields):
        """Add a repository, and give its id."""
        added = self.admin.post("/api/repositories", json={"location": str(location)} | fields)
        assert added.status_code == 201, added.text
        return added.json()["id"]

    def finished(self, run):
        from fakes.workers import until

        self.work()
        events = f"/api/runs/{run}/events"
        until(lambda: self.admin.get(events).json()["status"] not in ("queued", "running"))
        return self.admin.get(f"/api/runs/{run}").json()


@pytest.fixture
def site(home):
    with contextlib.closing(Site()) as site:
        yield site
