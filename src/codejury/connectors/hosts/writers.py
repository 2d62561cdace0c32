"""Who has write access: only they are obeyed, and only their comments reach a model."""

from collections.abc import Awaitable, Callable, Sequence

from codejury.connectors.hosts.adapter import ConnectTo
from codejury.connectors.hosts.base import Comment, Host
from codejury.connectors.http import ServiceError
from codejury.domain.events import Notice


async def by_writers(host: Host, comments: Sequence[Comment]) -> list[Comment]:
    names = dict.fromkeys(comment.author for comment in comments)
    writers = {name for name in names if await is_writer(host, name)}
    return [comment for comment in comments if comment.author in writers]


async def is_writer(host: Host, name: str) -> bool | None:
    """None if the host won't say, as when a public issue is read with no token."""
    try:
        return bool(name) and await host.can_write(name)
    except ServiceError as error:
        if error.status not in (401, 403):
            raise
        return None


def left_out_note(count: int) -> str:
    comments = "1 comment was" if count == 1 else f"{count} comments were"
    return f"{comments} left out: only those of people known to have write access are read."


class Writers:
    """For hosts that tell only an administrator who can write."""

    def __init__(self, to: ConnectTo, remedy: str) -> None:
        kind = to.address.kind
        self._named = getattr(to.settings, kind).writers.casefold().replace(",", " ").split()
        self._remedy = f"{remedy}, or name them in {kind.upper()}_WRITERS"
        self._emit = to.emit

    async def include(self, user: str, ask: Callable[[], Awaitable[bool]]) -> bool | None:
        """Someone whom neither the setting nor the host vouches for is not obeyed."""
        if not user or user.casefold() in self._named:
            return bool(user)
        try:
            return await ask()
        except ServiceError as error:
            if error.status not in (401, 403):
                raise
        unknown = f"The host won't say whether {user} has write access, so they are not obeyed."
        self._emit(Notice(f"{unknown} {self._remedy}."))
        return None
