"""Path filters and instructions that a repository wrote for CodeRabbit or PR-Agent."""

import re
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from codejury.domain.change import Tree
from codejury.domain.errors import UserError
from codejury.languages.paths import ecosystem_of
from codejury.settings.documents import read_document, read_text
from codejury.workspace.foreign_globs import fnmatch, minimatch, regex

PathTest = Callable[[str], bool]

_CODERABBIT = (".coderabbit.yaml", ".coderabbit.yml")
_PR_AGENT = ".pr_agent.toml"
OTHER_REVIEWERS_FILES = (*_CODERABBIT, _PR_AGENT)


class PathInstruction(Struct, frozen=True):
    title: str
    text: str
    applies: PathTest


class OtherReviewers(Struct, frozen=True):
    filters: dict[str, PathTest] = {}  # by file: whether it leaves a path out
    instructions: list[PathInstruction] = []
    problems: list[str] = []


class _RabbitInstruction(Struct):
    path: str = ""
    instructions: str | None = None


class _RabbitReviews(Struct):
    path_filters: list[str] | None = None
    path_instructions: list[_RabbitInstruction] | None = None


class _Rabbit(Struct):
    version: int | float | str = 2
    reviews: _RabbitReviews | None = None


class _AgentIgnore(Struct, frozen=True):
    glob: list[str] | str = []
    regex: list[str] | str = []


class _AgentReviewer(Struct, frozen=True):
    extra_instructions: str = ""


class _Agent(Struct):
    ignore: _AgentIgnore = _AgentIgnore()
    pr_reviewer: _AgentReviewer = _AgentReviewer()


async def other_reviewers(trusted: Tree) -> OtherReviewers:
    """A file that can't be understood stops no review, and leaves nothing out of it."""
    contents, found = await trusted.read(OTHER_REVIEWERS_FILES), OtherReviewers()
    rabbit = next((name for name in _CODERABBIT if name in contents), "")
    for name, read in ((rabbit, _read_coderabbit), (_PR_AGENT, _read_pr_agent)):
        if name in contents:
            try:
                read(contents[name], name, found)
            except (UserError, ValueError, RecursionError) as error:
                problem = str(error).removeprefix(f"{name}: ").rstrip(".")
                found.problems.append(f"{name} was not applied in full: {problem}.")
    return found


def _read_coderabbit(content: bytes, name: str, found: OtherReviewers) -> None:
    config = msgspec.convert(read_document(content, name) or {}, _Rabbit)
    if str(config.version) == "3":
        raise ValueError("only version 2 of its format is read")
    reviews = config.reviews or _RabbitReviews()
    for entry in reviews.path_instructions or ():
        if not (entry.path and entry.instructions):
            found.problems.append(f"{name}: an entry lacks `path` or `instructions`. Add it.")
            continue
        title = f"From {name}, for {entry.path}"
        found.instructions.append(PathInstruction(title, entry.instructions, minimatch(entry.path)))
    globs = [glob.strip() for glob in reviews.path_filters or () if glob.strip()]
    excluded = [minimatch(glob[1:]) for glob in globs if glob.startswith("!")]
    named = [glob for glob in globs if not glob.startswith("!")]
    included = [] if all(map(_lifts_a_default, named)) else [minimatch(glob) for glob in named]

    def leaves_out(path: str) -> bool:
        wanted = not included or any(test(path) for test in included)
        return not wanted or any(test(path) for test in excluded)

    if excluded or included:
        found.filters[name] = leaves_out


def _lifts_a_default(glob: str) -> bool:
    """To name one of CodeRabbit's own exclusions only lifts it. We lack their list, so we go by
    shape: anywhere in the tree, and not source code."""
    return bool(re.fullmatch(r"\*\*/[^/{]+(/\*\*)?", glob)) and not ecosystem_of(glob[3:])


def _read_pr_agent(content: bytes, name: str, found: OtherReviewers) -> None:
    import tomllib

    config = msgspec.convert(_lowered(tomllib.loads(read_text(content, name))), _Agent)
    if text := config.pr_reviewer.extra_instructions.strip():
        found.instructions.append(PathInstruction(f"From {name}", text, lambda path: True))
    globs, patterns = config.ignore.glob, config.ignore.regex
    globs = globs.strip("[]").split(",") if isinstance(globs, str) else globs
    patterns = [patterns] if isinstance(patterns, str) else patterns
    tests = [*map(fnmatch, filter(None, globs)), *map(regex, filter(None, patterns))]
    if tests:
        found.filters[name] = lambda path: any(test(path) for test in tests)


def _lowered(value: Any) -> Any:
    if isinstance(value, dict):
        return {key.lower(): _lowered(inner) for key, inner in value.items()}
    return value
