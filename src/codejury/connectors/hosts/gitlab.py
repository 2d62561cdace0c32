"""GitLab, hosted or self-managed."""

import contextlib
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from codejury.connectors.hosts.adapter import (
    PATH_PART,
    ConnectTo,
    HostAdapter,
)
from codejury.connectors.hosts.base import (
    STATUS_NAME,
    Address,
    Comment,
    InlineComment,
    Issue,
    Project,
    PullRequest,
    Topic,
    fit,
    git_credentials,
)
from codejury.connectors.hosts.events import (
    CiEvent,
    FailedCommit,
    HostEvent,
    Notification,
    concerns_us,
)
from codejury.connectors.hosts.jobs import CiJob, CiStatus, JobState, summarise_jobs
from codejury.connectors.hosts.replies import (
    checks_replies,
    create_or_find,
    log_or_summary,
    named_like_a_bot,
    oldest_first,
    seconds,
)
from codejury.connectors.http import Api, ServiceError
from codejury.domain.findings import Verdict

_DEVELOPER = 30
_SECTIONS = {"pull": "merge_requests", "issue": "issues"}
# A pending status would keep the whole pipeline running for ever.
_STATES = {"ACCEPT": "success", "REJECT": "failed", "NEEDS_HUMAN": "failed", None: "skipped"}
_JOB_STATES: dict[str, JobState] = {
    "success": "passing",
    "failed": "failing",
    "skipped": "ignored",
    **dict.fromkeys(("manual", "canceled", "canceling"), "abandoned"),
}


