"""GitHub's JSON, in replies and in events, as our own types. Gitea's is much the same."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from codejury.connectors.hosts.adapter import parse_event
from codejury.connectors.hosts.base import STATUS_NAME, Comment, Issue, PullRequest, Topic
from codejury.connectors.hosts.events import (
    CiEvent,
    FailedCommit,
    HostEvent,
    Notification,
    concerns_us,
)
from codejury.connectors.hosts.jobs import CiJob, JobState
from codejury.connectors.hosts.replies import seconds
from codejury.domain.errors import UserError

STATES = {"ACCEPT": "success", "REJECT": "failure", "NEEDS_HUMAN": "error", None: "pending"}
_PUSH_ACTIONS = ("opened", "reopened", "synchronize", "ready_for_review")
_FAILED = ("failure", "error", "timed_out", "startup_failure")
_JOB_STATES: dict[str | None, JobState] = {
    None: "pending",
    "pending": "pending",
    "success": "passing",
    "neutral": "ignored",
    "skipped": "ignored",
    **dict.fromkeys(_FAILED, "failing"),
}


def login(data: Any) -> str:
    """A deleted account has no name."""
    return str((data.get("user") or {}).get("login", ""))


def _by_bot(data: Any) -> bool:
    return bool((data.get("user") or {}).get("type") == "Bot")


def comment(data: Any) -> Comment:
    inline = "path" in data
    return Comment(
        id=str(data["id"]),
        author=login(data),
        body=data.get("body") or "",
        url=data.get("html_url", ""),
        created=seconds(data.get("created_at")),
        by_bot=_by_bot(data),
        review=str(data.get("pull_request_review_id") or "") or None,
        thread=str(data.get("in_reply_to_id") or data["id"]) if inline else None,
        inline=inline,
        path=data.get("path"),
        line=data.get("line"),
        downvotes=(data.get("reactions") or {}).get("-1"),
    )


def review(data: Any) -> Comment | None:
    """A review's body, once it is submitted. Its id could be a comment's too, hence the prefix."""
    if not data.get("body") or data["state"] == "PENDING":
        return None
    return Comment(
        id=f"review-{data['id']}",
        author=login(data),
        body=data["body"],
        url=data.get("html_url", ""),
        created=seconds(data.get("submitted_at")),
        by_bot=_by_bot(data),
        review=str(data["id"]),
    )


def issue(data: Any) -> Issue:
    return Issue(
        number=data["number"],
        url=data.get("html_url", ""),
        title=data["title"],
        body=data.get("body") or "",
        author=login(data),
        open=data.get("state", "open") == "open",
        labels=tuple(label["name"] for label in data.get("labels") or ()),
    )


def pull(data: Any) -> PullRequest:
    base, head = data.get("base", {}), data.get("head", {})
    base_repo, head_repo = ((side.get("repo") or {}).get("full_name") for side in (base, head))
    return PullRequest(
        number=data["number"],
        url=data.get("html_url", ""),
        title=data.get("title", ""),
        body=data.get("body") or "",
        author=login(data),
        state="merged" if data.get("merged_at") else data.get("state", "open"),
        draft=bool(data.get("draft")),
        by_bot=_by_bot(data),
        from_fork=head_repo != base_repo,
        base_branch=base.get("ref", ""),
        base_sha=base.get("sha", ""),
        head_branch=head.get("ref", ""),
        head_sha=head.get("sha", ""),
        clone_url=(base.get("repo") or {}).get("clone_url"),
    )


def check_run(data: Any, repository: str) -> CiJob:
    """A job of Actions has the id of its check run."""
    output, in_actions = data.get("output") or {}, (data.get("app") or {}).get("slug")
    return CiJob(
        name=data["name"],
        state=_JOB_STATES.get(data["conclusion"], "abandoned"),
        url=data.get("html_url") or "",
        summary="\n".join(filter(None, map(output.get, ("title", "summary", "text")))),
        log=f"{repository}/actions/jobs/{data['id']}/logs" * (in_actions == "github-actions"),
    )


def status(data: Any) -> CiJob:
    return CiJob(
        name=data["context"],
        state=_JOB_STATES.get(data["state"], "abandoned"),
        url=data.get("target_url") or "",
        summary=data.get("description") or "",
    )


def event(name: str, payload: Any) -> Notification | None:
    match name, payload.get("action"):
        case "pull_request" | "pull_request_target", _ if payload["action"] in _PUSH_ACTIONS:
            return HostEvent("github", project_of(payload), _topic(payload))
        case "issue_comment" | "pull_request_review_comment", "created":
            return _said(payload, payload["comment"], "")
        case "pull_request_review", "submitted":
            return _said(payload, payload["review"], "review-")
        case "workflow_run" | "check_suite", "completed" if payload[name]["conclusion"] in _FAILED:
            return FailedCommit("github", project_of(payload), str(payload[name]["head_sha"]))
        case "status", _ if payload["state"] in _FAILED and payload["context"] != STATUS_NAME:
            return FailedCommit("github", project_of(payload), str(payload["sha"]))
    return None


def _said(payload: Any, words: Any, prefix: str) -> HostEvent | None:
    if not concerns_us(words["body"], by_bot=_by_bot(words)):
        return None
    return HostEvent(
        "github",
        project_of(payload),
        _topic(payload),
        f"{prefix}{words['id']}",
        author=login(words),
    )


def project_of(payload: Any) -> str:
    return str(payload["repository"]["full_name"])


def _topic(payload: Any) -> Topic:
    item = payload.get("pull_request") or payload["issue"]
    is_pull = "pull_request" in payload or "pull_request" in item
    return Topic("pull" if is_pull else "issue", int(item["number"]))


def ci_event(env: Mapping[str, str]) -> CiEvent | None:
    return None if on_gitea(env) else actions_event("github", env)


def on_gitea(env: Mapping[str, str]) -> bool:
    """Its runner, and Forgejo's, set GitHub's variables too."""
    return bool(env.get("GITEA_ACTIONS") or env.get("FORGEJO_ACTIONS"))


def actions_event(kind: str, env: Mapping[str, str]) -> CiEvent | None:
    if not (path := env.get("GITHUB_EVENT_PATH")):
        return None
    try:
        payload = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"GITHUB_EVENT_PATH names no readable event: {error}.") from None
    found = parse_event(kind, env.get("GITHUB_EVENT_NAME", ""), payload)
    pull = (found and payload.get("pull_request")) or {}
    home = (pull.get("head", {}).get("repo") or {}).get("full_name")
    from_fork = bool(pull and found and home != found.project)
    return CiEvent(found, read_only=from_fork or env.get("GITHUB_ACTOR") == "dependabot[bot]")
