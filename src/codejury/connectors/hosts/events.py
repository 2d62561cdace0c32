"""What a webhook or a CI job was started for. Only addresses are taken from a payload: the rest
is asked of the host afresh."""

import re

from msgspec import Struct

from codejury.connectors.hosts.base import MARKER_START, Address, Host, Topic

_COMMAND = r"(?is)\s*/codejury(?:(?:[-:,]\s*|\s+|(?=[.!?](?:\s|$)))(\w*)[:.,!]?(.*))?"
_VERBS = "review|dismiss|ask|describe|fix|implement|approve"


class ParsedCommand(Struct, frozen=True):
    verb: str
    argument: str


class HostEvent(Struct, frozen=True):
    """Someone wrote `comment`, CI failed on `failed_commit`, or else there was a push."""

    kind: str
    project: str
    topic: Topic
    comment: str | None = None  # the id of a command, or of anything that a person said
    failed_commit: str | None = None
    author: str = ""  # of the comment, as the payload has it; only for limiting what is queued

    @property
    def is_push(self) -> bool:
        return self.comment is None and self.failed_commit is None

    @property
    def address(self) -> Address:
        return Address(self.kind, self.project, self.topic)


class FailedCommit(Struct, frozen=True):
    """CI failed. Only the host knows whether this commit is the head of a pull request."""

    kind: str
    project: str
    commit: str

    async def events(self, host: Host) -> list[HostEvent]:
        return [
            HostEvent(self.kind, self.project, pull.topic, failed_commit=self.commit)
            for pull in await host.open_pulls()
            if pull.head_sha and self.commit.startswith(pull.head_sha) and not pull.from_fork
        ]


class SubmittedReview(Struct, frozen=True):
    """Someone submitted a review, and the payload names neither it nor its comments."""

    kind: str
    project: str
    topic: Topic
    author: str

    async def events(self, host: Host) -> list[HostEvent]:
        theirs = [
            c for c in await host.comments(self.topic) if c.review and c.author == self.author
        ]
        return [
            HostEvent(self.kind, self.project, self.topic, comment.id, author=self.author)
            for comment in theirs
            if comment.review == theirs[-1].review and concerns_us(comment.body)
        ]


Notification = HostEvent | FailedCommit | SubmittedReview


def concerns_us(text: str | None, *, by_bot: bool = False) -> bool:
    """A command, or whatever a person says. Our own comments open with a marker."""
    if not text or text.startswith(MARKER_START):
        return False
    return not by_bot or bool(parse_command(text))


def has_misplaced_command(text: str) -> bool:
    """Somewhere after the start, and neither in a quotation nor as code."""
    said = re.sub(r"(?m)^(?: {4}|\t| *>).*|```(?s:.*?)```|`[^`\n]*`", "", text)
    return bool(re.search(rf"(?i)\s/codejury +({_VERBS})\b", said))


def parse_command(text: str) -> ParsedCommand | None:
    """A command opens its comment, so one that is quoted or talked about is no command."""
    match = re.fullmatch(_COMMAND, text)
    return match and ParsedCommand((match[1] or "help").lower(), (match[2] or "").strip())


class CiEvent(Struct, frozen=True):
    """What a CI job was started for."""

    event: Notification | None  # None: nothing that concerns us
    read_only: bool = False  # the job's token can't post, as for a fork
    commits: tuple[str, str] | None = None  # base and head, to review when there is no token
