"""CodeJury beside PR-Agent on the same changes and the same loopback model, and a debate's cost.

    python benchmarks/peers.py FOLDER --pr-agent VENV

FOLDER holds source archives from PyPI: click 8.1.6, 8.1.7, 8.1.8, 8.2.0, 8.3.1 and 8.3.3, and
django 4.1, each named NAME-VERSION.tar.gz. VENV has pr-agent installed with compiled bytecode.
"""

import argparse
import json
import shutil
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from harness import CODEJURY, Cost, cleared, commit_archive, git, median, release_change, timed

from codejury.workspace.patch import parse_patch

from fakes.provider import Provider, Request, slow
from juries import rulings, seat, stances

CHANGES = {
    "small": ("8.1.6", "8.1.7", "src"),
    "medium": ("8.3.1", "8.3.3", "src"),
    "large": ("8.1.8", "8.2.0", "."),
}
REVIEW = [CODEJURY, "review", "--no-prove", "--no-cache", "--format", "json"]
PR_AGENT_REPLY = (
    "review:\n  relevant_tests: 'No'\n  security_concerns: 'No'\n  key_issues_to_review: []"
)
LATENCY = 1.0


def added_lines(root: Path) -> list[tuple[str, int | None, str]]:
    files = parse_patch(git(root, "diff", "main...change").encode())
    read = (file for file in files if not file.binary)
    return [(f.path, ln.new, ln.text.strip()) for f in read for ln in f.added() if ln.text.strip()]


