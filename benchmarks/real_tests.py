"""The test gate on real projects: a planted bug, real commits, and real fixes undone.

    python benchmarks/real_tests.py PLAN.json [NAME...]

The plan lists clean checkouts whose dependencies are installed:

    [{"path": "~/src/click", "by_hand": ".venv/bin/pytest -q",
      "bug": {"file": "src/click/utils.py", "old": "n > 0", "new": "n > 1"}}]

`by_hand` is the developer's own command, in which `{tests}` stands for a commit's test files.
Each checkout is edited, and then put back as it was. A plan may also have:

    settings    a `tests:` section
    env         variables for both commands
    more_bugs   a list like `bug`; each may have a `by_hand` of its own
    commits     another number than --commits
    under       a folder that the commits must edit
    wait        `tests.wait` for the commits alone

--speed times reviews instead. It needs `covering`, the command for the tests that cover the bug,
and `harmless`, another `new` for the same place. Run it twice with one --home, to warm the caches.
"""

import argparse
import contextlib
import ctypes
import json
import os
import shlex
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness import CODEJURY, Cost, cleared, git, timed

from codejury.languages.paths import ecosystem_of, is_sample, is_test_file

PR_SET_CHILD_SUBREAPER = 36


class Project:
    def __init__(self, plan: dict[str, Any], home: Path, log: Path) -> None:
        self.plan, self.root, self._log = plan, Path(plan["path"]).expanduser(), log
        own = home / self.root.name
        own.mkdir(parents=True, exist_ok=True)
        (own / "config.yaml").write_text(json.dumps({"tests": plan.get("settings", {})}))
        self._env = cleared(home, PATH=os.environ["PATH"], CODEJURY_HOME=str(own))
        self._env |= plan.get("env", {})
        self.suites: set[str] = set()  # those that have run

    def gate(self, label: str, *args: str) -> dict[str, Any]:
        wait = {"TESTS_WAIT": str(self.plan["wait"])} if "wait" in self.plan else {}
        env = self._env | (wait if "--commit" in args else {})
        cost = timed([CODEJURY, "test", "--format", "json", *args], self.root, env)
        outcome: dict[str, Any] = json.loads(cost.output)
        outcome |= {"project": self.root.name, "case": label, "cpu": cost.cpu, "wall": cost.wall}
        self.suites |= {suite["name"] for suite in outcome["tests"] if suite["ran"]}
        with self._log.open("a") as log:
            print(json.dumps(outcome), file=log)
        return outcome

    def cost(self, *argv: str) -> Cost:
        """With the CPU of the sandbox's processes, which outlive their parent. Linux only."""
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        before = sum(os.times()[2:4])
        cost = timed(argv, self.root, self._env)
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
        return replace(cost, cpu=sum(os.times()[2:4]) - before)

    def fails_by_hand(self, command: str | None = None, tests: Sequence[str] = ()) -> bool:
        command = (command or self.plan["by_hand"]).replace("{tests}", shlex.join(tests))
        runs = (
            subprocess.run(command, shell=True, cwd=self.root, env=self._env, capture_output=True)
            for _ in range(2)  # a test may be flaky
        )
        return all(done.returncode for done in runs)

    @contextlib.contextmanager
    def at(self, commit: str = "HEAD") -> Iterator[None]:
        if git(self.root, "status", "--porcelain", "--untracked-files=no"):
            raise SystemExit(f"{self.root} has uncommitted changes.")
        git(self.root, "switch", "-q", "--detach", commit)
        try:
            yield
        finally:
            git(self.root, "reset", "-q", "--hard")
            git(self.root, "checkout", "-q", "-")

    @contextlib.contextmanager
    def edited(self, edit: dict[str, str]) -> Iterator[int]:
        """Gives the line."""
        file = self.root / edit["file"]
        text = file.read_text("utf-8")
        with self.at():
            file.write_text(text.replace(edit["old"], edit["new"], 1), "utf-8")
            yield text[: text.index(edit["old"])].count("\n") + 1

    def planted(self, bug: dict[str, str]) -> str:
        """A bug that is not found is put to its own `by_hand`, or else the project's."""
        with self.edited(bug) as line:
            outcome = self.gate(f"planted {bug['file']}:{line}", "--base", "HEAD")
            if outcome["signal"] == "green" and not self.fails_by_hand(bug.get("by_hand")):
                return "not caught by hand either"
        places = {(failure["path"], failure["line"]) for failure in outcome["failures"]}
        return "right line" if places == {(bug["file"], line)} else f"MISSED ({outcome['signal']})"

    def commits(self, count: int) -> dict[str, tuple[list[str], list[str]]]:
        """The latest that edit the product's code, with those files and their test files."""
        found: dict[str, tuple[list[str], list[str]]] = {}
        under = self.plan.get("under", ".")
        for commit in git(self.root, "rev-list", "--no-merges", "-500", "HEAD", under).split():
            if len(found) == count:
                break
            paths = git(self.root, "show", "--format=", "--name-only", "--diff-filter=M", commit)
            code = [path for path in paths.splitlines() if ecosystem_of(path)]
            if product := [path for path in code if not is_sample(path)]:
                found[commit] = product, [path for path in code if is_test_file(path)]
        return found

    def reviewed(self, commit: str, tests: list[str]) -> str:
        """Checked against `by_hand`: a red on the tests it names, a green on the commit's own."""
        outcome = self.gate(commit[:9], "--commit", commit)
        signal = str(outcome["signal"])
        if signal == "red":
            tests = sorted({failure["test"].partition("::")[0] for failure in outcome["failures"]})
        if signal == "no_signal" or not tests:
            return signal
        with self.at(commit):
            fails = self.fails_by_hand(tests=tests)
        if fails == (signal == "red"):
            return f"{signal} as by hand"
        if not fails:
            return f"FALSE RED ({commit[:9]})"
        with self.at(f"{commit}^"):
            old = self.fails_by_hand(tests=tests)
        return f"green with old failures ({commit[:9]})" if old else f"FALSE GREEN ({commit[:9]})"

    def undone(self, commit: str, product: list[str], tests: list[str]) -> str:
        """A commit's tests without its code. Only a green is checked against `by_hand`."""
        with self.at(commit):
            git(self.root, "checkout", f"{commit}^", "--", *product)
            signal = self.gate(f"undone {commit[:9]}", "--base", "HEAD")["signal"]
            if signal != "green":
                return str(signal)
            if not self.fails_by_hand(tests=tests):
                return "green, as by hand"
            git(self.root, "reset", "-q", "--hard")
            return "green, unchecked" if self.fails_by_hand(tests=tests) else "FALSE GREEN"


