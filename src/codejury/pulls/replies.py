"""What our replies hold, so that a conversation can go on from any machine."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from codejury.connectors.hosts.base import Comment
from codejury.connectors.hosts.markers import is_marked, unmark
from codejury.domain.deliveries import ScopeTurn
from codejury.domain.findings import Proof
from codejury.domain.tickets import Ticket


class Withdrawal(Struct, frozen=True):
    """A finding that the prover gave up after a person's objection."""

    finding: str
    by: str
    reason: str


class Reply(Struct, frozen=True, kw_only=True, omit_defaults=True):
    to: str = ""  # the comment that it answers
    began: str = ""  # the comment whose work it announces, and which it leaves unanswered
    issue: str = ""  # a digest of the issue that was scoped
    conversation: tuple[ScopeTurn, ...] = ()
    tickets: tuple[Ticket, ...] = ()
    assumptions: tuple[str, ...] = ()
    pull_request: str | None = None  # where those tickets were built
    withdrawn: tuple[Withdrawal, ...] = ()
    proofs: dict[str, Proof] = {}  # by finding; made in answer to an objection
    failed_commit: str = ""  # whose failed CI it answers
    at_limit: bool = False  # it says that no more will come


def replies_in(comments: Iterable[Comment], me: str) -> Iterator[tuple[Comment, Reply]]:
    """Oldest first."""
    for comment in comments:
        if is_marked(comment, me, "reply") and (reply := unmark(comment, Reply)):
            yield comment, reply
