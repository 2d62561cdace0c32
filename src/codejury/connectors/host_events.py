"""What a webhook or a CI job was started for. Only addresses are taken from a payload: the rest
is asked of the host afresh."""

import re
from typing import Any

from msgspec import Struct

from codejury.connectors.host import Address, Kind, Topic
from codejury.domain.errors import UserError

_COMMAND = r"(?is)\s*/codejury(?:\s+(\w*)[:.,!]?(.*))?"
_GITHUB_PUSHES = ("opened", "reopened", "synchronize", "ready_for_review")


class Command(Struct, frozen=True):
    verb: str
    argument: str


class HostEvent(Struct, frozen=True):
    """A pull request has something new to review or, given `comment`, someone gave a command."""

    kind: Kind
    project: str
    topic: Topic
    comment: str | None = None

    @property
    def address(self) -> Address:
        return Address(self.kind, self.project, self.topic)


def parse_command(text: str) -> Command | None:
    """A command opens its comment, so one that is quoted or talked about is no command."""
    match = re.fullmatch(_COMMAND, text)
    return match and Command((match[1] or "help").lower(), (match[2] or "").strip())


def parse_event(kind: Kind, name: str, payload: Any) -> HostEvent | None:
    """`name` is the event's, as in `X-GitHub-Event`. None: the event asks nothing of us."""
    try:
        return _github(name, payload) if kind == "github" else _gitlab(payload)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise UserError(f"The payload does not have the shape of a {name!r} event.") from None


def _github(name: str, payload: Any) -> HostEvent | None:
    if name in ("pull_request", "pull_request_target") and payload["action"] in _GITHUB_PUSHES:
        comment = None
    elif name in ("issue_comment", "pull_request_review_comment"):
        if payload["action"] != "created" or not parse_command(payload["comment"]["body"]):
            return None
        comment = str(payload["comment"]["id"])
    else:
        return None
    item = payload.get("pull_request") or payload["issue"]
    is_pull = "pull_request" in payload or "pull_request" in item
    topic = Topic("pull" if is_pull else "issue", int(item["number"]))
    return HostEvent("github", str(payload["repository"]["full_name"]), topic, comment)


def _gitlab(payload: Any) -> HostEvent | None:
    kind, about = payload["object_kind"], payload.get("object_attributes", {})
    if kind == "merge_request":
        made_ready = payload.get("changes", {}).get("draft", {}).get("current") is False
        if not (about.get("action") in ("open", "reopen") or about.get("oldrev") or made_ready):
            return None
        topic, comment = Topic("pull", int(about["iid"])), None
    elif kind == "note" and about.get("action", "create") == "create":
        item = payload.get("merge_request") or payload.get("issue")
        if not (item and parse_command(about["note"])):
            return None
        topic = Topic("pull" if payload.get("merge_request") else "issue", int(item["iid"]))
        comment = str(about["id"])
    else:
        return None
    return HostEvent("gitlab", str(payload["project"]["path_with_namespace"]), topic, comment)
