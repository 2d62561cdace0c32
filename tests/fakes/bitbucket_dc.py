"""A loopback Bitbucket Data Center that keeps the real one's rules."""

import collections
import json
import uuid
from urllib.parse import quote

import pytest

from .bitbucket import check_rendering
from .forge import TOKEN, Forge, Refusal, route, signature, utf16_length

REPO = "/rest/api/latest/projects/ACME/repos/shop"
PULL = rf"{REPO}/pull-requests/(\d+)"
STATES = {"success": "SUCCESSFUL", "failure": "FAILED", "pending": "INPROGRESS"}


def error(status, message):
    return Refusal(status, {"errors": [{"context": None, "message": message}]})


class BitbucketDataCenter(Forge):
    kind = "bitbucket_dc"
    project_name = "ACME/shop"
    git_path = "scm/acme/shop.git"
    max_body = 32_767
    has_issues = False

    def __init__(self, folder):
        super().__init__(folder)
        self.reviewers, self.left = {}, set()
        self._versions = collections.Counter()
        self.env = {"BITBUCKET_DC_API_URL": f"{self.url}/rest", "BITBUCKET_DC_TOKEN": TOKEN}

    def link(self, item):
        return f"{self.url}/projects/ACME/repos/shop/pull-requests/{item.number}"

    def push_event(self, item):
        return "pr:from_ref_updated", {"actor": self._user("dev"), "pullRequest": self._pull(item)}

    def comment_event(self, note):
        said = {"actor": self._user(note.author), "comment": self._note(note)}
        return "pr:comment:added", self.push_event(self.items[note.number])[1] | said

    def failure_event(self, item, job):
        """No webhook tells of a build."""

    def webhook(self, event):
        body = json.dumps(event[1]).encode()
        headers = {"X-Event-Key": event[0], "X-Request-Id": str(uuid.uuid4())}
        return headers | {"X-Hub-Signature": signature(body)}, body

    def admits_git(self, headers):
        return headers.get("Authorization") == f"Bearer {TOKEN}"

    def admit(self, request):
        if not self.admits_git(request.headers):
            raise error(401, "You are not permitted to access this resource")
        request.reply_headers["X-AUSERNAME"] = quote(self.login, safe="")
        text = (request.body or {}).get("text") or (request.body or {}).get("description", "")
        if utf16_length(text) > self.max_body:
            raise error(400, "Please enter a non-empty value less than 32768 characters")
        check_rendering(text)

    def page(self, request, items):
        start = int(request.query.get("start", 0))
        end = start + min(int(request.query.get("limit", 25)), self.page_size)
        more = {"nextPageStart": end} if end < len(items) else {}
        return {"values": items[start:end], "start": start, "isLastPage": not more} | more

    def _check_version(self, request, id):
        if request.body.get("version") != self._versions[id]:
            raise error(409, "You are attempting to modify this based on out-of-date information.")
        self._versions[id] += 1

    def _user(self, name):
        return {"name": name, "slug": name, "type": "SERVICE" if "[bot]" in name else "NORMAL"}

    def _pull(self, item):
        def end(branch, id):
            home = {"id": id, "slug": "shop", "project": {"key": "ACME" if id == 1 else "~DEV"}}
            ref = {"id": f"refs/heads/{branch}", "displayId": branch, "repository": home}
            return ref | {"latestCommit": self.sha(branch)}

        return {
            "id": item.number,
            "version": self._versions[item.number],
            "title": item.title,
            "state": {"closed": "DECLINED"}.get(item.state, item.state.upper()),
            "draft": item.draft,
            "author": {"user": self._user(item.author), "role": "AUTHOR"},
            "reviewers": self.reviewers.get(item.number, []),
            "fromRef": end(item.branch, 1 + item.fork),
            "toRef": end(item.base, 1),
        } | ({"description": item.body} if item.body else {})

    def _note(self, note):
        replies = [n for n in self.notes if n.thread == note.id and n is not note]
        return {
            "id": note.id,
            "version": self._versions[note.id],
            "text": note.body,
            "author": self._user(note.author),
            "createdDate": 1_800_000_000_000 + note.id,
            "state": "OPEN",
            "threadResolved": note.resolved,
            "comments": [self._note(reply) for reply in replies],
        }

    @route("GET", "/rest/api/latest/application-properties")
    def properties(self, request):
        return {"version": "9.4.0", "displayName": "Bitbucket"}

    @route("GET", "/rest/api/latest/users")
    def users(self, request):
        wanted = [
            request.query.get(f"permission.1{part}")
            for part in ("", ".projectKey", ".repositorySlug")
        ]
        names = (
            self.writers if wanted == ["REPO_WRITE", "ACME", "shop"] else {*self.writers, "guest"}
        )
        found = sorted(name for name in names if request.query["filter"] in name)
        return self.page(request, [self._user(name) for name in found])

    @route("GET", rf"{REPO}/default-branch")
    def default_branch(self, request):
        return {"id": "refs/heads/main", "displayId": "main", "type": "BRANCH"}

    @route("GET", rf"{REPO}/commits")
    def commits(self, request):
        return self.page(request, [{"id": self.sha(request.query["until"])}])

    @route("GET", rf"{REPO}/pull-requests")
    def list_pulls(self, request):
        end = "fromRef" if request.query.get("direction") == "OUTGOING" else "toRef"
        found = [self._pull(item) for item in self.pulls if item.state == "open"]
        return self.page(
            request, [p for p in found if request.query.get("at") in (None, p[end]["id"])]
        )

    @route("GET", PULL)
    def get_pull(self, request, number):
        return self._pull(self.item(number))

    @route("GET", rf"{PULL}/changes")
    def changes(self, request, number):
        """Only now does the pull request's ref follow a push."""
        head = self.sha(self.item(number).branch)
        self.git("update-ref", f"refs/pull-requests/{number}/from", head)
        return self.page(request, [])

    @route("POST", rf"{REPO}/pull-requests")
    def create_pull(self, request):
        body = request.body
        branch, base = (body[end]["id"].removeprefix("refs/heads/") for end in ("fromRef", "toRef"))
        if not self.has_branch(branch):
            raise error(404, f'Repository "shop" has no branch "{branch}"')
        if any(p.branch == branch and p.state == "open" for p in self.pulls):
            raise error(
                409, "Only one pull request may be open for a given source and target branch"
            )
        fields = {"base": base, "draft": body.get("draft", False), "author": self.login}
        return self._pull(self.open_pull(branch, body["title"], body["description"], **fields))

    @route("PUT", PULL)
    def edit_pull(self, request, number):
        item = self.item(number)
        names = (each["user"]["name"] for each in request.body.get("reviewers", []))
        if gone := [name for name in names if name in self.left]:
            each = [{"context": name, "message": f"{name} is not a user."} for name in gone]
            raise Refusal(409, {"errors": [{"context": "reviewers", "reviewerErrors": each}]})
        self._check_version(request, item.number)
        item.title, item.body = request.body["title"], request.body["description"]
        self.reviewers[item.number] = request.body.get("reviewers", [])
        return self._pull(item)

    @route("GET", rf"{PULL}/activities")
    def activities(self, request, number):
        found = [{"action": "OPENED"}]
        for note in self.notes:
            if note.number == int(number) and note.thread == note.id:
                anchor = (
                    {"commentAnchor": {"path": note.path, "line": note.line}} if note.path else {}
                )
                added = {"action": "COMMENTED", "commentAction": "ADDED"}
                found.append(added | anchor | {"comment": self._note(note)})
        return self.page(request, found[::-1])

    @route("POST", rf"{PULL}/comments")
    def create_comment(self, request, number):
        item, body, anchor = self.item(number), request.body, request.body.get("anchor", {})
        if anchor:
            hunks = self.hunks(item, item.branch, anchor["path"])
            kinds = {new: "CONTEXT" if old else "ADDED" for h in hunks for new, old in h.items()}
            if (kinds.get(anchor["line"]), "TO") != (anchor["lineType"], anchor["fileType"]):
                raise error(400, "The comment's anchor is not in the diff.")
        parent = self.note(body["parent"]["id"]) if "parent" in body else None
        where = {"path": anchor.get("path"), "line": anchor.get("line")}
        return self._note(self.write(item, self.login, body["text"], parent, **where))

    @route("GET", rf"{PULL}/comments/(\d+)")
    def get_comment(self, request, number, id):
        return self._note(self.note(id))

    @route("PUT", rf"{PULL}/comments/(\d+)")
    def edit_comment(self, request, number, id):
        if (note := self.note(id)).author != self.login:
            raise error(401, "Only the author of a comment may update it.")
        self._check_version(request, note.id)
        note.body = request.body.get("text", note.body)
        note.resolved = request.body.get("threadResolved", note.resolved)
        return self._note(note)

    @route("POST", rf"{REPO}/commits/(\w+)/builds")
    def create_status(self, request, sha):
        status = request.body
        known = status["state"] in (*STATES.values(), "CANCELLED", "UNKNOWN")
        if not (known and 0 < len(status["url"]) <= 450 and len(status["description"]) <= 255):
            raise error(400, "The build status is invalid.")
        self.statuses.append(status | {"sha": sha})
        raise Refusal(204, b"")

    @route("GET", r"/rest/build-status/latest/commits/(\w+)")
    def list_statuses(self, request, sha):
        jobs = [
            {
                "key": name,
                "state": STATES.get(state, "CANCELLED"),
                "description": self.logs.get(name),
            }
            for name, state in self.jobs.get(sha, {}).items()
            if state != "skipped"
        ]
        return self.page(request, [*jobs, *(s for s in self.statuses if s["sha"] == sha)])


@pytest.fixture
def bitbucket_dc(tmp_path, monkeypatch, home):
    """An empty `ACME/shop`, with the variables that reach it already set."""
    yield from BitbucketDataCenter(tmp_path / "bitbucket_dc").serving(monkeypatch)
