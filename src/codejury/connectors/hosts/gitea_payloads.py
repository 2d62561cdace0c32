"""Gitea's JSON, where it differs from GitHub's, as our own types."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from codejury.connectors.hosts import github_payloads as like_github
from codejury.connectors.hosts.base import (
    MARKER_START,
    STATUS_NAME,
    Comment,
    PullRequest,
    Topic,
)
from codejury.connectors.hosts.events import (
    CiEvent,
    FailedCommit,
    HostEvent,
    Notification,
    SubmittedReview,
    concerns_us,
)
from codejury.connectors.hosts.jobs import CiJob, JobState
from codejury.connectors.hosts.replies import (
    named_like_a_bot,
    seconds,
)

_JOB_STATES: dict[str, JobState] = {
    "success": "passing",
    "pending": "pending",
    "failure": "failing",
    "error": "failing",
    "skipped": "ignored",
}
# Actions reports these two as a failure and, in older versions, as a success. The wording
# depends on the version.
_JOB_REMARKS: dict[str, JobState] = {
    "Has been cancelled|Cancell?ed after ": "abandoned",
    "Has been skipped": "ignored",
}
_DRAFT = r"(?i)wip:|\[wip\]"


def status(data: Any) -> CiJob:
    remark, url = data["description"], data["target_url"]
    in_actions = "/actions/runs/" in url
    told = (state for words, state in _JOB_REMARKS.items() if re.match(words, remark))
    return CiJob(
        name=data["context"],
        state=next(told, _JOB_STATES.get(data["status"], "abandoned")),
        url=url,
        summary=remark,
        log=data.get("url", "").rpartition("/")[2] if in_actions else "",  # its commit
    )


def _is_bot(user: Any) -> bool:
    """Gitea's own users, such as that of Actions, have ids below zero."""
    return bool(user and (user["id"] < 0 or named_like_a_bot(user["login"])))


def comment(data: Any) -> Comment:
    return Comment(
        id=str(data["id"]),
        author=like_github.login(data),
        body=data["body"],
        url=data["html_url"],
        created=seconds(data.get("created_at") or data["submitted_at"]),
        by_bot=_is_bot(data["user"]),
    )


def review_body(data: Any) -> Comment:
    """It is stored as a comment too, whose id is in its address."""
    id = data["html_url"].rpartition("#issuecomment-")[2]
    id = id if id.isdecimal() else f"review-{data['id']}"
    return replace(comment(data), id=id, review=str(data["id"]))


def in_threads(inline: list[Any]) -> list[Comment]:
    """Gitea has no threads, only comments on one line. Each of our findings opens one; any other
    comment follows the latest on its line, in its own review if that has one."""
    comments: list[Comment] = []
    threads: dict[tuple[object, ...], str] = {}
    for data in sorted(inline, key=lambda data: data["id"]):
        said, review = comment(data), str(data["pull_request_review_id"])
        line = (data["path"], data["position"], data["original_position"])
        joined = threads.get((*line, review)) or threads.get(line)
        opens = said.body.startswith(f"{MARKER_START}finding ")
        thread = threads[line] = threads[*line, review] = said.id if opens else joined or said.id
        place = {"path": data["path"], "line": data["position"] or None}
        comments.append(replace(said, thread=thread, review=review, inline=True, **place))
    return comments


def pull(data: Any) -> PullRequest:
    found = like_github.pull(data)
    draft = found.draft or bool(re.match(_DRAFT, found.title))
    return replace(found, draft=draft, by_bot=_is_bot(data["user"]))


def event(name: str, payload: Any) -> Notification | None:
    """By its action, since a webhook and Actions give one event different names."""
    action = payload.get("action")
    if name == "action_run_failure":  # Forgejo's
        run = payload["run"]
        return FailedCommit("gitea", str(run["repository"]["full_name"]), str(run["commit_sha"]))
    if name == "status":
        failed = status(payload | {"status": payload["state"]}).state == "failing"
        commit = FailedCommit("gitea", like_github.project_of(payload), str(payload["sha"]))
        return commit if failed and payload["context"] != STATUS_NAME else None
    if not (item := payload.get("pull_request") or payload.get("issue")):
        return None
    project, is_pull = like_github.project_of(payload), "head" in item or item["pull_request"]
    topic, by_bot = (
        Topic("pull" if is_pull else "issue", item["number"]),
        _is_bot(payload["sender"]),
    )
    if said := payload.get("comment"):
        heard = action == "created" and concerns_us(said["body"], by_bot=by_bot)
        author = like_github.login(said)
        return HostEvent("gitea", project, topic, str(said["id"]), author=author) if heard else None
    if action == "reviewed":
        return (
            None if by_bot else SubmittedReview("gitea", project, topic, payload["sender"]["login"])
        )
    was_draft = re.match(_DRAFT, (payload.get("changes") or {}).get("title", {}).get("from", ""))
    pushed = action in ("opened", "reopened", "synchronized", "synchronize") or was_draft
    return HostEvent("gitea", project, topic) if is_pull and pushed else None


def ci_event(env: Mapping[str, str]) -> CiEvent | None:
    return like_github.actions_event("gitea", env) if like_github.on_gitea(env) else None
