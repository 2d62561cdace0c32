"""Scratch copies of a tree in the sandbox, with the project's tools available."""

import asyncio
import contextlib
import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct, field

from codejury.domain.change import Repository, Tree
from codejury.domain.secrets import is_secret_file
from codejury.languages.paths import supports_tests
from codejury.settings.schema import Settings
from codejury.settings.schema.gate import Tests
from codejury.testing.caches import BuildCache, cache_folder
from codejury.testing.generated import generated_files
from codejury.testing.once import Once
from codejury.testing.renewing import Renewal
from codejury.testing.sandbox.base import SYSTEM_PATH, Sandbox, SandboxJob, View
from codejury.testing.sandbox.find import find_sandbox
from codejury.testing.sandbox.unconfined import Unconfined
from codejury.testing.services import service_variables, with_services
from codejury.testing.toolchains.base import COPY, Machine, Toolchain
from codejury.testing.toolchains.shell import shell_toolchain
from codejury.workspace.process import Finished
from codejury.workspace.trees import is_inside

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_WORKER_MB = 512
_WORKER_VARIABLES = (
    *("PYTEST_XDIST_AUTO_NUM_WORKERS", "GOMAXPROCS", "CARGO_BUILD_JOBS"),
    *("CMAKE_BUILD_PARALLEL_LEVEL", "CTEST_PARALLEL_LEVEL"),
)
# Not `test-server/`, which may as well be a real machine's.
_KEY_OF_A_FAKE_SERVER = r"(?i)(^|/)(dummy|fake|mock|stub)[_-]?servers?/.*\.(key|pem)$"


