"""Globs as users write them everywhere: the syntax of .gitignore."""

import re
from collections.abc import Callable

from codejury.domain.errors import UserError


def matcher(*globs: str, source: str = "") -> Callable[[str], bool]:
    """A test of paths. `source` says where the globs were written, for errors."""
    from pathspec import GitIgnoreSpec

    patterns = []
    for glob in globs:
        try:
            patterns += GitIgnoreSpec.from_lines(
                [glob.removeprefix("./")], backend="simple"
            ).patterns
        except (ValueError, re.error):
            named = f"{source}: the pattern" if source else "The pattern"
            raise UserError(f"{named} {glob!r} is not valid. Write it as in .gitignore.") from None
    # RE2 takes linear time however many wildcards a glob has.
    return GitIgnoreSpec(patterns, backend="re2").match_file
