"""The linters and type checkers that a project may configure. To add one, list it here."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from codejury.languages.base import RUN_FOLDER

LintRow = tuple[str, int | str, str, str]  # path, line, code, message
_Shape = TypeVar("_Shape")


class Linter(Struct, frozen=True, kw_only=True):
    name: str
    language: str | None = None  # whose files it checks, and whose tools it needs
    covers: str | None = None  # or else a pattern for the paths that it checks

    # Any of these shows that a project uses it.
    files: str | None = None  # a pattern for its own settings, as a path below their folder
    sections: Mapping[str, str] = {}  # what a manifest holds, if it configures this linter
    invoked_as: str | None = None  # a pattern for how CI, hooks or a Makefile run it

    argv: tuple[str, ...]
    fix: tuple[str, ...] = ()  # makes its safe corrections in the files that follow
    settings_option: str | None = None  # where it must be told of its settings file
    takes: Literal["files", "folders", "nothing"] = "files"
    in_package: bool = False  # it runs beside the manifest, wherever its settings are
    standalone: bool = False  # it needs none of the project's libraries, so any copy will do
    on_stderr: bool = False
    fatal: str | None = None  # a pattern for the codes of errors at which it stops checking
    read: Callable[[str], Iterator[LintRow]]


def _rows_matching(pattern: str) -> Callable[[str], Iterator[LintRow]]:
    """For one complaint a line, with groups path, line, message and, where there is one, code."""

    def read(text: str) -> Iterator[LintRow]:
        for line in text.splitlines():
            if found := re.fullmatch(pattern, line[:2000]):
                code = found.groupdict().get("code") or "error"
                yield found["path"], found["line"], code, found["message"]

    return read


def _decoded(text: str, shape: type[_Shape]) -> Iterator[_Shape]:
    try:
        yield msgspec.json.decode(text, type=shape)
    except (ValueError, RecursionError):
        return


class _EslintMessage(Struct, rename="camel"):
    message: str
    line: int = 1
    rule_id: str | None = None


class _EslintFile(Struct, rename="camel"):
    file_path: str
    messages: list[_EslintMessage]


def _eslint_rows(text: str) -> Iterator[LintRow]:
    for file in next(_decoded(text, list[_EslintFile]), []):
        for said in file.messages:
            if not said.message.startswith("File ignored"):
                yield file.file_path, said.line, said.rule_id or "syntax", said.message


class _RustSpan(Struct):
    file_name: str
    line_start: int
    is_primary: bool


class _RustCode(Struct):
    code: str


class _RustMessage(Struct):
    message: str
    spans: list[_RustSpan]
    code: _RustCode | None = None


class _CargoLine(Struct):
    message: _RustMessage


def _clippy_rows(text: str) -> Iterator[LintRow]:
    """A file that is built both as a library and for its tests is reported twice."""
    messages = (read.message for line in text.splitlines() for read in _decoded(line, _CargoLine))
    yield from dict.fromkeys(
        (span.file_name, span.line_start, said.code.code if said.code else "error", said.message)
        for said in messages
        for span in said.spans
        if span.is_primary
    )


_PLACE = r"(?P<path>[^:]+):(?P<line>\d{1,9})(?::\d+)?: "
LINTERS = (
    Linter(
        name="ruff",
        language="python",
        files=r"\.?ruff\.toml",
        sections={"pyproject.toml": "[tool.ruff"},
        argv=(
            *("ruff", "check", "--no-fix", "--no-cache"),
            *("--force-exclude", "--output-format=concise"),
        ),
        fix=("ruff", "check", "--fix-only", "--no-unsafe-fixes", "--no-cache", "--force-exclude"),
        standalone=True,
        read=_rows_matching(_PLACE + r"(?P<code>[\w-]+):? (?:\[\*\] )?(?P<message>.*)"),
    ),
    Linter(
        name="mypy",
        language="python",
        files=r"\.?mypy\.ini",
        sections={"pyproject.toml": "[tool.mypy", "setup.cfg": "[mypy"},
        argv=(
            *("mypy", "--no-pretty", "--no-color-output"),
            *("--show-error-codes", f"--cache-dir={RUN_FOLDER}"),
        ),
        fatal="syntax",
        read=_rows_matching(
            r"(?P<path>[^:]+):(?P<line>\d{1,9})[:\d]* error: "
            r"(?P<message>.*?)(?:  \[(?P<code>[\w-]+)\])?"
        ),
    ),
    Linter(
        name="tsc",
        language="javascript",
        files=r"tsconfig\.json",
        argv=("tsc", "--noEmit", "--pretty", "false"),
        takes="nothing",
        fatal=r"TS1(00\d|109|110|128|16[01])",  # errors of syntax
        read=_rows_matching(
            r"(?P<path>[^(]+)\((?P<line>\d{1,9}),\d+\): error (?P<code>TS\d+): (?P<message>.*)"
        ),
    ),
    Linter(
        name="eslint",
        language="javascript",
        files=r"eslint\.config\.[cm]?[jt]s|\.eslintrc(\.\w+)?",
        sections={"package.json": '"eslintConfig"'},
        argv=("eslint", "--format=json"),
        fix=("eslint", "--fix"),
        read=_eslint_rows,
    ),
    Linter(
        name="go vet",
        language="go",
        invoked_as=r"(?i)\bgo\W{1,3}vet\b",
        argv=("go", "vet"),
        takes="folders",
        in_package=True,
        on_stderr=True,
        read=_rows_matching(r"(?:vet: )?" + _PLACE + r"(?P<message>.*)"),
    ),
    Linter(
        name="golangci-lint",
        language="go",
        files=r"\.golangci\.(ya?ml|toml|json)",
        invoked_as=r"golangci-lint",
        argv=(
            *("golangci-lint", "run", "--color=never", "--fix=false"),
            *("--max-issues-per-linter=0", "--max-same-issues=0"),
        ),
        takes="folders",
        in_package=True,
        standalone=True,
        fatal="typecheck",
        read=_rows_matching(r"(?!\s)" + _PLACE + r"(?P<message>.*) \((?P<code>[\w-]+)\)"),
    ),
    Linter(
        name="clippy",
        language="rust",
        files=r"\.?clippy\.toml",
        sections={"Cargo.toml": "lints.clippy"},
        invoked_as=r"\bclippy\b",
        argv=("cargo-clippy", "clippy", "--all-targets", "--message-format=json"),
        takes="nothing",
        in_package=True,
        fatal=r"E\d{4}",
        read=_clippy_rows,
    ),
    Linter(
        name="rubocop",
        language="ruby",
        files=r"\.rubocop\.yml",
        argv=("rubocop", "--format=emacs", "--cache=false", "--force-exclusion"),
        fix=("rubocop", "-a", "--cache=false", "--force-exclusion"),
        standalone=True,
        read=_rows_matching(
            _PLACE + r"\w: (?:\[Correctable\] )?(?:(?P<code>\w+/[\w/]+): )?(?P<message>.*)"
        ),
    ),
    Linter(
        name="shellcheck",
        covers=r".*\.(sh|bash|ksh|bats)",
        files=r"\.?shellcheckrc",
        invoked_as=r"(?i)shellcheck",
        argv=("shellcheck", "--format=gcc"),
        standalone=True,
        read=_rows_matching(_PLACE + r"\w+: (?P<message>.*) \[(?P<code>SC\d+)\]"),
    ),
    Linter(
        name="actionlint",
        covers=r"\.github/workflows/[^/]+\.ya?ml",
        files=r"\.github/actionlint\.ya?ml",
        invoked_as=r"actionlint",
        argv=("actionlint", "-oneline", "-no-color"),
        settings_option="-config-file",
        standalone=True,
        read=_rows_matching(_PLACE + r"(?P<message>.*) \[(?P<code>[\w-]+)\]"),
    ),
    Linter(
        name="semgrep",
        covers=r".*",
        files=r"\.?semgrep\.ya?ml|\.semgrep",
        argv=(
            *("semgrep", "scan", "--quiet", "--vim", "--no-git-ignore", "--no-rewrite-rule-ids"),
            *("--metrics=off", "--disable-version-check"),
        ),
        settings_option="--config",
        standalone=True,
        read=_rows_matching(
            r"(?P<path>[^:]+):(?P<line>\d{1,9}):\d+:\w:(?P<code>[^:]+):(?P<message>.*)"
        ),
    ),
)
