"""Bitbucket Data Center, from version 8.9."""

import contextlib
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

import httpx2

from codejury.connectors.hosts import bitbucket_markdown as markdown
from codejury.connectors.hosts import bitbucket_shared as shared
from codejury.connectors.hosts.adapter import PATH_PART, ConnectTo, HostAdapter, sha256_signature
from codejury.connectors.hosts.base import (
    STATUS_NAME,
    Comment,
    InlineComment,
    Project,
    PullRequest,
    Topic,
    git_authorization,
)
from codejury.connectors.hosts.events import HostEvent
from codejury.connectors.hosts.jobs import CiJob, CiStatus, summarise_jobs
from codejury.connectors.hosts.replies import (
    checks_replies,
    create_or_find,
    named_like_a_bot,
    oldest_first,
    unless_refused,
)
from codejury.connectors.hosts.writers import Writers
from codejury.connectors.http import Api, Paging, Params, ServiceError
from codejury.domain.findings import Verdict

_STATES = {"ACCEPT": "SUCCESSFUL", "REJECT": "FAILED", "NEEDS_HUMAN": "FAILED", None: "UNKNOWN"}


@checks_replies
class BitbucketDataCenter(shared.BitbucketBase):
    def __init__(self, to: ConnectTo, api: Api, git_env: dict[str, str]) -> None:
        self.address = to.address
        self._api, self._server, self._git_env = api, to.server, git_env
        self._key, _, self._slug = to.address.project.partition("/")
        self._repo = f"/projects/{self._key}/repos/{self._slug}"
        self._clone_url = f"{to.server}/scm/{self._key.lower()}/{self._slug}.git"
        self._writers = Writers(to, "Use the token of a user, who may list other users")
        self._login: str | None = None

    def git_env(self) -> dict[str, str]:
        return self._git_env

    async def me(self) -> str:
        """No call answers this, but every reply has it in a header."""
        if not self._login:
            _, response = await self._api.get_response("/application-properties")
            self._login = unquote(response.headers.get("x-ausername", ""))
        if not self._login:
            raise ServiceError("Bitbucket knows no such token. Check BITBUCKET_DC_TOKEN.", 401)
        return self._login

    async def project(self) -> Project:
        branch = await self._api.get(f"{self._repo}/default-branch")
        name = branch["id"].removeprefix("refs/heads/")
        return Project(default_branch=name, clone_url=self._clone_url, can_push=None)

    async def can_write(self, user: str) -> bool | None:
        async def ask() -> bool:
            query = {
                "filter": user,
                "permission.1": "REPO_WRITE",
                "permission.1.projectKey": self._key,
                "permission.1.repositorySlug": self._slug,
            }
            return any(found["name"] == user for found in await self._api.pages("/users", query))

        return await self._writers.include(user, ask)

    def _path(self, number: int) -> str:
        return f"{self._repo}/pull-requests/{number}"

    async def pull(self, number: int) -> PullRequest:
        """A fork's commits get here through a ref that moves only when the changes are read."""
        pull = self._pull(await self._api.get(self._path(number)))
        if pull.from_fork:
            await unless_refused(self._api.get(f"{self._path(number)}/changes", {"limit": 1}), 404)
        return pull

    def _page(self, number: int) -> str:
        personal = self._key.startswith("~")
        owner = f"users/{self._key[1:].lower()}" if personal else f"projects/{self._key}"
        return f"{self._server}/{owner}/repos/{self._slug}/pull-requests/{number}"

    def _pull(self, data: Any) -> PullRequest:
        base, head, author = data["toRef"], data["fromRef"], data["author"]["user"]
        from_fork = head["repository"]["id"] != base["repository"]["id"]
        return PullRequest(
            number=data["id"],
            url=self._page(data["id"]),
            title=data["title"],
            body=markdown.read(data.get("description") or ""),
            author=author["name"],
            state=shared.pull_state(data["state"]),
            draft=bool(data.get("draft")),
            by_bot=_is_bot(author),
            from_fork=from_fork,
            base_branch=base["displayId"],
            base_sha=base["latestCommit"],
            head_branch=head["displayId"],
            head_sha=head["latestCommit"],
            clone_url=self._clone_url,
            head_ref=f"refs/pull-requests/{data['id']}/from" if from_fork else head["id"],
        )

    async def open_pulls(self) -> list[PullRequest]:
        found = await self._api.pages(f"{self._repo}/pull-requests", {"state": "OPEN"})
        return [self._pull(data) for data in found]

    async def propose(
        self, *, branch: str, base: str, title: str, body: str, draft: bool = False
    ) -> PullRequest:
        path = f"{self._repo}/pull-requests"

        async def find() -> Any:
            query = {"state": "OPEN", "direction": "OUTGOING", "at": f"refs/heads/{branch}"}
            found = await self._api.pages(path, query)
            return next((data for data in found if not self._pull(data).from_fork), None)

        here = {"slug": self._slug, "project": {"key": self._key}}
        ends = {
            end: {"id": f"refs/heads/{name}", "repository": here}
            for end, name in (("fromRef", branch), ("toRef", base))
        }
        fields = shared.pull_text(title, body) | ends | ({"draft": True} if draft else {})
        data, new = await create_or_find(self._api, path, fields, find)
        if new:
            return self._pull(data)
        await self.edit_pull(data["id"], title=title, body=body)
        return await self.pull(data["id"])

    async def edit_pull(self, number: int, *, title: str, body: str) -> None:
        """Reviewers that an update leaves out are removed, and it may name none who has left."""

        async def update(without: Collection[str]) -> None:
            before = await self._api.get(self._path(number))
            names = (each["user"]["name"] for each in before["reviewers"])
            reviewers = [{"user": {"name": name}} for name in names if name not in without]
            kept = {"version": before["version"], "reviewers": reviewers}
            await self._api.send("PUT", self._path(number), shared.pull_text(title, body) | kept)

        try:
            await update(without=())
        except ServiceError as error:
            match error.reply:
                case {"errors": [{"reviewerErrors": list(refused)}, *_]}:
                    await update(without={each["context"] for each in refused})
                case _:
                    raise

    async def comments(self, topic: Topic) -> list[Comment]:
        """Only the activity lists them all. A first comment holds its replies, as they are now."""
        found = {}
        for activity in await self._api.pages(f"{self._path(topic.number)}/activities"):
            if activity["action"] == "COMMENTED" and activity["commentAction"] == "ADDED":
                first = activity["comment"]
                for data in _with_replies(first):
                    found[data["id"]] = self._comment(
                        topic, data, first["id"], activity.get("commentAnchor") or {}
                    )
        return oldest_first(found.values())

    def _comment(self, topic: Topic, data: Any, thread: object, anchor: Any) -> Comment:
        return Comment(
            id=str(data["id"]),
            author=data["author"]["name"],
            body=markdown.read(data["text"]),
            url=f"{self._page(topic.number)}/overview?commentId={data['id']}",
            created=data["createdDate"] / 1000,
            by_bot=_is_bot(data["author"]),
            thread=str(thread),
            inline=bool(anchor),
            path=anchor.get("path"),
            line=anchor.get("line"),
            downvotes=0,
        )

    async def _post(self, topic: Topic, body: str, place: Mapping[str, Any]) -> Comment:
        text = markdown.written(body).strip()

        async def find() -> Comment | None:
            me, sent = await self.me(), markdown.read(text)
            found = await self.comments(topic)
            return next((c for c in found if (c.author, c.body.strip()) == (me, sent)), None)

        path = f"{self._path(topic.number)}/comments"
        data = await self._api.create(path, {"text": text, **place}, find)
        if isinstance(data, Comment):
            return data
        return self._comment(topic, data, place.get("parent", data)["id"], place.get("anchor", {}))

    async def edit(self, topic: Topic, comment: Comment, body: str) -> None:
        await self._update(topic, comment.id, {"text": markdown.written(body)})

    async def _update(self, topic: Topic, id: str, fields: dict[str, Any]) -> None:
        path = f"{self._path(topic.number)}/comments/{id}"
        version = (await self._api.get(path))["version"]
        await self._api.send("PUT", path, fields | {"version": version})

    def suggestion_label(self, lines: int) -> str | None:
        return "suggestion" if lines == 1 else None

    async def post_review(
        self, pull: PullRequest, body: str, inline: Sequence[InlineComment], *, blocking: bool
    ) -> list[InlineComment]:
        """Comments are placed on the diff as it is now, so after another push no line is safe."""
        if (await self.pull(pull.number)).head_sha != pull.head_sha:
            return list(inline)
        refused = []
        for comment in inline:
            kind = "ADDED" if comment.old_line is None else "CONTEXT"
            anchor = {"diffType": "EFFECTIVE", "path": comment.path, "line": comment.last}
            anchor |= {"fileType": "TO", "lineType": kind}
            anchor |= {"srcPath": comment.old_path} if comment.old_path != comment.path else {}
            posting = self._post(pull.topic, comment.body, {"anchor": anchor})
            if not await unless_refused(posting, 400):
                refused.append(comment)
        return refused

    async def resolve(self, pull: PullRequest, threads: Collection[str], resolved: bool) -> None:
        for thread in threads:
            await self._update(pull.topic, thread, {"threadResolved": resolved})

    async def set_status(
        self, pull: PullRequest, verdict: Verdict | None, text: str, url: str
    ) -> None:
        """The merge check for required builds goes by `parent`."""
        status = dict.fromkeys(("key", "name", "parent"), STATUS_NAME)
        status |= {"state": _STATES[verdict], "description": text[:255], "url": url}
        status |= {} if pull.from_fork else {"ref": f"refs/heads/{pull.head_branch}"}
        await self._api.send("POST", f"{self._repo}/commits/{pull.head_sha}/builds", status)

    async def ci_status(self, ref: str) -> CiStatus:
        """The listing is deprecated, but what replaces it finds a status only by its key."""
        newest = await self._api.get(f"{self._repo}/commits", {"until": ref, "limit": 1})
        path = f"{self._server}/rest/build-status/latest/commits/{newest['values'][0]['id']}"
        latest = {s["key"]: s for s in await self._api.pages(path, {"orderBy": "OLDEST"})}
        return summarise_jobs(
            shared.ci_job(status) for key, status in latest.items() if key != STATUS_NAME
        )

    async def job_log(self, job: CiJob) -> str:
        """Builds run elsewhere."""
        return job.summary


