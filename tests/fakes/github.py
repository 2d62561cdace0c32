"""A loopback GitHub Enterprise Server that keeps the real one's rules."""

import json
import time
import uuid

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from .forge import PROJECT, TOKEN, Forge, Refusal, route, signature
from .loopback import Handler, Server

REPO = f"/api/v3/repos/{PROJECT}"


def invalid(*errors):
    return Refusal(422, {"message": "Unprocessable Entity", "errors": list(errors)})


def _without(name, fields):
    return {key: value for key, value in fields.items() if key != name}


class _Storage(Handler):
    """Logs lie on another server, whose signed links take no other credential."""

    def do_GET(self):
        if "Authorization" in self.headers:
            return self.reply(401, b"InvalidAuthenticationInfo")
        return self.reply(200, self.server.fake.log(self.path.strip("/")))


class GitHub(Forge):
    kind = "github"
    max_body = 65_536

    def __init__(self, folder):
        super().__init__(folder)
        self.reviews = []
        self.app_tokens, self.token_seconds, self._app_key = {}, 3600, None
        self._storage = Server(_Storage, self)
        self.env = {
            "GITHUB_API_URL": f"{self.url}/api/v3",
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_WRITE_INTERVAL": "0",
        }

    def close(self):
        self._storage.close()
        super().close()

    def link(self, item):
        return f"{self.url}/{PROJECT}/{'pull' if item.branch else 'issues'}/{item.number}"

    def use_actions_token(self):
        self.login = "github-actions[bot]"
        self.writers.add(self.login)

    def install_app(self):
        """From now on only its tokens are taken. Returns its private key."""
        key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        self._app_key, self.login = key.public_key(), "our-jury[bot]"
        self.writers.add(self.login)
        form = serialization.PrivateFormat.TraditionalOpenSSL
        return key.private_bytes(
            serialization.Encoding.PEM, form, serialization.NoEncryption()
        ).decode()

    def _takes(self, token):
        return self.app_tokens.get(token, 0) > time.time() if self._app_key else token == TOKEN

    def admits_git(self, headers):
        user, token = self.basic(headers) or ("", "")
        return self._takes(token) and (user == "x-access-token" or not self._app_key)

    def _admit_app(self, token):
        try:
            claims = jwt.decode(
                token, self._app_key, ["RS256"], issuer="42", options={"require": ["iat", "exp"]}
            )
        except jwt.PyJWTError:
            raise Refusal(401, "A JSON web token could not be decoded") from None
        if claims["exp"] > time.time() + 600:
            raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")

    def comment_event(self, note):
        """The name and payload of the event that a comment sets off."""
        item = self.items[note.number]
        if note.is_review:
            payload = {"action": "submitted", "repository": self._repo()}
            payload |= {"review": self._review(note), "pull_request": self._pull(item)}
            return "pull_request_review", payload
        payload = {"action": "created", "comment": self._note(note), "repository": self._repo()}
        if note.path:
            return "pull_request_review_comment", payload | {"pull_request": self._pull(item)}
        return "issue_comment", payload | {"issue": self._issue(item)}

    def push_event(self, item):
        payload = {"action": "synchronize", "repository": self._repo()}
        return "pull_request", payload | {"pull_request": self._pull(item)}

    def failure_event(self, item, job):
        run = {"name": job, "conclusion": "failure", "head_sha": self.sha(item.branch)}
        payload = {"action": "completed", "workflow_run": run, "repository": self._repo()}
        return "workflow_run", payload

    def webhook(self, event):
        """The headers and body with which an event is sent."""
        body = json.dumps(event[1]).encode()
        headers = {"X-GitHub-Event": event[0], "X-GitHub-Delivery": str(uuid.uuid4())}
        return headers | {"X-Hub-Signature-256": signature(body)}, body

    def admit(self, request):
        former, by_id = "/api/v3/repos/acme/former-name", "/api/v3/repositories/99"
        if request.path.startswith(former):
            moved = self.url + request.path.replace(former, by_id)
            raise Refusal(301, {"message": "Moved Permanently", "url": moved}, {"Location": moved})
        request.path = request.path.replace(by_id, REPO)
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if request.path.endswith(("/installation", "/access_tokens")):
            self._admit_app(token)
            return
        if not self._takes(token):
            raise Refusal(404, "Not Found")  # a private repository is not admitted to exist
        if request.method != "GET" and self.login not in self.writers:
            raise Refusal(403, "Resource not accessible by integration")
        body = request.body or {}
        for text in (body, *body.get("comments", ())):
            if len(text.get("body") or "") > self.max_body:
                raise invalid("Body is too long (maximum is 65536 characters)")

    def _user(self, name):
        return {"login": name, "type": "Bot" if name.endswith("[bot]") else "User"}

    def _repo(self):
        return {"full_name": PROJECT, "clone_url": self.clone_url, "default_branch": "main"}

    def _issue(self, item):
        return {
            "number": item.number,
            "html_url": self.link(item),
            "title": item.title,
            "body": item.body or None,
            "user": self._user(item.author),
            "state": "open" if item.state == "open" else "closed",
            "labels": [{"name": label} for label in item.labels],
        } | ({"pull_request": {}} if item.branch else {})

    def _pull(self, item):
        head_repo = {"full_name": f"{item.author}/shop"} if item.fork else self._repo()
        return _without("pull_request", self._issue(item)) | {
            "draft": item.draft,
            "merged_at": "2026-01-01T00:00:00Z" if item.state == "merged" else None,
            "base": {"ref": item.base, "sha": self.sha(item.base), "repo": self._repo()},
            "head": {"ref": item.branch, "sha": self.sha(item.branch), "repo": head_repo},
        }

    def _note(self, note):
        data = {
            "id": note.id,
            "html_url": f"{self.link(self.items[note.number])}#comment-{note.id}",
            "user": self._user(note.author),
            "body": note.body,
            "created_at": note.created,
            "reactions": {"-1": len(note.downvoters)},
        }
        if note.path:
            data |= {"path": note.path, "line": note.line, "pull_request_review_id": note.review}
        return data | ({"in_reply_to_id": note.thread} if note.thread != note.id else {})

    def _review(self, note):
        kept = {key: self._note(note)[key] for key in ("id", "html_url", "user", "body")}
        return kept | {"state": "COMMENTED", "submitted_at": note.created}

    @route("GET", "/api/v3/user")
    def user(self, request):
        if self.login.endswith("[bot]"):
            raise Refusal(403, "Resource not accessible by integration")
        return self._user(self.login)

    @route("GET", rf"{REPO}/installation")
    def installation(self, request):
        return {"id": 7, "app_slug": "our-jury"}

    @route("POST", "/api/v3/app/installations/7/access_tokens")
    def create_token(self, request):
        if request.body not in ({"repositories": ["shop"]}, {"repository_ids": [99]}):
            raise invalid("There is at least one repository that does not exist")
        token, expires = f"ghs_{uuid.uuid4().hex}", time.time() + self.token_seconds
        self.app_tokens[token] = expires
        return {
            "token": token,
            "expires_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expires)),
        }

    @route("GET", REPO)
    def repository(self, request):
        person = not self.login.endswith("[bot]")
        rights = {"pull": person, "push": person and self.login in self.writers}
        return self._repo() | {"permissions": rights}

    @route("GET", rf"{REPO}/collaborators/([^/]+)/permission")
    def permission(self, request, name):
        return {"permission": "write" if name in self.writers else "read"}

    @route("GET", rf"{REPO}/issues")
    def list_issues(self, request):
        label = request.query["labels"]
        found = [i for i in self.items.values() if label in i.labels and i.state == "open"]
        return self.page(request, [self._issue(item) for item in found])

    @route("GET", rf"{REPO}/issues/(\d+)")
    def get_issue(self, request, number):
        return self._issue(self.item(number))

    @route("GET", rf"{REPO}/pulls")
    def list_pulls(self, request):
        head = request.query.get("head")
        found = [p for p in self.pulls if p.state == "open" and head in (None, f"acme:{p.branch}")]
        return self.page(request, [self._pull(item) for item in found])

    @route("GET", rf"{REPO}/pulls/(\d+)")
    def get_pull(self, request, number):
        if not self.item(number).branch:
            raise Refusal(404, "Not Found")
        return self._pull(self.item(number))

    @route("POST", rf"{REPO}/pulls")
    def create_pull(self, request):
        body = request.body
        branch = body["head"].rpartition(":")[2]
        if not self.has_branch(branch):
            raise invalid({"resource": "PullRequest", "field": "head", "code": "invalid"})
        if any(p.branch == branch and p.state == "open" for p in self.pulls):
            raise invalid({"message": f"A pull request already exists for acme:{branch}."})
        fields = {"base": body["base"], "draft": body.get("draft", False), "author": self.login}
        return self._pull(self.open_pull(branch, body["title"], body["body"], **fields))

    @route("PATCH", rf"{REPO}/pulls/(\d+)")
    def edit_pull(self, request, number):
        item = self.item(number)
        item.title, item.body = request.body["title"], request.body["body"]
        return self._pull(item)

    @route("GET", rf"{REPO}/(issues|pulls)/(\d+)/comments")
    def list_comments(self, request, section, number):
        found = [n for n in self.notes if n.number == int(number) and not n.is_review]
        found = [n for n in found if bool(n.path) == (section == "pulls")]
        return self.page(request, [self._note(note) for note in found])

    @route("POST", rf"{REPO}/issues/(\d+)/comments")
    def create_comment(self, request, number):
        return self._note(self.write(self.item(number), self.login, request.body["body"]))

    @route("POST", rf"{REPO}/pulls/(\d+)/comments/(\d+)/replies")
    def reply(self, request, number, id):
        note = self.write(self.item(number), self.login, request.body["body"], self.note(id))
        return self._note(note)

    @route("PATCH", rf"{REPO}/(issues|pulls)/comments/(\d+)")
    def edit_comment(self, request, section, id):
        note = self.note(id)
        if bool(note.path) != (section == "pulls"):
            raise Refusal(404, "Not Found")
        note.body = request.body["body"]
        return self._note(note)

    @route("GET", rf"{REPO}/(?:issues|pulls)/comments/(\d+)/reactions")
    def reactions(self, request, id):
        votes = [{"content": "-1", "user": self._user(n)} for n in self.note(id).downvoters]
        return self.page(request, votes)

    def _check_place(self, item, commit, comment):
        last = comment["line"]
        first = comment.get("start_line", last)
        hunks = self.hunks(item, commit, comment["path"])
        ordered = first < last or "start_line" not in comment
        if not ordered or not any(first in hunk and last in hunk for hunk in hunks):
            raise invalid("Line could not be resolved")

    def _write_inline(self, item, comment):
        place = {"path": comment["path"], "line": comment["line"]}
        first = comment.get("start_line", comment["line"])
        return self.write(item, self.login, comment["body"], first_line=first, **place)

    @route("POST", rf"{REPO}/pulls/(\d+)/comments")
    def create_inline(self, request, number):
        self._check_place(self.item(number), request.body["commit_id"], request.body)
        return self._note(self._write_inline(self.item(number), request.body))

    @route("POST", rf"{REPO}/pulls/(\d+)/reviews")
    def create_review(self, request, number):
        item, body = self.item(number), request.body
        event, commit = body.get("event"), body.get("commit_id") or self.sha(item.branch)
        if event in ("COMMENT", "REQUEST_CHANGES") and not body.get("body"):
            raise invalid("Body is required")
        if event in ("APPROVE", "REQUEST_CHANGES") and item.author == self.login:
            raise invalid("Review Can not request changes on your own pull request")
        for comment in body.get("comments", ()):
            self._check_place(item, commit, comment)
        for comment in body.get("comments", ()) if event else ():
            self._write_inline(item, comment)
        states = {"COMMENT": "COMMENTED", "REQUEST_CHANGES": "CHANGES_REQUESTED", None: "PENDING"}
        review = {"id": next(self._ids), "user": self._user(self.login), "body": body.get("body")}
        self.reviews.append(review | {"state": states[event], "commit_id": commit, "n": number})
        return _without("n", self.reviews[-1])

    @route("GET", rf"{REPO}/pulls/(\d+)/reviews")
    def list_reviews(self, request, number):
        ours = [_without("n", review) for review in self.reviews if review["n"] == number]
        theirs = [self._review(n) for n in self.notes if n.is_review and n.number == int(number)]
        return self.page(request, ours + theirs)

    @route("PUT", rf"{REPO}/pulls/\d+/reviews/(\d+)/dismissals")
    def dismiss_review(self, request, id):
        review = next(review for review in self.reviews if review["id"] == int(id))
        review["state"] = "DISMISSED"
        return _without("n", review)

    @route("POST", rf"{REPO}/statuses/(\w+)")
    def create_status(self, request, sha):
        if len(request.body["description"]) > 140:
            raise invalid("description is too long (maximum is 140 characters)")
        self.statuses.append(request.body | {"sha": sha})
        return request.body

    @route("GET", rf"{REPO}/commits/([^/]+)/status")
    def combined_status(self, request, ref):
        latest = {s["context"]: s for s in self.statuses if s["sha"] == self.sha(ref)}
        return {"statuses": self.page(request, [_without("sha", s) for s in latest.values()])}

    @route("GET", rf"{REPO}/commits/([^/]+)/check-runs")
    def check_runs(self, request, ref):
        runs = [
            {"name": name, "conclusion": None if state == "pending" else state}
            | {"id": self.job_id(name), "app": {"slug": "github-actions"}}
            for name, state in self.jobs.get(self.sha(ref), {}).items()
        ]
        return {"check_runs": self.page(request, runs)}

    @route("GET", rf"{REPO}/actions/jobs/(\d+)/logs")
    def job_log(self, request, id):
        self.log(id)
        raise Refusal(302, "", {"Location": f"{self._storage.url}/{id}"})

    @route("POST", "/api/graphql")
    def graphql(self, request):
        query, variables = request.body["query"], request.body["variables"]
        if "viewer" in query:
            return {"data": {"viewer": {"login": self.login}}}
        if query.startswith("mutation"):
            self.note(variables["id"].removeprefix("T_")).resolved = "unresolve" not in query
            return {"data": {"thread": {"id": variables["id"]}}}
        roots = [n for n in self.notes if n.number == variables["number"] and n.thread == n.id]
        roots = [note for note in roots if note.path]
        start = int(variables["after"] or 0)
        end = start + self.page_size
        nodes = [
            {"id": f"T_{n.id}", "isResolved": n.resolved}
            | {"comments": {"nodes": [{"fullDatabaseId": str(n.id)}]}}
            for n in roots[start:end]
        ]
        more = {"hasNextPage": end < len(roots), "endCursor": str(end)}
        threads = {"reviewThreads": {"nodes": nodes, "pageInfo": more}}
        return {"data": {"repository": {"pullRequest": threads}}}


@pytest.fixture
def github(tmp_path, monkeypatch, home):
    """An empty `acme/shop`, with the variables that reach it already set."""
    yield from GitHub(tmp_path / "github").serving(monkeypatch)
