"""Variables that a project's own runs take from a `.env` file, which the sandbox doesn't show."""

import contextlib
import posixpath
import re
from collections.abc import Mapping

from msgspec import structs

from codejury.domain.change import Change
from codejury.domain.paths import upwards
from codejury.languages.paths import ecosystem_of
from codejury.testing.environment import TestEnvironment
from codejury.testing.results import TestId, TestResult, TestSelection
from codejury.testing.running import ReadySuite
from codejury.testing.toolchains.base import Toolchain

_FILES = (".env", ".env.local")
_SETTING = (
    rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*(?:export +)?([A-Z][A-Z\d_]{2,99})[ \t]*=[ \t]*"
    rb"""(?:["']?([\w.-]{1,40})["']?[ \t]*(?:#.*|\r)?$)?"""
)
_MAX_BYTES = 1 << 20
_SWITCHES = ("true", "false", "yes", "no", "on", "off", "0", "1")
_STAND_IN = "73"  # parses as most things, and is nobody's default
_NOISE = r"0x[\da-f]+|\d[\d.]* ?m?s\b"


async def withheld_variables(
    change: Change, test_env: TestEnvironment, folder: str
) -> dict[str, str]:
    """Those that the changed lines name, for the suite in `folder`, each with a value to try.

    That is its own only if it can be no secret: a switch, or a word of the changed lines.
    """
    paths = [posixpath.join(up, name) for up in sorted({"", *upwards(folder)}) for name in _FILES]
    texts = list((await change.head.read(paths)).values()) if change.head else []
    if (project := test_env.machine.project) and not change.foreign:
        for file in filter(lambda file: file.is_file(), map(project.joinpath, paths)):
            with contextlib.suppress(OSError), file.open("rb") as stream:
                texts.append(stream.read(_MAX_BYTES))
    values = {n.decode(): v.decode() for text in texts for n, v in re.findall(_SETTING, text)}
    added = "\n".join(x.text for f in change.files if ecosystem_of(f.path) for x in f.added())
    words = {*re.findall(r"\w+", added), *re.findall(r"[\w.-]+", added)}
    used = words.intersection(values).difference(test_env.tests.env, test_env.shell.env)
    known = {name for name in used if values[name] in words or values[name].lower() in _SWITCHES}
    return {name: values[name] if name in known else _STAND_IN for name in sorted(used)}


async def swayed_by(
    variables: dict[str, str],
    head: ReadySuite,
    selection: TestSelection,
    broken: Mapping[TestId, TestResult],
    timeout: float,
) -> list[TestId]:
    """The broken tests that end in another way once the variables are set."""
    given = structs.replace(head, tools=head.tools | Toolchain(env=variables))
    # Two runs without them show which lines of a failure stay the same, and so can be compared.
    unset, with_them = await head.rerun(selection, timeout), await given.rerun(selection, timeout)

    def differs(test: TestId) -> bool:
        before, after = unset.of(test), with_them.of(test)
        if not (before and after):
            return before is not after
        steady = _lines(before) & _lines(broken[test])
        return before.outcome != after.outcome or not steady <= _lines(after)

    return list(filter(differs, broken))


def _lines(result: TestResult) -> set[str]:
    return set(re.sub(_NOISE, "", result.output).splitlines())
