"""Text search by ripgrep, by `git grep`, or in memory. Each answers only about the given paths."""

import os
from collections.abc import Collection, Mapping
from itertools import islice
from pathlib import Path

from msgspec import Struct

from codejury.knowledge.indexing.patterns import compiled
from codejury.workspace.git import decode_path, try_git
from codejury.workspace.process import Finished, run
from codejury.workspace.trees import GitTree

_SECONDS = 30
_OUTPUT_BYTES = 16 << 20
_ARGUMENT_BYTES = 24_000  # Windows allows a command little more
PER_FILE = 200


class Match(Struct, frozen=True, gc=False, order=True):
    path: str
    line: int
    text: str


async def ripgrep(
    program: str, root: Path, pattern: str, paths: Collection[str]
) -> list[Match] | None:
    """None if it cannot answer."""
    options = [
        "--no-config",
        "--no-messages",
        "--hidden",
        "--no-ignore-dot",
        "--null",
        "-Hno",
        f"-m{PER_FILE}",
    ]
    places = ["--", *paths] if _fit(paths) else ["--glob=!.git", "--", "."]
    try:
        done = await run(
            [program, *options, "--path-separator=/", "-e", pattern, *places],
            env=os.environ,
            cwd=root,
            timeout=_SECONDS,
            max_output=_OUTPUT_BYTES,
        )
    except OSError:
        return None
    return _matches(done, "./", ":", paths)


async def git_grep(
    root: Path, pattern: str, paths: Collection[str], tree: GitTree | None = None
) -> list[Match] | None:
    """None if it cannot answer."""
    if _fit(paths):
        places = [f":(literal){path}" for path in paths]
    else:
        endings = {path.rpartition("/")[2].rpartition(".")[2] for path in paths}
        places = [f"*{ending}" for ending in endings] if len(endings) < 20 else []
    done = await try_git(
        root,
        *("grep", "-zInoP", "--no-color", "--no-column", "--no-recurse-submodules"),
        *("-e", pattern, tree.id if tree else "--untracked", "--", *places),
        env=tree.env if tree else None,
        timeout=_SECONDS,
        max_output=_OUTPUT_BYTES,
    )
    return _matches(done, f"{tree.id}:" if tree else "", "\0", paths)


def scan(pattern: str, files: Mapping[str, bytes], most: int | None = PER_FILE) -> list[Match]:
    expression = compiled(f"(?m){pattern}")
    found = []
    for path, content in files.items():
        if b"\0" in content[:8000]:
            continue
        line, counted = 1, 0
        for match in islice(expression.finditer(content), most):
            line += content.count(b"\n", counted, match.start())
            counted = match.start()
            found.append(Match(path, line, match[0].decode(errors="replace")))
    return found


def _fit(paths: Collection[str]) -> bool:
    return len(paths) < 600 and sum(len(path) + 12 for path in paths) < _ARGUMENT_BYTES


def _matches(done: Finished, prefix: str, colon: str, paths: Collection[str]) -> list[Match] | None:
    if done.timed_out or done.truncated or (done.code > 1 and not done.stdout):
        return None
    wanted, found = set(paths), []
    for row in decode_path(done.stdout).split("\n"):
        path, _, rest = row.removeprefix(prefix).partition("\0")
        line, _, text = rest.partition(colon)
        if path in wanted and line.isdigit():
            found.append(Match(path, int(line), text))
    return sorted(found)
