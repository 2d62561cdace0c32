"""Have CodeJury and mini-swe-agent build the same upstream commits, and compare what it takes.

    python benchmarks/delivery.py prepare CASES --work DIR [CASE...]
    python benchmarks/delivery.py check CASES --work DIR [CASE...]
    python benchmarks/delivery.py run CASES --work DIR --base-url http://127.0.0.1:8399/v1 [CASE...]
    python benchmarks/delivery.py table CASES --work DIR [CASE...]

`check` shows that each commit passes its own case, and that its parent fails. `table` prints the
cases that every tool has finished.

CASES holds one JSON object a line:

    id          a short name
    repository  a git folder that holds the commit, relative to CASES or absolute
    commit      the upstream commit; each tool starts from its parent, with no history
    request     what a user would write
    setup       optional: a shell command that installs the project's tools into the checkout
    tests       the commit's test files, which replace the tool's own before `test` is run
    test        a shell command that runs the affected tests
    checks      shell commands: the project's own lint and type checks
    path, env   optional: more folders for PATH, and more variables

`prepare` needs the network. `run` needs only loopback, and should have no more. Requests name the
model TOOL-CASE, and those of QA and the jury review-CASE, unless --model is given. mini-swe-agent
runs the model's commands with no sandbox, so use a machine that you can throw away.
"""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from harness import git

from fakes.loopback import Handler, Server

Json = dict[str, Any]
MINI = "mini-swe-agent==2.4.6"
CALL_SECONDS = 1800
MINI_STEPS = 60
COLUMNS = {
    "solved": "Upstream tests",
    "clean": "Own checks",
    "calls": "Calls",
    "bytes": "Prompt bytes",
    "review_bytes": "QA and jury",
    "own_seconds": "Not the model, s",
    "one_run_seconds": "Tests and checks, s",
}


class Call(NamedTuple):
    reviewing: bool
    size: int  # of its messages, tools and reply schema
    start: float
    end: float


@contextlib.contextmanager
def metered(base_url: str, model: str | None, calls: list[Call]) -> Iterator[str]:
    class Meter(Handler):
        def do_POST(self) -> None:
            asked, start = json.loads(self.content()), time.monotonic()
            prompt = [asked[k] for k in ("messages", "tools", "response_format") if k in asked]
            body = json.dumps(asked | {"model": model or asked["model"]}).encode()
            url = base_url.rstrip("/") + self.path.removeprefix("/v1")
            onward = Request(url, body, {"Content-Type": "application/json"})
            try:
                answer = build_opener(ProxyHandler({})).open(onward, timeout=CALL_SECONDS)
            except HTTPError as refusal:
                answer = refusal
            content, size = answer.read(), len(json.dumps(prompt, ensure_ascii=False).encode())
            calls.append(Call(asked["model"].startswith("review-"), size, start, time.monotonic()))
            self.reply(answer.status, content, {"Content-Type": answer.headers["Content-Type"]})

    with Server(Meter) as server:
        yield f"{server.url}/v1"


def waiting_seconds(calls: list[Call]) -> float:
    """The time during which any call was in flight."""
    total = reached = 0.0
    for call in sorted(calls, key=lambda call: call.start):
        total += max(call.end - max(call.start, reached), 0)
        reached = max(reached, call.end)
    return total


def export(case: Json, commit: str, folder: Path, *paths: str) -> None:
    """Not by `git archive`, which leaves out what a project marks as export-ignore."""
    env = os.environ | {"GIT_INDEX_FILE": str(folder.with_name("index"))}
    source = ["git", "-C", case["repository"], f"--work-tree={folder}"]
    subprocess.run(
        [*source, "restore", "--overlay", "-s", commit, "--", *(paths or ".")], env=env, check=True
    )


def variables(case: Json, folder: Path) -> Json:
    own = [folder / "repository" / name for name in (".venv/bin", "node_modules/.bin")]
    path = os.pathsep.join(map(str, [*own, *case.get("path", []), "/usr/local/bin", os.defpath]))
    return {"PATH": path, "HOME": str(folder / "home"), "LANG": "C.UTF-8"} | case.get("env", {})


