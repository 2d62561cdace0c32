"""Azure DevOps' addresses, builds and events, as our own types."""

import html
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from codejury.connectors.hosts.base import Topic
from codejury.connectors.hosts.events import (
    CiEvent,
    FailedCommit,
    HostEvent,
    Notification,
    concerns_us,
)
from codejury.connectors.hosts.jobs import CiJob, JobState
from codejury.connectors.hosts.replies import named_like_a_bot

_KIND = "azure_devops"
_JOB_STATES: dict[str, JobState] = {
    "succeeded": "passing",
    "partiallySucceeded": "passing",  # only steps that are allowed to fail did
    "failed": "failing",
    "error": "failing",
    "pending": "pending",
    "notApplicable": "ignored",
}
_OTHER_ADDRESSES = (
    (
        r"ssh://(?:[^/@]+@)?(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com(?::22)?/v3/([^/]+/[^/]+)/",
        r"https://dev.azure.com/\1/_git/",
    ),
    (
        r"https://(?:[^/@]+@)?([\w-]+)\.visualstudio\.com(?:/DefaultCollection)?(?=/|$)",
        r"https://dev.azure.com/\1",
    ),
)


def respell(url: str) -> str:
    for pattern, main in _OTHER_ADDRESSES:
        url = re.sub(f"(?i)^{pattern}", main, url)
    return url


def project_name(names: list[str]) -> list[str]:
    """An address leaves out a project that has its repository's name."""
    match names:
        case [organisation, "_git", name]:
            return [organisation, name, name]
        case [*_, organisation, project, "_git", name]:
            return [organisation, project, name]
    return []


def is_bot(user: Any) -> bool:
    """A descriptor starts with its kind: these are service identities and service principals."""
    service = user.get("descriptor", "").startswith(("svc.", "aadsp."))
    return service or named_like_a_bot(user.get("displayName", ""))


def work_item_text(fields: Any) -> str:
    """It is kept as HTML, and for a bug in a field of its own."""
    text = fields.get("System.Description") or fields.get("Microsoft.VSTS.TCM.ReproSteps", "")
    text = re.sub(r"(?i)<(br|/p|/div|/li)\b[^<>]*>", "\n", text)
    return html.unescape(re.sub(r"<[^<>]*>", "", text)).strip()


def commit_of(data: Any) -> str:
    """A pull request's build runs on a merge commit, and has the head among its parameters."""
    parameters = {k.lower(): v for k, v in json.loads(data.get("parameters") or "{}").items()}
    return str(parameters.get("system.pullrequest.sourcecommitid") or data.get("sourceVersion"))


def build(data: Any) -> CiJob:
    finished = data["status"] == "completed"
    return CiJob(
        name=data["definition"]["name"],
        state=_JOB_STATES.get(data["result"], "abandoned") if finished else "pending",
        url=data["_links"]["web"]["href"],
        summary="\n".join(found.get("message", "") for found in data.get("validationResults", ())),
        log=str(data["id"]),
    )


def status(data: Any) -> CiJob:
    return CiJob(
        name=data["context"]["name"],
        state=_JOB_STATES.get(data.get("state", ""), "abandoned"),
        url=data.get("targetUrl") or "",
        summary=data.get("description") or "",
    )


def repeats_a_build(data: Any) -> bool:
    return bool(re.search(r"vstfs:///Build/|/_build/results\?", data.get("targetUrl") or ""))


def event(name: str, payload: Any) -> Notification | None:
    about = payload.get("resource")
    match payload["eventType"]:
        case "git.pullrequest.created" | "git.pullrequest.updated" if about["status"] == "active":
            return _on_pull(payload, about)
        case "ms.vss-code.git-pullrequest-comment-event":
            said, found = about["comment"], _on_pull(payload, about["pullRequest"])
            by_person = said.get("commentType") != "system"
            edited = said.get("lastContentUpdatedDate") not in (None, said.get("publishedDate"))
            text = said.get("content") if by_person and not edited else None
            if concerns_us(text, by_bot=is_bot(said["author"])):
                thread = said["_links"]["threads"]["href"].rpartition("/")[2]
                id = f"{int(thread)}.{said['id']}"
                return replace(found, comment=id, author=said["author"]["id"])
        case "build.complete" if about.get("result") == "failed":
            if (home := about["repository"])["type"] == "TfsGit":
                project = _project(payload, about["project"]["name"], home)
                return FailedCommit(_KIND, project, commit_of(about))
    return None


def _on_pull(payload: Any, pull: Any) -> HostEvent:
    home = pull["repository"]
    project = _project(payload, home["project"]["name"], home)
    return HostEvent(_KIND, project, Topic("pull", int(pull["pullRequestId"])))


def _project(payload: Any, project: str, repository: Any) -> str:
    """Where an event's containers have no address, the clone URL names the organisation."""
    containers, name = payload["resourceContainers"], repository.get("name") or repository["id"]
    addresses = (containers.get(kind, {}).get("baseUrl") for kind in ("collection", "account"))
    if address := next(filter(None, addresses), None):
        return f"{_organisation(address)}/{project}/{name}"
    path = unquote(urlsplit(respell(repository["remoteUrl"])).path).partition("/_git/")[0]
    owner = path.removesuffix(f"/{project}") or path
    return f"{owner.rpartition('/')[2]}/{project}/{name}"


def _organisation(address: str) -> str:
    """Or, on a server of one's own, the collection."""
    return unquote(urlsplit(respell(address)).path.rstrip("/").rpartition("/")[2])


def ci_event(env: Mapping[str, str]) -> CiEvent | None:
    if not env.get("TF_BUILD") or env.get("BUILD_REPOSITORY_PROVIDER") != "TfsGit":
        return None
    if not (number := env.get("SYSTEM_PULLREQUEST_PULLREQUESTID", "")).isdecimal():
        return CiEvent(None)
    organisation = _organisation(env.get("SYSTEM_COLLECTIONURI", ""))
    project = f"{organisation}/{env.get('SYSTEM_TEAMPROJECT')}/{env.get('BUILD_REPOSITORY_NAME')}"
    return CiEvent(HostEvent(_KIND, project, Topic("pull", int(number))))
