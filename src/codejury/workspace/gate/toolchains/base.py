"""What a run needs of this machine, and the rules for showing it to the sandbox."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from codejury.workspace import process
from codejury.workspace.sandbox.find import private_folders

COPY = "<copy>"  # in a variable's value, stands for the snapshot's path inside the sandbox
OWN = ".codejury-run"  # our folder in a snapshot, for links and build caches
_INSTALLED = ("bin", "lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg")
_MAX_LINKS = 20


class Toolchain(Struct, frozen=True, kw_only=True):
    programs: dict[str, str] = {}  # what to run for a name in a command
    path: tuple[str, ...] = ()
    readable: tuple[Path, ...] = ()
    env: dict[str, str] = {}
    links: dict[str, Path | str] = {}  # to make in the snapshot: to this machine, or within it
    carried: dict[str, Path] = {}  # generated files to copy into the snapshot
    modules: tuple[Path, ...] = ()  # where its libraries are installed

    def __or__(self, other: "Toolchain") -> "Toolchain":
        return Toolchain(
            programs=self.programs | other.programs,
            path=self.path + other.path,
            readable=self.readable + other.readable,
            env=self.env | other.env,
            links=self.links | other.links,
            carried=self.carried | other.carried,
            modules=self.modules + other.modules,
        )


class Host(Struct, frozen=True, kw_only=True):
    env: Mapping[str, str]
    project: Path | None  # the checkout, or a built environment: where .venv and the like lie
    foreign: bool  # its files may be a stranger's
    tools: bool  # false in a container, which brings its own

    @property
    def home(self) -> Path:
        return private_folders(self.env)[0]

    def which(self, name: str) -> Path | None:
        folders = [
            f for f in self.env.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(f)
        ]
        found = shutil.which(name, path=os.pathsep.join(folders)) if self.tools else None
        return Path(found) if found else None

    def installed(self, name: str, tracked: Collection[str]) -> Path | None:
        """A folder that an installer made in the project. One that is committed was not."""
        if not self.project or not (folder := self.project / name).is_dir():
            return None
        if any(path.startswith(f"{name}/") for path in tracked):
            return None
        return (
            None if self.foreign and folder.resolve() != self.project.resolve() / name else folder
        )

    def inward(self, path: Path) -> str | None:
        """Where a path of the project is in a snapshot."""
        if self.project and (real := path.resolve()).is_relative_to(root := self.project.resolve()):
            return "/".join(real.relative_to(root).parts)
        return None

    def showable(self, paths: Iterable[Path]) -> tuple[Path, ...]:
        """Those that exist, and that give away neither a private folder nor the checkout."""
        private = [*private_folders(self.env), *([self.project.resolve()] if self.project else [])]
        present = (path for path in dict.fromkeys(paths) if path.exists())
        return tuple(p for p in present if not any(q.is_relative_to(p.resolve()) for q in private))

    def installation(self, program: Path) -> tuple[Path, ...]:
        """A program, each link on the way to it, and the libraries installed with it."""
        found: list[Path] = []
        for hop in _hops(program):
            found.append(hop)
            prefix = hop.parent.parent
            shared = prefix.resolve() in (self.home, self.home / ".local", self.home / ".cargo")
            is_root = not hop.is_symlink() or (prefix / "pyvenv.cfg").is_file()
            if is_root and hop.parent.name == "bin" and not shared and self.inward(prefix) != "":
                found += (prefix / name for name in _INSTALLED)
        return self.showable(found)

    async def ask(self, program: Path, *args: str) -> list[str]:
        """Put a question to one of the user's own programs. Version managers go by the folder."""
        folder = self.project if self.project and not self.foreign else Path(program.anchor)
        offline = {"GOTOOLCHAIN": "local", "RUSTUP_AUTO_INSTALL": "0"}
        try:
            done = await process.run(
                [program, *args], env={**self.env, **offline}, cwd=folder, timeout=20
            )
        except OSError:
            return []
        return [] if done.code else os.fsdecode(done.stdout).splitlines()

    async def behind_shim(self, program: Path, *args: str) -> Path | None:
        """The real program, if this one is a version manager's stand-in for it."""
        if program.parent.name != "shims" and "volta" not in program.resolve().name:
            return program
        return next(map(Path, await self.ask(program, *args)), None)


def _hops(program: Path) -> Iterator[Path]:
    for _ in range(_MAX_LINKS):
        yield program
        if not program.is_symlink():
            break
        program = Path(os.path.normpath(program.parent / program.readlink()))
    yield program.resolve()
