"""GitHub and GitHub Enterprise Server."""

import contextlib
from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any
from urllib.parse import quote, urlsplit

from msgspec.structs import astuple

from codejury.connectors.hosts import github_payloads as read
from codejury.connectors.hosts.adapter import PATH_PART, ConnectTo, HostAdapter, sha256_signature
from codejury.connectors.hosts.base import (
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
from codejury.connectors.hosts.github_sign_in import GitHubApp, gh_token
from codejury.connectors.hosts.jobs import CiJob, CiStatus, summarise_jobs
from codejury.connectors.hosts.replies import (
    checks_replies,
    create_or_find,
    log_or_summary,
    oldest_first,
)
from codejury.connectors.http import Api, ServiceError
from codejury.domain.findings import Verdict

_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } } } } } }"""
_RESOLVE = "mutation($id: ID!) { %s(input: {threadId: $id}) { thread { id } } }"


@checks_replies
class GitHub:
    max_body = max_description = 65_536
    has_downvotes = True

    def __init__(self, to: ConnectTo, api: Api, token: str, login: str | None) -> None:
        settings = to.settings.github
        self.address = to.address
        self._api = api
        self._repo = f"/repos/{to.address.project}"
        self._git_env = git_credentials(to.server, "x-access-token", token)
        self._assumed_login = settings.login
        self._login = login
        beside_rest = settings.api_url.rstrip("/").removesuffix("/v3") + "/graphql"
        self._graphql_url = settings.graphql_url or beside_rest

    def git_env(self) -> dict[str, str]:
        return self._git_env

    async def me(self) -> str:
        self._login = self._login or await self._ask_login()
        return self._login

    async def _ask_login(self) -> str:
        try:
            return str((await self._api.get("/user"))["login"])
        except ServiceError as error:
            if error.status not in (401, 403, 404):
                raise
        # REST won't describe the token of an app or of Actions; GraphQL does.
        with contextlib.suppress(ServiceError):
            return str((await self._graphql("query { viewer { login } }"))["viewer"]["login"])
        return self._assumed_login

    async def project(self) -> Project:
        data = await self._api.get(self._repo)
        rights = data.get("permissions") or {}
        return Project(
            default_branch=data.get("default_branch", "main"),
            clone_url=data.get("clone_url", ""),
            # An app's token is shown no rights at all, not even the one it has just used.
            can_push=bool(rights.get("push")) if any(rights.values()) else None,
        )

    async def can_write(self, user: str) -> bool | None:
        try:
            data = await self._api.get(f"{self._repo}/collaborators/{quote(user)}/permission")
        except ServiceError as error:
            if error.status in (403, 404):
                return None if error.status == 403 else False
            raise
        return data["permission"] in ("admin", "maintain", "write")

    async def issue(self, number: int) -> Issue:
        return read.issue(await self._api.get(f"{self._repo}/issues/{number}"))

    async def labelled_issues(self, label: str) -> list[Issue]:
        query = {"labels": label, "state": "open", "direction": "asc"}
        found = await self._api.pages(f"{self._repo}/issues", query)
        return [read.issue(data) for data in found if "pull_request" not in data]

    async def pull(self, number: int) -> PullRequest:
        return read.pull(await self._api.get(f"{self._repo}/pulls/{number}"))

    async def open_pulls(self) -> list[PullRequest]:
        found = await self._api.pages(f"{self._repo}/pulls", {"state": "open"})
        return [read.pull(data) for data in found]

    async def propose(
        self, *, branch: str, base: str, title: str, body: str, draft: bool = False
    ) -> PullRequest:
        path = f"{self._repo}/pulls"
        owner = self.address.project.partition("/")[0]
        text = self._text(title, body)

        async def find() -> Any:
            found = await self._api.pages(path, {"head": f"{owner}:{branch}", "state": "open"})
            return next((data for data in found if data["head"]["ref"] == branch), None)

        fields = text | {"head": branch, "base": base, "draft": draft}
        try:
            data, new = await create_or_find(self._api, path, fields, find)
        except ServiceError as error:
            if not (draft and "Draft pull requests are not supported" in error.detail):
                raise
            return await self.propose(branch=branch, base=base, title=f"Draft: {title}", body=body)
        return read.pull(
            data if new else await self._api.send("PATCH", f"{path}/{data['number']}", text)
        )

    async def edit_pull(self, number: int, *, title: str, body: str) -> None:
        await self._api.send("PATCH", f"{self._repo}/pulls/{number}", self._text(title, body))

    def _text(self, title: str, body: str) -> dict[str, str]:
        return {"title": title[:256], "body": fit(body, self.max_description)}

    async def comments(self, topic: Topic) -> list[Comment]:
        found = await self._api.pages(f"{self._repo}/issues/{topic.number}/comments")
        comments = [read.comment(data) for data in found]
        if topic.kind == "pull":
            pull = f"{self._repo}/pulls/{topic.number}"
            comments += map(read.comment, await self._api.pages(f"{pull}/comments"))
            comments += filter(None, map(read.review, await self._api.pages(f"{pull}/reviews")))
        return oldest_first(comments)

    async def say(self, topic: Topic, body: str, thread: str | None = None) -> Comment:
        body = fit(body, self.max_body)
        listing = f"{self._repo}/{'pulls' if thread else 'issues'}/{topic.number}/comments"
        path = f"{listing}/{thread}/replies" if thread else listing
        created = await self._api.create(path, {"body": body}, lambda: self._ours(listing, body))
        return read.comment(created)

    async def _ours(self, listing: str, body: str) -> Any:
        me = await self.me()
        found = await self._api.pages(listing)
        return next((d for d in found if read.login(d) == me and d.get("body") == body), None)

    async def edit(self, topic: Topic, comment: Comment, body: str) -> None:
        await self._api.send("PATCH", self._path(comment), {"body": fit(body, self.max_body)})

    async def downvoters(self, topic: Topic, comment: Comment) -> list[str]:
        found = await self._api.pages(f"{self._path(comment)}/reactions", {"content": "-1"})
        return [read.login(data) for data in found if data["content"] == "-1"]

    def _path(self, comment: Comment) -> str:
        return f"{self._repo}/{'pulls' if comment.inline else 'issues'}/comments/{comment.id}"

    def suggestion_label(self, lines: int) -> str:
        return "suggestion"

    async def post_review(
        self, pull: PullRequest, body: str, inline: Sequence[InlineComment], *, blocking: bool
    ) -> list[InlineComment]:
        reviews = f"{self._repo}/pulls/{pull.number}/reviews"
        review = {
            "commit_id": pull.head_sha,
            "event": "REQUEST_CHANGES" if blocking else "COMMENT",
            "body": body,
            "comments": [_placed(comment) for comment in inline],
        }
        try:
            await self._api.create(reviews, review, lambda: self._ours(reviews, body))
        except ServiceError as error:
            if error.status != 422:
                raise
            if blocking and "own pull request" in error.detail:
                return await self.post_review(pull, body, inline, blocking=False)
            # One bad place fails them all, unnamed, though some of the review may have landed.
            landed = {comment.body for comment in await self.comments(pull.topic)}
            return [c for c in inline if c.body not in landed and not await self._place(pull, c)]
        return []

    async def _place(self, pull: PullRequest, comment: InlineComment) -> bool:
        path = f"{self._repo}/pulls/{pull.number}/comments"
        fields = _placed(comment) | {"commit_id": pull.head_sha}
        try:
            await self._api.create(path, fields, lambda: self._ours(path, comment.body))
        except ServiceError as error:
            if error.uncertain:
                raise
            return False
        return True

    async def withdraw_objection(self, pull: PullRequest) -> None:
        reviews, me = f"{self._repo}/pulls/{pull.number}/reviews", await self.me()
        for review in await self._api.pages(reviews):
            ours = read.login(review) == me and STATUS_NAME in (review.get("body") or "")
            if ours and review["state"] == "CHANGES_REQUESTED":
                reason = {"message": "Nothing blocks any more."}
                await self._api.send("PUT", f"{reviews}/{review['id']}/dismissals", reason)

    async def resolve(self, pull: PullRequest, threads: Collection[str], resolved: bool) -> None:
        owner, name = self.address.project.split("/")
        mutation = _RESOLVE % ("resolveReviewThread" if resolved else "unresolveReviewThread")
        after = None
        while True:
            data = await self._graphql(
                _THREADS, owner=owner, name=name, number=pull.number, after=after
            )
            try:
                page = data["repository"]["pullRequest"]["reviewThreads"]
            except TypeError:
                raise ServiceError("GitHub's GraphQL API listed no threads.", 200) from None
            for node in page["nodes"]:
                opened_by = {str(c["fullDatabaseId"]) for c in node["comments"]["nodes"]}
                if node["isResolved"] != resolved and not opened_by.isdisjoint(threads):
                    await self._graphql(mutation, id=node["id"])
            if not page["pageInfo"]["hasNextPage"]:
                return
            after = page["pageInfo"]["endCursor"]

    async def _graphql(self, query: str, **variables: object) -> Any:
        request = {"query": query, "variables": variables}
        if query.startswith("mutation"):
            reply = await self._api.send("POST", self._graphql_url, request)
        else:
            reply = await self._api.query(self._graphql_url, request)
        if reply.get("errors") or not reply.get("data"):
            reasons = "; ".join(str(error.get("message")) for error in reply.get("errors", ()))
            raise ServiceError(f"GitHub's GraphQL API refused: {reasons}", 200, reasons)
        return reply["data"]

    async def set_status(
        self, pull: PullRequest, verdict: Verdict | None, text: str, url: str
    ) -> None:
        status = {"state": read.STATES[verdict], "context": STATUS_NAME, "description": text[:140]}
        path = f"{self._repo}/statuses/{pull.head_sha}"
        await self._api.send("POST", path, status | {"target_url": url})

    async def ci_status(self, ref: str) -> CiStatus:
        commit = f"{self._repo}/commits/{quote(ref, safe='')}"
        runs = await self._api.pages(f"{commit}/check-runs", key="check_runs")
        statuses = await self._api.pages(f"{commit}/status", key="statuses")
        return summarise_jobs(
            [read.check_run(run, self._repo) for run in runs]
            + [read.status(status) for status in statuses if status["context"] != STATUS_NAME]
        )

    async def job_log(self, job: CiJob) -> str:
        return await log_or_summary(self._api, job)


def _placed(comment: InlineComment) -> dict[str, object]:
    place = {"path": comment.path, "line": comment.last, "side": "RIGHT", "body": comment.body}
    if comment.first < comment.last:
        place |= {"start_line": comment.first, "start_side": "RIGHT"}
    return place


@contextlib.asynccontextmanager
async def _connect(to: ConnectTo) -> AsyncIterator[GitHub]:
    github = to.settings.github
    token, login = (github.token or "").strip(), None
    app = GitHubApp(github, to.address.project) if github.app_id and not token else None
    hint = "the token (GITHUB_TOKEN, or `gh auth login`)"
    if app:
        token, login, _ = astuple(await app.token())
        hint = "the GitHub App"
    token = token or (await gh_token(urlsplit(to.server).netloc, to.env)).strip()

    async def renewed() -> dict[str, str]:
        return {"Authorization": f"Bearer {(await app.token()).token}"} if app else {}

    headers = {"Accept": "application/vnd.github+json"}
    async with Api(
        "GitHub",
        github.api_url,
        headers | ({"Authorization": f"Bearer {token}"} if token else {}),
        access_hint=f"Check that it exists and that {hint} has access: a private repository "
        "looks missing without it.",
        write_interval=github.write_interval,
        expiring=renewed,
        emit=to.emit,
    ) as api:
        yield GitHub(to, api, token, login)


ADAPTER = HostAdapter(
    title="GitHub",
    api_path="/api/v3",
    page_pattern=rf"/(?P<project>{PATH_PART}/{PATH_PART})/(?:(?P<pull>pulls?)|issues)"
    r"/(?P<number>\d{1,9})(?:/.*)?",
    connect=_connect,
    read_event=read.event,
    ci_event=read.ci_event,
    signature_header="x-hub-signature-256",
    sign=sha256_signature,
    event_header="x-github-event",
    delivery_headers=("x-github-delivery",),
)
