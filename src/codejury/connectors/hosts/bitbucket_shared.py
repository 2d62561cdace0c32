"""What Bitbucket Cloud and Data Center do alike, though their APIs differ."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Literal

from msgspec.structs import replace

from codejury.connectors.hosts import bitbucket_markdown as markdown
from codejury.connectors.hosts.base import Comment, Issue, PullRequest, Topic
from codejury.connectors.hosts.events import HostEvent, concerns_us
from codejury.connectors.hosts.jobs import CiJob, JobState
from codejury.connectors.hosts.replies import checks_replies
from codejury.connectors.http import ServiceError

_JOB_STATES: dict[str, JobState] = {
    "SUCCESSFUL": "passing",
    "FAILED": "failing",
    "INPROGRESS": "pending",
}


@checks_replies
class BitbucketBase(ABC):
    max_body = max_description = markdown.MAX_BODY
    has_downvotes = False

    async def issue(self, number: int) -> Issue:
        raise ServiceError("CodeJury reads no issues from Bitbucket.", 404)

    async def labelled_issues(self, label: str) -> list[Issue]:
        return []

    async def say(self, topic: Topic, body: str, thread: str | None = None) -> Comment:
        return await self._post(topic, body, {"parent": {"id": int(thread)}} if thread else {})

    @abstractmethod
    async def _post(self, topic: Topic, body: str, place: Mapping[str, Any]) -> Comment: ...

    async def downvoters(self, topic: Topic, comment: Comment) -> list[str]:
        return []

    async def withdraw_objection(self, pull: PullRequest) -> None:  # noqa: B027
        """Nothing stands in the way here but the build status, which each review replaces."""


def pull_text(title: str, body: str) -> dict[str, Any]:
    return {"title": title[:255], "description": markdown.written(body)}


def pull_state(name: str) -> Literal["open", "closed", "merged"]:
    return "open" if name == "OPEN" else "merged" if name == "MERGED" else "closed"


def ci_job(status: Any, log: str = "") -> CiJob:
    return CiJob(
        name=status.get("name") or status["key"],
        state=_JOB_STATES.get(status["state"], "abandoned"),
        url=status.get("url") or "",
        summary=status.get("description") or "",
        log=log,
    )


def comment_event(
    on: HostEvent, id: int, text: str, author: str, *, by_bot: bool
) -> HostEvent | None:
    heard = concerns_us(markdown.read(text), by_bot=by_bot)
    return replace(on, comment=str(id), author=author) if heard else None
