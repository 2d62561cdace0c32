"""Telling the untracked files that are part of the work from data, such as a list of customers."""

import re
from pathlib import Path
from typing import Literal

from codejury.domain.secrets import is_secret_file
from codejury.languages.kinds import has_data_name, is_source
from codejury.languages.paths import is_readable, supports_tests

# Only work is sent. Where it could be either, the file stays here and counts as unread.
UntrackedKind = Literal["work", "data", "either"]

_START_BYTES = 8000
_MOST_ROWS = 10  # that a migration inserts
_PRIVATE = (
    r"(^|[/._-])(secrets?|credentials?)([._-]\w+)?\.(ya?ml|toml|ini|cfg|conf|properties)$"
    r"|(^|/)(local\.settings|settings\.local)\.json$"
    r"|^(?!docs?/)(.*/)?\.?(secrets|credentials|passwords|logins)(\.local)?\.(md|rst|sh|ps1|bat)$"
)
_RECORDS = r"\.(csv|tsv|jsonl|ndjson|har|log|eml|mbox|vcf|ldif|dump|bak)$"
# What tools leave behind, and people's own documents.
_NOT_CODE = (
    r"(~|\.(orig|rej|old|tmp|temp|swp|save|pid|lock|err|cache|iml|lcov|info|map|prof|trace"
    r"|cpuprofile|tsbuildinfo|code-workspace|rtf|text|tab|psv|kml|gpx|ofx|qif|srt|vtt|\d+))$"
)
_PEOPLE = "customers|clients|patients|employees|contacts|members|subscribers|people"
_OF_PEOPLE = rf"(^|[/_.-])({_PEOPLE}|prod)[_.\d-]"
_LIST_OF_PEOPLE = rf"(^|/)({_PEOPLE})[_\d-]*\.ya?ml$"
_DUMP = r"(^|[/_.-])dumps?[/_.\d-]"
_EXPORT = r"(^|[/_.-])(backups?|exports?|exported)[/_.\d-]|^data/"
_SQL_DUMP = rb"(?im)^--.{0,30} dump\b|^COPY .* FROM stdin"
_WORK_FOLDERS = (
    r"(^|/)(\.github|\.gitlab|migrat\w+|seeds?|templates?|views|charts?|k8s|helm|roles|playbooks)/"
    r"|(^|/)v?\d{1,4}_*(_\w+)?\.sql$"
)
_CODE_FOLDERS = r"(^|/)(src|app|lib|pkg|internal|conf(ig)?s?|etc|nginx|deploy\w*|resources)/"


def untracked_kind(root: Path, path: str) -> UntrackedKind:
    """For a path that git doesn't track. Secret files have a stricter rule of their own."""
    place = root / path
    if place.is_symlink() or not place.is_file() or is_secret_file(path):
        return "work"
    try:
        with place.open("rb") as file:
            return _by_name_and_start(path, file.read(_START_BYTES))
    except OSError:
        return "data"


def _by_name_and_start(path: str, start: bytes) -> UntrackedKind:
    name = path.lower()
    if re.search(_PRIVATE, name):
        return "data"
    if start.startswith(b"#!"):
        return "work"
    if name.endswith((".sql", ".yaml", ".yml", ".html")):
        return _dump_or_source(name, start)
    if is_source(path):
        return "work"
    # Real records get copied beside the tests, to reproduce a bug.
    if re.search(_RECORDS, name) or re.search(_OF_PEOPLE, name):
        return "data"
    if supports_tests(path):
        return "work"
    is_beside_code = re.search(_CODE_FOLDERS, name) or re.search(_WORK_FOLDERS, name)
    return "either" if b"\0" not in start and (is_beside_code or _may_be_code(name)) else "data"


def _may_be_code(name: str) -> bool:
    """No list has every language, so a suffix that we don't know may be that of one."""
    is_known = has_data_name(name) or not is_readable(name) or re.search(_NOT_CODE, name)
    return bool(Path(name).suffix) and not is_known


def _dump_or_source(name: str, start: bytes) -> UntrackedKind:
    rows = start.upper().count(b"INSERT INTO")
    is_dump = rows > _MOST_ROWS or re.search(_SQL_DUMP, start)
    if re.search(_WORK_FOLDERS, name):
        return "either" if is_dump else "work"
    if is_dump or re.search(_DUMP, name):
        return "data"
    return "either" if rows or re.search(f"{_EXPORT}|{_LIST_OF_PEOPLE}", name) else "work"
