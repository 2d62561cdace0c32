"""Code as every prompt lists it: `N+added`, `-removed`, `N unchanged`."""

import string
from collections.abc import Iterable, Iterator, Mapping

from codejury.domain.change import Change, FileChange, Hunk, Line

_UNSPACED = string.ascii_letters + string.digits + string.punctuation


def heading(file: FileChange) -> str:
    facts = [f"{file.status} from {file.old_path}" if file.old_path else file.status]
    if file.old_mode and file.new_mode and file.old_mode != file.new_mode:
        facts.append(f"mode {file.old_mode} to {file.new_mode}")
    return one_line(f"{file.path} ({', '.join(facts)})")


def one_line(text: str) -> str:
    return " ".join(text.splitlines())


def placed(hunk: Hunk) -> Iterator[tuple[int, Line]]:
    """Each line with its number in the new file; a removed one with that of the next."""
    position = max(hunk.new_start, 1)
    for line in hunk.lines:
        yield line.new or position, line
        position = line.new + 1 if line.new else position


def listing(rows: Iterable[tuple[int, Line]], unchanged: Mapping[int, str]) -> str:
    """Lines of a diff, with further lines of the new file woven in."""
    rows = list(rows)
    in_diff = {line.new for _, line in rows}
    rows += [(n, Line(" ", text, None, n)) for n, text in unchanged.items() if n not in in_diff]
    rows.sort(key=lambda row: (row[0], row[1].new is not None))
    out: list[str] = []
    expected = rows[0][0] if rows else 0
    for position, line in rows:
        if position > expected:
            out.append("...")
        expected = position + (line.new is not None)
        out.append(f"{line.new or ''}{line.kind}{line.text}")
    return "\n".join(out)


def render_change(change: Change) -> str:
    """A whole change, for prompts other than a juror's."""
    return "\n\n".join(
        f"## {heading(file)}\n{listing((row for h in file.hunks for row in placed(h)), {})}"
        for file in change.files
    )


def clipped(text: str, limit: int) -> str:
    """At most `limit` bytes of background text, cut at the end of a line where there is one."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    kept = data[: max(limit - 6, 0)].decode(errors="ignore")
    # Half of a credential would no longer be known for one, and so not be masked.
    whole_words = kept.rstrip(_UNSPACED)
    return kept and f"{kept.rpartition(chr(10))[0] or whole_words or kept}\n[cut]"