@checks_replies
class GitLab:
    max_body = max_description = 1_000_000
    has_downvotes = True

    def __init__(self, address: Address, api: Api, server: str, token: str | None) -> None:
        self.address = address
        self._api = api
        self._server = server
        self._project = f"/projects/{quote(address.project, safe='')}"
        self._git_env = git_credentials(server, "oauth2", token)
        self._login: str | None = None

    def git_env(self) -> dict[str, str]:
        return self._git_env

    async def me(self) -> str:
        self._login = self._login or str((await self._api.get("/user"))["username"])
        return self._login

    async def project(self) -> Project:
        data = await self._api.get(self._project)
        grants = (data.get("permissions") or {}).values()
        levels = [grant["access_level"] for grant in grants if grant]
        return Project(
            default_branch=data.get("default_branch", "main"),
            clone_url=data.get("http_url_to_repo", ""),
            can_push=max(levels) >= _DEVELOPER if levels else None,
        )

    async def can_write(self, user: str) -> bool:
        members = await self._api.pages(f"{self._project}/members/all", {"query": user})
        return any(m["username"] == user and m["access_level"] >= _DEVELOPER for m in members)

    async def issue(self, number: int) -> Issue:
        return _issue(await self._api.get(self._path(Topic("issue", number))))

    async def labelled_issues(self, label: str) -> list[Issue]:
        query = {"labels": label, "state": "opened", "sort": "asc"}
        return [_issue(data) for data in await self._api.pages(f"{self._project}/issues", query)]

    async def pull(self, number: int) -> PullRequest:
        return _pull(await self._api.get(self._path(Topic("pull", number))))

    async def open_pulls(self) -> list[PullRequest]:
        found = await self._api.pages(f"{self._project}/merge_requests", {"state": "opened"})
        return [_pull(data) for data in found]

    async def propose(
        self, *, branch: str, base: str, title: str, body: str, draft: bool = False
    ) -> PullRequest:
        path = f"{self._project}/merge_requests"
        text = self._text(f"Draft: {title}" if draft else title, body)

        async def find() -> Any:
            found = await self._api.pages(path, {"source_branch": branch, "state": "opened"})
            return next((data for data in found if not _pull(data).from_fork), None)

        fields = text | {"source_branch": branch, "target_branch": base}
        data, new = await create_or_find(self._api, path, fields, find)
        return _pull(data if new else await self._api.send("PUT", f"{path}/{data['iid']}", text))

    async def edit_pull(self, number: int, *, title: str, body: str) -> None:
        await self._api.send("PUT", self._path(Topic("pull", number)), self._text(title, body))

    def _text(self, title: str, body: str) -> dict[str, str]:
        return {"title": title[:255], "description": fit(body, self.max_body)}

    def _path(self, topic: Topic) -> str:
        return f"{self._project}/{_SECTIONS[topic.kind]}/{topic.number}"

    async def comments(self, topic: Topic) -> list[Comment]:
        return oldest_first(
            self._comment(topic, note, discussion["id"])
            for discussion in await self._api.pages(f"{self._path(topic)}/discussions")
            for note in discussion["notes"]
            if not note.get("system")
        )

    def _comment(self, topic: Topic, note: Any, thread: str | None) -> Comment:
        page = f"{self._server}/{self.address.project}/-/{_SECTIONS[topic.kind]}/{topic.number}"
        position = note.get("position") or {}
        return Comment(
            id=str(note["id"]),
            author=note["author"]["username"],
            body=note.get("body") or "",
            url=f"{page}#note_{note['id']}",
            created=seconds(note.get("created_at")),
            by_bot=_is_bot(note["author"]),
            thread=thread,
            inline=bool(position),
            path=position.get("new_path"),
            line=position.get("new_line"),
        )

    async def say(self, topic: Topic, body: str, thread: str | None = None) -> Comment:
        body = fit(body, self.max_body)
        path = self._path(topic) + (f"/discussions/{thread}/notes" if thread else "/notes")
        note = await self._api.create(path, {"body": body}, lambda: self._ours(topic, body))
        return self._comment(topic, note, thread)

    async def _ours(self, topic: Topic, body: str) -> Any:
        me = await self.me()
        notes = await self._api.pages(f"{self._path(topic)}/notes")
        ours = (note for note in notes if note["author"]["username"] == me)
        return next((note for note in ours if note["body"].strip() == body.strip()), None)

    async def edit(self, topic: Topic, comment: Comment, body: str) -> None:
        path = f"{self._path(topic)}/notes/{comment.id}"
        await self._api.send("PUT", path, {"body": fit(body, self.max_body)})

    async def downvoters(self, topic: Topic, comment: Comment) -> list[str]:
        awards = await self._api.pages(f"{self._path(topic)}/notes/{comment.id}/award_emoji")
        return [a["user"]["username"] for a in awards if a["name"].startswith("thumbsdown")]

    def suggestion_label(self, lines: int) -> str:
        return f"suggestion:-{lines - 1}+0"

    async def post_review(
        self, pull: PullRequest, body: str, inline: Sequence[InlineComment], *, blocking: bool
    ) -> list[InlineComment]:
        """GitLab has no review to hold the comments, so each is a thread of its own."""
        versions = await self._api.pages(f"{self._path(pull.topic)}/versions")
        version = next((v for v in versions if v["head_commit_sha"] == pull.head_sha), None)
        if version is None:
            return list(inline)
        commits = {f"{end}_sha": version[f"{end}_commit_sha"] for end in ("base", "start", "head")}
        return [comment for comment in inline if not await self._place(pull, comment, commits)]

    async def _place(
        self, pull: PullRequest, comment: InlineComment, commits: dict[str, str]
    ) -> bool:
        position: dict[str, object] = {
            "position_type": "text",
            "old_path": comment.old_path,
            "new_path": comment.path,
            "new_line": comment.last,
            **commits,
        }
        if comment.old_line is not None:
            position["old_line"] = comment.old_line
        try:
            await self._api.create(
                f"{self._path(pull.topic)}/discussions",
                {"body": comment.body, "position": position},
                lambda: self._ours(pull.topic, comment.body),
            )
        except ServiceError as error:
            if error.status not in (400, 422):
                raise
            return False
        return True

    async def withdraw_objection(self, pull: PullRequest) -> None:
        """Nothing stands in the way here but the commit status, which each review replaces."""

    async def resolve(self, pull: PullRequest, threads: Collection[str], resolved: bool) -> None:
        for thread in threads:
            path = f"{self._path(pull.topic)}/discussions/{thread}"
            await self._api.send("PUT", path, {"resolved": resolved})

    async def set_status(
        self, pull: PullRequest, verdict: Verdict | None, text: str, url: str
    ) -> None:
        sha, place = await self._pipeline_of(pull)
        status = {"state": _STATES[verdict], "name": STATUS_NAME, "description": text[:255]}
        path = f"{self._project}/statuses/{sha}"
        await self._api.send("POST", path, status | place | {"target_url": url})

    async def _pipeline_of(self, pull: PullRequest) -> tuple[str, dict[str, Any]]:
        """A status holds up a merge only as a job of the request's own pipeline. One for merged
        results runs on a merge commit, whose parent is the head."""
        request = await self._api.get(self._path(pull.topic))
        pipeline = request.get("head_pipeline")
        if pipeline and pipeline.get("project_id") == request["target_project_id"]:
            commits = [pipeline["sha"]]
            if pull.head_sha not in commits and pipeline["ref"].endswith(("/merge", "/train")):
                path = f"{self._project}/repository/commits/{pipeline['sha']}"
                commits = (await self._api.get(path))["parent_ids"]
            if pull.head_sha in commits:
                return pipeline["sha"], {"pipeline_id": pipeline["id"]}
        ref = f"refs/merge-requests/{pull.number}/head" if pull.from_fork else pull.head_branch
        return pull.head_sha, {"ref": ref}

    async def ci_status(self, ref: str) -> CiStatus:
        commits = f"{self._project}/repository/commits"
        sha = (await self._api.get(f"{commits}/{quote(ref, safe='')}"))["id"]
        jobs = await self._api.pages(f"{commits}/{sha}/statuses")
        return summarise_jobs(self._job(job) for job in jobs if job["name"] != STATUS_NAME)

    def _job(self, job: Any) -> CiJob:
        state = _JOB_STATES.get(job["status"], "pending")
        excused = job.get("allow_failure") and state in ("failing", "abandoned")
        return CiJob(
            name=job["name"],
            state="ignored" if excused else state,
            url=job.get("target_url") or "",
            summary=job.get("description") or "",
            log=f"{self._project}/jobs/{job['id']}/trace",
        )

    async def job_log(self, job: CiJob) -> str:
        return await log_or_summary(self._api, job)