def findings(root: Path, count: int) -> Callable[[Request], dict[str, object]]:
    """A juror that reports on lines spread through the change, when it is shown them."""
    lines = [line for line in added_lines(root) if len(line[2]) > 25]
    body = "With an empty value this raises an error, where the old code returned a default."
    chosen = [
        {"path": path, "line": line, "quote": text, "severity": "CRITICAL", "confidence": 0.9}
        | {"title": f"Fault {n} on an empty value", "body": body}
        for n, (path, line, text) in enumerate(lines[:: len(lines) // count][:count])
    ]
    return lambda request: {"findings": [f for f in chosen if f["quote"] in request.text]}


def django_change(root: Path, archive: Path) -> Path:
    root.mkdir()
    git(root, "init", "-q", "-b", "main")
    commit_archive(root, archive)
    git(root, "switch", "-q", "-c", "change")
    git(root, "reset", "-q", "--hard")
    for name in ("utils/text.py", "core/paginator.py", "forms/fields.py"):
        file = root / "django" / name
        file.write_text(file.read_text().replace(" is None:\n", " is None or settings.DEBUG:\n", 3))
    git(root, "commit", "-qam", "Treat debug mode as unset")
    return root


def pr_agent_env(home: Path, model: Provider, pr_agent: Path) -> dict[str, str]:
    """Variables that seat the loopback model for PR-Agent, and for CodeJury too."""
    tokenizers = next(pr_agent.glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers"))
    return cleared(
        home,
        OPENAI_API_KEY="dummy",
        OPENAI_BASE_URL=model.url,
        OPENAI__KEY="dummy",
        OPENAI__API_BASE=model.url,
        CONFIG__GIT_PROVIDER="local",
        CONFIG__PROPAGATE_TOOL_ERRORS="true",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        TIKTOKEN_CACHE_DIR=str(tokenizers),
    )


class Bench:
    def __init__(self, scratch: Path, model: Provider, pr_agent: Path, runs: int) -> None:
        self.scratch, self.model, self.pr_agent, self.runs = scratch, model, pr_agent, runs
        self.env = pr_agent_env(scratch, model, pr_agent)

    def row(self, root: Path, tool: str, run: Callable[[], Cost], peer: Cost | None = None) -> Cost:
        def afresh() -> Cost:
            self.model.requests.clear()
            self.model.prover_requests.clear()
            return run()

        cost, requests = median(afresh, self.runs), self.model.requests
        sent = "\n".join(request.text for request in requests)
        pieces = {piece.lstrip("0123456789+ \t") for piece in sent.split("\n")}
        added = [text.lstrip("0123456789+ \t") for _, _, text in added_lines(root)]
        seen = sum(text in pieces or text in sent for text in added) / len(added)
        share = f"1/{peer.cpu / cost.cpu:.0f}" if peer else ""
        size = len(sent.encode()) / 1000
        checks = [len(request.text.encode()) for request in self.model.prover_requests]
        asked = f"{len(requests)} | {size:.1f} | {seen:.0%}"
        proving = f"{len(checks)} | {sum(checks) / 1000:.1f}"
        print(f"| {root.name} | {tool} | {cost} | {share} | {asked} | {proving} |")
        return cost

    def compare(self, root: Path) -> None:
        def peer() -> Cost:
            argv = [str(self.pr_agent / "bin/pr-agent"), "--pr_url", "main", "review"]
            cost = timed(argv, root, self.env, exits=(0,))
            (root / "review.md").unlink()
            return cost

        def first() -> Cost:
            shutil.rmtree(self.scratch / ".codejury", ignore_errors=True)
            return timed(REVIEW, root, self.env)

        # Until its index is refreshed, git hashes again every file of a checkout just made.
        time.sleep(1)
        git(root, "status")
        self.model.script(PR_AGENT_REPLY)
        theirs = self.row(root, "PR-Agent", peer)
        self.model.script(findings(root, 3))
        self.row(root, "pair, empty home", first, theirs)
        timed([CODEJURY, "kb", "index"], root, self.env | {"GRAPH_INDEX_MODE": "fast"})
        for mode in ("pair", "single"):
            self.row(
                root, mode, lambda m=mode: timed([*REVIEW, "--mode", m], root, self.env), theirs
            )

    def versions(self) -> None:
        for program in (str(self.pr_agent / "bin/pr-agent"), CODEJURY):
            cost = median(lambda p=program: timed([p, "--version"], self.scratch, self.env), 5)
            print(f"| `--version` | {Path(program).name} | {cost} | | | | |")

    def debate(self, root: Path, outcome: str, *votes: str) -> None:
        """Five jurors, two supporters, an advocate, a moderator and a head; ten findings."""
        home = Path(tempfile.mkdtemp(dir=self.scratch))
        supporters = {"pool": [seat("s1"), seat("s2")], "devilsAdvocate": seat("da")}
        roster = {"reviewers": [seat(f"r{n}") for n in range(5)], "supporters": supporters}
        officers = {"moderator": seat("mod"), "head": seat("head")}
        (home / "config.yaml").write_text(json.dumps(roster | officers))
        reason = "The lines shown have no guard, so the empty value does reach this call."
        answers = {f"r{n}": findings(root, 10) for n in range(5)}
        answers |= {
            id: stances(vote, reason) for id, vote in zip(("s1", "s2", "da"), votes, strict=True)
        }
        answers |= dict.fromkeys(("mod", "head"), rulings("uphold", reason))
        self.model.script(**{id: lambda r, a=a: slow(a(r), LATENCY) for id, a in answers.items()})
        self.model.requests.clear()
        timed(REVIEW, root, cleared(home, CODEJURY_HOME=str(home), **self.model.env(model=None)))
        requests = self.model.requests
        trips = 1 + sum(b.at - a.at > LATENCY / 2 for a, b in pairwise(requests))
        size = sum(len(request.text.encode()) for request in requests) / 1000
        print(f"| {outcome} | {len(requests)} | {trips} | {size:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pr-agent", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Provider() as model:
        test_env, roots = Bench(Path(folder), model, args.pr_agent.resolve(), args.runs), {}
        for name, (*versions, part) in CHANGES.items():
            old, new = (args.folder / f"click-{version}.tar.gz" for version in versions)
            roots[name] = release_change(Path(folder, name), old, new, part)
        roots["django"] = django_change(Path(folder, "django"), args.folder / "django-4.1.tar.gz")
        for name, root in roots.items():
            size = len(git(root, "diff", "main").encode()) / 1000
            print(f"{name}:{git(root, 'diff', '--shortstat', 'main').rstrip()}, {size:.0f} KB")
        print(
            "\n| Change | Tool | CPU s | Wall s | MiB | CPU share | Calls | Prompt KB | Read |",
            end="",
        )
        print(" The prover's calls | Its KB |")
        test_env.versions()
        for root in roots.values():
            test_env.compare(root)
        print("\n| Debate of ten findings | Calls | Round trips | Prompt KB |")
        test_env.debate(roots["medium"], "settled in round one", "agree", "agree", "agree")
        test_env.debate(roots["medium"], "split to the end", "agree", "disagree", "unsure")


if __name__ == "__main__":
    main()
