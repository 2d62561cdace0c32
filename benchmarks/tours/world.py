"""What a tour starts from: a change, a home with a history, a model and a code host."""

import contextlib
import json
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dashboard import fill
from harness import CODEJURY, Cost, cleared, git, release_change, timed, usage_of
from msgspec.structs import replace
from peers import findings

from codejury.store.agenda import Agenda
from codejury.store.database import Database

from fakes.crew import ROLES, edits
from fakes.forge import Item
from fakes.github import GitHub
from fakes.provider import Provider, Request
from juries import rulings

REQUEST = "Add a note that says how to run the tests"
TICKET = {"title": "Add a note", "description": REQUEST, "acceptance": ["NOTE.md exists"]}
# One reply serves every role that is not named below, as each takes only its own fields.
WORDS = {"title": "Update", "summary": "A release.", "answer": "It is a release."}
WORDS |= {"work": "fix", "judgement": "Worth doing.", "verdict": "survived"}
SETTINGS = {"review": {"prove": False, "cache": False}, "tests": {"command": ["true"]}}


@dataclass(frozen=True)
class Project:
    name: str
    old: str
    new: str
    symbol: str
    path: str
    past_runs: int

    @property
    def queries(self) -> dict[str, str]:
        """An argument for each verb of the knowledge base."""
        named = ("symbol", "callers", "callees", "tests", "expand", "snippet", "grep")
        question = "how is a key made from keyword arguments"
        return {"search": question, "outline": self.path} | dict.fromkeys(named, self.symbol)


def prepare(template: Path, project: Project, archives: Path) -> str:
    """Make what every tour gets a copy of, and say how large it is."""
    old, new = (archives / f"{project.name}-{v}.tar.gz" for v in (project.old, project.new))
    root = release_change(template / "project", old, new)
    (template / ".codejury").mkdir()
    with Database(f"sqlite:///{template}/.codejury/codejury.db") as db:
        fill(db, project.past_runs)
        db.execute("UPDATE runs SET status = 'waiting' WHERE status = 'running'")
    lines = len(git(root, "grep", "-h", "", "--", "*.py").splitlines())
    change, size = git(root, "diff", "--shortstat", "main").strip(), len(git(root, "diff", "main"))
    return (
        f"{project.name}: {lines:,} lines of Python; {change}, {size / 1000:.0f} KB; "
        f"{project.past_runs:,} past runs"
    )


class World:
    def __init__(
        self, home: Path, project: Project, model: Provider, host: GitHub, pr_agent: Path | None
    ) -> None:
        self.home, self.root, self.project = home, home / "project", project
        self.model, self.host, self.pr_agent = model, host, pr_agent
        self.costs: dict[str, Cost] = {}
        self.env = cleared(home, **model.env(model="jury"), **host.env, PIP_INDEX_URL=model.url)
        self.env |= {f"{role.upper()}_MODEL": role for role in ROLES}
        self.env |= {"GRAPH_INDEX_MODE": "fast", "DEMO_MODE": "true"}
        self.configure()
        self._findings = findings(self.root, 3)
        model.script(
            self._reply,
            pm={"tickets": [TICKET], "questions": []},
            planner={"steps": [{"path": "NOTE.md", "change": "Write it."}]},
            dev=lambda _: edits({"path": "NOTE.md", "append": f"Run {len(model.requests)}.\n"}),
        )

    def _reply(self, request: Request) -> dict[str, object]:
        found = [] if "NOTE.md" in request.text else self._findings(request)["findings"]
        mended = [finding | {"suggestion": f"{finding['quote']}  # checked"} for finding in found]
        return WORDS | {"findings": mended} | rulings("uphold", "It is so.")(request)

    def configure(self, **sections: object) -> None:
        (self.home / ".codejury/config.yaml").write_text(json.dumps(SETTINGS | sections))

    def publish(self) -> Item:
        """Put the project on the host, and open a pull request for the change."""
        self.host.git("fetch", "-q", str(self.root), "+refs/heads/*:refs/heads/*")
        git(self.root, "remote", "add", "origin", self.host.clone_url)
        return self.host.open_pull("change")

    @contextlib.contextmanager
    def database(self) -> Iterator[Database]:
        with Database(f"sqlite:///{self.home}/.codejury/codejury.db") as db:
            yield db

    def alter_item(self, item: str, **fields: str) -> None:
        """Put an item of the steward's in a state that would take it several ticks to reach."""
        with self.database() as db:
            Agenda(db).put(replace(Agenda(db).get(item), **fields))

    def run(self, name: str, *args: str, exits: int = 0, stdin: str = "", **env: str) -> str:
        """Time a command. What follows a comma in `name` only labels the row."""
        argv = [CODEJURY, *name.partition(",")[0].split(), *args]
        cost = timed(argv, self.root, self.env | env, (exits,), stdin)
        self.costs.setdefault(f"codejury {name}", cost)
        return cost.output

    def json(self, name: str, *args: str, **options: Any) -> Any:
        return json.loads(self.run(name, *args, "--format=json", **options))

    @contextlib.contextmanager
    def running(self, name: str, *args: str, ready: str) -> Iterator[tuple[int, re.Match[str]]]:
        """Time a lasting command until it prints `ready`. Gives its process id and that match."""
        log, started = self.home / "log", time.perf_counter()
        with log.open("w") as file:
            argv = [CODEJURY, *name.split(), *args]
            child = subprocess.Popen(argv, cwd=self.root, env=self.env, stdout=file, stderr=file)
        try:
            while not (found := re.search(ready, log.read_text())):
                if child.poll() is not None or time.perf_counter() > started + 120:
                    raise SystemExit(f"`{name}` did not start:\n{log.read_text()}")
                time.sleep(0.01)
            cpu, mib = usage_of(child.pid)
            self.costs[f"codejury {name}, to start"] = Cost(cpu, time.perf_counter() - started, mib)
            yield child.pid, found
        finally:
            child.terminate()
            child.wait()


@contextlib.contextmanager
def open_world(
    home: Path, template: Path, project: Project, pr_agent: Path | None
) -> Iterator[World]:
    shutil.copytree(template, home)
    git(home / "project", "status")  # refreshes git's index, as in a checkout that is in use
    with Provider() as model, contextlib.closing(GitHub(home / "host")) as host:
        yield World(home, project, model, host, pr_agent)
