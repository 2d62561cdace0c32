"""Putting edits to settings files in the audit log, by comparing each with what it last held."""

import hashlib
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import msgspec
from msgspec import Struct

from codejury.domain.change import Repository
from codejury.domain.errors import UserError
from codejury.domain.masking import Masker, has_mask
from codejury.domain.providers import KEY_VARIABLES
from codejury.settings import files
from codejury.settings.display import HIDDEN, shown_value
from codejury.settings.documents import read_document
from codejury.settings.fields import PREFIX, fields
from codejury.settings.layers import DEFAULT, Layer, load
from codejury.settings.variables import read_env_file, usable, variable_layers
from codejury.store.audit import AuditLog, change_in_words
from codejury.store.database import Database
from codejury.store.driver import StoreUnavailable

# By name: the value as it may be shown, and a slow hash of it where that hides a part.
Values = dict[str, tuple[str, str]]
_BY_HAND = "someone's editor"


class _File(Struct, frozen=True):
    place: str
    path: Path
    read: Callable[[Path], Values]
    repository: str | None = None

    def values(self) -> Values | None:
        """A file that is invalid has no effect, so its edit waits until it is valid."""
        with suppress(UserError):
            return self.read(self.path)
        return None


class _Edit(Struct, frozen=True):
    by: str
    before: dict[str, Values | None]  # by place


_EDIT: ContextVar[_Edit | None] = ContextVar("edit", default=None)


@contextmanager
def edits_by(
    name: str, db: Callable[[], Database], home: Path, repository: Repository | None
) -> Iterator[None]:
    """What changes within is this person's doing. With no change, no database is opened."""

    def contents() -> dict[str, Values | None]:
        return {file.place: file.values() for file in _files(home, repository)}

    token = _EDIT.set(_Edit(name, before := contents()))
    try:
        yield
    finally:
        with suppress(UserError):  # the next command that can open the database records it
            if contents() != before:
                note_edits(db(), home, repository)
        _EDIT.reset(token)


def note_edits(db: Database, home: Path, repository: Repository | None) -> None:
    """Of the user's two files, and the repository's. It reads only those that were touched."""
    for file in _files(home, repository):
        stamp = ""
        with suppress(OSError):
            status = file.path.stat()
            stamp = f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"
        seen = db.query("SELECT stamp FROM settings_seen WHERE place = ?", (file.place,))
        if seen != [(stamp,)] and (values := file.values()) is not None:
            with suppress(StoreUnavailable):  # as on a full disk, which must not stop a reader
                _compare(db, file.place, stamp, values, str(file.path), file.repository)


def note_environment(db: Database, variables: Mapping[str, str]) -> None:
    """A server's. A command's own variables last no longer than it does."""
    named = {*KEY_VARIABLES, *(name for field in fields().values() for name in field.env)}
    values = _of_variables({k: v for k, v in variables.items() if k in named})
    _compare(db, _on_this_machine("environment"), "", values, "the server's environment")


def _files(home: Path, repository: Repository | None) -> Iterator[_File]:
    yield _File(_on_this_machine(f"settings in {home}"), files.user_file(home), _of_file)
    yield _File(_on_this_machine(f"variables in {home}"), home / ".env", _of_env_file)
    if repository:
        root = repository.root
        with suppress(UserError):
            path = files.repository_file(root, home) or root / files.repository_names(root, home)[0]
            yield _File(_on_this_machine(f"settings of {root}"), path, _of_file, repository.id)


def _compare(
    db: Database,
    place: str,
    stamp: str,
    now: Values,
    where: str,
    repository: str | None = None,
) -> None:
    """What is found at first sight is no change."""
    edit = _EDIT.get()
    first = (edit.before.get(place) or {}) if edit else now
    with db.transaction(lock="settings seen"):
        rows = db.query("SELECT content FROM settings_seen WHERE place = ?", (place,))
        before = msgspec.json.decode(rows[0][0], type=Values) if rows else first
        for name in before | now:
            if (old := before.get(name)) != (new := now.get(name)):
                said = f"{change_in_words(old and old[0], new and new[0])}\nIn {_text(where)}"
                AuditLog(db).add(edit.by if edit else _BY_HAND, "setting", name, said, repository)
        db.execute(
            "INSERT INTO settings_seen VALUES (?, ?, ?) ON CONFLICT (place) "
            "DO UPDATE SET stamp = excluded.stamp, content = excluded.content",
            (place, stamp, msgspec.json.encode(now)),
        )


def _of_file(path: Path) -> Values:
    return _of_layers([Layer(str(path), read_document(files.read_file(path), str(path)))])


def _of_env_file(path: Path) -> Values:
    content = files.read_file(path)
    return _of_variables(usable(read_env_file(content, str(path))) if content else {})


def _of_variables(variables: Mapping[str, str]) -> Values:
    """One that is no setting is a key, or may hold one."""
    settings = {name for field in fields().values() for name in field.env}
    others = (n for n in variables if n not in settings and not n.startswith(PREFIX))
    keys = {name: (HIDDEN, _hash(name, variables[name])) for name in others}
    return _of_layers(variable_layers("its variables", variables)) | keys


def _of_layers(layers: list[Layer]) -> Values:
    loaded, values = load(layers), {}
    for field in fields().values():
        if loaded.sources[field.key] != DEFAULT:
            value = field.value(loaded.settings)
            shown = msgspec.json.encode(Masker().mask_within(shown_value(field, value))).decode()
            hides = HIDDEN in shown or has_mask(shown)
            digest = _hash(field.name, repr(value)) if hides else ""
            values[field.name] = (HIDDEN if field.secret else shown, digest)
    return values


def _hash(name: str, secret: str) -> str:
    """Short and slow: enough to tell that a secret has changed, and too little to find it by."""
    salt = _on_this_machine(name).encode()
    return hashlib.scrypt(_text(secret).encode(), salt=salt, n=2**12, r=8, p=1, dklen=3).hex()


def _on_this_machine(name: str) -> str:
    return _text(f"{socket.gethostname()}: {name}")


def _text(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
