"""`.codejury/kb`: an executable that gives any agent CLI the knowledge base."""

import os
import shlex
import sys
from pathlib import Path

from codejury.domain.change import Repository
from codejury.domain.errors import UserError
from codejury.workspace.git import ask_git

SHIM = ".codejury/kb"


async def write_shim(
    folder: Path, home: Path, repository: Repository, ref: str | None = None
) -> Path:
    """Put the shim in `folder`, hidden from git.

    It answers about the checkout at `repository.root` as it is then, or about the commit `ref`.
    """
    shim = folder / SHIM
    if shim.parent.is_symlink() or shim.parent.is_file() or shim.is_dir():
        raise UserError(f"{SHIM} cannot be written, as something else has its place. Move that.")
    tie = ["--root", str(repository.root), "--id", repository.id, *(["--ref", ref] if ref else [])]
    # With -P, a module in the working copy cannot stand in for one of ours.
    command = shlex.join([sys.executable, "-P", "-m", "codejury", "kb", "reply", *tie, "--"])
    shim.parent.mkdir(exist_ok=True)
    shim.unlink(missing_ok=True)
    script = f'#!/bin/sh\nCODEJURY_HOME={shlex.quote(str(home))} exec {command} "$@"\n'
    shim.write_bytes(os.fsencode(script))
    shim.chmod(0o755)
    if (folder / ".git").exists():
        await _exclude(folder)
    return shim


async def _exclude(folder: Path) -> None:
    if place := await ask_git(folder, "rev-parse", "--git-path", "info/exclude"):
        file = folder / place
        file.parent.mkdir(exist_ok=True)
        listed = file.read_bytes() if file.exists() else b""
        if f"/{SHIM}".encode() not in listed.split():
            file.write_bytes(listed + f"\n/{SHIM}\n".encode())