def _is_bot(user: Any) -> bool:
    """Most replies don't carry a user's kind; tokens' users and the usual bots are named so."""
    name = user.get("username", "")
    return bool(user.get("bot") or named_like_a_bot(name) or name.startswith("service_account_"))


def _issue(data: Any) -> Issue:
    return Issue(
        number=data["iid"],
        url=data.get("web_url", ""),
        title=data["title"],
        body=data.get("description") or "",
        author=data.get("author", {}).get("username", ""),
        open=data.get("state", "opened") == "opened",
        labels=tuple(data.get("labels", ())),
    )


def _pull(data: Any) -> PullRequest:
    author = data.get("author", {})
    name = author.get("username", "")
    state = data.get("state", "opened")
    commits = data.get("diff_refs") or {}  # empty until GitLab has compared a new request
    return PullRequest(
        number=data["iid"],
        url=data.get("web_url", ""),
        title=data.get("title", ""),
        body=data.get("description") or "",
        author=name,
        state=state if state in ("closed", "merged") else "open",
        draft=bool(data.get("draft")),
        by_bot=_is_bot(author),
        from_fork=data.get("source_project_id") != data.get("target_project_id"),
        base_branch=data.get("target_branch", ""),
        base_sha=commits.get("start_sha") or commits.get("base_sha") or "",
        head_branch=data.get("source_branch", ""),
        head_sha=commits.get("head_sha") or data.get("sha") or "",
    )


@contextlib.asynccontextmanager
async def _connect(to: ConnectTo) -> AsyncIterator[GitLab]:
    token = (to.settings.gitlab.token or "").strip()
    hint = "Check that it exists and that GITLAB_TOKEN is set, with the api scope."
    headers = {"PRIVATE-TOKEN": token} if token else {}
    url = to.settings.gitlab.api_url
    async with Api("GitLab", url, headers, access_hint=hint, emit=to.emit) as api:
        yield GitLab(to.address, api, to.server, token)


def _read_event(name: str, payload: Any) -> Notification | None:
    kind, about = payload["object_kind"], payload.get("object_attributes", {})
    if kind == "merge_request":
        made_ready = payload.get("changes", {}).get("draft", {}).get("current") is False
        if not (about.get("action") in ("open", "reopen") or about.get("oldrev") or made_ready):
            return None
        topic, comment = Topic("pull", int(about["iid"])), None
    elif kind == "note" and about.get("action", "create") == "create":
        item = payload.get("merge_request") or payload.get("issue")
        if not item:
            return None
        topic = Topic("pull" if payload.get("merge_request") else "issue", int(item["iid"]))
        by_bot = _is_bot(payload.get("user", {}))
        if about.get("system") or not concerns_us(about["note"], by_bot=by_bot):
            return None
        comment = str(about["id"])
    elif kind == "pipeline" and about["status"] == "failed":
        project = str(payload["project"]["path_with_namespace"])
        failed = {build["name"] for build in payload["builds"] if build["status"] == "failed"}
        # Our own rejection fails the pipeline too. One for merged results is on a merge commit.
        request = payload.get("merge_request")
        if not failed - {STATUS_NAME}:
            return None
        if request:
            topic = Topic("pull", int(request["iid"]))
            return HostEvent("gitlab", project, topic, failed_commit=str(about["sha"]))
        return FailedCommit("gitlab", project, str(about["sha"]))
    else:
        return None
    project = str(payload["project"]["path_with_namespace"])
    author = payload.get("user", {}).get("username", "") if comment else ""
    return HostEvent("gitlab", project, topic, comment, author=author)


def _ci_event(env: Mapping[str, str]) -> CiEvent | None:
    if not env.get("GITLAB_CI"):
        return None
    number, project = env.get("CI_MERGE_REQUEST_IID", ""), env.get("CI_MERGE_REQUEST_PROJECT_PATH")
    if not (number.isdecimal() and project):
        return CiEvent(None)
    base = env.get("CI_MERGE_REQUEST_DIFF_BASE_SHA", "origin/HEAD")
    head = env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or env.get("CI_COMMIT_SHA", "HEAD")
    return CiEvent(HostEvent("gitlab", project, Topic("pull", int(number))), commits=(base, head))


ADAPTER = HostAdapter(
    title="GitLab",
    api_path="/api/v4",
    page_pattern=rf"/(?P<project>(?:{PATH_PART}/)+{PATH_PART})/-"
    r"/(?:(?P<pull>merge_requests)|issues|work_items)/(?P<number>\d{1,9})(?:/.*)?",
    project_name=list,
    connect=_connect,
    read_event=_read_event,
    ci_event=_ci_event,
    signature_header="x-gitlab-token",
    sign=None,
    event_header="x-gitlab-event",
    delivery_headers=("idempotency-key", "x-gitlab-event-uuid"),
)
