"""The coverage tables that a project's settings add to every run, where they crowd out failures."""

import re

_TABLE = (  # Istanbul's, and coverage.py's
    r"(?m)^-+\|[-|]+\nFile +\| % Stmts.*\n(.*\|.*(\n|\Z))+"
    r"|^Name +Stmts +Miss.*\n((-+|\S+ +\d+ .*\d%.*)(\n|\Z))+"
)
_ASKS_FOR_ONE = r"(?<!no-)\bcov(erage)?\b(?!=false)|\b(nyc|c8)\b"


def without_coverage(output: str, command: str) -> str:
    return output if re.search(_ASKS_FOR_ONE, command) else re.sub(_TABLE, "", output)
