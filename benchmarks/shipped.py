"""Measure a model's reviews of changes that shipped a bug, and of clean ones.

    python benchmarks/shipped.py CASES.jsonl WORK --base-url URL --model MODEL [--repos FOLDER]

Each line of CASES has `id`, `repo`, `base` and `head`. A change with a bug also has `path`, the
file where it lies, and `bug`, a description. `repo` is the path of a clone, from the cases file or
from --repos. WORK keeps each case's checkout and report, so a second run carries on where the
first stopped. The key is read from the variable that --key-env names.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx2
from harness import CODEJURY, git

from codejury.models.replies import without_reasoning

from fakes.loopback import Handler, Server

Json = dict[str, Any]
INSTALLED = (".venv", "venv", "node_modules")
GRADING = (
    "A code change had this bug: {bug}\n\nA review reported:\n{findings}\n\nWhich findings name "
    "the same trigger or cause? Answer with their ids only, or with NONE."
)


def read_cases(file: Path) -> list[Json]:
    if not file.is_file():
        sys.exit(f"{file} is not a file. Give one with a JSON object for each case.")
    cases = []
    for number, line in enumerate(file.read_text("utf-8-sig").splitlines(), 1):
        try:
            cases += [json.loads(line)] if line.strip() else []
            if missing := cases and {"id", "repo", "base", "head"} - set(cases[-1]):
                sys.exit(f"{file}:{number}: the case lacks {', '.join(sorted(missing))}.")
        except (ValueError, TypeError):
            sys.exit(f"{file}:{number}: each line must be one JSON object.")
    return cases


def clone_of(case: Json, folder: Path) -> Path:
    name = os.path.expanduser(case["repo"])
    for place in (folder / name, folder / name.replace("/", "+"), folder / Path(name).name):
        for found in (place, *sorted(place.glob("*/"))[:1]):
            if (found / ".git").exists() or (found / "objects").is_dir():
                return found.resolve()
    sys.exit(f"{case['id']}: there is no clone of {name} in {folder}. Clone it, or give --repos.")


def check_out(case: Json, clone: Path, root: Path) -> None:
    """Two commits and no later history, so that nothing gives the fix away."""
    trees = git(clone, "rev-parse", *(f"{case[side]}^{{tree}}" for side in ("base", "head")))
    message = git(clone, "log", "--reverse", "--format=%B", f"{case['base']}..{case['head']}")
    root.mkdir(parents=True)
    git(root, "init", "-q", "-b", "main")
    pack = ["git", "pack-objects", "-q", "--revs", root / ".git/objects/pack/pack"]
    subprocess.run(pack, cwd=clone, input=trees, text=True, capture_output=True, check=True)
    before, after = trees.split()
    base = git(root, "commit-tree", before, "-m", "Base").strip()
    head = git(root, "commit-tree", after, "-p", base, "-m", message[:50_000] or "Change").strip()
    git(root, "update-ref", "refs/heads/main", base)
    git(root, "checkout", "-q", "-f", "-b", "change", head)
    (root / ".git/info").mkdir(exist_ok=True)
    (root / ".git/info/exclude").write_text("".join(f"/{name}\n" for name in INSTALLED))
    for name in INSTALLED:
        if (clone / name).is_dir() and not (root / name).exists():
            (root / name).symlink_to(clone / name)


def texts_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from texts_in([item for key, item in value.items() if key != "cache_control"])
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)
    elif isinstance(value, str):
        yield value


def prompt_of(body: Json) -> bytes:
    """In the order in which providers cache it."""
    parts = [body.get(key) for key in ("system", "instructions", "messages", "input")]
    return "\n".join([body["model"], json.dumps(body.get("tools")), *texts_in(parts)]).encode()


def new_bytes(prompts: list[bytes]) -> int:
    """Those that are no prefix of another request of the same review, each counted once."""
    ordered = sorted(prompts)
    pairs = zip([b"", *ordered], ordered, strict=False)
    shared = sum(len(os.path.commonprefix(pair)) for pair in pairs)  # noqa: RUF071
    return sum(map(len, prompts)) - shared


def review(root: Path, options: argparse.Namespace) -> Json:
    """Requests pass through a loopback server, which counts their bytes."""
    prompts: list[bytes] = []

    class Counting(Handler):
        def do_POST(self) -> None:
            content = self.content()
            prompts.append(prompt_of(json.loads(content)))
            self.forward(content)

        def do_GET(self) -> None:
            self.forward(None)

        def forward(self, content: bytes | None) -> None:
            own = ("host", "content-length", "content-encoding", "transfer-encoding", "connection")
            headers = {k: v for k, v in self.headers.items() if k.lower() not in own}
            url = options.base_url.rstrip("/") + self.path.removeprefix("/v1")
            try:
                got = httpx2.request(
                    self.command, url, content=content, headers=headers, timeout=options.timeout
                )
            except httpx2.TransportError as error:
                self.reply(502, json.dumps({"error": {"message": str(error)}}).encode(), {})
                return
            kept = {k: v for k, v in got.headers.items() if k.lower() not in own}
            self.reply(got.status_code, got.content, kept)

    with Server(Counting) as server, tempfile.TemporaryDirectory() as home:
        if options.config:
            shutil.copy(options.config, Path(home, "config.yaml"))
        stem = options.provider.upper()
        env = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
        env |= {
            "CODEJURY_HOME": home,
            f"{stem}_BASE_URL": f"{server.url}/v1",
            f"{stem}_API_KEY": os.environ.get(options.key_env, "none"),
            "REVIEW_PROVIDER": options.provider,
            "REVIEW_MODEL": options.model,
            "MODEL_TIMEOUT": str(options.timeout),
        }
        command = [CODEJURY, "review", "--base", "main", "--format", "json"]
        done = subprocess.run(
            command + shlex.split(options.flags), cwd=root, env=env, capture_output=True, text=True
        )
    if done.returncode not in (0, 1, 3):
        sys.exit(f"{root.name}: the review exited {done.returncode}.\n{done.stderr[-2000:]}")
    sizes = {"prompt_bytes": sum(map(len, prompts)), "new_bytes": new_bytes(prompts)}
    report: Json = json.loads(done.stdout)
    return report | sizes


def grade(case: Json, findings: list[Json], options: argparse.Namespace) -> list[str]:
    """The ids of the findings that describe the case's bug."""
    listed = "\n".join(f"{f['id']} {f['path']}: {f['title']}. {f['body']}" for f in findings)
    question = GRADING.format(bug=case["bug"], findings=listed)
    try:
        reply = httpx2.post(
            f"{options.base_url.rstrip('/')}/chat/completions",
            json={"model": options.grader, "messages": [{"role": "user", "content": question}]},
            headers={"Authorization": f"Bearer {os.environ.get(options.key_env, 'none')}"},
            timeout=options.timeout,
        )
        answer = without_reasoning(
            reply.raise_for_status().json()["choices"][0]["message"]["content"]
        )
    except (httpx2.HTTPError, ValueError, LookupError, TypeError) as error:
        sys.exit(f"{case['id']}: the grader failed: {error}\nIt needs OpenAI's chat protocol.")
    named = [finding["id"] for finding in findings if finding["id"] in answer]
    if not named and "NONE" not in answer.upper():
        sys.exit(f"{case['id']}: the grader named no finding, and did not say NONE. Run it again.")
    return named


