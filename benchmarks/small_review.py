"""What a clean small change costs CodeJury and Open Code Review, with one loopback model.

    python benchmarks/small_review.py FOLDER --open-code-review PROGRAM

FOLDER holds click-8.1.6.tar.gz and click-8.1.7.tar.gz from PyPI. PROGRAM is the binary in
`@alibaba-group/ocr-*/bin/`, since the launcher from npm looks for updates.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from harness import CODEJURY, cleared, git, release_change, timed

from fakes.provider import Provider, tool_call


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--open-code-review", type=Path, required=True)
    parser.add_argument("--codejury", default=CODEJURY, help="an installed copy")
    parser.add_argument("--runs", type=int, default=11)
    args = parser.parse_args()
    ours = [args.codejury, "review", "--no-prove", "--no-cache", "--format", "json"]
    theirs = [str(args.open_code_review.resolve()), "review", "--from", "main", "--to", "change"]
    tools = {"CodeJury": ours, "Open Code Review": [*theirs, "--format", "json"]}
    with tempfile.TemporaryDirectory() as scratch, Provider() as model:
        archives = (args.folder / f"click-{version}.tar.gz" for version in ("8.1.6", "8.1.7"))
        root, home = release_change(Path(scratch, "click"), *archives, "src"), Path(scratch, "home")
        time.sleep(1)  # or git hashes again every file of a checkout just made
        git(root, "status")
        model.script({"findings": []}, peer=tool_call("task_done", state="DONE"))
        env = cleared(home, OPENAI_API_KEY="dummy", OPENAI_BASE_URL=model.url)
        env |= {"OCR_LLM_URL": f"{model.url}/chat/completions", "OCR_LLM_TOKEN": "dummy"}
        env |= {"OCR_LLM_MODEL": "peer", "OCR_USE_ANTHROPIC": "false"}
        costs, calls = defaultdict(list), {}
        for _ in range(args.runs):
            for tool, argv in tools.items():
                shutil.rmtree(home, ignore_errors=True)
                home.mkdir()
                for state in ("empty", "used"):
                    model.requests.clear()
                    costs[tool, state].append(timed(argv, root, env, exits=(0,)))
                    calls[tool, state] = len(model.requests)
    print("| Tool | Home | CPU s | MiB | Calls |")
    for (tool, state), runs in costs.items():
        cpu, mib = (statistics.median(getattr(run, x) for run in runs) for x in ("cpu", "mib"))
        print(f"| {tool} | {state} | {cpu:.2f} | {mib:.0f} | {calls[tool, state]} |")


if __name__ == "__main__":
    main()
