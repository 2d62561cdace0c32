"""A test environment for a project that has none, built by its own installer.

This is the one step with the network on. It runs in the sandbox, on the base's manifests.
"""

import asyncio
import hashlib
import posixpath
import re
import secrets
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct, structs

from codejury.domain.change import Tree
from codejury.domain.errors import UserError
from codejury.domain.events import Emit, Notice, ignore
from codejury.domain.paths import upwards, within
from codejury.testing.environment import ScratchCopy, TestEnvironment, remove_secrets
from codejury.testing.manifests import installer_inputs
from codejury.testing.packages import Package, Packages, find_packages
from codejury.testing.runners.base import Suite, printed
from codejury.testing.toolchains.base import COPY, Toolchain
from codejury.testing.toolchains.compiled import CARGO_HOME, GO_MODULES
from codejury.testing.toolchains.find import toolchain
from codejury.workspace.folders import remove

_TEST_GROUPS = ("test", "tests", "testing", "dev")
_NODE_INSTALLERS = {
    "pnpm-lock.yaml": ["pnpm", "install", "--frozen-lockfile"],
    "yarn.lock": ["yarn", "install", "--frozen-lockfile"],
    "package-lock.json": ["npm", "ci"],
    "npm-shrinkwrap.json": ["npm", "ci"],
}
_ADDRESSES = (
    *("PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "NPM_CONFIG_REGISTRY", "GOPROXY"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)
_CERTIFICATES = ("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_NO_SCRIPTS = {
    "npm_config_ignore_scripts": "true",
    "YARN_ENABLE_SCRIPTS": "false",
    "PIP_ONLY_BINARY": ":all:",
    "POETRY_INSTALLER_ONLY_BINARY": ":all:",
}
# With no network, these installers would otherwise keep trying for minutes, in silence.
_FEW_RETRIES = {
    "npm_config_fetch_retries": "0",
    "npm_config_fetch_timeout": "30000",
    "npm_config_audit": "false",
    "PIP_RETRIES": "1",
}


class InstallOptions(Struct, frozen=True):
    scripts: bool = False  # dependencies may run their own code as they are installed
    seconds: float = 300  # for each command
    emit: Emit = ignore


_DEFAULTS = InstallOptions()


async def build_environment(
    test_env: TestEnvironment,
    tree: Tree,
    store: Path,
    suites: Sequence[Suite] | None = None,
    options: InstallOptions = _DEFAULTS,
) -> Path | None:
    """A folder under `store` for `open_bench`; None if there is nothing to install.

    Given `suites`, only the packages that they need are installed.
    """
    packages = await find_packages(tree)
    needed = [p for p in packages if suites is None or any(_needs(s, p) for s in suites)]
    steps = [(p, argv) for p in needed if not p.sample for argv in _steps(p, packages, options)]
    if not steps:
        return None
    manifests = await installer_inputs(tree)
    installs = [(package.path, argv, options.scripts) for package, argv in steps]
    digest = hashlib.sha256(repr((manifests, installs, test_env.tests.image)).encode()).hexdigest()
    ready = store / digest[:16]
    if built := _published(ready):
        return built
    # An environment can't be moved once built, so a file that names it is what publishes it.
    folder = store.resolve() / f"{ready.name}-{secrets.token_hex(4)}"
    folder.mkdir(parents=True)
    try:
        await tree.export(folder)
        remove_secrets(folder, await tree.blobs())
        for package, argv in steps:
            options.emit(
                Notice(
                    f"The tests need their dependencies. Running `{shlex.join(argv)}` in a copy of "
                    f"{package.path or 'the project'}, with the network on, "
                    f"for at most {options.seconds:g} s."
                )
            )
            await _install(test_env, folder, packages, package, argv, options)
        if not _published(ready):
            (draft := folder.with_suffix(".name")).write_text(folder.name, "utf-8")
            draft.replace(ready)
    finally:
        if _published(ready) != folder:
            await asyncio.to_thread(remove, folder)
    return _published(ready)


def _published(ready: Path) -> Path | None:
    folder = ready.is_file() and ready.resolve().with_name(ready.read_text("utf-8"))
    return folder if folder and folder.is_dir() else None


def _needs(suite: Suite, package: Package) -> bool:
    folders = (suite.path, *(used.path for used in suite.packages))
    above = any(within(folder, package.path) for folder in folders)
    return above and suite.language in (None, package.language)


def _steps(package: Package, packages: Packages, options: InstallOptions) -> Iterator[list[str]]:
    def has(name: str, folder: str = package.path) -> bool:
        return posixpath.join(folder, name) in packages.paths

    def locked_above(*names: str) -> bool:
        above = list(upwards(package.path))[1:]
        return not any(map(has, names)) and any(has(n, up) for n in names for up in above)

    manifest = package.manifest("package.json")
    match package.language:
        case "python" if has("uv.lock"):
            sync = ["uv", "sync", "--frozen", "--all-packages", "--all-extras", "--python=python3"]
            if not options.scripts:  # after this, only the project itself is left to build
                yield [*sync, "--no-build", "--no-install-workspace"]
            yield sync
        case "python" if has("poetry.lock"):
            yield ["poetry", "install", "--all-extras", "--no-interaction"]
        case "python" if not locked_above("uv.lock") and (
            wanted := _requirements(package, packages)
        ):
            yield ["python3", "-m", "venv", ".venv"]
            yield [".venv/bin/python", "-m", "pip", "install", "pytest", *wanted]
        case "javascript" if lock := next(filter(has, _NODE_INSTALLERS), None):
            yield _NODE_INSTALLERS[lock]
        case "javascript" if manifest.get("dependencies") or manifest.get("devDependencies"):
            around = packages.enclosing(package.path, "javascript")[1:]
            in_workspace = any("workspaces" in p.manifest("package.json") for p in around)
            if not (in_workspace or locked_above("pnpm-lock.yaml")):
                yield ["npm", "install"]
        case "javascript" if "workspaces" in manifest:
            yield ["npm", "install"]
        case "go" if has("go.sum"):
            yield ["go", "mod", "download"]
        case "rust" if not locked_above("Cargo.lock"):
            yield ["cargo", "fetch"]


def _requirements(package: Package, packages: Packages) -> list[str]:
    """Arguments for pip. The project itself is left out where it can be: the snapshot is used."""
    pyproject = package.manifest("pyproject.toml")
    project = pyproject.get("project", {})
    groups = [project.get("optional-dependencies", {}), pyproject.get("dependency-groups", {})]
    listed = [*project.get("dependencies", [])]
    listed += (item for group in groups for name in _TEST_GROUPS for item in group.get(name, []))
    wanted = [item for item in listed if isinstance(item, str) and re.match(r"\w", item)]
    for kind in _TEST_GROUPS:
        names = (f"requirements-{kind}", f"requirements_{kind}", f"{kind}-requirements")
        for name in ("requirements", *names, f"requirements/{kind}", f"{kind}/requirements"):
            if posixpath.join(package.path, f"{name}.txt") in packages.paths:
                wanted.append(f"-r{name}.txt")
    if any("install_requires" in text for text in package.manifests.values()):
        wanted.append("-e.")
    return list(dict.fromkeys(wanted))


async def _install(
    test_env: TestEnvironment,
    folder: Path,
    packages: Packages,
    package: Package,
    argv: list[str],
    options: InstallOptions,
) -> None:
    # Only this machine's own interpreters are looked for, not any in the user's checkout.
    machine = structs.replace(test_env.machine, project=None)
    tools = await toolchain(machine, package.language, package.path, [], packages)
    if program := await machine.find(argv[0]):
        tools |= Toolchain(path=(str(program.parent),), readable=machine.installation(program))
    env = {name: value for name, value in tools.env.items() if not name.startswith("PYTHON")}
    env |= {"GOMODCACHE": f"{COPY}/{GO_MODULES}", "GOFLAGS": "-modcacherw", "GOPROXY": ""}
    env |= {"CARGO_NET_OFFLINE": "false", "POETRY_VIRTUALENVS_IN_PROJECT": "true"}
    env |= {"CARGO_HOME": f"{COPY}/{CARGO_HOME}", "UV_PYTHON_DOWNLOADS": "never"}
    env |= _FEW_RETRIES | ({} if options.scripts else _NO_SCRIPTS)
    certificates = {name: machine.env[name] for name in _CERTIFICATES if name in machine.env}
    tools = structs.replace(
        tools,
        env=env | certificates | _addresses(machine.env),
        readable=tools.readable + machine.showable(map(Path, certificates.values())),
    )
    copy = ScratchCopy(test_env, folder)
    with copy.scratch() as (scratch, _):
        done = await copy.run(
            argv, tools, scratch, cwd=package.path, timeout=options.seconds, installer=True
        )
    if done.code:
        late = "It timed out. Check the network, or raise delivery.installTimeout."
        said = late if done.timed_out else printed(done).strip()[-1500:]
        if not (options.scripts or done.timed_out):
            said += "\nIf a dependency must be built, allow that with delivery.installScripts."
        missing = "" if program or "/" in argv[0] else f"Install {argv[0]}. "
        raise UserError(
            f"`{shlex.join(argv)}` failed in {package.path or 'the project'}. {missing}"
            "Check the network and the manifests; an index that needs a password can't be used."
            f"\n{said}"
        )


def _addresses(env: Mapping[str, str]) -> dict[str, str]:
    """Install scripts can read these, so one that holds a password stays out."""
    given = {name: env[name] for name in _ADDRESSES if name in env}
    return {name: value for name, value in given.items() if "@" not in value}
