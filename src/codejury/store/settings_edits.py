"""Putting edits to settings files in the audit log, by comparing each with what it last held."""

import hashlib
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path

import msgspec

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

# By name: the value as it may be shown, and a slow hash of it where that hides a part.
Values = dict[str, tuple[str, str]]
_EDITOR: ContextVar[str | None] = ContextVar("editor", default=None)
_BY_HAND = "someone's editor"


@contextmanager
def edits_by(name: str) -> Iterator[None]:
    """Whatever is noted within is this person's doing."""
    token = _EDITOR.set(name)
    try:
        yield
    finally:
        _EDITOR.reset(token)


def note_edits(db: Database, home: Path, repository: Repository | None) -> None:
    """Of the user's two files, and the repository's.

    A file that is invalid has no effect, so it waits until it is valid.
    """
    note = partial(_note_file, db)
    note(f"settings in {home}", files.user_file(home), _of_file)
    note(f"variables in {home}", home / ".env", _of_env_file)
    if repository:
        root = repository.root
        with suppress(UserError):
            path = files.repository_file(root, home) or root / files.REPOSITORY_FILES[0]
            if path.parent.resolve() != home.resolve():
                note(f"settings in {root}", path, _of_file, repository.id)


def note_environment(db: Database, variables: Mapping[str, str]) -> None:
    """A server's. A command's own variables last no longer than it does."""
    named = {*KEY_VARIABLES, *(name for field in fields().values() for name in field.env)}
    values = _of_variables({k: v for k, v in variables.items() if k in named})
    _compare(db, _on_this_machine("environment"), "", values, "the server's environment")


def _note_file(
    db: Database,
    name: str,
    path: Path,
    read: Callable[[Path], Values],
    repository: str | None = None,
) -> None:
    place, stamp = _on_this_machine(name), ""
    with suppress(OSError):
        status = path.stat()
        stamp = f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"
    if db.query("SELECT stamp FROM settings_seen WHERE place = ?", (place,)) != [(stamp,)]:
        with suppress(UserError):
            _compare(db, place, stamp, read(path), str(path), repository)


def _compare(
    db: Database,
    place: str,
    stamp: str,
    now: Values,
    where: str,
    repository: str | None = None,
) -> None:
    """What is found at first sight is no change, unless someone has just made it."""
    by = _EDITOR.get()
    with db.transaction(lock="settings seen"):
        rows = db.query("SELECT content FROM settings_seen WHERE place = ?", (place,))
        before = msgspec.json.decode(rows[0][0], type=Values) if rows else {} if by else now
        for name in before | now:
            if (old := before.get(name)) != (new := now.get(name)):
                said = f"{change_in_words(old and old[0], new and new[0])}\nIn {_text(where)}"
                AuditLog(db).add(by or _BY_HAND, "setting", name, said, repository)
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
