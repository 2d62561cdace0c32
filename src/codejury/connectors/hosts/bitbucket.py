"""Bitbucket Cloud."""

import contextlib
import re
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import httpx2
from msgspec.structs import replace

from codejury.connectors.hosts import bitbucket_markdown as markdown
from codejury.connectors.hosts import bitbucket_shared as shared
from codejury.connectors.hosts.adapter import PATH_PART, ConnectTo, HostAdapter, sha256_signature
from codejury.connectors.hosts.base import (
    MARKER_START,
    STATUS_NAME,
    Comment,
    InlineComment,
    Project,
    PullRequest,
    Topic,
    basic_auth,
    git_credentials,
)
from codejury.connectors.hosts.events import (
    CiEvent,
    FailedCommit,
    HostEvent,
    Notification,
)
from codejury.connectors.hosts.jobs import CiJob, CiStatus, summarise_jobs
from codejury.connectors.hosts.replies import (
    checks_replies,
    create_or_find,
    log_or_summary,
    named_like_a_bot,
    oldest_first,
    seconds,
    unless_refused,
)
from codejury.connectors.hosts.writers import Writers
from codejury.connectors.http import Api, Paging, Params, ServiceError
from codejury.domain.findings import Verdict

_STATES = {"ACCEPT": "SUCCESSFUL", "REJECT": "FAILED", "NEEDS_HUMAN": "FAILED", None: "STOPPED"}


