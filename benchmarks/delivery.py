"""Have CodeJury and mini-swe-agent fix the same real bugs, and count what each asks of the model.

    python benchmarks/delivery.py DATA --base-url http://127.0.0.1:8399/v1 --work DIR [CASE...]

DATA holds `dev.jsonl` and `build.py`. Each tool gets the buggy tree with no history, without the
tests that catch the bug, and one sentence about it. Those tests then judge the result.
Requests name the model `TOOL-CASE`, unless --model is given. mini-swe-agent runs the model's
commands with no sandbox, so use a machine that you can throw away.
"""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from harness import git

from fakes.loopback import Handler, Server

Json = dict[str, Any]
MINI = "mini-swe-agent==2.4.6"
CALL_SECONDS = 1800
MINI_STEPS = 40


@contextlib.contextmanager
def metered(base_url: str, sizes: list[int]) -> Iterator[str]:
    """A proxy that notes each request's prompt bytes: its messages, tools and reply schema."""

    class Meter(Handler):
        def do_POST(self) -> None:
            body = self.content()
            asked = json.loads(body)
            prompt = [
                asked[key] for key in ("messages", "tools", "response_format") if key in asked
            ]
            sizes.append(len(json.dumps(prompt, ensure_ascii=False).encode()))
            url = base_url.rstrip("/") + self.path.removeprefix("/v1")
            onward = Request(url, body, {"Content-Type": "application/json"})
            try:
                answer = build_opener(ProxyHandler({})).open(onward, timeout=CALL_SECONDS)
            except HTTPError as refusal:
                answer = refusal
            kind = {"Content-Type": answer.headers["Content-Type"]}
            self.reply(answer.status, answer.read(), kind)

    with Server(Meter) as server:
        yield f"{server.url}/v1"


def install(folder: Path, package: str) -> None:
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", package], check=True)
        (folder / "ready").touch()


def build(data: Path, case: Json, folder: Path, *flags: str) -> str:
    """The buggy tree, as a repository that does not hold the fix. Returns the tests' command."""
    argv = [sys.executable, data / "build.py", data / "dev.jsonl", case["id"], folder, "--reverse"]
    command = subprocess.run([*argv, *flags], check=True, capture_output=True, text=True).stdout
    git(folder, "checkout", "-q", "main")
    shutil.rmtree(folder / ".git")
    for step in ("init -q -b main", "add -Af", "commit -qm Import"):
        git(folder, *step.split())
    return command.strip()


def run_codejury(work: Path, repository: Path, task: str, url: str, model: str, env: Json) -> Path:
    env = env | {"CUSTOM_BASE_URL": url, "CUSTOM_API_KEY": "dummy", "MODEL_TIMEOUT": "1800"}
    env |= {"REVIEW_PROVIDER": "custom", "REVIEW_MODEL": model}
    env |= {"PIP_INDEX_URL": url}  # so that nothing is installed: both tools have pytest alone
    argv = [sys.executable, "-P", "-m", "codejury", "deliver", task, "--yes", "--format", "json"]
    result = json.loads(logged(argv, repository, env) or "{}")
    # A change that the jury did not pass is not delivered, whatever the tests would say of it.
    return Path(result["workspace"]) if result.get("status") == "dry_run" else repository


