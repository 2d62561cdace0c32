"""What a linter can correct by itself in a change."""

import difflib
import shlex
from collections import Counter
from collections.abc import Collection, Sequence

from codejury.domain.change import Change
from codejury.domain.paths import relative
from codejury.testing.environment import TestEnvironment
from codejury.testing.linters import Diagnostic, LintTarget, complaints, linter_tools
from codejury.testing.packages import Packages
from codejury.testing.shell import run_commands


async def corrected_files(
    change: Change,
    test_env: TestEnvironment,
    packages: Packages,
    check: LintTarget,
    new: Sequence[Diagnostic],
) -> dict[str, bytes | None]:
    """`new` are the change's own complaints. Code that had others before is left as it is."""
    own = Counter(diagnostic.path for diagnostic in new)
    files = {file.path: file for file in change.files if file.path in own}
    if not (check.linter.fix and files and change.head):
        return {}
    tools = await linter_tools(test_env, packages, check)
    found = await complaints(test_env, change.head, tools, check, check.files) if tools else ""
    if not tools or isinstance(found, str):
        return {}
    argv = [*check.linter.fix, *(f"./{relative(path, check.folder)}" for path in files)]
    command = f"cd {shlex.quote(f'./{check.folder}')} && {shlex.join(argv)}"
    written = (await run_commands(test_env, change.head, tools, [command])).files
    every, corrected = Counter(d.path for d in found), dict[str, bytes | None]()
    for path, before in (await change.head.read(files)).items():
        after = written.get(path) or before
        if every[path] > own[path]:
            after = _respaced(before, after, {line.new for line in files[path].added()})
        if after != before:
            corrected[path] = after
    return corrected


def _respaced(before: bytes, after: bytes, numbers: Collection[int | None]) -> bytes:
    """Only the spacing within these lines, since any other correction may need one elsewhere."""
    old, new = before.split(b"\n"), after.split(b"\n")

    def bare(lines: list[bytes]) -> list[bytes]:
        return [line[: len(line) - len(line.lstrip())] + b"".join(line.split()) for line in lines]

    for at, to, size in difflib.SequenceMatcher(None, bare(old), bare(new)).get_matching_blocks():
        for step in range(size):
            if at + step + 1 in numbers:
                old[at + step] = new[to + step]
    return b"\n".join(old)