@checks_replies
class Bitbucket(shared.BitbucketBase):
    def __init__(self, to: ConnectTo, api: Api, git_env: dict[str, str]) -> None:
        self.address = to.address
        self._api, self._server, self._git_env = api, to.server, git_env
        self._repo = f"/repositories/{to.address.project}"
        self._workspace, _, self._slug = to.address.project.partition("/")
        self._writers = Writers(to, "Give the token the right to administer the repository")
        self._topic = to.address.topic  # a pull request that we have been asked about
        self._login: str | None = None

    def git_env(self) -> dict[str, str]:
        return self._git_env

    async def me(self) -> str:
        if not self._login:
            user = await unless_refused(self._api.get("/user"), 401, 403)
            self._login = _name(user or await self._author_of_a_draft())
        return self._login

    async def _author_of_a_draft(self) -> Any:
        """An access token may not ask who it is. A pending comment, which only it can see, says."""
        if not self._topic:
            raise ServiceError("Bitbucket won't say whose token BITBUCKET_TOKEN is.", 403)
        path = f"{self._path(self._topic.number)}/comments"
        text = markdown.written(f"{MARKER_START}draft -->\n\n{STATUS_NAME}")
        draft = await self._api.send("POST", path, {"content": {"raw": text}, "pending": True})
        await unless_refused(self._api.send("DELETE", f"{path}/{draft['id']}"), 404)
        return draft["user"]

    async def project(self) -> Project:
        data = await self._api.get(self._repo)
        return Project(
            default_branch=(data.get("mainbranch") or {}).get("name", "main"),
            clone_url=f"{self._server}/{data['full_name']}.git",
            can_push=None,
        )

    async def can_write(self, user: str) -> bool | None:
        uuid = user.rpartition(" ")[2]

        async def ask() -> bool:
            path = f"/workspaces/{self._workspace}/permissions/repositories/{self._slug}"
            grants = await self._api.pages(path, {"q": 'permission>"read"'})
            return any(g["user"]["uuid"] == uuid and g["permission"] != "read" for g in grants)

        return await self._writers.include(uuid, ask)

    def _path(self, number: int) -> str:
        return f"{self._repo}/pullrequests/{number}"

    async def pull(self, number: int) -> PullRequest:
        """A pull request gives only the first twelve digits of its commits."""
        data = await self._api.get(self._path(number))
        pull = self._pull(data)
        self._topic = pull.topic
        base, head = [await self._whole_hash(data[end]) for end in ("destination", "source")]
        return replace(pull, base_sha=base, head_sha=head)

    async def _whole_hash(self, end: Any) -> str:
        """Empty if the commit went with a deleted fork."""
        if not (end.get("repository") and end.get("commit")):
            return ""
        path = f"/repositories/{end['repository']['full_name']}/commit/{end['commit']['hash']}"
        return str((await self._api.get(path))["hash"])

    def _pull(self, data: Any) -> PullRequest:
        base, head = data["destination"], data["source"]
        home, origin = ((end.get("repository") or {}).get("full_name") for end in (base, head))
        return PullRequest(
            number=data["id"],
            url=data["links"]["html"]["href"],
            title=data["title"],
            body=markdown.read(data.get("description") or ""),
            author=_name(data["author"]),
            state=shared.pull_state(data["state"]),
            draft=bool(data.get("draft")),
            by_bot=_is_bot(data["author"]),
            from_fork=origin != home,
            base_branch=base["branch"]["name"],
            base_sha="",
            head_branch=head["branch"]["name"],
            head_sha=(head.get("commit") or {}).get("hash", ""),
            clone_url=f"{self._server}/{home}.git",
            head_ref=f"refs/heads/{head['branch']['name']}",
            head_clone_url=f"{self._server}/{origin}.git" if origin != home else None,
        )

    async def open_pulls(self) -> list[PullRequest]:
        found = await self._api.pages(f"{self._repo}/pullrequests", {"state": "OPEN"})
        return [self._pull(data) for data in found]

    async def propose(
        self, *, branch: str, base: str, title: str, body: str, draft: bool = False
    ) -> PullRequest:
        async def find() -> Any:
            own = (pull for pull in await self.open_pulls() if not pull.from_fork)
            return next(({"id": pull.number} for pull in own if pull.head_branch == branch), None)

        ends = {"source": {"branch": {"name": branch}}, "destination": {"branch": {"name": base}}}
        fields = shared.pull_text(title, body) | ends | {"draft": draft}
        data, new = await create_or_find(self._api, f"{self._repo}/pullrequests", fields, find)
        if not new:
            await self.edit_pull(data["id"], title=title, body=body)
        return await self.pull(data["id"])

    async def edit_pull(self, number: int, *, title: str, body: str) -> None:
        """What an update leaves out is cleared, and it may name no reviewer who has left."""
        before = await self._api.get(self._path(number))
        kept = {name: before[name] for name in ("close_source_branch", "draft") if name in before}
        reviewers = before.get("reviewers", [])

        async def update(users: list[Any]) -> None:
            fields = kept | {"reviewers": [{"uuid": user["uuid"]} for user in users]}
            await self._api.send("PUT", self._path(number), shared.pull_text(title, body) | fields)

        try:
            await update(reviewers)
        except ServiceError as error:
            match error.reply:
                case {"error": {"fields": {"reviewers": list(reasons)}}}:
                    await update(await self._still_here(reviewers, reasons))
                case _:
                    raise

    async def _still_here(self, reviewers: list[Any], reasons: list[str]) -> list[Any]:
        """A refusal gives at most a name. If that is not enough, the token may be able to ask."""
        names = [user["display_name"] for user in reviewers]
        named = {reason.partition(" is not a member of this workspace")[0] for reason in reasons}
        here = []
        for user, name in zip(reviewers, names, strict=True):
            if name in named and names.count(name) == 1:
                continue
            in_doubt = name in named or not named.issubset(names)
            if not (in_doubt and await self._has_left(quote(user["uuid"]))):
                here.append(user)
        return here

    async def _has_left(self, uuid: str) -> bool:
        try:
            await self._api.get(f"/workspaces/{self._workspace}/members/{uuid}")
            account = await self._api.get(f"/users/{uuid}")
        except ServiceError as error:
            if error.status not in (401, 403, 404):
                raise
            return error.status == 404
        return bool(account.get("account_status", "active") != "active")

    async def comments(self, topic: Topic) -> list[Comment]:
        self._topic = topic
        listed = await self._api.pages(f"{self._path(topic.number)}/comments")
        threads: dict[int, int] = {}
        for data in sorted(listed, key=lambda data: data["id"]):
            parent = (data.get("parent") or {}).get("id")
            threads[data["id"]] = threads.get(parent, parent) if parent else data["id"]
        shown = (data for data in listed if not (data.get("deleted") or data.get("pending")))
        return oldest_first(_comment(data, threads[data["id"]]) for data in shown)

    async def _post(self, topic: Topic, body: str, place: Mapping[str, Any]) -> Comment:
        self._topic, text = topic, markdown.written(body).strip()
        path = f"{self._path(topic.number)}/comments"

        async def find() -> Any:
            ours = (d for d in await self._api.pages(path) if d["content"]["raw"].strip() == text)
            me = await self.me()
            return next((data for data in ours if _name(data["user"]) == me), None)

        data = await self._api.create(path, {"content": {"raw": text}, **place}, find)
        self._login = _name(data["user"])
        return _comment(data, place.get("parent", data)["id"])

    async def edit(self, topic: Topic, comment: Comment, body: str) -> None:
        path = f"{self._path(topic.number)}/comments/{comment.id}"
        await self._api.send("PUT", path, {"content": {"raw": markdown.written(body)}})

    def suggestion_label(self, lines: int) -> str | None:
        return None

    async def post_review(
        self, pull: PullRequest, body: str, inline: Sequence[InlineComment], *, blocking: bool
    ) -> list[InlineComment]:
        """A comment can't name its commit, so after another push no line is safe."""
        latest = self._pull(await self._api.get(self._path(pull.number))).head_sha
        if not pull.head_sha.startswith(latest):
            return list(inline)
        refused = []
        for comment in inline:
            place = {"inline": {"path": comment.path, "to": comment.last}}
            if not await unless_refused(self._post(pull.topic, comment.body, place), 400):
                refused.append(comment)
        return refused

    async def resolve(self, pull: PullRequest, threads: Collection[str], resolved: bool) -> None:
        for thread in threads:
            path = f"{self._path(pull.number)}/comments/{thread}/resolve"
            if resolved:  # a POST with no body is refused
                await unless_refused(self._api.send("POST", path, {}), 409)
            else:
                await unless_refused(self._api.send("DELETE", path), 404)

    async def set_status(
        self, pull: PullRequest, verdict: Verdict | None, text: str, url: str
    ) -> None:
        status = {"key": STATUS_NAME, "name": STATUS_NAME, "state": _STATES[verdict], "url": url}
        status |= {"description": text[:255], "refname": pull.head_branch}
        await self._api.send("POST", f"{self._repo}/commit/{pull.head_sha}/statuses/build", status)

    async def ci_status(self, ref: str) -> CiStatus:
        if not re.fullmatch("[0-9a-f]{40}", ref):
            ref = (await self._api.get(f"{self._repo}/refs/branches/{quote(ref)}"))["target"][
                "hash"
            ]
        return summarise_jobs(
            shared.ci_job(status, log=ref)
            for status in await self._api.pages(f"{self._repo}/commit/{ref}/statuses")
            if status["key"] != STATUS_NAME
        )

    async def job_log(self, job: CiJob) -> str:
        """A status of Pipelines links to its build, whose first failed step has the log."""
        listing = self._api.pages(f"{self._repo}/pipelines", {"target.commit.hash": job.log})
        for pipeline in await unless_refused(listing, 401, 403, 404) or ():
            if job.url.endswith(f"/results/{pipeline['build_number']}"):
                steps = f"{self._repo}/pipelines/{quote(pipeline['uuid'])}/steps"
                for step in await self._api.pages(steps):
                    if (step["state"].get("result") or {}).get("name") in ("FAILED", "ERROR"):
                        path = f"{steps}/{quote(step['uuid'])}/log"
                        return await log_or_summary(self._api, replace(job, log=path))
        return job.summary


