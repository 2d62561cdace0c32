"""Gitea, and Forgejo, which has the same API."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import httpx2
from msgspec.structs import replace

from codejury.connectors.hosts import gitea_payloads as read
from codejury.connectors.hosts import github_payloads as like_github
from codejury.connectors.hosts.adapter import PATH_PART, ConnectTo, HostAdapter, sha256_signature
from codejury.connectors.hosts.base import (
    MARKER_START,
    STATUS_NAME,
    Comment,
    InlineComment,
    Issue,
    Project,
    PullRequest,
    Topic,
    fit,
    git_credentials,
)
from codejury.connectors.hosts.jobs import CiJob, CiStatus, summarise_jobs
from codejury.connectors.hosts.replies import (
    checks_replies,
    create_or_find,
    log_or_summary,
    oldest_first,
    unless_refused,
)
from codejury.connectors.hosts.writers import Writers
from codejury.connectors.http import Api, Paging, Params, ServiceError
from codejury.domain.findings import Verdict

_NO_SUCH_ROUTE = (404, 405)


@checks_replies
class Gitea:
    max_body = max_description = 262_144  # ours: Gitea sets none
    has_downvotes = True

    def __init__(self, to: ConnectTo, api: Api, token: str) -> None:
        self.address = to.address
        self._api = api
        self._repo = f"/repos/{to.address.project}"
        self._git_env = git_credentials(to.server, "oauth2", token)
        self._writers = Writers(to, "Make the token's account an administrator of the repository")
        self._login: str | None = None

    def git_env(self) -> dict[str, str]:
        return self._git_env

    async def me(self) -> str:
        self._login = self._login or (await self._api.get("/user"))["login"]
        return self._login

    async def project(self) -> Project:
        data = await self._api.get(self._repo)
        return Project(
            default_branch=data["default_branch"],
            clone_url=data["clone_url"],
            can_push=data["permissions"]["push"],
        )

    async def can_write(self, user: str) -> bool | None:
        async def ask() -> bool:
            path = f"{self._repo}/collaborators/{quote(user, safe='')}/permission"
            data = await unless_refused(self._api.get(path), 404)
            return bool(data and data["permission"] in ("write", "admin", "owner"))

        return await self._writers.include(user, ask)

    async def issue(self, number: int) -> Issue:
        return like_github.issue(await self._api.get(f"{self._repo}/issues/{number}"))

    async def labelled_issues(self, label: str) -> list[Issue]:
        query = {"labels": label, "state": "open", "type": "issues"}
        found = map(like_github.issue, await self._api.pages(f"{self._repo}/issues", query))
        # Asked for a label that doesn't exist, Gitea lists every issue.
        return sorted((i for i in found if label in i.labels), key=lambda issue: issue.number)

    async def pull(self, number: int) -> PullRequest:
        return read.pull(await self._api.get(f"{self._repo}/pulls/{number}"))

    async def open_pulls(self) -> list[PullRequest]:
        return [
            read.pull(d) for d in await self._api.pages(f"{self._repo}/pulls", {"state": "open"})
        ]

    async def propose(
        self, *, branch: str, base: str, title: str, body: str, draft: bool = False
    ) -> PullRequest:
        path, text = f"{self._repo}/pulls", self._text(f"WIP: {title}" if draft else title, body)

        async def find() -> Any:
            found = await self._api.pages(path, {"state": "open"})
            own = (data for data in found if not read.pull(data).from_fork)
            return next((data for data in own if data["head"]["ref"] == branch), None)

        fields = text | {"head": branch, "base": base}
        data, new = await create_or_find(self._api, path, fields, find)
        return read.pull(
            data if new else await self._api.send("PATCH", f"{path}/{data['number']}", text)
        )

    async def edit_pull(self, number: int, *, title: str, body: str) -> None:
        await self._api.send("PATCH", f"{self._repo}/pulls/{number}", self._text(title, body))

    def _text(self, title: str, body: str) -> dict[str, str]:
        return {"title": title[:255], "body": fit(body, self.max_description)}

    async def comments(self, topic: Topic) -> list[Comment]:
        comments = [read.comment(d) for d in await self._api.pages(self._conversation(topic))]
        if topic.kind == "pull":
            reviews = [r for r in await self._reviews(topic) if r["state"] != "PENDING"]
            comments += [read.review_body(review) for review in reviews if review["body"]]
            listings = await asyncio.gather(
                *(
                    self._inline(topic, review["id"])
                    for review in reviews
                    if review["comments_count"]
                )
            )
            comments += read.in_threads([data for listing in listings for data in listing])
        return oldest_first(comments)

    def _conversation(self, topic: Topic) -> str:
        return f"{self._repo}/issues/{topic.number}/comments"

    async def _reviews(self, topic: Topic) -> list[Any]:
        return await self._api.pages(f"{self._repo}/pulls/{topic.number}/reviews")

    async def _inline(self, topic: Topic, review: int) -> list[Any]:
        return await self._api.pages(f"{self._repo}/pulls/{topic.number}/reviews/{review}/comments")

    async def say(self, topic: Topic, body: str, thread: str | None = None) -> Comment:
        body = fit(body, self.max_body)
        if thread:
            return await self._reply(topic, body, thread)
        path = self._conversation(topic)

        async def find() -> Any:
            me, found = await self.me(), await self._api.pages(path)
            return next((d for d in found if (d["user"]["login"], d["body"]) == (me, body)), None)

        return read.comment(await self._api.create(path, {"body": body}, find))

    async def _reply(self, topic: Topic, body: str, thread: str) -> Comment:
        """Before Gitea 1.27 nothing replies. A comment on the same line joins that conversation."""
        path = f"{self._repo}/pulls/{topic.number}/comments/{thread}/replies"
        reply = self._api.create(path, {"body": body}, lambda: self._ours(topic, body))
        if not await unless_refused(reply, *_NO_SUCH_ROUTE):
            first = [c for c in await self.comments(topic) if c.thread == thread]
            if not (first and first[0].line):
                return await self.say(topic, body)
            place = {"path": first[0].path, "new_position": first[0].line, "body": body}
            await self._submit(topic, {"event": "COMMENT", "comments": [place]}, body)
        if not (posted := await self._ours(topic, body)):
            raise ServiceError("Gitea took the reply, but does not list it.", 200)
        return posted

    async def _ours(self, topic: Topic, body: str) -> Comment | None:
        me, found = await self.me(), reversed(await self.comments(topic))
        return next((c for c in found if c.author == me and c.body.strip() == body.strip()), None)

    async def edit(self, topic: Topic, comment: Comment, body: str) -> None:
        path = f"{self._repo}/issues/comments/{comment.id}"
        await self._api.send("PATCH", path, {"body": fit(body, self.max_body)})

    async def downvoters(self, topic: Topic, comment: Comment) -> list[str]:
        found = await self._api.pages(f"{self._repo}/issues/comments/{comment.id}/reactions")
        return [data["user"]["login"] for data in found if data["content"] == "-1"]

    def suggestion_label(self, lines: int) -> str | None:
        return None

    async def post_review(
        self, pull: PullRequest, body: str, inline: Sequence[InlineComment], *, blocking: bool
    ) -> list[InlineComment]:
        """Gitea takes any line. Within a review, comments on one line would share a thread, so
        each further one gets a review of its own."""
        blocking = blocking and pull.author != await self.me()
        firsts = {(comment.path, comment.last): comment for comment in reversed(inline)}
        review = {"commit_id": pull.head_sha, "event": "COMMENT"}
        together = [_placed(comment) for comment in inline if comment in firsts.values()]
        objection = {"event": "REQUEST_CHANGES"} if blocking else {}
        await self._submit(
            pull.topic, review | objection | {"body": body, "comments": together}, body
        )
        for comment in inline:
            if comment not in firsts.values():
                await self._submit(
                    pull.topic, review | {"comments": [_placed(comment)]}, comment.body
                )
        return []

    async def _submit(self, topic: Topic, review: Mapping[str, Any], text: str) -> None:
        """A request that fails halfway leaves a pending review, which the next would publish."""
        path = f"{self._repo}/pulls/{topic.number}/reviews"

        async def discard_pending() -> None:
            for found in await self._reviews(topic):
                if found["state"] == "PENDING" and like_github.login(found) == await self.me():
                    drafts = await self._inline(topic, found["id"])
                    if all(draft["body"].startswith(MARKER_START) for draft in drafts):
                        await self._api.send("DELETE", f"{path}/{found['id']}")
                    else:
                        raise ServiceError(
                            "The token's account has a review of its own pending here, which ours "
                            "would publish. Submit or discard it.",
                            409,
                        )

        async def find() -> Comment | None:
            await discard_pending()
            return await self._ours(topic, text)

        await discard_pending()
        await self._api.create(path, review, find)

    async def withdraw_objection(self, pull: PullRequest) -> None:
        for review in await self._reviews(pull.topic):
            ours = like_github.login(review) == await self.me() and STATUS_NAME in review["body"]
            if ours and review["state"] == "REQUEST_CHANGES" and not review["dismissed"]:
                path = f"{self._repo}/pulls/{pull.number}/reviews/{review['id']}/dismissals"
                await self._api.send("POST", path, {"message": "Nothing blocks any more."})

    async def resolve(self, pull: PullRequest, threads: Collection[str], resolved: bool) -> None:
        """Before Gitea 1.26 only a person can. The comment is folded away all the same."""
        for thread in threads:
            path = f"{self._repo}/pulls/comments/{thread}/{'resolve' if resolved else 'unresolve'}"
            await unless_refused(self._api.send("POST", path), *_NO_SUCH_ROUTE)

    async def set_status(
        self, pull: PullRequest, verdict: Verdict | None, text: str, url: str
    ) -> None:
        status = {
            "state": like_github.STATES[verdict],
            "context": STATUS_NAME,
            "description": text[:255],
        }
        path = f"{self._repo}/statuses/{pull.head_sha}"
        await self._api.send("POST", path, status | {"target_url": url})

    async def ci_status(self, ref: str) -> CiStatus:
        """Only Gitea can say which statuses are the latest: two workflows may share a name."""
        path = f"{self._repo}/commits/{quote(ref, safe='')}/status"
        latest = await self._api.pages(path, key="statuses")
        return summarise_jobs(read.status(s) for s in latest if s["context"] != STATUS_NAME)

    async def job_log(self, job: CiJob) -> str:
        """A status of Actions names its job only by the address of the job's page."""
        runs = f"{self._repo}/actions/runs"
        if not job.log:
            return job.summary
        listing = self._api.pages(runs, {"head_sha": job.log}, "workflow_runs")
        for run in await unless_refused(listing, 403, *_NO_SUCH_ROUTE) or ():
            path = f"{runs}/{run['id']}/jobs"
            # Forgejo lacks this list, or gives it in another shape.
            for found in await unless_refused(self._api.pages(path, key="jobs"), 200, 404) or ():
                if found["html_url"].endswith(job.url):
                    log = f"{self._repo}/actions/jobs/{found['id']}/logs"
                    return await log_or_summary(self._api, replace(job, log=log))
        return job.summary