def run_mini(work: Path, repository: Path, task: str, url: str, model: str, env: Json) -> Path:
    env = env | {"OPENAI_API_BASE": url, "OPENAI_API_KEY": "dummy", "MSWEA_CONFIGURED": "true"}
    env |= {"MSWEA_COST_TRACKING": "ignore_errors", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    argv = [work / "mini/bin/mini", "-y", "--exit-immediately", "-m", f"openai/{model}", "-t", task]
    limits = (f"agent.step_limit={MINI_STEPS}", f"model.model_kwargs.timeout={CALL_SECONDS}")
    logged([*argv, *(f"--config={spec}" for spec in ("mini.yaml", *limits))], repository, env)
    return repository


TOOLS = {"codejury": run_codejury, "mini": run_mini}


def logged(argv: list[Any], repository: Path, env: Json) -> str:
    done = subprocess.run(
        argv, cwd=repository, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    (repository.parent / "log").write_text(done.stderr + done.stdout)
    return done.stdout


def passes_upstream_tests(data: Path, case: Json, result: Path, env: Json) -> bool:
    """The hidden tests, and all the others of their files, as upstream wrote them."""
    with tempfile.TemporaryDirectory() as scratch:
        upstream, judged = Path(scratch, "upstream"), Path(scratch, "judged")
        command = build(data, case, upstream)
        shutil.copytree(result, judged, ignore=shutil.ignore_patterns(".git"), symlinks=True)
        for test in case["tests"]:
            file = test.partition("::")[0]
            shutil.copyfile(upstream / file, judged / file)
            command = command.replace(test, file)
        return not subprocess.run(
            command, shell=True, cwd=judged, env=env, capture_output=True
        ).returncode


def measure(options: argparse.Namespace, tool: str, case: Json) -> Json:
    name = f"{tool}-{case['id']}"
    folder = options.work / name
    if (folder / "result.json").exists():
        return json.loads((folder / "result.json").read_text())
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "home").mkdir(parents=True)
    build(options.data, case, folder / "repository", "--hide-tests")
    path = os.pathsep.join([str(options.work / "tests/bin"), "/usr/local/bin", os.defpath])
    env = {"PATH": path, "HOME": str(folder / "home"), "LANG": "C.UTF-8"}
    task, sizes = f"Fix this bug: {case['about']}", []
    with metered(options.base_url, sizes) as url:
        model = options.model or name
        fixed = TOOLS[tool](options.work, folder / "repository", task, url, model, env)
    solved = passes_upstream_tests(options.data, case, fixed, env)
    row = {
        "tool": tool,
        "case": case["id"],
        "solved": solved,
        "calls": len(sizes),
        "bytes": sum(sizes),
    }
    (folder / "result.json").write_text(json.dumps(row))
    print(json.dumps(row), file=sys.stderr)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", help="default: all")
    parser.add_argument("--base-url", required=True, help="an OpenAI-compatible loopback endpoint")
    parser.add_argument("--work", type=Path, required=True, help="finished cases are kept here")
    parser.add_argument("--model")
    parser.add_argument("--tool", choices=TOOLS, action="append", help="default: both")
    parser.add_argument("--jobs", type=int, default=4)
    options = parser.parse_intermixed_args()
    if urlsplit(options.base_url).hostname not in ("127.0.0.1", "localhost", "::1"):
        parser.error("--base-url must be on this machine")
    known = {
        c["id"]: c for c in map(json.loads, (options.data / "dev.jsonl").read_text().splitlines())
    }
    if unknown := set(options.cases) - known.keys():
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    options.work, tools = options.work.resolve(), options.tool or list(TOOLS)
    install(options.work / "tests", "pytest")
    if "mini" in tools:
        install(options.work / "mini", MINI)
    runs = [(tool, known[id]) for id in options.cases or known for tool in tools]
    with ThreadPoolExecutor(options.jobs) as pool:
        rows = list(pool.map(lambda run: measure(options, *run), runs))
    print("| Tool | Case | Solved | Calls | Prompt bytes |\n| --- | --- | --- | --- | --- |")
    for tool in tools:
        own = [row for row in rows if row["tool"] == tool]
        total = {key: sum(row[key] for row in own) for key in ("solved", "calls", "bytes")}
        for row in (*own, total | {"case": f"all {len(own)}"}):
            print(
                "| {tool} | {case} | {solved:d} | {calls} | {bytes:,} |".format(
                    **row | {"tool": tool}
                )
            )


if __name__ == "__main__":
    main()
