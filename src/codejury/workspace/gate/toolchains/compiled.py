"""Go and Rust: the compiler, and the dependencies that are already downloaded."""

from pathlib import Path

from codejury.workspace.gate.toolchains.base import COPY, OWN, Host, Toolchain

# Where a built environment keeps what its installers fetched.
GO_MODULES = f"{OWN}/go-modules"
CARGO_HOME = f"{OWN}/cargo"


async def go_toolchain(host: Host) -> Toolchain:
    env = {"GOCACHE": f"{COPY}/{OWN}/go-build", "GOTOOLCHAIN": "local", "GOPROXY": "off"}
    go = await host.find("go")
    answer = await host.ask(go, "env", "GOROOT", "GOMODCACHE") if go else []
    if len(answer) != 2:
        return Toolchain(env=env)
    root, modules = Path(answer[0]), host.installed(GO_MODULES, ()) or Path(answer[1])
    return Toolchain(
        path=(str(root / "bin"),),
        readable=host.showable([root, modules]),
        env=env | {"GOROOT": str(root), "GOMODCACHE": str(modules)},
        modules=(root, modules),
    )


async def rust_toolchain(host: Host) -> Toolchain:
    env = {"CARGO_NET_OFFLINE": "true", "CARGO_TARGET_DIR": f"{COPY}/{OWN}/target"}
    cargo = await host.find("cargo")
    if not cargo:
        return Toolchain(env=env)
    own = Path(host.env.get("CARGO_HOME") or host.home / ".cargo")
    # Cargo's home also holds registry tokens, so only its downloads are linked in.
    home = host.installed(CARGO_HOME, ()) or own
    downloads = host.showable([home / "registry", home / "git"])
    return Toolchain(
        path=(str(cargo.resolve().parent),),
        readable=host.installation(cargo.resolve()) + downloads,
        env=env | {"CARGO_HOME": f"{COPY}/{CARGO_HOME}"},
        links={f"{CARGO_HOME}/{folder.name}": folder for folder in downloads},
        modules=(cargo.resolve(), *downloads),
    )
