"""`codejury serve`: the dashboard, the API and a worker, in one process."""

import asyncio
import os
import signal
import socket
from contextlib import AsyncExitStack
from pathlib import Path

import click
import uvicorn

from codejury.accounts import users
from codejury.app.context import open_context
from codejury.app.logs import set_up_logging
from codejury.cli.shell import env_file_option, warn
from codejury.domain.errors import UserError
from codejury.settings.variables import usable
from codejury.steward_service.schedule import run_steward
from codejury.store.settings_edits import note_edits, note_environment
from codejury.web.server import create_app
from codejury.workers.worker import run_worker


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--reset-admin", is_flag=True, help="Give `admin` a new password, as at first boot.")
@click.option("--steward", is_flag=True, help="Also run the steward, as `steward run` does.")
@env_file_option
def serve(host: str, port: int, reset_admin: bool, steward: bool, env_file: Path | None) -> None:
    """Serve the dashboard and the API, and run the work that they queue."""
    with _listen(host, port) as listener:
        asyncio.run(_serve(listener, host, reset_admin, steward, env_file and env_file.resolve()))


async def _serve(
    listener: socket.socket, host: str, reset_admin: bool, steward: bool, env_file: Path | None
) -> None:
    opened = open_context(Path.cwd(), env_file=env_file, project_file=False, look_around=False)
    async with AsyncExitStack() as stack:
        context = stack.enter_context(await opened)
        set_up_logging(context)
        note_edits(context.db, context.home, None)
        note_environment(context.db, usable(os.environ, shared=True))
        if password := users.first_boot(context, reset=reset_admin):
            warn(f"Sign in as {users.FIRST_USER}. Shown only once, its password: {password}")
        elif reset_admin:
            warn(f"Sign in as {users.FIRST_USER}. Its password is now ADMIN_PASSWORD.")
        config = uvicorn.Config(
            create_app(context, host=host, env_file=env_file),
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            lifespan="off",
            forwarded_allow_ips=context.settings.server.trusted_proxies,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(config)
        # uvicorn passes a signal on once it has stopped, and the worker must outlive that.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        if context.settings.workers.embedded:
            await stack.enter_async_context(run_worker(context, env_file))
        if steward:
            await stack.enter_async_context(run_steward(context, env_file, queued=True))
        shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(
            host, f"[{host}]" if ":" in host else host
        )
        warn(f"The dashboard is at http://{shown}:{listener.getsockname()[1]}")
        await server.serve([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise UserError(
            f"Cannot listen on {host}:{port}: {error}. Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # which connections inherit
    return listener
