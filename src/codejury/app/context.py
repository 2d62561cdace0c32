"""What every use case starts from: settings, keys, folders and the store."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from msgspec import Struct

from codejury.domain.change import Repository, Tree
from codejury.domain.errors import UserError
from codejury.settings import files
from codejury.settings.documents import read_document
from codejury.settings.layers import Layer, load
from codejury.settings.schema import Settings
from codejury.settings.variables import read_env_file, share_with_libraries, usable, variable_layers
from codejury.store.database import Database, sqlite_path
from codejury.store.overrides import Overrides, Saved
from codejury.store.settings_edits import note_edits
from codejury.store.vault import Vault
from codejury.store.visibility import EVERYTHING, Visibility
from codejury.workspace.git import find_repository

DASHBOARD = "the dashboard"


class Store:
    """The database, opened on first use."""

    def __init__(self, home: Path, layers: list[Layer]) -> None:
        storage = load(layers).settings.storage
        path = sqlite_path(storage.database_url)
        self._file = home / path.expanduser() if path else None
        self._url = f"sqlite:///{self._file}" if self._file else storage.database_url
        self._db: Database | None = None
        self._guard = threading.Lock()
        self.vault = Vault(home / ".secret.key", storage.secret_key)

    @property
    def db(self) -> Database:
        with self._guard:
            self._db = self._db or Database(self._url)
            return self._db

    @property
    def exists(self) -> bool:
        return not self._file or self._file.exists()

    def saved(self) -> Saved:
        return Overrides(self.db, self.vault).read() if self.exists else Saved()

    def close(self) -> None:
        if self._db:
            self._db.close()


class AppContext(Struct, frozen=True, kw_only=True):
    """Use it in a `with` to close its database connections afterwards."""

    settings: Settings
    sources: Mapping[str, str]  # where each setting came from, by dotted snake_case key
    notes: tuple[str, ...]  # what was asked for and not applied
    env: Mapping[str, str]  # our .env, the environment and saved keys: look keys up here
    env_sources: Mapping[str, str]
    home: Path
    cwd: Path
    repository: Repository | None
    store: Store
    caller: str = ""  # the dashboard's user on whose request this is, for the audit log
    visible: Visibility = EVERYTHING  # what they may see

    @property
    def db(self) -> Database:
        return self.store.db

    @property
    def root(self) -> Path:
        return self.repository.root if self.repository else self.cwd

    @property
    def repository_id(self) -> str | None:
        return self.repository.id if self.repository else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.store.close()


async def open_context(
    cwd: Path,
    *,
    flags: Mapping[str, Any] = {},
    env_file: Path | None = None,
    trusted: Tree | None = None,
    repository: Repository | None = None,
    project_file: bool = True,
    look_around: bool = True,
    store: Store | None = None,
) -> AppContext:
    """The repository's file comes from `trusted` if that is given, else from disk.

    Without `project_file` it is not read at all, as when the checkout is a stranger's change.
    Without `look_around` no repository is looked for, as for a server, which is in none.
    A flag whose value is None was not given. A long-lived caller passes an earlier context's
    `store`, to read the settings afresh over the same connections.
    """
    home = files.find_home(os.environ)
    if look_around and repository is None and trusted is None:
        repository = await find_repository(cwd)
    root = repository.root if repository else cwd
    user_path = files.user_file(home)
    user = Layer(str(user_path), read_document(files.read_file(user_path), str(user_path)))
    present = await _project_files(root, home, trusted) if project_file else {}
    names = list(present)
    project = [Layer(n, read_document(present[n], n), untrusted=True) for n in names[:1]]
    shadowed = (f"{name} is not read, because {names[0]} comes first." for name in names[1:])

    variables = _variables(home, env_file)
    ambient = [layer for item in variables.items() for layer in variable_layers(*item)]
    store = store or Store(home, [user, *ambient])
    saved = store.saved()
    variables[DASHBOARD] = usable({k: v for k, v in saved.values.items() if k.isupper()})
    dashboard = Layer(DASHBOARD, {k: v for k, v in saved.values.items() if not k.isupper()})
    given = _flag_layer(flags)

    saved_variables = variable_layers(DASHBOARD, variables[DASHBOARD])
    loaded = load([user, *project, *ambient, *saved_variables, dashboard, given])
    if store.exists:
        note_edits(store.db, home, repository if project_file and trusted is None else None)
    lost = (f"The saved {name} cannot be decrypted. Enter it again." for name in saved.unreadable)
    return AppContext(
        settings=loaded.settings,
        sources=loaded.sources,
        notes=(*loaded.notes, *shadowed, *lost),
        env={name: value for found in variables.values() for name, value in found.items()},
        env_sources={name: source for source, found in variables.items() for name in found},
        home=home,
        cwd=cwd,
        repository=repository,
        store=store,
    )


def _flag_layer(flags: Mapping[str, Any]) -> Layer:
    given = {key: value for key, value in flags.items() if value is not None}
    if "jury.mode" in given:  # or a weaker JURY_ENABLED=false would overrule it
        given["jury.enabled"] = True
    return Layer("the command line", given)


def _variables(home: Path, env_file: Path | None) -> dict[str, dict[str, str]]:
    """By source, weakest first."""
    if env_file and not env_file.exists():
        raise UserError(f"--env-file names {env_file}, which does not exist.")
    path = env_file or home / ".env"
    content = files.read_file(path)
    saved = usable(read_env_file(content, str(path))) if content else {}
    found = {str(path): saved, "the environment": usable(os.environ, shared=True)}
    share_with_libraries(saved)
    return found


async def _project_files(root: Path, home: Path, trusted: Tree | None) -> dict[str, bytes]:
    """Those that exist, strongest first."""
    names = files.repository_names(root, home)
    if trusted is None:
        return {n: files.read_file(files.inside(root, n)) for n in names if (root / n).is_file()}
    contents = await trusted.read(names)
    return {name: contents[name] for name in names if name in contents}