def prepare(folder: Path, case: Json) -> None:
    if (folder / "prepared").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "home").mkdir(parents=True)
    (repository := folder / "repository").mkdir()
    export(case, f"{case['commit']}^", repository)
    for step in ("init -q -b main", "add -Af", "commit -qm Import"):
        git(repository, *step.split())
    env = os.environ | variables(case, folder) | {"HOME": str(Path.home())}
    subprocess.run(case.get("setup", ":"), shell=True, cwd=repository, env=env, check=True)
    (folder / "prepared").touch()


def run_codejury(work: Path, repository: Path, case: Json, url: str, env: Json) -> bool:
    env = env | {"CUSTOM_BASE_URL": url, "CUSTOM_API_KEY": "dummy", "MODEL_TIMEOUT": "1800"}
    env |= {"REVIEW_PROVIDER": "custom", "CODEJURY_HOME": str(repository.with_name("codejury"))}
    env |= {f"{role}_MODEL": f"review-{case['id']}" for role in ("REVIEW", "QA")}
    env |= {f"{role}_MODEL": f"codejury-{case['id']}" for role in ("PM", "PLANNER", "DEV")}
    argv = [sys.executable, "-P", "-m", "codejury", "deliver", "--yes", "--format", "json"]
    result = json.loads(logged([*argv, "--", case["request"]], repository, env) or "{}")
    # A change that the jury did not pass is not delivered, whatever the tests would say of it.
    if delivered := result.get("status") == "dry_run":
        git(repository, "pull", "-q", "--ff-only", result["workspace"], result["branch"])
    return delivered


