import json
import socket
import subprocess
import sys
import time

import pytest

from fakes.crew import CALC, FIX, TESTS, edits
from support import codejury, require

SOUND_CALC = CALC.replace("a - b", "a + b")
SUM_TEST = "\n\ndef test_add():\n    assert add(2, 3) == 5\n"
ROLES = ("triage", "orchestrator", "red_team", "researcher", "fixer")


class Steward:
    """The steward's commands, in the current folder."""

    def __init__(self, home, folder):
        self.home, self.folder, self.settings = home, folder, {}
        home.mkdir(exist_ok=True)

    def configure(self, mode=None, **sections):
        self.settings |= sections | ({"identity": {"mode": mode}} if mode else {})
        (self.home / "config.yaml").write_text(json.dumps(self.settings))

    def allow(self, mode="active", **classes):
        self.configure(mode, action_classes=classes)

    def __call__(self, *args, **env):
        done = codejury("steward", *args, "--format=json", env=env)
        assert done.code == 0, done.stderr
        return done.json

    def tick(self, **env):
        return self("tick", **env)

    def add(self, text, rung="p3", *options):
        return self("add", text, "--rung", rung, *options)["id"]

    def episodes(self, label="tick"):
        return [e for e in self("log", "--limit=1000")["episodes"] if e["label"] == label]

    def worker(self, code="", **fields):
        """A command that notes each task it is given."""
        noting = f"import sys; print(sys.stdin.read(), file=open({str(self.runs_file)!r}, 'a'))"
        command = [sys.executable, "-ISc", f"{noting}\n{code}"]
        return {"command": command, "action_class": "deploy"} | fields

    @property
    def runs_file(self):
        return self.folder / "worker-runs"

    @property
    def runs(self):
        lines = self.runs_file.read_text().splitlines() if self.runs_file.exists() else []
        return [json.loads(line) for line in lines]


@pytest.fixture
def steward(home, repo, tmp_path):
    return Steward(home, tmp_path)


@pytest.fixture
def staff(crew, steward):
    """The scripted crew of a delivery, and a model named after each of the steward's roles."""
    steward.configure(llm={"routing": {role: f"custom:{role}" for role in ROLES}})
    crew.script(
        triage={"work": "fix"},
        orchestrator={"judgement": "The sign is wrong."},
        red_team={"verdict": "survived", "reason": "It holds."},
        researcher={"report": "It is in calc.py."},
        fixer=edits(FIX),
    )
    return crew


@pytest.fixture
def culprit(staff, repo):
    """The commit that broke main, among innocent ones."""
    require("bwrap")
    repo.commit({"calc.py": SOUND_CALC, "test_calc.py": TESTS + SUM_TEST})
    repo.commit({"notes.txt": "1"})
    commit = repo.commit({"calc.py": CALC}, "Tidy the sum")
    repo.commit({"notes.txt": "2"})
    repo.commit({"notes.txt": "3"})
    return commit


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on by some hours."""

    def advance(hours):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + hours * 3600)

    return advance


class Redis:
    def __init__(self, folder):
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        argv = [require("redis-server"), "--port", str(self.port), "--bind", "127.0.0.1"]
        self.process = subprocess.Popen(
            [*argv, "--save", ""], cwd=self.folder, stdout=subprocess.PIPE, text=True
        )
        assert any("ready to accept" in line.lower() for line in self.process.stdout)

    def stop(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def redis_server(tmp_path):
    server = Redis(tmp_path)
    server.start()
    yield server
    if server.process.poll() is None:
        server.stop()
