"""The many tests inside one program, which lists them in the Test Anything Protocol."""

import re

from codejury.testing.runners.base import Event

INSIDE = " > "
_RESULT = r"(?m)^(not )?ok (\d{1,9})\b[ -]*([^#\n]*)(?:# *(\w*))?.*"


def split(whole: Event, output: str) -> list[Event]:
    """`whole` alone, unless the list is complete and explains how the program ended."""
    plan = re.search(r"(?m)^1\.\.(\d{1,9})\b", output)
    rows = list(re.finditer(_RESULT, output)) if plan else []
    if not (plan and rows and len(rows) == int(plan[1])):
        return [whole]
    parts = []
    for row, end in zip(rows, [*(row.start() for row in rows[1:]), len(output)], strict=True):
        excused = (row[4] or "").upper().startswith(("SKIP", "TODO"))
        outcome = "skipped" if excused else "failed" if row[1] else "passed"
        name = f"{whole.name}{INSIDE}{row[3].strip() or row[2]}"
        said = re.sub(r"(?m)^# ?", "", output[row.start() : end])
        parts.append(Event(whole.file, name, outcome, said, (whole.seconds or 0) / len(rows)))
    if any(part.outcome == "failed" for part in parts) != (whole.outcome == "failed"):
        return [whole]
    # That it reached its end is a result too, against which a crash is compared.
    return [Event(whole.file, whole.name, "passed"), *parts]