def _is_bot(user: Any) -> bool:
    return user.get("type") == "SERVICE" or named_like_a_bot(user["name"])


def _with_replies(comment: Any) -> Iterator[Any]:
    if comment.get("state") != "PENDING":
        yield comment
    for reply in comment.get("comments", ()):
        yield from _with_replies(reply)


def _next_page(response: httpx2.Response, page: Any, seen: int) -> Params | None:
    return None if page["isLastPage"] else {"start": page["nextPageStart"]}


@contextlib.asynccontextmanager
async def _connect(to: ConnectTo) -> AsyncIterator[BitbucketDataCenter]:
    token = (to.settings.bitbucket_dc.token or "").strip()
    authorization = token and f"Bearer {token}"
    headers = {"Accept": "application/json"}
    async with Api(
        "Bitbucket",
        f"{to.server}/rest/api/latest",
        headers | ({"Authorization": authorization} if token else {}),
        access_hint="Check that it exists and that BITBUCKET_DC_TOKEN may write to the repository.",
        paging=Paging({"limit": 100}, "values", _next_page),
        emit=to.emit,
    ) as api:
        yield BitbucketDataCenter(to, api, git_authorization(to.server, authorization))


def _read_event(name: str, payload: Any) -> HostEvent | None:
    if name not in ("pr:opened", "pr:from_ref_updated", "pr:modified", "pr:comment:added"):
        return None
    pull = payload["pullRequest"]
    home, topic = pull["toRef"]["repository"], Topic("pull", int(pull["id"]))
    event = HostEvent("bitbucket_dc", f"{home['project']['key']}/{home['slug']}", topic)
    if name == "pr:modified":
        return event if payload.get("previousDraft") and not pull.get("draft") else None
    if not (said := payload.get("comment")):
        return event
    actor = payload["actor"]
    text, author = said["text"], actor["name"]
    return shared.comment_event(event, said["id"], text, author, by_bot=_is_bot(actor))


def _project_name(names: list[str]) -> list[str]:
    """Pages are at `projects/KEY/repos/NAME` or `users/USER/repos/NAME`, clones at `KEY/NAME`."""
    match names:
        case ["projects", key, "repos", slug]:
            return [key.upper(), slug]
        case ["users", user, "repos", slug]:
            return [f"~{user.upper()}", slug]
        case [*_, key, slug]:
            return [key.upper(), slug]
    return []


ADAPTER = HostAdapter(
    title="Bitbucket Data Center",
    api_path=r"/rest(/api(/latest|/1\.0)?)?",
    page_pattern=rf"/(?P<project>(?:projects|users)/~?{PATH_PART}/repos/{PATH_PART})"
    r"/(?P<pull>pull-requests)/(?P<number>\d{1,9})(?:/.*)?",
    project_name=_project_name,
    connect=_connect,
    read_event=_read_event,
    ci_event=lambda env: None,
    signature_header="x-hub-signature",
    sign=sha256_signature,
    event_header="x-event-key",
    delivery_headers=("x-request-id",),
)
