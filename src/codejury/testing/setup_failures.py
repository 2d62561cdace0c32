"""Failures that come of the sandbox or of what is installed, and say nothing about a change."""

import re
from collections.abc import Iterable

from codejury.domain.change import Change
from codejury.languages.paths import is_manifest, stem_of
from codejury.testing.manifests import edited_statements

_MISSING = (
    r"No module named '([\w]+)'",
    r"(?:Cannot find (?:module|package)|Failed to resolve import) ['\"]((?:@[\w.-]+/)?\w[\w.-]*)",
    r"fixture '(\w+)' not found",
    r"no matching package named `([\w-]+)`",
    r"failed to download `([\w-]+)",
    r"([\w.-]+/[\w./-]+)@\S+: module lookup disabled",
)
_NO_NETWORK = (
    r"Network is unreachable|network is unreachable|Temporary failure in name resolution"
    r"|nodename nor servname|EAI_AGAIN|ENETUNREACH"
)
REFUSED = (
    r"(?i)connection refused|ECONNREFUSED|(could not|can't|cannot|failed to) connect"
    r"|sock.*No such file"
)
_SERVICES = {
    "postgres": r"\b5432\b|psycopg|asyncpg|PG::",
    "redis": r"\b6379\b",
    "a database server": r"\b(3306|27017|11211|5672|9200|1433)\b|MySQL server|docker\.sock",
}
_PLUGINS = ("anyio", "faker", "requests_mock", "respx", "syrupy", "time_machine", "pyfakefs")
# Modules that are not named after their distribution.
_DISTRIBUTIONS = {
    "pil": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv",
    "sklearn": "scikit_learn",
    "skimage": "scikit_image",
    "attr": "attrs",
    "rest_framework": "djangorestframework",
    "mysqldb": "mysqlclient",
    "google": "protobuf",
    "git": "gitpython",
}


class SetupFailures:
    def __init__(self, change: Change, own: Iterable[str]) -> None:
        """`own` are the names of the repository's own packages and modules."""
        added = (x for f in change.files if is_manifest(f.path) for x in edited_statements(f)[0])
        self._declared = set(re.findall(r"[@\w][\w./]*", _plain("\n".join(added))))
        removed = "\n".join(line.text for file in change.files for line in file.removed())
        gone = [*re.findall(r"\bdef (\w+)", removed), *(stem_of(f.base_path) for f in change.files)]
        self._own = set(map(_plain, [*own, *gone]))
        self._adds_plugin = any(n.startswith("pytest_") or n in _PLUGINS for n in self._declared)

    def of(self, output: str, lacking: set[str], *, added: bool) -> str | None:
        """`lacking` is what the base's own tests were found to be missing."""
        for name in missing(output) - self._own:
            is_fixture = f"fixture '{name}'" in output
            declared = self._adds_plugin if is_fixture else self._declares(name)
            if declared or name in lacking:
                return f"{name} is not installed"
        if self._adds_plugin and "error: unrecognized arguments" in output:
            return "a pytest plugin is not installed"
        if added and re.search(_NO_NETWORK, output):
            return "a new test needs the network"
        if added and (service := needed_service(output)):
            return f"a new test needs {service}"
        return None

    def _declares(self, module: str) -> bool:
        """A distribution is often its module with a word added: PyYAML, python-dateutil."""
        name = re.escape(_DISTRIBUTIONS.get(module, module))
        pattern = rf"(py|\w+_)?{name}(py|\d|_\w+|/.*)?"
        beneath = any(module.startswith(f"{each}/") for each in self._declared if "/" in each)
        return beneath or any(re.fullmatch(pattern, each) for each in self._declared)


def needed_service(output: str) -> str | None:
    """The server that a test could not reach."""
    refused = re.search(REFUSED, output)
    return next(
        (name for name, sign in _SERVICES.items() if refused and re.search(sign, output)), None
    )


def missing(output: str) -> set[str]:
    return {_plain(name) for pattern in _MISSING for name in re.findall(pattern, output)}


def _plain(text: str) -> str:
    return text.lower().replace("-", "_")
