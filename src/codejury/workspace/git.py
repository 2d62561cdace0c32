"""Git, with the same answers whatever the user's settings, locale or hooks."""

import hashlib
import os
import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

from codejury.domain.change import Repository
from codejury.domain.errors import UserError
from codejury.workspace.process import Finished, run

# Hooks are started with variables such as GIT_DIR, which would aim us at another repository.
# These only say where git's own settings are, how to reach a remote, and who commits.
_KEPT_VARIABLES = (
    "GIT_ASKPASS",
    "GIT_AUTHOR_",
    "GIT_CEILING_DIRECTORIES",
    "GIT_COMMITTER_",
    "GIT_CONFIG_",
    "GIT_EXEC_PATH",
    "GIT_PROXY_",
    "GIT_SSH",
    "GIT_SSL_",
)
_FIXED_VARIABLES = {
    "LC_ALL": "C",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
}
_FIXED_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.longpaths=true",  # for Windows
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "color.ui=false",
    "commit.gpgSign=false",
    "gc.auto=0",
    "i18n.logOutputEncoding=UTF-8",
    "log.showSignature=false",
    "maintenance.auto=false",
)
# A clone made for CI often has neither origin/HEAD nor a local branch.
_DEFAULT_BRANCHES = (
    "refs/remotes/origin/HEAD",
    "refs/heads/main",
    "refs/heads/master",
    "refs/remotes/origin/main",
    "refs/remotes/origin/master",
)
_REFLOG = 100  # entries


class GitError(UserError):
    """Git refused. The message holds its own words."""

    def __init__(self, command: str, done: Finished) -> None:
        said = done.stderr.decode(errors="replace").strip() or f"exit status {done.code}"
        super().__init__(f"`git {command}` failed: {'timed out' if done.timed_out else said}")


async def try_git(
    root: Path,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    max_output: int | None = None,
) -> Finished:
    """Run git in `root`, for commands whose failure is an answer. `env` adds variables."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_KEPT_VARIABLES)
    }
    settings = [word for setting in _FIXED_SETTINGS for word in ("-c", setting)]
    try:
        return await run(
            ["git", "-C", root, *settings, *args],
            env={**inherited, **_FIXED_VARIABLES, **(env or {})},
            stdin=stdin,
            timeout=timeout,
            max_output=max_output,
        )
    except FileNotFoundError:
        raise UserError("git is not on PATH. Install it from https://git-scm.com.") from None


async def git(
    root: Path,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> bytes:
    """What a git command prints. Raises `GitError` if it fails."""
    done = await try_git(root, *args, stdin=stdin, env=env, timeout=timeout)
    if done.code:
        raise GitError(next(arg for arg in args if arg[0] != "-" and "=" not in arg), done)
    return done.stdout


async def ask_git(root: Path, *args: str) -> str | None:
    """A command's short answer, or None if it has none."""
    done = await try_git(root, *args)
    return None if done.code else done.stdout.decode(errors="replace").strip() or None


async def find_repository(cwd: Path) -> Repository | None:
    """The repository whose working tree holds `cwd`."""
    done = await try_git(cwd, "rev-parse", "--show-toplevel")
    if b"not a git repository" in done.stderr or b"must be run in a work tree" in done.stderr:
        return None
    if done.code:
        raise GitError("rev-parse", done)
    root = Path(os.fsdecode(done.stdout.removesuffix(b"\n")))
    if origin := await ask_git(root, "config", "--get", "remote.origin.url"):
        return Repository(normalise_origin(origin), root)
    first = await ask_git(root, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
    # Before its first commit a repository has nothing but its place to be known by.
    return Repository(first or f"unborn-{hashlib.sha256(bytes(root)).hexdigest()[:16]}", root)


def normalise_origin(url: str) -> str:
    """`host/owner/name`, alike for the SSH and HTTPS addresses, and free of credentials."""
    url = url.strip().rstrip("/").removesuffix(".git").rstrip("/").removeprefix("file://")
    remote = re.fullmatch(r"[\w+]+://(?:[^/]*@)?([^/]+?)(?::\d+)?/(.*)", url) or re.fullmatch(
        r"(?:[^/]*@)?([^/:]{2,}):/?(.*)", url
    )
    return f"{remote[1]}/{remote[2]}".lower() if remote else url


async def default_branch(root: Path) -> str | None:
    """`origin/HEAD`'s branch (as `origin/main`), else `main` or `master`."""
    shape = "--format=%(refname) %(refname:short) %(symref:short)"
    listed = await ask_git(root, "for-each-ref", shape, *_DEFAULT_BRANCHES) or ""
    names = {words[0]: words[-1] for words in map(str.split, listed.splitlines())}
    first = next((ref for ref in _DEFAULT_BRANCHES if ref in names), None)
    remote = (first or "").replace("refs/heads/", "refs/remotes/origin/")
    # Against a local branch that has fallen behind, others' commits would count as the change.
    if remote != first and remote in names:
        behind = await ask_git(root, "rev-list", "-1", f"{first}..{remote}", "--")
        first = remote if behind else first
    return names[first] if first else None


async def current_branch(root: Path) -> str | None:
    """None when HEAD is detached."""
    return await ask_git(root, "branch", "--show-current")


async def branches_before(root: Path, branch: str) -> list[str]:
    """Those from which the work came to this one, by a rename or `switch -c`. Latest first."""
    log = await ask_git(root, "reflog", "show", "--format=%H %gs", "-n", str(_REFLOG), "HEAD", "--")
    entries, names = [line.partition(" ") for line in (log or "").split("\n")], [branch]
    for (commit, _, what), (before, _, _) in pairwise(entries):
        moved = re.fullmatch(r"checkout: moving from (\S+) to (\S+)", what)
        renamed = re.fullmatch(r"Branch: renamed refs/heads/(\S+) to refs/heads/(\S+)", what)
        if (step := renamed or (commit == before and moved)) and step[2] == names[-1] != step[1]:
            names.append(step[1])
    return names[1:]


async def find_commit(root: Path, ref: str) -> str | None:
    """The hash of the commit that `ref` names, if it names one."""
    return await ask_git(root, "rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^0")


async def resolve_commit(root: Path, ref: str) -> str:
    if commit := await find_commit(root, ref):
        return commit
    raise UserError(
        f"{ref!r} names no commit in this repository. Check the spelling, or fetch it "
        "(`git fetch`; in a shallow clone, `git fetch --unshallow`)."
    )


def decode_path(name: bytes) -> str:
    """A path from git as printable text, which stays unique when the name isn't UTF-8."""
    return name.decode(errors="backslashreplace")
