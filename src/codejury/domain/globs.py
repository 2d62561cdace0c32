"""Globs as users write them everywhere: the syntax of .gitignore."""

import re
from collections.abc import Callable

from codejury.domain.errors import UserError


def matcher(*globs: str, source: str = "") -> Callable[[str], bool]:
    """A test of paths. `source` says where the globs were written, for errors."""
    import re2
    from pathspec import GitIgnoreSpec

    lines = [glob.removeprefix("./") for glob in globs]
    try:
        # RE2 takes linear time however many wildcards a glob has.
        return GitIgnoreSpec.from_lines(lines, backend="re2").match_file
    except (ValueError, re.error, re2.error):
        for glob in globs if len(globs) > 1 else ():
            matcher(glob, source=source)  # raises for the one at fault
        named = f"{source}: the pattern" if source else "The pattern"
        raise UserError(f"{named} {globs[0]!r} is not valid. Write it as in .gitignore.") from None
