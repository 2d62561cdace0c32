"""Credentials on added lines."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from codejury.domain.change import Line
from codejury.domain.findings import Severity
from codejury.domain.secrets import Secret, find_secrets, is_env_file, is_secret_file
from codejury.domain.secrets.secret import PRIVATE_KEY, URL_PASSWORD
from codejury.domain.secrets.values import is_generated, is_random, is_stand_in
from codejury.languages.paths import is_sample
from codejury.review.checks.subject import CheckedFile, CheckHit

CHECK = "secret"
_ENV_SECRET = (
    r"(?i)\s*(?:export\s+)?(\w*?(?:secret(?:_key)?|token|pass(?:word|wd)?|(?:api|access)_?key))"
    r"""\s*=\s*["']?([^\s"']{6,})"""
)
_USUAL_VALUES = r"(?i)(my|dev|test|local)?[_-]?(pass(word)?|secret|postgres|development|false)\d*"
# Frameworks have others committed on purpose, as Symfony has APP_SECRET, and bundlers
# publish some variables.
_PRIVATE_ENV_FILE = r"(?i)(^|/)(\.env(\.local|\.prod\w*|\.staging)*|prod\w*\.env)$"
_PUBLISHED = r"\s*(\w*PUBLIC_|VITE_|REACT_APP_|APP_SECRET=)"


def check_secrets(subject: CheckedFile) -> Iterator[CheckHit]:
    """Only what surely is a secret blocks. A guess is a warning, and among samples is nothing."""
    path, sample = subject.path, is_sample(subject.path)
    if subject.file.binary and subject.file.status == "added" and is_secret_file(path):
        yield _hit(path, None, "key store or credentials file", "WARNING")
    lines = list(subject.shown())
    hits: dict[int, CheckHit] = {}
    for at, secret in _on_added_lines(lines):
        if secret.certainty == "doubtful" or (secret.certainty == "likely" and sample):
            continue
        # Tests of TLS, signing and addresses need real-looking ones, made for the purpose.
        made_for_tests = sample and secret.kind in (PRIVATE_KEY, URL_PASSWORD)
        sure = secret.certainty == "certain" and not made_for_tests
        at = _key_header(lines, at) if secret.kind == PRIVATE_KEY else at
        if sure or at not in hits:
            hits[at] = _hit(path, lines[at], secret.kind, "HARSHLY_CRITICAL" if sure else "WARNING")
    if is_env_file(path) and not sample:
        for at, line in enumerate(lines):
            known = at in hits and hits[at].severity != "WARNING"
            if line.kind == "+" and not known and (severity := _in_env_file(path, line.text)):
                hits[at] = _hit(path, line, "credential", severity)
    yield from hits.values()


def _on_added_lines(lines: list[Line]) -> Iterator[tuple[int, Secret]]:
    ends = array("q", accumulate(len(line.text) + 1 for line in lines))
    for secret in find_secrets("\n".join(line.text for line in lines)):
        at = bisect_right(ends, secret.start)
        if lines[at].kind == "+":
            yield at, secret


def _key_header(lines: list[Line], at: int) -> int:
    """A key is reported once, on the line that opens it."""
    return next((i for i in range(at, -1, -1) if "-----BEGIN" in lines[i].text), at)


def _in_env_file(path: str, text: str) -> Severity | None:
    """Here the name is enough for a warning: the value needn't look random."""
    found = re.match(_ENV_SECRET, text[:1000])
    if not found or is_stand_in(found[2]) or re.fullmatch(_USUAL_VALUES, found[2]):
        return None
    is_private = re.search(_PRIVATE_ENV_FILE, path) and not re.match(_PUBLISHED, text)
    is_encrypted = found[2].startswith(("encrypted:", "$"))
    is_real = (is_generated(found[2]) or is_random(found[2])) and not is_encrypted
    return "CRITICAL" if is_private and is_real else "WARNING"


def _hit(path: str, line: Line | None, kind: str, severity: Severity) -> CheckHit:
    body = "Anyone who can read the repository can use it, and it stays in the history."
    if severity == "WARNING":
        body = "Make sure that it protects nothing real, or is meant to be public."
    return CheckHit(
        check=CHECK,
        path=path,
        line=line.new if line else None,
        title=f"{'Possible secret' if severity == 'WARNING' else 'Secret'} in the change: {kind}",
        body=body,
        severity=severity,
        suggestion="Revoke it if it was ever pushed, and read it from the environment instead.",
    )
