"""Whether two runs show the same test, and the same failure."""

import re
from collections import Counter

from codejury.testing.results import TestResult, cause


def family(name: str) -> str:
    """A test's name, without its parameters or anything that looks like a number or an id."""
    return re.sub(r"\[.*|[\da-f-]*\d[\da-f-]*", "", name[:500])


def kind_of_failure(output: str) -> str:
    return re.sub(r"0x[\da-f]+|:\d+|'[\w:]*test[\w:]*'", "", cause(output))


def new_parts(now: TestResult, before: TestResult, *, edited: bool) -> dict[str, str]:
    """The failed subtests that did not fail before. An `edited` file may have renamed some."""
    parts, old = now.parts or {}, before.parts
    if not old or ("" in old and "" not in parts):  # the base may never have come to them
        return {}
    new = {label: output for label, output in parts.items() if label not in old}
    gone = Counter(kind_of_failure(output) for label, output in old.items() if label not in parts)
    kinds = {label: kind_of_failure(output) for label, output in new.items()}
    if edited and Counter(kinds.values()) <= gone:
        return {}
    return dict(sorted(new.items(), key=lambda part: kinds[part[0]] in gone))
