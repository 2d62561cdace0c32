"""Variables that a project's own runs take from a `.env` file, which the sandbox doesn't show."""

import contextlib
import posixpath
import re

from codejury.domain.change import Change
from codejury.domain.paths import upwards
from codejury.languages.paths import ecosystem_of
from codejury.testing.environment import TestEnvironment

_FILES = (".env", ".env.local")
_NAME = rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*(?:export +)?([A-Z][A-Z\d_]{2,99})[ \t]*="
_MAX_BYTES = 1 << 20


async def withheld_variables(change: Change, test_env: TestEnvironment, folder: str) -> list[str]:
    """Those that the changed lines name, for the suite in `folder`. No value is looked at."""
    paths = [posixpath.join(above, name) for above in {"", *upwards(folder)} for name in _FILES]
    texts = list((await change.head.read(paths)).values()) if change.head else []
    if (project := test_env.machine.project) and not change.foreign:
        for file in filter(lambda file: file.is_file(), map(project.joinpath, paths)):
            with contextlib.suppress(OSError), file.open("rb") as stream:
                texts.append(stream.read(_MAX_BYTES))
    names = {name.decode() for text in texts for name in re.findall(_NAME, text)}
    added = (line.text for f in change.files if ecosystem_of(f.path) for line in f.added())
    used = names.intersection(re.findall(r"\w+", "\n".join(added)))
    return sorted(used.difference(test_env.tests.env, test_env.shell.env))