def about_the_bug(case: Json, report: Json, options: argparse.Namespace) -> list[Json]:
    """By the grader's word, which is kept in the report. Without one, by the bug's file."""
    findings = report["findings"]
    if not (options.grader and findings):
        return [finding for finding in findings if finding["path"] == case.get("path")]
    grades = report.setdefault("grades", {})
    if (key := f"{options.grader}: {case['bug']}") not in grades:
        grades[key] = grade(case, findings, options)
    return [finding for finding in findings if finding["id"] in grades[key]]


def score(case: Json, report: Json, options: argparse.Namespace) -> Counter[str]:
    def proofs(findings: list[Json]) -> list[Json]:
        return [f["proof"] for f in findings if f["proof"] and f["proof"]["result"] == "proved"]

    if case.get("bug"):
        named = about_the_bug(case, report, options)
        found = [finding for finding in named if finding["status"] != "dismissed"]
        outcome = {
            "bugs": True,
            "found": bool(found),
            "proved": bool(proofs(found)),
            "verified fixes": any(proof["fix_verified"] for proof in proofs(found)),
            "blocking": any(finding["status"] == "blocking" for finding in found),
            "raised but dismissed": bool(named) and not found,
        }
    else:
        blocking = [finding for finding in report["findings"] if finding["status"] == "blocking"]
        outcome = {
            "clean changes": True,
            "clean, blocked": bool(blocking),
            "clean, blocked with no proof": len(proofs(blocking)) < len(blocking),
            "clean, sent to a person": report["verdict"] == "NEEDS_HUMAN",
        }
    outcome["a seat forfeited"] = any(seat["outcome"] != "answered" for seat in report["seats"])
    sizes = {name.replace("_", " "): report.get(name, 0) for name in ("prompt_bytes", "new_bytes")}
    counts = {name: int(value) for name, value in outcome.items()}
    return Counter(counts | {"calls": report["usage"]["calls"]} | sizes)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--base-url", help="without it, only lay out the checkouts and score")
    parser.add_argument("--model", default="model")
    parser.add_argument("--provider", default="custom", help="whose protocol the endpoint speaks")
    parser.add_argument("--key-env", default="BENCHMARK_API_KEY")
    parser.add_argument("--config", type=Path, help="a config.yaml, with your roster")
    parser.add_argument("--flags", default="", help="for `review`, as in --flags='--mode panel'")
    parser.add_argument("--repos", type=Path, help="the folder of clones")
    parser.add_argument("--only", nargs="+", metavar="ID")
    parser.add_argument("--grader", help="a model that says which findings describe the bug")
    parser.add_argument("--timeout", type=float, default=1800, help="seconds for one answer")
    options = parser.parse_args()
    if options.grader and not options.base_url:
        parser.error("--grader needs --base-url")
    total: Counter[str] = Counter()
    proved_in = set()
    for case in read_cases(options.cases):
        if options.only and case["id"] not in options.only:
            continue
        root = options.work.resolve() / Path(case["id"]).name
        stored = root.with_name(f"{root.name}.json")
        if not (stored.exists() or root.exists()):
            try:
                check_out(case, clone_of(case, options.repos or options.cases.parent), root)
            except subprocess.CalledProcessError as error:
                shutil.rmtree(root, ignore_errors=True)
                sys.exit(f"{case['id']}: git failed. Does the clone have both commits?\n{error}")
        if options.base_url and not stored.exists():
            report = review(root, options)
            if (
                not any(seat["outcome"] == "answered" for seat in report["seats"])
                and report["seats"]
            ):
                sys.exit(f"{case['id']}: no model answered: {report['seats'][0]['error']}")
            stored.write_text(json.dumps(report, indent=1))
        if stored.exists():
            report = json.loads(stored.read_text("utf-8"))
            counts = score(case, report, options)
            stored.write_text(json.dumps(report, indent=1))
            total.update(counts)
            proved_in |= {case.get("language", "unnamed")} if counts["proved"] else set()
            said = ", ".join(name for name, count in list(counts.items())[1:-3] if count)
            print(f"{case['id']}: {report['verdict']}; {said or 'nothing'}", file=sys.stderr)
    print("| Measure | Count |\n| --- | ---: |")
    for name, count in total.items():
        print(f"| {name} | {count:,} |")
    print(f"| proved in | {', '.join(sorted(proved_in))} |")


if __name__ == "__main__":
    main()
