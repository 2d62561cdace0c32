"""Seeing and changing settings."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from codejury.app.context import DASHBOARD, AppContext
from codejury.domain.errors import UserError
from codejury.domain.masking import Masker
from codejury.domain.providers import KEY_VARIABLES
from codejury.settings import editing, files
from codejury.settings.display import HIDDEN, part_at, shown_value, without_credentials
from codejury.settings.documents import read_document
from codejury.settings.fields import PREFIX, did_you_mean, fields, is_section, resolve
from codejury.settings.layers import DEFAULT, Layer, load
from codejury.settings.schema import Settings
from codejury.settings.schema.models import HttpBackend
from codejury.settings.values import conform, written_value
from codejury.settings.variables import is_secret_variable, secret_values
from codejury.store.overrides import Overrides
from codejury.workspace.checkout import replace_file
from codejury.workspace.git import ask_git, find_repository

Scope = Literal["user", "repo"]
Check = Callable[[Settings, Settings], None]  # of a file's settings, before and after an edit


class SettingEntry(Struct, frozen=True):
    key: str
    value: Any  # with secrets hidden
    source: str
    variables: tuple[str, ...] = ()


class SettingsFile(Struct, frozen=True):
    path: Path
    name: str  # as `Context.sources` gives it
    untrusted: bool

    def load(self, content: bytes) -> Settings:
        return load([Layer(self.name, read_document(content, self.name), self.untrusted)]).settings

    def write(self, content: bytes) -> None:
        self.load(content)
        if self.untrusted:
            replace_file(self.path.resolve(), content)
        else:
            _write_private(self.path, content)


class Written(Struct, frozen=True):
    key: str
    value: Any  # with secrets hidden
    file: Path


def entries(context: AppContext, under: str | None = None) -> list[SettingEntry]:
    """Each setting in force, then each provider key that is set; or those under one key."""
    keys = [
        SettingEntry(n, HIDDEN, context.env_sources[n], (n,))
        for n in _key_names(context)
        if n in context.env
    ]
    if under and (name := _secret_variable(under)):
        return [
            SettingEntry(
                name,
                HIDDEN if name in context.env else None,
                context.env_sources.get(name, "unset"),
            )
        ]
    path = resolve(under)[0].path if under else ()
    masker = Masker(secret_values(context.env))
    found = [
        SettingEntry(
            field.name,
            masker.mask_within(shown_value(field, field.value(context.settings))),
            context.sources[field.key],
            field.env,
        )
        for field in fields().values()
        if field.path[: len(path)] == path
    ]
    return found if under else found + keys


async def active_file(
    cwd: Path, scope: Scope | None, *, for_repository: bool = True
) -> SettingsFile:
    """The repository's file if it has one and may hold the setting, else the user's."""
    home = files.find_home(os.environ)
    if scope == "repo" or (scope is None and for_repository):
        repository = await find_repository(cwd)
        root = repository.root if repository else cwd
        path = files.repository_file(root, home)
        if path is None and scope == "repo":
            path = files.inside(root, files.repository_names(root, home)[0])
        if path:
            return SettingsFile(path, path.relative_to(root).as_posix(), untrusted=True)
    path = files.user_file(home)
    return SettingsFile(path, str(path), untrusted=False)


async def set_setting(
    cwd: Path, key: str, text: str, scope: Scope | None = None, check: Check = lambda *_: None
) -> Written:
    """Needs no valid settings to start from, so it can fix the value that breaks them."""
    secret = "" if text.strip() == "null" else text.strip()
    if variable := _secret_variable(key):
        return _set_secret(variable, secret, scope)
    field, inner = resolve(key)
    if is_section(field.type):
        example = next(f.name for f in fields().values() if f.key.startswith(field.key + "."))
        raise UserError(f"{field.name} is a group of settings. Name one, such as {example}.")
    if field.secret and field.env:
        check(Settings(), load([Layer(field.env[0], {field.key: secret or None})]).settings)
        return _set_secret(field.env[0], secret, scope)
    inner, value = written_value(text, field, inner)
    if field.path[0] == "tests" and field.repo and scope is None:
        if not await find_repository(cwd):
            raise UserError(
                f"{field.name} belongs to one repository. Run this in it, "
                "or pass --user to apply it to all."
            )
        scope = "repo"
    # A ceiling is the user's own, since a repository's file could not raise it.
    file = await active_file(cwd, scope, for_repository=bool(field.repo) and field.repo != "lower")
    with _one_edit_at_a_time():
        content = editing.with_setting(files.read_file(file.path), file.name, field, inner, value)
        alone = {field.key: msgspec.to_builtins(field.value(file.load(content)))}
        check(Settings(), load([Layer(file.name, alone)]).settings)
        file.write(content)
    visible = part_at(shown_value(field, field.value(file.load(content))), inner)
    return Written(".".join([field.name, *inner]), Masker().mask_within(visible), file.path)


async def language_scope(cwd: Path) -> Scope | None:
    """The user's file, where an edit to the team's would not count until it is merged."""
    file = await active_file(cwd, None)
    if not (file.untrusted and await ask_git(cwd, "ls-files", "--", str(file.path))):
        return None
    layer = Layer(file.name, read_document(files.read_file(file.path), file.name))
    return "user" if load([layer]).sources["language"] == DEFAULT else None


async def caveats(context: AppContext, written: Written) -> list[str]:
    """Why what was just written may not do what its author expects."""
    if name := _secret_variable(written.key):
        source = context.env_sources.get(name)
        if name not in _key_names(context) and (hint := did_you_mean(name, KEY_VARIABLES)):
            return [f"No provider reads {name}.{hint}"]
    else:
        source = context.sources[resolve(written.key)[0].key]
    if source and written.value is not None and not _is_file(source, written.file):
        return [f"It is overridden by {source}, which still applies.", *context.notes]
    if source in files.REPOSITORY_FILES and await ask_git(context.root, "ls-files", "--", source):
        return ["Reviews use it once it is merged, or with --trust-change.", *context.notes]
    return list(context.notes)


def save_override(context: AppContext, key: str, value: Any) -> None:
    """Set a value, or a provider's key, in the dashboard's layer. None resets it."""
    name, secret = _secret_variable(key), True
    if name is None:
        field, inner = resolve(key)
        if inner or is_section(field.type) or field.path[0] == "storage":
            raise UserError(f"{key} cannot be set from {DASHBOARD}. Use `codejury config-set`.")
        name, secret = field.key, field.secret or isinstance(value, dict)  # headers lie in mappings
        value = None if value is None else msgspec.to_builtins(conform(value, field))
        secret = secret or (isinstance(value, str) and without_credentials(value) != value)
    elif not isinstance(value, str | None):
        raise UserError(f"{name} must be text.")
    overrides = Overrides(context.db, context.store.vault)
    if value is None:
        overrides.reset(name)
    else:
        overrides.save(name, value, secret=secret)


def _set_secret(name: str, text: str, scope: Scope | None) -> Written:
    if scope == "repo":
        raise UserError(f"{name} is a secret, which no repository's file may hold. Drop --repo.")
    path = files.find_home(os.environ) / ".env"
    with _one_edit_at_a_time():
        content = editing.with_variable(files.read_file(path), str(path), name, text)
        _write_private(path, content)
    return Written(name, HIDDEN if text else None, path)


@contextmanager
def _one_edit_at_a_time() -> Iterator[None]:
    """Of two commands that read a file and write it back, the later would undo the earlier."""
    from filelock import FileLock

    home = files.find_home(os.environ)
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(home / ".settings.lock"):
            yield
    except OSError as error:
        raise UserError(f"Cannot write in {home}: {error.strerror}.") from None


def _write_private(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.chmod(0o600)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
    replace_file(path.resolve(), content)


def _secret_variable(key: str) -> str | None:
    """The name of a key or token that is no setting of the schema, such as OPENAI_API_KEY."""
    name = key.upper().removeprefix(PREFIX)
    if not (name.isascii() and name.isidentifier() and is_secret_variable(name)):
        return None
    named = (variable for field in fields().values() for variable in field.env)
    return None if {name, key.upper()} & set(named) else name


def _key_names(context: AppContext) -> list[str]:
    backends = context.settings.llm.backends.values()
    own = (b.api_key_env for b in backends if isinstance(b, HttpBackend) and b.api_key_env)
    return list(dict.fromkeys([*KEY_VARIABLES, *own]))


def _is_file(source: str, path: Path) -> bool:
    """A source gives a repository's file from its root, and a `.env` after a variable's name."""
    return source.endswith(str(path)) or (source in files.REPOSITORY_FILES and path.match(source))
