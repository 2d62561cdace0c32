"""Azure DevOps Services, and Azure DevOps Server from 2022."""

import contextlib
import re
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import httpx2
from msgspec.structs import replace

from codejury.connectors.hosts import azure_devops_payloads as read
from codejury.connectors.hosts.adapter import ConnectTo, HostAdapter
from codejury.connectors.hosts.base import (
    STATUS_NAME,
    Comment,
    InlineComment,
    Issue,
    Project,
    PullRequest,
    Topic,
    basic_auth,
    fit,
    git_authorization,
)
from codejury.connectors.hosts.jobs import CiJob, CiStatus, summarise_jobs
from codejury.connectors.hosts.replies import (
    checks_replies,
    create_or_find,
    log_or_summary,
    oldest_first,
    seconds,
    unless_refused,
)
from codejury.connectors.hosts.writers import Writers
from codejury.connectors.http import Api, Paging, Params, ServiceError
from codejury.domain.findings import Verdict

_VERSION = "?api-version=7.0"
_STATES = {"ACCEPT": "succeeded", "REJECT": "failed", "NEEDS_HUMAN": "error", None: "pending"}
_GIT_PERMISSIONS = "2e9eb7ed-3c0a-47d4-87c1-0ffdd275fd87"
_CONTRIBUTE = 4
_RECENT_BUILDS = 200


