"""A loopback Bitbucket Cloud that keeps the real one's rules."""

import json
import re
import uuid
from urllib.parse import urlencode

import pytest
from markdown_it import MarkdownIt

from .forge import PROJECT, TOKEN, Forge, Refusal, route, signature, utf16_length

REPO = f"/2.0/repositories/{PROJECT}"
PULL = rf"{REPO}/pullrequests/(\d+)"


def shown(text):
    """As Bitbucket renders it: HTML is escaped, and so stands there as text."""
    return MarkdownIt("commonmark", {"html": False}).render(text)


def check_rendering(text):
    prose = re.sub(r"(?s)<code.*?</code>", "", shown(text))
    assert not re.search(r"codejury:\w|&lt;/?(details|summary|sub)&gt;", prose), prose[:500]


def error(status, message):
    return Refusal(status, {"type": "error", "error": {"message": message}})


class Bitbucket(Forge):
    """The token is a repository's access token, unless `personal` is set."""

    kind = "bitbucket"
    max_body = 32_767
    has_issues = False
    fetches_by_hash = False

    def __init__(self, folder):
        super().__init__(folder)
        self.personal, self.is_admin, self.drafts, self.reviewers = False, True, {}, {}
        self.closes_branch = {}
        self.left, self.deactivated = set(), set()  # users' uuids
        self.env = {"BITBUCKET_API_URL": f"{self.url}/2.0", "BITBUCKET_TOKEN": TOKEN}

    def link(self, item):
        return f"{self.url}/{PROJECT}/pull-requests/{item.number}"

    def push_event(self, item):
        payload = {"actor": self._user("dev"), "repository": {"full_name": PROJECT}}
        return "pullrequest:updated", payload | {"pullrequest": self._pull(item)}

    def comment_event(self, note):
        said = {"actor": self._user(note.author), "comment": self._note(note)}
        return "pullrequest:comment_created", self.push_event(self.items[note.number])[1] | said

    def failure_event(self, item, job):
        link = {"commit": {"href": f"{self.url}{REPO}/commit/{self.sha(item.branch)}"}}
        status = self._job(job, "failure") | {"links": link}
        payload = {"repository": {"full_name": PROJECT}, "commit_status": status}
        return "repo:commit_status_updated", payload

    def webhook(self, event):
        body = json.dumps(event[1]).encode()
        headers = {"X-Event-Key": event[0], "X-Request-UUID": str(uuid.uuid4())}
        return headers | {"X-Hub-Signature": signature(body)}, body

    def admit(self, request):
        basic = self.basic(request.headers) == ("jury@example.com", TOKEN)
        if not (
            basic if self.personal else request.headers.get("Authorization") == f"Bearer {TOKEN}"
        ):
            raise error(401, "Token is invalid, expired, or not supported for this endpoint.")
        if request.method == "POST" and request.body is None:
            raise Refusal(400, b"Bad Request")
        body = request.body or {}
        text = body.get("description") or body.get("content", {}).get("raw", "")
        if utf16_length(text) > self.max_body:
            raise error(400, "Ensure this value has at most 32768 characters.")
        check_rendering(text)

    def admits_git(self, headers):
        user = "x-bitbucket-api-token-auth" if self.personal else "x-token-auth"
        return self.basic(headers) == (user, TOKEN)

    def page(self, request, items, most=100):
        size, page = int(request.query.get("pagelen", 10)), int(request.query.get("page", 1))
        if size > most:
            raise error(400, "Invalid pagelen")
        size = min(size, self.page_size)
        onward = f"{self.url}{request.path}?{urlencode(request.query | {'page': page + 1})}"
        more = {"next": onward} if page * size < len(items) else {}
        return {"values": items[(page - 1) * size : page * size], "pagelen": size} | more

    def _user(self, name):
        is_app = name.endswith("[bot]") or (name == self.login and not self.personal)
        # Everyone shows the same name, as anyone may.
        user = {"uuid": f"{{{uuid.uuid5(uuid.NAMESPACE_DNS, name)}}}", "display_name": "Sam Smith"}
        return user | ({"type": "app_user"} if is_app else {"type": "user", "nickname": "sam"})

    def _pull(self, item):
        def end(branch, home):
            commit = {"hash": self.sha(branch)[:12]}
            return {"branch": {"name": branch}, "commit": commit, "repository": {"full_name": home}}

        return {
            "id": item.number,
            "title": item.title,
            "description": item.body,
            "state": {"closed": "DECLINED"}.get(item.state, item.state.upper()),
            "draft": item.draft,
            "close_source_branch": self.closes_branch.get(item.number, False),
            "author": self._user(item.author),
            "reviewers": self.reviewers.get(item.number, []),
            "source": end(item.branch, f"{item.author}/shop" if item.fork else PROJECT),
            "destination": end(item.base, PROJECT),
            "links": {"html": {"href": self.link(item)}},
        }

    def _note(self, note):
        link = f"{self.link(self.items[note.number])}/_/diff#comment-{note.id}"
        data = {
            "id": note.id,
            "user": self._user(note.author),
            "content": {"raw": note.body},
            "created_on": note.created,
            "deleted": False,
            "pending": note.id in self.drafts,
            "links": {"html": {"href": link}},
        }
        data |= {"inline": {"path": note.path, "to": note.line, "from": None}} if note.path else {}
        return data | ({"parent": {"id": note.thread}} if note.thread != note.id else {})

    def _job(self, name, state):
        states = {"success": "SUCCESSFUL", "failure": "FAILED", "pending": "INPROGRESS"}
        url = f"{self.url}/{PROJECT}/pipelines/results/{self.job_id(name)}"
        return {"key": name, "name": name, "state": states.get(state, "STOPPED"), "url": url}

    @route("GET", "/2.0/user")
    def user(self, request):
        if not self.personal:
            raise error(403, "This API is not accessible by this authentication mechanism.")
        return self._user(self.login)

    @route("GET", r"/2.0/users/%7B(.+)%7D")
    @route("GET", r"/2.0/workspaces/acme/members/%7B(.+)%7D")
    def member(self, request, id):
        if not self.is_admin:
            raise error(403, "Your credentials lack one or more required privilege scopes.")
        if "/users/" in request.path:
            return {"account_status": "inactive" if f"{{{id}}}" in self.deactivated else "active"}
        if f"{{{id}}}" in self.left:
            raise error(404, "The user is not a member of the workspace.")
        return {"type": "workspace_membership"}

    @route("GET", REPO)
    def repository(self, request):
        return {"full_name": PROJECT, "mainbranch": {"name": "main"}}

    @route("GET", "/2.0/workspaces/acme/permissions/repositories/shop")
    def permissions(self, request):
        if not self.is_admin:
            raise error(403, "Your credentials lack one or more required privilege scopes.")
        grants = [{"permission": "write", "user": self._user(n)} for n in sorted(self.writers)]
        if request.query.get("q") != 'permission>"read"':
            grants.append({"permission": "read", "user": self._user("guest")})
        return self.page(request, grants)

    @route("GET", r"/2.0/repositories/\w+/shop/commit/(\w+)")
    def commit(self, request, hash):
        return {"hash": self.sha(hash)}

    @route("GET", rf"{REPO}/refs/branches/(.+)")
    def branch(self, request, name):
        return {"name": name, "target": {"hash": self.sha(name)}}

    @route("GET", rf"{REPO}/pullrequests")
    def list_pulls(self, request):
        return self.page(request, [self._pull(p) for p in self.pulls if p.state == "open"], 50)

    @route("GET", PULL)
    def get_pull(self, request, number):
        return self._pull(self.item(number))

    @route("POST", rf"{REPO}/pullrequests")
    def create_pull(self, request):
        body = request.body
        branch, base = (body[end]["branch"]["name"] for end in ("source", "destination"))
        if not self.has_branch(branch):
            raise error(400, f"source: branch not found: {branch}")
        fields = {"base": base, "draft": body.get("draft", False), "author": self.login}
        return self._pull(self.open_pull(branch, body["title"], body["description"], **fields))

    @route("PUT", PULL)
    def edit_pull(self, request, number):
        item = self.item(number)
        if item.state != "open":
            raise error(400, "Can only update an open pull request.")
        known = {user["uuid"]: user for user in self.reviewers.get(item.number, [])}
        wanted = [known[user["uuid"]] for user in request.body.get("reviewers", [])]
        gone = "is not a member of this workspace and cannot be added to this pull request"
        reasons = [f"{u['display_name']} {gone}" for u in wanted if u["uuid"] in self.left]
        if any(user["uuid"] in self.deactivated for user in wanted):
            reasons = ["Malformed reviewers list"]
        if reasons:
            about = {"message": f"reviewers: {reasons[0]}", "fields": {"reviewers": reasons}}
            raise Refusal(400, {"type": "error", "error": about})
        item.title, item.body = request.body["title"], request.body["description"]
        self.closes_branch[item.number] = request.body.get("close_source_branch", False)
        self.reviewers[item.number] = wanted
        return self._pull(item)

    @route("GET", rf"{PULL}/comments")
    def list_comments(self, request, number):
        notes = [*self.notes, *self.drafts.values()]
        return self.page(request, [self._note(n) for n in notes if n.number == int(number)])

    @route("POST", rf"{PULL}/comments")
    def create_comment(self, request, number):
        body, place = request.body, request.body.get("inline", {})
        parent = self.note(body["parent"]["id"]) if "parent" in body else None
        where = {"path": place.get("path"), "line": place.get("to")}
        note = self.write(self.item(number), self.login, body["content"]["raw"], parent, **where)
        if body.get("pending"):
            self.drafts[note.id] = self.notes.pop()
        return self._note(note)

    @route("DELETE", rf"{PULL}/comments/(\d+)")
    def delete_comment(self, request, number, id):
        del self.drafts[int(id)]
        raise Refusal(204, b"")

    @route("PUT", rf"{PULL}/comments/(\d+)")
    def edit_comment(self, request, number, id):
        if (note := self.note(id)).author != self.login:
            raise error(403, "You may only edit your own comments.")
        note.body = request.body["content"]["raw"]
        return self._note(note)

    @route("POST", rf"{PULL}/comments/(\d+)/resolve")
    @route("DELETE", rf"{PULL}/comments/(\d+)/resolve")
    def resolve(self, request, number, id):
        note, resolving = self.note(id), request.method == "POST"
        if note.thread != note.id or (resolving and not note.path):
            raise error(403, "Only a top-level comment on the diff can be resolved.")
        if note.resolved == resolving:
            raise error(409 if resolving else 404, "The comment is in that state already.")
        note.resolved = resolving
        return {"type": "comment_resolution"}

    @route("POST", rf"{REPO}/commit/(\w+)/statuses/build")
    def create_status(self, request, sha):
        status = request.body
        known = status["state"] in ("SUCCESSFUL", "FAILED", "INPROGRESS", "STOPPED")
        if not (known and status.get("url") and len(status["key"]) <= 40):
            raise error(400, "Bad request")
        self.statuses.append(status | {"sha": sha})
        return status

    @route("GET", rf"{REPO}/commit/(\w+)/statuses")
    def list_statuses(self, request, sha):
        ours = {status["key"]: status for status in self.statuses if status["sha"] == sha}
        jobs = [self._job(*job) for job in self.jobs.get(sha, {}).items() if job[1] != "skipped"]
        return self.page(request, [*jobs, *ours.values()])

    @route("GET", rf"{REPO}/pipelines")
    def pipelines(self, request):
        ids = map(self.job_id, self.jobs.get(request.query["target.commit.hash"], {}))
        return self.page(request, [{"uuid": f"{{{id}}}", "build_number": id} for id in ids])

    @route("GET", rf"{REPO}/pipelines/%7B\d+%7D/steps")
    def steps(self, request):
        results = enumerate(("SUCCESSFUL", "FAILED"))
        steps = [{"uuid": f"{{{n}}}", "state": {"result": {"name": name}}} for n, name in results]
        return self.page(request, steps)

    @route("GET", rf"{REPO}/pipelines/%7B(\d+)%7D/steps/%7B(\d)%7D/log")
    def step_log(self, request, id, step):
        return self.log(id) if step == "1" else b"Set up."


@pytest.fixture
def bitbucket(tmp_path, monkeypatch, home):
    """An empty `acme/shop`, with the variables that reach it already set."""
    yield from Bitbucket(tmp_path / "bitbucket").serving(monkeypatch)
