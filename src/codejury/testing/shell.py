"""Shell commands on a copy of a tree, in the sandbox, and the files that they write."""

import asyncio
import os
import re
import stat
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from codejury.domain.change import Tree
from codejury.languages.base import RUN_FOLDER
from codejury.testing.environment import TestEnvironment, open_copy
from codejury.testing.toolchains.base import Toolchain
from codejury.workspace.git import try_git
from codejury.workspace.trees import EditedTree, File, snapshot

MAX_KEPT_FILES = 300
MAX_KEPT_BYTES = 10 << 20
# What running things leaves behind, in a project whose .gitignore doesn't cover it.
LITTER = (
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"),
    *(".eslintcache", ".nyc_output", ".venv", "node_modules", RUN_FOLDER),
)


class Ran(Struct, frozen=True):
    code: int
    output: str  # not masked
    timed_out: bool = False

    @property
    def passed(self) -> bool:
        return not (self.code or self.timed_out)

    @property
    def not_installed(self) -> bool:
        return self.code == 127


class ShellResult(Struct, frozen=True):
    runs: list[Ran]
    files: dict[str, bytes | None]  # those that now differ from the tree; None: deleted
    too_much: bool = False  # so nothing was kept


async def run_commands(
    test_env: TestEnvironment, tree: Tree, tools: Toolchain, commands: Sequence[str]
) -> ShellResult:
    """One after another, at the root of one copy. New files that git would ignore are left out."""
    runs, timeout = [], test_env.tests.timeout
    async with open_copy(test_env, tree, tools) as copy:
        before = await asyncio.to_thread(_stamps, copy.folder)
        for command in commands:
            with copy.scratch() as (scratch, view):
                argv = ("sh", "-c", command.replace("\0", ""))
                done = await copy.run(argv, tools, scratch, cwd="", timeout=timeout)
            said = (done.stdout + b"\n" + done.stderr).decode(errors="replace")
            text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]|\0", "", said)
            runs.append(Ran(done.code, text.replace(f"{view.copy}/", "").strip(), done.timed_out))
        after, tracked = await asyncio.to_thread(_stamps, copy.folder), await tree.blobs()
        touched = [path for path in after if after[path] != before.get(path)]
        new = await _not_ignored(tree, [path for path in touched if path not in tracked])
        written = [path for path in touched if path in tracked] + new
        if len(written) > MAX_KEPT_FILES or sum(after[p][0] for p in written) > MAX_KEPT_BYTES:
            return ShellResult(runs, {}, too_much=True)
        contents = {path: (copy.folder / path).read_bytes() for path in written}
    old = await tree.read(written)
    files: dict[str, bytes | None] = {p: c for p, c in contents.items() if c != old.get(p)}
    return ShellResult(runs, files | {p: None for p in before if p in tracked and p not in after})


async def run_once(
    test_env: TestEnvironment, tree: Tree, tools: Toolchain, commands: Sequence[str]
) -> ShellResult:
    key = (tree.id, tuple(tools.path), *commands)
    return await test_env.once(key, lambda: run_commands(test_env, tree, tools, commands))


def _stamps(root: Path) -> dict[str, tuple[int, int]]:
    """The size and time of each plain file. A link is never followed: it could lead anywhere."""
    stamps = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in (".git", *LITTER)]
        for place in (Path(folder, name) for name in names if name not in LITTER):
            if stat.S_ISREG((about := place.lstat()).st_mode):
                stamps[place.relative_to(root).as_posix()] = about.st_size, about.st_ctime_ns
    return stamps


async def _not_ignored(tree: Tree, paths: list[str]) -> list[str]:
    """By the tree's own rules, and not by whatever a command has left in the copy."""
    rules = [path for path in await tree.blobs() if path.rpartition("/")[2] == ".gitignore"]
    if not (paths and rules):
        return paths
    files = {path: File(content) for path, content in (await tree.read(rules)).items()}
    async with snapshot(EditedTree(None, files)) as folder:
        await try_git(folder, "init", "--quiet", "--template=")
        listed = os.fsencode("".join(f"./{path}\0" for path in paths))
        done = await try_git(folder, "check-ignore", "-z", "--stdin", stdin=listed)
    ignored = set(os.fsdecode(done.stdout).split("\0"))
    return [path for path in paths if f"./{path}" not in ignored]
