"""What a change calls for: suites with their tools."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from msgspec import Struct

from codejury.domain.change import Change
from codejury.languages.paths import manifest_language
from codejury.testing.environment import TestEnvironment
from codejury.testing.manifests import edited_statements
from codejury.testing.packages import Packages
from codejury.testing.runners.base import Suite
from codejury.testing.toolchains.base import Toolchain
from codejury.testing.toolchains.find import with_toolchain


class SuitesWithTools(Struct, frozen=True):
    suites: list[tuple[Suite, Toolchain]]
    tools: Toolchain  # all of theirs, for a copy that they share


def changed_paths(change: Change) -> set[str]:
    return {path for file in change.files for path in (file.path, file.base_path)}


def renames(change: Change) -> dict[str, str]:
    """From a file's new path to its old one."""
    return {file.path: file.base_path for file in change.files if file.status == "renamed"}


async def with_toolchains(
    test_env: TestEnvironment, suites: Sequence[Suite], packages: Packages
) -> SuitesWithTools:
    ready = [await with_toolchain(test_env.machine, suite, packages) for suite in suites]
    return SuitesWithTools(ready, reduce(or_, (tools for _, tools in ready), Toolchain()))


def new_options(change: Change) -> tuple[str, ...]:
    """Command-line options that the change adds to a project's settings."""

    def options(lines: Iterable[str]) -> set[str]:
        return set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", " ".join(lines)))

    files = [file for file in change.files if manifest_language(posixpath.basename(file.path))]
    edits = list(map(edited_statements, files))
    added = options(line for lines, _ in edits for line in lines)
    return tuple(sorted(added - options(line for _, lines in edits for line in lines)))