def measure(project: Project, bugs: int | None, count: int, undo: int) -> str:
    plan = project.plan
    planted = Counter(map(project.planted, [plan["bug"], *plan.get("more_bugs", ())][:bugs]))
    commits = project.commits(plan.get("commits", count))
    said = {commit: project.reviewed(commit, tests) for commit, (_, tests) in commits.items()}
    tested = [(c, *commits[c]) for c in commits if commits[c][1] and said[c].startswith("green")]
    undone = Counter(project.undone(*each) for each in tested[:undo])
    cells = [
        project.root.name,
        ", ".join(sorted(project.suites)),
        ", ".join(project.plan.get("settings", {})) or "none",
        *(
            ", ".join(f"{number} {what}" for what, number in tally.items())
            for tally in (planted, Counter(said.values()), undone)
        ),
    ]
    return f"| {' | '.join(cells)} |"


def speed(project: Project) -> str:
    bug, cells = project.plan["bug"], [project.root.name]
    review = (CODEJURY, "review", "--mode", "checks", "--base", "HEAD", "--format", "json")
    with project.edited(bug | {"new": project.plan["harmless"]}):
        costs = [project.cost("sh", "-c", project.plan["covering"]), project.cost(*review)]
    with project.edited(bug):
        costs.append(project.cost(*review))
    said = ["", *(json.loads(cost.output)["verdict"] for cost in costs[1:])]
    cells += (f"{c.wall:.1f} s ({c.cpu:.1f}) {v}" for c, v in zip(costs, said, strict=True))
    return f"| {' | '.join(cells)} | {os.getloadavg()[0]:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description="The test gate on real projects.")
    parser.add_argument("plan", type=Path)
    parser.add_argument("names", nargs="*", help="only the projects in folders of these names")
    parser.add_argument("--bugs", type=int, help="plant only so many")
    parser.add_argument("--commits", type=int, default=10)
    parser.add_argument("--undo", type=int, default=2, help="how many of them to undo")
    parser.add_argument("--home", type=Path, help="a scratch HOME to keep, with its caches")
    parser.add_argument("--log", type=Path, default=Path(os.devnull), help="each result, as JSON")
    parser.add_argument("--speed", action="store_true", help="time reviews against runs by hand")
    args = parser.parse_args()
    if args.speed:
        print("| Project | By hand (CPU) | Harmless change | Planted bug | Load |")
    else:
        print("| Project | Suites | Settings | Planted bugs | Real commits | Fixes undone |")
    with tempfile.TemporaryDirectory() as scratch:
        for plan in json.loads(args.plan.read_text()):
            if not args.names or Path(plan["path"]).name in args.names:
                project = Project(plan, args.home or Path(scratch), args.log)
                counts = args.bugs, args.commits, args.undo
                print(speed(project) if args.speed else measure(project, *counts), flush=True)


if __name__ == "__main__":
    main()