class TestEnvironment(Struct, frozen=True):
    sandbox: Sandbox
    machine: Machine
    tests: Tests
    shell: Toolchain = field(default_factory=Toolchain)  # what the user's PATH holds
    generated: Mapping[str, Path] = {}  # files that git ignores and tests may need
    kept: Path | None = None  # where this repository's build cache and durations lie
    data_folders: tuple[str, ...] = ()  # git ignores them too, and a copy has them empty
    once: Once = field(default_factory=Once)  # for checks, whose base is the same in each round

    @property
    def workers(self) -> int:
        """One for each core, as far as the cap on one run's memory allows."""
        return max(1, min(CORES, self.tests.memory_mb // _WORKER_MB))


async def open_test_environment(
    settings: Settings,
    env: Mapping[str, str],
    repository: Repository | None,
    *,
    foreign: bool = False,
    environment: Path | None = None,
) -> TestEnvironment | None:
    """None when nothing may run. `environment` is a built one, used in place of the checkout's."""
    sandbox = await find_sandbox(settings, env)
    if not sandbox and repository and not foreign and _waived(settings.tests, repository):
        sandbox = Unconfined()
    if not sandbox:
        return None
    machine = Machine(
        env=env,
        project=environment or (repository.root if repository else None),
        foreign=foreign,
        tools=sandbox.host_tools,
        overlays=sandbox.overlays,
    )
    shell, (generated, folders) = await asyncio.gather(
        shell_toolchain(machine), generated_files(machine)
    )
    kept = cache_folder(env, repository, settings.tests.image) if repository else None
    return TestEnvironment(sandbox, machine, settings.tests, shell, generated, kept, folders)


def _waived(tests: Tests, repository: Repository) -> bool:
    folders = (Path(os.path.expanduser(name)) for name in tests.unsandboxed)
    named = {folder.resolve() for folder in folders if folder.is_absolute()}
    return repository.id in tests.unsandboxed or repository.root.resolve() in named


class ScratchCopy(Struct, frozen=True):
    """A scratch copy of a tree. Once code has run in it, nothing in it can be trusted."""

    test_env: TestEnvironment
    folder: Path
    as_new: Callable[[], contextlib.AbstractAsyncContextManager[None]] = contextlib.nullcontext

    @contextlib.contextmanager
    def scratch(self) -> Iterator[tuple[Path, View]]:
        """A fresh scratch folder for one run, and the paths as that run will see them."""
        with tempfile.TemporaryDirectory(prefix="codejury-", ignore_cleanup_errors=True) as name:
            folder = Path(name).resolve()
            (folder / "home").mkdir()
            (folder / "tmp").mkdir()
            yield folder, self.test_env.sandbox.view(self.folder, folder)

    async def run(
        self,
        argv: Sequence[str],
        tools: Toolchain,
        scratch: Path,
        *,
        cwd: str,
        timeout: float,
        installer: bool = False,
        services: bool = True,
    ) -> Finished:
        sandbox, project = self.test_env.sandbox, self.test_env.machine.project
        view = sandbox.view(self.folder, scratch)
        shell = Toolchain() if installer else self.test_env.shell
        tests, argv = self.test_env.tests, (tools.programs.get(argv[0], argv[0]), *argv[1:])
        # Without a loopback of its own, a service's port would be that of the user's real one.
        served = bool(services and tests.services and sandbox.private_loopback and not installer)
        given = {} if installer else tests.env
        if served:
            argv, given = with_services(argv, tests), service_variables(tests) | given
        path = [*tools.path, *shell.path, *(SYSTEM_PATH if sandbox.host_tools else ())]
        env = {
            "PATH": os.pathsep.join(dict.fromkeys(path)),
            "HOME": str(view.scratch / "home"),
            **dict.fromkeys(("TMPDIR", "TEMP"), str(view.scratch / "tmp")),
            **dict.fromkeys(_WORKER_VARIABLES, str(self.test_env.workers)),
            "LANG": "C.UTF-8",
            "CI": "true",
            **shell.env,
            **given,
            **tools.env,
        }
        inside = str(self.folder if installer else view.copy)
        job = SandboxJob(
            argv=tuple(argv),
            env={name: value.replace(COPY, inside) for name, value in env.items()},
            timeout=timeout,
            copy=self.folder,
            scratch=scratch,
            cwd=cwd,
            readable=tools.readable + shell.readable,
            hidden=(project.resolve(),) if project else (),
            installer=installer,
            unprivileged=served,
            mounts=tools.mounts if sandbox.overlays else {},
            links={
                name: posixpath.relpath(f"/{target}", f"/{posixpath.dirname(name)}")
                for name, target in tools.links.items()
                if isinstance(target, str) and is_inside(name)
            },
        )
        return await sandbox.run(job)


@contextlib.asynccontextmanager
async def open_copy(
    test_env: TestEnvironment, tree: Tree, tools: Toolchain, *, renewable: bool = False
) -> AsyncIterator[ScratchCopy]:
    """A snapshot with the tools linked in, and the checkout's generated files."""

    async def fill() -> None:
        await tree.export(folder)
        remove_secrets(folder, await tree.blobs())
        await asyncio.to_thread(_add_tools, folder, tools, test_env)
        if test_env.kept and (cached := [n for n in tools.caches if _place(folder, n)]):
            await asyncio.to_thread(
                BuildCache(test_env.kept).restore, folder, cached, await tree.blobs()
            )

    with tempfile.TemporaryDirectory(prefix="codejury-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        renewal = Renewal(folder, fill) if renewable else None
        await (renewal.fill() if renewal else fill())
        yield ScratchCopy(test_env, folder, renewal or contextlib.nullcontext)


def remove_secrets(folder: Path, paths: Iterable[str]) -> None:
    """Those that are fixtures stay, or the tests that read them could not run."""
    for path in filter(is_secret_file, paths):
        fixture = supports_tests(path) or path.endswith((".test", ".testing"))
        fixture = fixture or re.search(_KEY_OF_A_FAKE_SERVER, path) is not None
        if not fixture and (place := _place(folder, path)) and not _is_certificate(place):
            place.unlink(missing_ok=True)


def _is_certificate(place: Path) -> bool:
    """A bundle such as `cacert.pem` is public, and a program may not start without it."""
    is_pem = place.suffix == ".pem" and place.is_file()
    labels = re.findall(rb"-----BEGIN ([^-]+)-----", place.read_bytes()) if is_pem else []
    return set(labels) == {b"CERTIFICATE"}


def _add_tools(folder: Path, tools: Toolchain, test_env: TestEnvironment) -> None:
    for path, source in test_env.generated.items():
        if (place := _place(folder, path)) and not place.exists():
            with contextlib.suppress(OSError):  # a build in the checkout may have removed it
                shutil.copy(source, place)
    for path in test_env.data_folders:
        if (place := _place(folder, path)) and not place.exists():
            place.mkdir()
    for path, source in tools.mounts.items():
        if (place := _place(folder, path)) and not place.exists():
            if test_env.sandbox.overlays:
                place.mkdir()
            else:
                shutil.copytree(source, place, symlinks=True)
    for path, content in tools.files.items():
        if (place := _place(folder, path)) and not place.exists():
            place.write_bytes(content)
    for path, target in tools.links.items():
        if (place := _place(folder, path)) and not place.exists():
            inward = isinstance(target, str)
            place.symlink_to(os.path.relpath(folder / target, place.parent) if inward else target)


def _place(folder: Path, path: str) -> Path | None:
    """Where to write, unless a link or a file in the tree is in the way."""
    place = folder / posixpath.normpath(path)
    if not place.is_relative_to(folder) or os.path.realpath(place) != str(place):
        return None
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return None if place.is_symlink() or place.is_dir() else place
