"""Who runs a command, for the audit log."""

import asyncio
import getpass
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from codejury.app.context import AppContext, open_context
from codejury.domain.errors import UserError
from codejury.settings.files import find_home
from codejury.store.settings_edits import edits_by
from codejury.workspace.git import find_repository


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "user"


@contextmanager
def recording_edits() -> Iterator[None]:
    """What the block does to settings files is put down to this user, even if it mends them."""
    home, repository = find_home(os.environ), asyncio.run(find_repository(Path.cwd()))
    with ExitStack() as stack:

        @cache
        def context() -> AppContext:
            return stack.enter_context(asyncio.run(open_context(Path.cwd())))

        with suppress(UserError):
            context()  # which notes earlier edits, and is of the database from before this one
        with edits_by(user_name(), lambda: context().db, home, repository):
            yield