def _name(user: Any) -> str:
    """Anyone can take any name, so the id that follows it is what counts."""
    return f"{user['display_name']} {user['uuid']}" if user and user.get("uuid") else ""


def _is_bot(user: Any) -> bool:
    return bool(user) and (user["type"] == "app_user" or named_like_a_bot(user.get("nickname", "")))


def _comment(data: Any, thread: int) -> Comment:
    place = data.get("inline") or {}
    return Comment(
        id=str(data["id"]),
        author=_name(data.get("user")),
        body=markdown.read(data["content"]["raw"] or ""),
        url=data["links"]["html"]["href"],
        created=seconds(data["created_on"]),
        by_bot=_is_bot(data.get("user")),
        thread=str(thread),
        inline=bool(place),
        path=place.get("path"),
        line=place.get("to"),
        downvotes=0,
    )


def _next_page(response: httpx2.Response, page: Any, seen: int) -> Params | None:
    return dict(httpx2.URL(page["next"]).params) if page.get("next") else None


@contextlib.asynccontextmanager
async def _connect(to: ConnectTo) -> AsyncIterator[Bitbucket]:
    settings = to.settings.bitbucket
    token, email = (settings.token or "").strip(), (settings.email or "").strip()
    authorization = basic_auth(email, token) if email else f"Bearer {token}"
    git_user = "x-bitbucket-api-token-auth" if email else "x-token-auth"
    async with Api(
        "Bitbucket",
        settings.api_url,
        {"Authorization": authorization} if token else {},
        access_hint="Check that it exists and that BITBUCKET_TOKEN may write to pull requests. "
        "A person's API token needs BITBUCKET_EMAIL too.",
        paging=Paging({"pagelen": 50}, "values", _next_page),
        emit=to.emit,
    ) as api:
        yield Bitbucket(to, api, git_credentials(to.server, git_user, token))


