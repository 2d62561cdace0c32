"""Measure a model as the prover of a scripted juror's twenty false findings and two true ones.

    python benchmarks/false_findings.py --base-url URL --model MODEL

The endpoint speaks OpenAI's chat protocol. Its key is read from the variable that --key-env names.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from harness import CODEJURY, cleared, git

from fakes.false_findings import BASE, CHANGE, CLAIMS, DESCRIPTION, TRUE
from fakes.provider import Provider


def commit(root: Path, files: dict[str, str], message: str) -> None:
    for name, text in files.items():
        (root / name).write_text(text)
    git(root, "add", "--all")
    git(root, "commit", "-qm", message)


def review(options: argparse.Namespace) -> Any:
    with tempfile.TemporaryDirectory() as folder, Provider() as juror:
        root, home = Path(folder, "shop"), Path(folder, "home")
        root.mkdir()
        home.mkdir()
        git(root, "init", "-q", "-b", "main")
        commit(root, BASE, "Open the shop")
        git(root, "switch", "-qc", "change")
        commit(root, CHANGE, DESCRIPTION)
        juror.script({"findings": CLAIMS})
        env = cleared(
            home,
            **juror.env("openai"),
            CUSTOM_BASE_URL=options.base_url,
            CUSTOM_API_KEY=os.environ.get(options.key_env, "none"),
            PROVER_PROVIDER="custom",
            PROVER_MODEL=options.model,
            MODEL_TIMEOUT=str(options.timeout),
        )
        command = [CODEJURY, "review", "--base", "main", "--mode", "single", "--format", "json"]
        done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
    if done.returncode not in (0, 1, 3):
        sys.exit(f"The review exited {done.returncode}.\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--key-env", default="BENCHMARK_API_KEY")
    parser.add_argument("--timeout", type=float, default=1800, help="seconds for one answer")
    report = review(parser.parse_args())
    if error := next(filter(None, (seat["error"] for seat in report["seats"])), None):
        sys.exit(f"A seat gave no full answer, so nothing was measured: {error}")
    counts: Counter[tuple[bool, str]] = Counter()
    for finding in report["findings"]:
        outcome = "to a person" if finding["unresolved"] else finding["status"]
        counts[finding["title"] in TRUE, outcome] += 1
        print(f"{finding['title']}: {outcome}; {finding['why']}", file=sys.stderr)
    print("| Outcome | False | True |\n| --- | ---: | ---: |")
    for outcome in ("blocking", "to a person", "advisory", "dismissed"):
        print(f"| {outcome} | {counts[False, outcome]} | {counts[True, outcome]} |")


if __name__ == "__main__":
    main()
