"""A command given in a comment, and our replies to such commands."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.context import Context
from codejury.app.pulls.markers import is_marked, marker, unmark
from codejury.app.pulls.pull_requests import Desk
from codejury.app.pulls.record import Record
from codejury.connectors.host import Comment
from codejury.connectors.host_events import Command
from codejury.connectors.http import ServiceError
from codejury.domain.deliveries import Delivery, Turn
from codejury.domain.findings import Finding
from codejury.domain.tickets import Ticket
from codejury.report.escaping import markdown_text

Runner = Callable[[Context, Delivery], Awaitable[Delivery]]


class Reply(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Kept in each reply, so that a conversation can go on from any machine."""

    to: str = ""  # the command's comment
    issue: str = ""  # a digest of the issue that was scoped
    conversation: tuple[Turn, ...] = ()
    tickets: tuple[Ticket, ...] = ()
    pull_request: str | None = None  # where those tickets were built


class Order(Struct, frozen=True):
    desk: Desk
    record: Record
    comment: Comment
    command: Command
    me: str
    runner: Runner | None

    def findings(self) -> list[Finding]:
        return self.record.named(self.comment, self.command.argument)

    def replies(self) -> Iterator[tuple[Comment, Reply]]:
        """Oldest first. GitLab lists by thread, so the ids give the order."""
        for comment in sorted(self.record.comments, key=lambda comment: int(comment.id)):
            if is_marked(comment, self.me, "reply") and (reply := unmark(comment, Reply)):
                yield comment, reply

    async def reply(self, markdown: str, keeping: Reply | None = None) -> None:
        await self._say(replace(keeping or Reply(), to=self.comment.id), markdown)

    async def complain(self, error: str) -> None:
        """The command stays unanswered, so that running the job again retries it."""
        with contextlib.suppress(ServiceError):
            await self._say(Reply(), f"That failed: {markdown_text(error)}")

    async def _say(self, reply: Reply, markdown: str) -> None:
        text = f"{marker('reply', reply)}\n\n{markdown}"
        await self.desk.host.say(self.desk.topic, text, self.comment.thread)
