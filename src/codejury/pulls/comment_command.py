"""A comment that asks something of us, and our replies to it."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.context import AppContext
from codejury.connectors.hosts.base import Comment
from codejury.connectors.hosts.events import ParsedCommand
from codejury.connectors.hosts.markers import marker
from codejury.connectors.http import ServiceError
from codejury.domain.advice import without_advice
from codejury.domain.deliveries import Delivery
from codejury.domain.findings import Finding
from codejury.pulls.pull_requests import HostConnection
from codejury.pulls.replies import Reply, replies_in
from codejury.pulls.state import PostedState
from codejury.report.escaping import markdown_text
from codejury.report.outline import standing

Runner = Callable[[AppContext, Delivery], Awaitable[Delivery]]


class CommentCommand(Struct, frozen=True):
    connection: HostConnection
    record: PostedState
    comment: Comment
    command: ParsedCommand
    me: str
    runner: Runner | None

    def findings(self) -> list[Finding]:
        return self.record.named(self.comment, self.command)

    def open_findings(self) -> list[Finding]:
        """Those of `findings` that stand, each with its experiment."""
        still_open = {f.id: f for f in self.record.earlier() if standing(f)}
        return [still_open[finding.id] for finding in self.findings() if finding.id in still_open]

    def replies(self) -> Iterator[tuple[Comment, Reply]]:
        return replies_in(self.record.comments, self.me)

    async def reply(self, markdown: str, keeping: Reply | None = None) -> None:
        await self._say(replace(keeping or Reply(), to=self.comment.id), markdown)

    async def acknowledge(self, markdown: str) -> None:
        """Said once, ahead of long work. A job that is run again still owes the answer."""
        if not any(reply.began == self.comment.id for _, reply in self.replies()):
            with contextlib.suppress(ServiceError):
                await self._say(Reply(began=self.comment.id), markdown)

    async def complain(self, error: str) -> None:
        """The command stays unanswered, so that running the job again retries it."""
        with contextlib.suppress(ServiceError):
            await self._say(Reply(), f"That failed: {markdown_text(without_advice(error))}")

    async def _say(self, reply: Reply, markdown: str) -> None:
        text = f"{marker('reply', reply)}\n\n{markdown}"
        await self.connection.host.say(self.connection.topic, text, self.comment.thread)