def run_mini(work: Path, repository: Path, case: Json, url: str, env: Json) -> bool:
    env = env | {"OPENAI_API_BASE": url, "OPENAI_API_KEY": "dummy", "MSWEA_CONFIGURED": "true"}
    env |= {"MSWEA_COST_TRACKING": "ignore_errors", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    argv = [work / "mini/bin/mini", "-y", "--exit-immediately", "-t", case["request"]]
    limits = (f"agent.step_limit={MINI_STEPS}", f"model.model_kwargs.timeout={CALL_SECONDS}")
    argv += ["-m", f"openai/mini-{case['id']}", *(f"--config={c}" for c in ("mini.yaml", *limits))]
    logged(argv, repository, env)
    return True


TOOLS = {"codejury": run_codejury, "mini": run_mini}


def logged(argv: list[Any], repository: Path, env: Json) -> str:
    with repository.with_name("log").open("w") as log:
        done = subprocess.run(
            argv, cwd=repository, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=log, text=True,
        )  # fmt: skip
    repository.with_name("output").write_text(done.stdout)
    return done.stdout


def passes(command: str, repository: Path, env: Json) -> bool:
    with repository.with_name("judged").open("a") as log:
        print(f"$ {command}", file=log, flush=True)
        done = subprocess.run(command, shell=True, cwd=repository, env=env, stdout=log, stderr=log)
    return not done.returncode


def restored(folder: Path) -> Path:
    """The checkout as it was prepared, with no cache that would shorten the next run."""
    if not (folder / "prepared").exists():
        sys.exit(f"{folder} is not prepared. Run `prepare` first.")
    repository = folder / "repository"
    first = git(repository, "rev-list", "--max-parents=0", "HEAD").strip()
    git(repository, "reset", "-q", "--hard", first)
    git(repository, "clean", "-qfd", "-e", ".venv", "-e", "node_modules", "-e", "vendor")
    for cache in (folder / "codejury", folder / "home/.cache", *repository.glob(".*_cache")):
        shutil.rmtree(cache, ignore_errors=True)
    (folder / "judged").unlink(missing_ok=True)
    return repository


def judged(case: Json, repository: Path, env: Json) -> tuple[bool, bool]:
    """Whether the upstream tests pass, and whether the project's checks do."""
    checks = [passes(command, repository, env) for command in case["checks"]]
    export(case, case["commit"], repository, *case["tests"])
    return passes(case["test"], repository, env), all(checks)


def check(folder: Path, case: Json) -> bool:
    repository, env = restored(folder), variables(case, folder)
    export(case, case["commit"], repository, *case["tests"])
    parent = passes(case["test"], repository, env)
    export(case, case["commit"], repository)
    solved, clean = judged(case, repository, env)
    print(f"{case['id']}: parent passes: {parent}; commit passes: {solved}; is clean: {clean}")
    return solved and clean and not parent


def measure(options: argparse.Namespace, tool: str, case: Json) -> Json:
    folder = options.work / f"{tool}-{case['id']}"
    if (folder / "result.json").exists():
        return json.loads((folder / "result.json").read_text())
    repository, env, calls = restored(folder), variables(case, folder), []
    with metered(options.base_url, options.model, calls) as url:
        start = time.monotonic()
        delivered = TOOLS[tool](options.work, repository, case, url, env)
        own_seconds = time.monotonic() - start - waiting_seconds(calls)
    start = time.monotonic()
    solved, clean = judged(case, repository, env)
    row = {
        "tool": tool,
        "case": case["id"],
        "solved": delivered and solved,
        "clean": delivered and clean,
        "calls": sum(not call.reviewing for call in calls),
        "bytes": sum(call.size for call in calls if not call.reviewing),
        "review_bytes": sum(call.size for call in calls if call.reviewing),
        "own_seconds": round(own_seconds, 1),
        "one_run_seconds": round(time.monotonic() - start, 1),
    }
    (folder / "result.json").write_text(json.dumps(row))
    print(json.dumps(row), file=sys.stderr)
    return row


def report(rows: list[Json], tools: list[str]) -> None:
    print(f"| Tool | Case | {' | '.join(COLUMNS.values())} |\n|{' --- |' * (len(COLUMNS) + 2)}")
    totals = {}
    for tool in tools:
        own = [row for row in rows if row["tool"] == tool]
        totals[tool] = {key: sum(row[key] for row in own) for key in COLUMNS}
        for row in (*own, totals[tool] | {"case": f"all {len(own)}"}):
            figures = " | ".join(f"{round(row[key], 1):,}" for key in COLUMNS)
            print(f"| {tool} | {row['case']} | {figures} |")
    if ours := totals.get("codejury"):
        runs = ours["own_seconds"] / max(ours["one_run_seconds"], 0.1)
        print(f"\nCodeJury's own time is {runs:.1f} times one run of the tests and checks.")
        if theirs := totals.get("mini", {}).get("bytes"):
            print(f"It sends {ours['bytes'] / theirs:.0%} of mini-swe-agent's prompt bytes.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("verb", choices=["prepare", "check", "run", "table"])
    parser.add_argument("file", type=Path, metavar="CASES")
    parser.add_argument("cases", nargs="*", help="default: all")
    parser.add_argument("--base-url", default="http://127.0.0.1:8399/v1", help="OpenAI-compatible")
    parser.add_argument("--work", type=Path, required=True, help="finished cases are kept here")
    parser.add_argument("--model")
    parser.add_argument("--tool", choices=TOOLS, action="append", help="default: both")
    parser.add_argument("--jobs", type=int, default=1, help="more than 1 distorts the times")
    options = parser.parse_intermixed_args()
    if urlsplit(options.base_url).hostname not in ("127.0.0.1", "localhost", "::1"):
        parser.error("--base-url must be on this machine")
    lines = filter(str.strip, options.file.read_text("utf-8-sig").splitlines())
    known = {case["id"]: case for case in map(json.loads, lines)}
    for case in known.values():
        case["repository"] = options.file.resolve().parent / case["repository"]
    if unknown := set(options.cases) - known.keys():
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    options.work, tools = options.work.resolve(), options.tool or list(TOOLS)
    ids = options.cases or list(known)
    if options.verb == "check":
        sound = [check(options.work / f"{tools[0]}-{id}", known[id]) for id in ids]
        sys.exit(not all(sound))
    if options.verb == "table":
        ids = [
            i
            for i in ids
            if all(options.work.joinpath(f"{t}-{i}/result.json").exists() for t in tools)
        ]
    runs = [(tool, known[id]) for id in ids for tool in tools]
    if options.verb in ("run", "table"):
        with ThreadPoolExecutor(options.jobs) as pool:
            report(list(pool.map(lambda run: measure(options, *run), runs)), tools)
        return
    if "mini" in tools and not (options.work / "mini/bin/mini").exists():
        subprocess.run([sys.executable, "-m", "venv", options.work / "mini"], check=True)
        subprocess.run([options.work / "mini/bin/pip", "install", "--quiet", MINI], check=True)
    for tool, case in runs:
        prepare(options.work / f"{tool}-{case['id']}", case)


if __name__ == "__main__":
    main()