def _placed(comment: InlineComment) -> dict[str, object]:
    return {"path": comment.path, "new_position": comment.last, "body": comment.body}


def _next_page(response: httpx2.Response, page: Any, seen: int) -> Params | None:
    """Some lists give only their total, and no link. Statuses are read until a page is empty."""
    more = "statuses" in page or seen < int(response.headers.get("x-total-count", 0))
    return {"page": int(response.url.params.get("page", 1)) + 1} if more else None


@contextlib.asynccontextmanager
async def _connect(to: ConnectTo) -> AsyncIterator[Gitea]:
    token = (to.settings.gitea.token or "").strip()
    async with Api(
        "Gitea",
        to.settings.gitea.api_url,
        {"Authorization": f"token {token}"} if token else {},
        access_hint="Check that it exists and that GITEA_TOKEN is set, with the scopes "
        "write:repository, write:issue and read:user.",
        paging=Paging({"limit": 50, "page": 1}, following=_next_page, null_is_empty=True),
        emit=to.emit,
    ) as api:
        yield Gitea(to, api, token)


ADAPTER = HostAdapter(
    title="Gitea",
    api_path="/api/v1",
    page_pattern=rf"/(?P<project>{PATH_PART}/{PATH_PART})/(?:(?P<pull>pulls)|issues)"
    r"/(?P<number>\d{1,9})(?:/.*)?",
    connect=_connect,
    read_event=read.event,
    ci_event=read.ci_event,
    signature_header="x-gitea-signature",
    sign=lambda secret, body: sha256_signature(secret, body).removeprefix("sha256="),
    event_header="x-gitea-event",
    delivery_headers=("x-gitea-delivery",),
)