def _read_event(name: str, payload: Any) -> Notification | None:
    if name in ("repo:commit_status_created", "repo:commit_status_updated"):
        status = payload["commit_status"]
        commit = status["links"]["commit"]["href"].rpartition("/")[2]
        failed = FailedCommit("bitbucket", str(payload["repository"]["full_name"]), commit)
        return failed if status["state"] == "FAILED" and status["key"] != STATUS_NAME else None
    if name not in ("pullrequest:created", "pullrequest:updated", "pullrequest:comment_created"):
        return None
    topic = Topic("pull", int(payload["pullrequest"]["id"]))
    event = HostEvent("bitbucket", str(payload["repository"]["full_name"]), topic)
    if not (said := payload.get("comment")):
        return event
    actor = payload["actor"]
    text, author = said["content"]["raw"], _name(actor)
    return shared.comment_event(event, said["id"], text, author, by_bot=_is_bot(actor))


def _ci_event(env: Mapping[str, str]) -> CiEvent | None:
    if not (project := env.get("BITBUCKET_REPO_FULL_NAME")):
        return None
    if not (number := env.get("BITBUCKET_PR_ID", "")).isdecimal():
        return CiEvent(None)
    return CiEvent(HostEvent("bitbucket", project, Topic("pull", int(number))))


ADAPTER = HostAdapter(
    title="Bitbucket",
    api_path=r"/2\.0",
    page_pattern=rf"/(?P<project>{PATH_PART}/{PATH_PART})/(?P<pull>pull-requests)"
    r"/(?P<number>\d{1,9})(?:/.*)?",
    connect=_connect,
    read_event=_read_event,
    ci_event=_ci_event,
    signature_header="x-hub-signature",
    sign=sha256_signature,
    event_header="x-event-key",
    delivery_headers=("x-request-uuid",),
)
