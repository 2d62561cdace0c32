"""What CodeJury needs from the place where a repository lives."""

import base64
from collections.abc import Collection, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from codejury.connectors.hosts.jobs import CiJob, CiStatus
from codejury.domain.findings import Verdict

STATUS_NAME = "CodeJury"
MARKER_START = "<!-- codejury:"


class Topic(Struct, frozen=True):
    """Something with a conversation. GitLab numbers the two kinds separately."""

    kind: Literal["pull", "issue"]
    number: int


class Address(Struct, frozen=True):
    kind: str  # a name from `HOST_NAMES`
    project: str  # "owner/name"; longer on GitLab and Azure DevOps
    topic: Topic | None = None


class Project(Struct, frozen=True, kw_only=True):
    default_branch: str
    clone_url: str
    can_push: bool | None  # None when the host won't say, as for an app's token


class Issue(Struct, frozen=True, kw_only=True):
    number: int
    url: str
    title: str
    body: str
    author: str
    open: bool = True
    labels: tuple[str, ...] = ()


class PullRequest(Struct, frozen=True, kw_only=True):
    number: int
    url: str
    title: str
    body: str
    author: str
    state: Literal["open", "closed", "merged"]
    draft: bool
    by_bot: bool
    from_fork: bool
    base_branch: str
    base_sha: str
    head_branch: str
    head_sha: str
    clone_url: str | None = None  # of the base's repository, where the host says so here
    # Where the head is fetched from, on a host that may not hand it out by its hash.
    head_ref: str | None = None
    head_clone_url: str | None = None

    @property
    def topic(self) -> Topic:
        return Topic("pull", self.number)


class Comment(Struct, frozen=True, kw_only=True):
    id: str
    author: str
    body: str
    url: str = ""
    created: float = 0  # seconds since 1970
    by_bot: bool = False
    thread: str | None = None  # shared by a comment and its replies; None where none can be made
    review: str | None = None  # shared by a review's body and the comments sent along with it
    inline: bool = False
    path: str | None = None
    line: int | None = None
    downvotes: int | None = None  # None when the host doesn't count them in a listing


class InlineComment(Struct, frozen=True, kw_only=True):
    """A comment on lines `first` to `last` of the new file, all within one hunk."""

    path: str
    old_path: str
    first: int
    last: int
    old_line: int | None  # the number of `last` in the old file, if it is unchanged
    body: str


class Host(Protocol):
    """One project on a host. A refusal raises `ServiceError`."""

    address: Address
    max_body: int  # characters in a comment
    max_description: int  # and in a pull request's description
    has_downvotes: bool  # whether a comment can be given a thumbs-down

    def git_env(self) -> dict[str, str]:
        """Variables that let git fetch and push, keeping the token off the command line."""

    async def me(self) -> str:
        """The name under which our comments appear."""

    async def project(self) -> Project: ...

    async def can_write(self, user: str) -> bool | None:
        """None if the host won't say."""

    async def issue(self, number: int) -> Issue: ...

    async def labelled_issues(self, label: str) -> list[Issue]:
        """The open issues that carry a label, oldest first."""

    async def pull(self, number: int) -> PullRequest: ...

    async def open_pulls(self) -> list[PullRequest]:
        """As a listing gives them: `base_sha` may be empty, and `head_sha` short or empty."""

    async def propose(
        self, *, branch: str, base: str, title: str, body: str, draft: bool = False
    ) -> PullRequest:
        """Open the pull request of a pushed branch, or update the one that it already has."""

    async def edit_pull(self, number: int, *, title: str, body: str) -> None: ...

    async def comments(self, topic: Topic) -> list[Comment]:
        """Everything said, oldest first: inline or not, and the bodies of reviews."""

    async def say(self, topic: Topic, body: str, thread: str | None = None) -> Comment:
        """A new comment or, given a comment's `thread`, a reply there."""

    async def edit(self, topic: Topic, comment: Comment, body: str) -> None: ...

    async def downvoters(self, topic: Topic, comment: Comment) -> list[str]: ...

    def suggestion_label(self, lines: int) -> str | None:
        """The code fence's label that offers a one-click replacement of that many lines, if any."""

    async def post_review(
        self, pull: PullRequest, body: str, inline: Sequence[InlineComment], *, blocking: bool
    ) -> list[InlineComment]:
        """Publish comments on the reviewed commit. Returns those whose place was refused."""

    async def withdraw_objection(self, pull: PullRequest) -> None:
        """Lift what a blocking review of ours put in the way of merging."""

    async def resolve(
        self, pull: PullRequest, threads: Collection[str], resolved: bool
    ) -> None: ...

    async def set_status(
        self, pull: PullRequest, verdict: Verdict | None, text: str, url: str
    ) -> None:
        """On the head of a pull request. No verdict means that it was not reviewed."""

    async def ci_status(self, ref: str) -> CiStatus:
        """What the project's own CI says of a branch or commit; our status is left out."""

    async def job_log(self, job: CiJob) -> str:
        """The end of a job's log, as plain text and unmasked; failing that, its summary."""


def basic_auth(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def git_credentials(server: str, user: str, token: str | None) -> dict[str, str]:
    return git_authorization(server, basic_auth(user, token) if token else "")


def git_authorization(server: str, authorization: str) -> dict[str, str]:
    """Git's configuration, as variables, that sends a token to one server alone."""
    if not authorization:
        return {}
    return {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"http.{server}/.extraheader",
        "GIT_CONFIG_VALUE_0": f"Authorization: {authorization}",
    }


def fit(body: str, limit: int, *, utf16: bool = False) -> str:
    """Text within a host's size cap, saying so if it had to be cut. In UTF-16, an emoji is two."""
    notice = "\n\n(Truncated: the rest is over the size limit.)"
    encoding, width = ("utf-16-le", 2) if utf16 else ("utf-32-le", 4)
    if len(units := body.encode(encoding, "replace")) <= limit * width:
        return body
    return units[: (limit - len(notice)) * width].decode(encoding, "ignore") + notice


def thread_of(comment: Comment, comments: Sequence[Comment]) -> list[Comment]:
    """A comment with those before and after it. The first one's `url` is the thread's link."""
    return [c for c in comments if c.thread == comment.thread] if comment.thread else [comment]
