"""Who runs a command, for the audit log."""

import asyncio
import getpass
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from codejury.app.context import open_context
from codejury.domain.errors import UserError
from codejury.store.settings_edits import edits_by, note_edits


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "user"


@contextmanager
def recording_edits() -> Iterator[None]:
    """What the block does to settings files is put down to this user.

    Settings that are broken, or name a database that is down, can still be edited. The next
    command that can open the database then records the edit.
    """
    with ExitStack() as stack:
        context = None
        with suppress(UserError):
            opened = stack.enter_context(asyncio.run(open_context(Path.cwd())))
            note_edits(opened.db, opened.home, opened.repository)
            context = opened
        stack.enter_context(edits_by(user_name()))
        if context:
            stack.callback(note_edits, context.db, context.home, context.repository)
        yield
