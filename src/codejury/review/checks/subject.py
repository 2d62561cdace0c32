"""What a check is given, and what it gives back."""

import re
from collections.abc import Iterator

from msgspec import Struct

from codejury.domain.change import FileChange, Line
from codejury.domain.findings import Severity
from codejury.workspace.gate.layout import is_test_file, supports_tests

_SAMPLE_FOLDERS = r"(?i)(^|/)([\w-]*[_-])?(docs?|examples?|samples?|spec|testing|tests?|mocks?)/"
_PROSE = (".md", ".mdx", ".markdown", ".rst", ".adoc", ".txt")


class Subject(Struct, frozen=True):
    """A changed file, with its whole text where that is known and a check needs it."""

    file: FileChange
    old: bytes | None = None
    new: bytes | None = None

    @property
    def path(self) -> str:
        return self.file.path

    def shown(self) -> Iterator[Line]:
        """The lines of the new file that the diff shows."""
        return (line for hunk in self.file.hunks for line in hunk.lines if line.kind != "-")


class Hit(Struct, frozen=True, kw_only=True):
    check: str  # the name by which it is waived
    path: str
    line: int | None
    title: str
    body: str
    severity: Severity
    suggestion: str | None = None
    quote: str | None = None  # default: the line itself
    removed: bool = False
    undecided: bool = False  # it needs a person, rather than blocking


class SyntaxFault(Struct, frozen=True):
    line: int
    message: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}"


def is_prose(path: str) -> bool:
    return path.lower().endswith(_PROSE)


def is_sample(path: str) -> bool:
    """Whether it is a test, an example or documentation, where made-up values are usual."""
    named = re.search(r"(?i)[._-](example|sample|template)(\.|$)|\.env\.test", path)
    in_folder = re.search(_SAMPLE_FOLDERS, path)
    return bool(named or in_folder) or supports_tests(path) or path.lower().endswith(_PROSE[:-1])


def is_fixture(path: str) -> bool:
    """Whether it is input for tests, which may be wrong on purpose, rather than their code."""
    *folders, name = path.lower().split("/")
    if any(re.search(r"fixture|test[_-]?(data|cases?)|snapshots|corpus", f) for f in folders):
        return True
    roots = [at for at, folder in enumerate(folders) if re.fullmatch(r"_*test(s|ing)?_*", folder)]
    if not roots or is_test_file(path) or name in ("conftest.py", "__init__.py"):
        return False
    is_helper = roots[-1] == len(folders) - 1 and name.endswith((".py", ".js", ".ts", ".rs"))
    return not is_helper and not name.endswith((".java", ".cs", "_spec.rb", "_test.rb", "test.php"))