@checks_replies
class AzureDevOps:
    max_body = 140_000  # of 150,000, in which some characters count twice
    max_description = 4000
    has_downvotes = False

    def __init__(self, to: ConnectTo, api: Api, git_env: dict[str, str]) -> None:
        if to.address.project.count("/") != 2:
            raise ServiceError(
                f"{to.address.project!r} is not ORGANISATION/PROJECT/REPOSITORY.", 404
            )
        organisation, project, name = (quote(n, safe="") for n in to.address.project.split("/"))
        self.address = to.address
        self._api, self._git_env = api, git_env
        self._organisation = f"{to.server}/{organisation}"
        self._project = f"{self._organisation}/{project}"
        self._repo = f"{self._project}/_apis/git/repositories/{name}"
        self._clone_url = f"{self._project}/_git/{name}"
        self._writers = Writers(to, "Give the token the scopes Identity (read) and Security")
        self._own: tuple[str, str] | None = None  # our id, and our name in comments

    def git_env(self) -> dict[str, str]:
        return self._git_env

    async def me(self) -> str:
        if not self._own:
            path = f"{self._organisation}/_apis/connectionData{_VERSION}-preview.1"
            user = (await self._api.get(path))["authenticatedUser"]
            self._own = user["id"], f"{user['providerDisplayName']} {user['id']}"
        return self._own[1]

    def _name(self, user: Any) -> str:
        """Anyone can take any name, so the id that follows it is what counts. Our own name is
        spelt in several ways."""
        if self._own and user["id"] == self._own[0]:
            return self._own[1]
        return f"{user.get('displayName', '')} {user['id']}"

    async def project(self) -> Project:
        data = await self._api.get(self._repo + _VERSION)
        branch = data.get("defaultBranch", "main").removeprefix("refs/heads/")
        return Project(default_branch=branch, clone_url=self._clone_url, can_push=None)

    async def can_write(self, user: str) -> bool | None:
        """Readers may comment too, so it takes the right to contribute to this repository."""
        id = user.rpartition(" ")[2]

        async def ask() -> bool:
            directory = self._organisation.replace("://dev.azure.com/", "://vssps.dev.azure.com/")
            found = await self._api.get(
                f"{directory}/_apis/identities{_VERSION}", {"identityIds": id}
            )
            if not (identity := next(iter(found["value"]), None)):
                return False
            repository = await self._api.get(self._repo + _VERSION)
            query = {
                "token": f"repoV2/{repository['project']['id']}/{repository['id']}",
                "descriptors": identity["descriptor"],
                "includeExtendedInfo": "true",
            }
            path = f"{self._organisation}/_apis/accesscontrollists/{_GIT_PERMISSIONS}{_VERSION}"
            rights = [
                entry.get("extendedInfo", {})
                for listed in await self._api.pages(path, query)
                for descriptor, entry in listed["acesDictionary"].items()
                if descriptor.lower() == identity["descriptor"].lower()
            ]
            allowed = (r.get("effectiveAllow", 0) & ~r.get("effectiveDeny", 0) for r in rights)
            return any(bits & _CONTRIBUTE for bits in allowed)

        return await self._writers.include(id, ask)

    async def issue(self, number: int) -> Issue:
        """A work item, as a pull request's `#12` means one."""
        path = f"{self._project}/_apis/wit/workitems/{number}{_VERSION}"
        fields = (await self._api.get(path))["fields"]
        return Issue(
            number=number,
            url=f"{self._project}/_workitems/edit/{number}",
            title=fields["System.Title"],
            body=read.work_item_text(fields),
            author=self._name(fields["System.CreatedBy"]),
        )

    async def labelled_issues(self, label: str) -> list[Issue]:
        """A work item belongs to a project, and doesn't say which repository is meant."""
        return []

    def _path(self, number: int, rest: str = "") -> str:
        return f"{self._repo}/pullRequests/{number}{rest}{_VERSION}"

    def _page(self, number: int) -> str:
        return f"{self._clone_url}/pullrequest/{number}"

    async def pull(self, number: int) -> PullRequest:
        """The commits that a pull request names lag until it is merged on trial. Those of its
        newest iteration, which is a push, don't."""
        await self.me()
        pull = self._pull(await self._api.get(self._path(number)))
        newest = max(await self._iterations(number), key=lambda iteration: iteration["id"])
        base, head = (newest[f"{end}RefCommit"]["commitId"] for end in ("target", "source"))
        return replace(pull, base_sha=base, head_sha=head)

    async def _iterations(self, number: int) -> list[Any]:
        return await self._api.pages(self._path(number, "/iterations"))

    async def _iteration_of(self, pull: PullRequest) -> int | None:
        found = await self._iterations(pull.number)
        ids = (each["id"] for each in found if each["sourceRefCommit"]["commitId"] == pull.head_sha)
        return max(ids, default=None)

    def _pull(self, data: Any) -> PullRequest:
        number, fork = data["pullRequestId"], data.get("forkSource")
        return PullRequest(
            number=number,
            url=self._page(number),
            title=data["title"],
            body=data.get("description") or "",
            author=self._name(data["createdBy"]),
            state="open"
            if data["status"] == "active"
            else "merged"
            if data["status"] == "completed"
            else "closed",
            draft=bool(data.get("isDraft")),
            by_bot=read.is_bot(data["createdBy"]),
            from_fork=bool(fork),
            base_branch=data["targetRefName"].removeprefix("refs/heads/"),
            base_sha="",
            head_branch=(fork["name"] if fork else data["sourceRefName"]).removeprefix(
                "refs/heads/"
            ),
            head_sha=(data.get("lastMergeSourceCommit") or {}).get("commitId", ""),
            clone_url=self._clone_url,
            head_ref=data["sourceRefName"],
        )

    async def _active(self, criteria: Params) -> list[Any]:
        query = {"searchCriteria.status": "active", "$top": 100, **criteria}
        return await self._api.pages(f"{self._repo}/pullrequests{_VERSION}", query)

    async def open_pulls(self) -> list[PullRequest]:
        return [self._pull(data) for data in await self._active({})]

    async def propose(
        self, *, branch: str, base: str, title: str, body: str, draft: bool = False
    ) -> PullRequest:
        ends = {"sourceRefName": f"refs/heads/{branch}", "targetRefName": f"refs/heads/{base}"}

        async def find() -> Any:
            found = await self._active({"searchCriteria.sourceRefName": ends["sourceRefName"]})
            return next((data for data in found if not data.get("forkSource")), None)

        fields = self._text(title, body) | ends | {"isDraft": draft}
        path = f"{self._repo}/pullrequests{_VERSION}"
        data, new = await create_or_find(self._api, path, fields, find)
        if not new:
            await self.edit_pull(data["pullRequestId"], title=title, body=body)
        return await self.pull(data["pullRequestId"])

    async def edit_pull(self, number: int, *, title: str, body: str) -> None:
        await self._api.send("PATCH", self._path(number), self._text(title, body))

    def _text(self, title: str, body: str) -> dict[str, Any]:
        return {"title": title[:200], "description": fit(body, self.max_description, utf16=True)}

    async def comments(self, topic: Topic) -> list[Comment]:
        await self.me()
        return oldest_first(
            self._comment(topic, thread, data)
            for thread in await self._api.pages(self._path(topic.number, "/threads"))
            if not thread.get("isDeleted")
            for data in thread["comments"]
            if not data.get("isDeleted") and data.get("commentType") != "system"
        )

    def _comment(self, topic: Topic, thread: Any, data: Any) -> Comment:
        """Each thread numbers its comments from one."""
        place = thread.get("threadContext") or {}
        return Comment(
            id=f"{thread['id']}.{data['id']}",
            author=self._name(data["author"]),
            body=data.get("content") or "",
            url=f"{self._page(topic.number)}?discussionId={thread['id']}",
            created=seconds(data["publishedDate"]),
            by_bot=read.is_bot(data["author"]),
            thread=str(thread["id"]),
            inline=bool(place),
            path=place["filePath"].removeprefix("/") if place else None,
            line=(place.get("rightFileEnd") or {}).get("line"),
            downvotes=0,
        )

    async def say(self, topic: Topic, body: str, thread: str | None = None) -> Comment:
        """A new thread starts closed, or a policy that wants all resolved would wait on it."""
        return await self._post(topic, body, thread, {"status": "closed"})

    async def _post(
        self, topic: Topic, body: str, thread: str | None, opening: Mapping[str, Any]
    ) -> Comment:
        me, text = await self.me(), fit(body, 150_000, utf16=True).strip()

        async def find() -> Comment | None:
            found = await self.comments(topic)
            return next((c for c in found if (c.author, c.body.strip()) == (me, text)), None)

        comment = {"parentCommentId": 1 if thread else 0, "content": text, "commentType": "text"}
        path = self._path(topic.number, f"/threads/{thread}/comments" if thread else "/threads")
        fields = comment if thread else {"comments": [comment], **opening}
        data = await self._api.create(path, fields, find)
        if isinstance(data, Comment):
            return data
        if thread:
            return self._comment(topic, {"id": thread}, data)
        return self._comment(topic, data, data["comments"][0])

    async def edit(self, topic: Topic, comment: Comment, body: str) -> None:
        path = self._path(topic.number, "/threads/{}/comments/{}".format(*comment.id.split(".")))
        await self._api.send("PATCH", path, {"content": fit(body, 150_000, utf16=True)})

    async def downvoters(self, topic: Topic, comment: Comment) -> list[str]:
        return []

    def suggestion_label(self, lines: int) -> str | None:
        """One would replace exactly the selected characters, and we select by lines."""
        return None

    async def post_review(
        self, pull: PullRequest, body: str, inline: Sequence[InlineComment], *, blocking: bool
    ) -> list[InlineComment]:
        """With its file's tracking id and the reviewed iteration, a thread follows later pushes."""
        if (iteration := await self._iteration_of(pull)) is None:
            return list(inline)
        path = self._path(pull.number, f"/iterations/{iteration}/changes")
        changes = await self._api.pages(path, {"$top": 2000}, "changeEntries")
        tracking = {change["item"].get("path"): change["changeTrackingId"] for change in changes}
        # Compared with itself, an iteration is shown against the merge base.
        compared = {"firstComparingIteration": iteration, "secondComparingIteration": iteration}
        refused = []
        for comment in inline:
            file = f"/{comment.path}"
            start, end = ({"line": line, "offset": 1} for line in (comment.first, comment.last))
            context = {"changeTrackingId": tracking.get(file), "iterationContext": compared}
            opening = {
                "status": "active",
                "threadContext": {"filePath": file, "rightFileStart": start, "rightFileEnd": end},
                "pullRequestThreadContext": context,
            }
            if file not in tracking or not await unless_refused(
                self._post(pull.topic, comment.body, None, opening), 400
            ):
                refused.append(comment)
        return refused

    async def withdraw_objection(self, pull: PullRequest) -> None:
        """Nothing stands in the way here but the status, which each review replaces."""

    async def resolve(self, pull: PullRequest, threads: Collection[str], resolved: bool) -> None:
        for thread in threads:
            status = {"status": "closed" if resolved else "active"}
            await self._api.send("PATCH", self._path(pull.number, f"/threads/{thread}"), status)

    async def set_status(
        self, pull: PullRequest, verdict: Verdict | None, text: str, url: str
    ) -> None:
        """Without an iteration, it would vouch for later pushes too."""
        if (iteration := await self._iteration_of(pull)) is None:
            raise ServiceError("The reviewed commit is no longer in the pull request.", 404)
        status = {"state": _STATES[verdict], "description": text[:255], "targetUrl": url}
        about = {"context": {"name": STATUS_NAME}, "iterationId": iteration}
        await self._api.send("POST", self._path(pull.number, "/statuses"), status | about)

    async def ci_status(self, ref: str) -> CiStatus:
        """The newest build of each pipeline, and what other systems have said of the commit."""
        sha = ref if re.fullmatch("[0-9a-f]{40}", ref) else await self._tip(ref)
        repository = await self._api.get(self._repo + _VERSION)
        query: Params = {
            "repositoryId": repository["id"],
            "repositoryType": "TfsGit",
            "queryOrder": "queueTimeDescending",
            "$top": _RECENT_BUILDS,
        }
        listing = self._api.get(f"{self._project}/_apis/build/builds{_VERSION}", query)
        builds = (await unless_refused(listing, 401, 403) or {"value": []})["value"]
        newest = {b["definition"]["id"]: b for b in reversed(builds) if read.commit_of(b) == sha}
        path = f"{self._repo}/commits/{sha}/statuses{_VERSION}"
        statuses = await self._api.pages(path, {"latestOnly": "true"})
        others = [s for s in statuses if not (newest and read.repeats_a_build(s))]
        return summarise_jobs([*map(read.build, newest.values()), *map(read.status, others)])

    async def _tip(self, branch: str) -> str:
        for ref in await self._api.pages(
            f"{self._repo}/refs{_VERSION}", {"filter": f"heads/{branch}"}
        ):
            if ref["name"] == f"refs/heads/{branch}":
                return str(ref["objectId"])
        raise ServiceError(f"{self.address.project} has no branch {branch!r}.", 404)

    async def job_log(self, job: CiJob) -> str:
        """That of the build's first failed task. One that never started has no timeline."""
        build = f"{self._project}/_apis/build/builds/{job.log}"
        timeline = job.log and await unless_refused(
            self._api.get(f"{build}/timeline{_VERSION}"), 204, 404
        )
        for record in timeline["records"] if timeline else ():
            if (record["type"], record.get("result")) == ("Task", "failed") and record.get("log"):
                path = f"{build}/logs/{record['log']['id']}{_VERSION}"
                return await log_or_summary(self._api, replace(job, log=path))
        return job.summary


