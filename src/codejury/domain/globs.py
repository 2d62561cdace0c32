"""Globs as users write them everywhere: the syntax of .gitignore."""

import re
from collections.abc import Callable

from codejury.domain.errors import UserError

# A glob becomes a backtracking regular expression, whose time multiplies with each wildcard.
_MOST_WILDCARDS = 6


def matcher(*globs: str, source: str = "") -> Callable[[str], bool]:
    """A test of paths. `source` says where the globs were written, for errors."""
    from pathspec import GitIgnoreSpec

    patterns = []
    for glob in globs:
        named = f"{source}: the pattern {glob!r}" if source else f"The pattern {glob!r}"
        if not glob.startswith("#") and len(re.findall(r"\*\*(?=/|$)|\*", glob)) > _MOST_WILDCARDS:
            raise UserError(f"{named} has over {_MOST_WILDCARDS} wildcards. Simplify it.")
        try:
            patterns += GitIgnoreSpec.from_lines([glob.removeprefix("./")]).patterns
        except (ValueError, re.error):
            raise UserError(f"{named} is not valid. Write it as in .gitignore.") from None
    return GitIgnoreSpec(patterns).match_file