def _next_page(response: httpx2.Response, page: Any, seen: int) -> Params | None:
    """A list that is paged at all goes on for as long as its pages are full."""
    asked = response.url.params
    full = "$top" in asked and seen - int(asked.get("$skip", 0)) >= int(asked["$top"])
    return {"$skip": seen} if full else None


@contextlib.asynccontextmanager
async def _connect(to: ConnectTo) -> AsyncIterator[AzureDevOps]:
    token = (to.settings.azure_devops.token or "").strip()
    # A pipeline's token, or one of Entra, is a JWT. A personal one is a password.
    authorization = token and (
        f"Bearer {token}" if token.startswith("eyJ") else basic_auth("", token)
    )
    # Otherwise a bad token is answered with the sign-in page, as a success.
    headers = {"Accept": "application/json", "X-TFS-FedAuthRedirect": "Suppress"}
    async with Api(
        "Azure DevOps",
        to.server,
        headers | ({"Authorization": authorization} if token else {}),
        access_hint="Check that it exists and that AZURE_DEVOPS_TOKEN may read and write code.",
        paging=Paging({}, "value", _next_page),
        emit=to.emit,
    ) as api:
        yield AzureDevOps(to, api, git_authorization(to.server, authorization))


ADAPTER = HostAdapter(
    title="Azure DevOps",
    api_path="",
    page_pattern=r"/(?P<project>(?:[^/]+/){1,2}_git/[^/]+)/(?P<pull>(?i:pullrequest))"
    r"/(?P<number>\d{1,9})/?",
    project_name=read.project_name,
    respell=read.respell,
    connect=_connect,
    read_event=read.event,
    ci_event=read.ci_event,
    # A service hook signs nothing. It sends a user and a password.
    signature_header="authorization",
    sign=lambda secret, body: basic_auth("codejury", secret),
    event_header="",
    delivery_headers=(),
)
